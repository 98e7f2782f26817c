import shutil

import numpy as np
import pytest

from gait2vid.body import load_body
from gait2vid.motion import Motion
from gait2vid.parametric import Walker
from gait2vid.walks import Walk
from synthgait_builders.gpjatk import build_gpjatk
from synthgait_builders.tsai import TsaiCamera
from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.gait.skeleton import Joint
from tests.builders.gpjatk_lookalike import LENS, Sequence, calibration_xml, project, write_gpjatk
from tests.data.standins.samples import folder_contents
from tests.gait2vid.recordings import assert_labels

WORKED = LENS | {"tx": 20, "ty": 600, "tz": 3400, "rx": 3.141593, "ry": 1.35, "rz": 1.570796}
SEQUENCES = {
    sequence.name: sequence
    for sequence in (
        Sequence("p1s1", Walker(steps=4)),
        Sequence("p6s3", Walker(100, 0.55, 0.15, 0.08, 0.2, steps=4), offset=-37),
        Sequence("p26s6", Walker(120, 0.6, 0.09, 0.03, 0.5, steps=4), start=123),
        Sequence("p26s10", Walker(steps=1), has_mocap=False),
    )
}


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    root = tmp_path_factory.mktemp("download")
    write_gpjatk(root / "GPJATK/GPJATK", SEQUENCES.values(), load_body())
    (root / "GPJATK/GPJATK/Sequences/p1s1/Images/._c1_0060.avi").write_bytes(b"Finder")
    return root


@pytest.fixture(scope="module")
def built(raw, tmp_path_factory):
    before = folder_contents(raw)
    report = build_gpjatk(raw, tmp_path_factory.mktemp("built") / "benchmark")
    assert folder_contents(raw) == before
    return report


@pytest.fixture(scope="module")
def rows(built):
    return {row["key"]: row for row in load_dataset(built.out, split="test")}


def test_the_worked_projection():
    camera = TsaiCamera.parse(calibration_xml("c1", WORKED).encode())
    assert camera.project(np.array([[0, 1.5, 1.0]]))[0] == pytest.approx([737.90, 206.38], abs=0.005)


@pytest.mark.parametrize("kappa1", [-3e-7, 0, 9e-7])
def test_projection_agrees_with_the_equations(kappa1):
    numbers, points = WORKED | {"kappa1": kappa1}, np.random.default_rng(0).uniform(-1, 1.3, (200, 3))
    camera = TsaiCamera.parse(calibration_xml("c1", numbers).encode())
    np.testing.assert_allclose(camera.project(points), project(numbers, points * 1000), atol=0.01)
    assert np.isnan(camera.project(np.array([[9.0, 0, 1]]))).all()


def test_views_come_from_the_geometry_and_sequences_without_mocap_are_reported(built, rows):
    views = {walk: [row["view"] for row in rows.values() if row["walk"] == walk] for walk in SEQUENCES}
    assert views == {
        "p1s1": ["side", "back", "side", "front"],
        "p6s3": ["side", "front", "side", "back"],
        "p26s6": ["oblique"] * 4,
        "p26s10": [],
    }
    assert built.skipped == {"p26s10": "it has no MoCap (MoCap/pXsY.c3d)"}
    assert built.notes == ["this copy gives 12 videos; the benchmark has 608."]
    assert (rows["p26s6_c1"]["subject"], rows["p26s6_c1"]["clothes"]) == ("p26", "changed")


def test_labels_and_strikes_are_those_of_the_videos_span(rows):
    for row in rows.values():
        sequence = SEQUENCES[row["walk"]]
        assert_labels(row, sequence.walker)
        strikes = np.sort(row["left_heel_strikes_s"] + row["right_heel_strikes_s"]) - row["video_start_s"]
        assert len(strikes) >= 4
        assert np.abs(strikes[:, None] - sequence.strikes_s).min(axis=1).max() < 0.03
    row = rows["p6s3_c1"]
    again = Walk.of(Motion.from_arrays(row["smpl"].load()), load_body()).gait.labels
    assert again == {name: row[name] for name in again}


def test_projected_joints_lie_on_the_video_despite_offsets_and_distortion(raw, rows):
    for row in rows.values():
        arrays, truth = row["arrays"].load(), SEQUENCES[row["walk"]].joints_2d[row["camera_name"]]
        assert np.linalg.norm(arrays["joints_2d"] - truth, axis=-1).mean() < 2, row["key"]
        assert (arrays["boxes"][:, None, :2] < truth + 2).all() and (
            truth - 2 < arrays["boxes"][:, None, 2:]
        ).all()
    row, frames = rows["p6s3_c1"], range(0, 60, 10)
    dots = [np.argwhere(frame[..., 0] > 200).mean(axis=0)[::-1] for frame in row["video"].frames(frames)]
    assert np.abs(row["arrays"].load()["joints_2d"][frames, Joint.LEFT_ANKLE] - dots).max() < 3
    assert row["video"].read() == (raw / "GPJATK/GPJATK/Sequences/p6s3/Images/c1_0060.avi").read_bytes()


def test_faults_are_named_and_a_second_run_adds_what_was_mended(raw, tmp_path, synthgait, caplog):
    with pytest.raises(SynthGaitError, match=r"zenodo.*synthgait build gpjatk"):
        load_dataset("gpjatk")
    copy = shutil.copytree(raw / "GPJATK/GPJATK", tmp_path / "raw", ignore=shutil.ignore_patterns("p26*"))
    # A straight walk under a diagonal one's number, which the cross-check must notice.
    folder = (copy / "Sequences/p1s1").rename(copy / "Sequences/p1s2")
    listing = copy / "ListOfSequences.txt"
    listing.write_bytes(listing.read_bytes().replace(b"p1s1", b"p1s2"))
    (folder / "Calibration/c2.xml").rename(tmp_path / "c2.xml")
    (folder / "Calibration/c3.xml").write_text("<Camera><Intrinsic focal='5'/></Camera>")
    video = folder / "Images/c4_0060.avi"
    video.write_bytes(video.read_bytes()[:20_000])
    (copy / "Sequences/p6s3/MoCap/p6s3.c3d").write_bytes(b"not a recording" * 100)

    command = ("build", "gpjatk", copy, "--out", tmp_path / "out", "--workers", 1)
    assert "kept 1 samples" in synthgait(*command)[1]
    for message in (
        "c2_0060.avi: its camera file p1s2/Calibration/c2.xml is missing",
        "c3.xml: it is not a Tsai calibration: it lacks 'kappa1'",
        "c4_0060.avi: it ",
        "p6s3.c3d: it ",
        "p26s6, p26s10: it has no videos",
        "c1_0060.avi is side by its geometry",
        "°), but oblique by its number",
    ):
        assert message in caplog.text
    (tmp_path / "c2.xml").rename(folder / "Calibration/c2.xml")
    synthgait(*command)
    assert load_dataset("gpjatk", split="test")["key"] == ["p1s2_c1", "p1s2_c2"]

    listing.unlink()
    assert "no ListOfSequences.txt" in synthgait(*command)[0]
