import numpy as np
import pytest

from gait2vid.walks import skeleton_walks
from synthgait_data import SynthGaitError, load_dataset
from tests.pathology.skeletons import GAITS, kinect_joints

SMALL = ("--backend", "render", "--size", 64, 48)


def test_skeletons_give_videos_with_their_gait_split_and_labels(run, skeletons, tmp_path):
    keys = "key=ann_striding0,cy_shuffling1"
    assert run("generate", skeletons, "--where", keys, "--out", tmp_path, *SMALL)[0] == 0
    rows = load_dataset(tmp_path, split="all", view="side")
    assert (
        "Ask first." in rows.info.license and "healthy people acted" in (tmp_path / "README.md").read_text()
    )
    expected = [("ann", "train", "striding", 100), ("cy", "validation", "shuffling", 116)]
    for row, (subject, split, gait, cadence) in zip(rows, expected, strict=True):
        assert (row["subject"], row["split"], rows.features["gait"].int2str(row["gait"])) == (
            subject,
            split,
            gait,
        )
        assert row["cadence"] == pytest.approx(cadence, rel=0.02)
        assert row["step_length_mean"] == pytest.approx(GAITS[gait], abs=0.02)
        assert row["smpl"].load()["poses"].shape[1] == 72 and not row["synthetic"]
    assert "use regenerate" in run("generate", tmp_path, "--out", tmp_path / "again", *SMALL)[0]


def test_sampled_skeletons_give_videos_that_say_so(run, trained, tmp_path):
    run("sample", trained, "--out", tmp_path / "drawn", "--count", 2, "--gait", "striding")
    assert run("generate", tmp_path / "drawn", "--limit", 1, "--out", tmp_path / "out", *SMALL)[0] == 0
    rows = load_dataset(tmp_path / "out", split="train")
    assert [(row["synthetic"], row["subject"]) for row in rows] == [(True, None)] * 3


def test_a_walk_in_which_the_sensor_lost_time_gives_no_labels(body):
    joints = kinect_joints(110, 0.5)
    stalled = np.concatenate([joints[:45], np.repeat(joints[45:46], 12, axis=0), joints[45:]])
    with pytest.raises(SynthGaitError, match=r"^stalled: .* too uneven"):
        skeleton_walks("stalled", stalled, 30, body)
