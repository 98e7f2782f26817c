import numpy as np
import pytest

from synthgait_builders import pd4t
from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.video.passes import Pass, Walker
from tests.data.standins.corridor import route_boxes, route_video
from tests.data.standins.release import WhiteFigureDetector

CORRIDOR = [(0, 0, 4), (1, 0, 4), (6, 0, 9), (7, 0, 9), (12, 0, 4)]
ACROSS = [(0, -2, 5), (4, 2, 5)]


@pytest.fixture
def raw(tmp_path):
    root = tmp_path / "raw/PD4T/PD4T/PD4T"
    files = {
        "Videos/Gait/007/14-000123.mp4": route_video(CORRIDOR),
        "Videos/Gait/012/14-000123.mp4": route_video(ACROSS),
        "Videos/Gait/007/15-000001.mp4": route_video(ACROSS),
        "Videos/Gait/012/16-000002.mp4": route_video([(0, 0, 5), (3, 0, 5)]),
        "Videos/Gait/012/16-000003.mp4": route_video(ACROSS)[:900],
        "Videos/Gait/012/16-000004.mp4": route_video(ACROSS),
        "Videos/Leg agility/007/14-000123_l.mp4": b"another task",
        "Annotations/Gait/train.csv": b"14-000123_007,121,1\r\n\r\n13-000009_007,50,0\r\n",
        "Annotations/Gait/test.csv": b"14-000123_012,41,3\n15-000001_007,99,2\n"
        b"16-000002_012,31,0\n16-000003_012,41,0",
        "Annotations/Leg agility/train.csv": b"14-000123_l_007,1,4",
    }
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def test_trials_become_straight_clips_with_their_scores(raw, tmp_path):
    with pytest.raises(SynthGaitError, match=r"PECoP.*synthgait build pd4t"):
        load_dataset("pd4t")
    report = pd4t.build_pd4t(tmp_path / "raw", tmp_path / "out", detector=WhiteFigureDetector())
    rows = load_dataset("pd4t", split="all")
    assert [(row["key"], row["split"], row["subject"], row["score"], row["view"]) for row in rows] == [
        ("007_14-000123_clip01", "train", "007", 1, "back"),
        ("007_14-000123_clip02", "train", "007", 1, "front"),
        ("007_15-000001_clip01", "test", "007", 2, "side"),
        ("012_14-000123_clip01", "test", "012", 3, "side"),
    ]
    assert len(load_dataset("pd4t", split="all", score=(0, 2))) == 3
    for row, (start_s, end_s) in zip(rows, [(1, 6), (7, 12)], strict=False):
        assert (row["source_start_s"], row["source_end_s"]) == pytest.approx((start_s, end_s), abs=0.65)
        truth = route_boxes(CORRIDOR, row["source_start_s"] + row["video"].times)
        seen = np.concatenate(WhiteFigureDetector()(row["video"].frames()))[:, :4]
        assert np.abs(seen - truth).max() < 2 and np.abs(row["arrays"].load()["boxes"] - truth).max() < 6

    causes = {name.partition("Gait/")[2]: cause for name, cause in report.skipped.items()}
    assert causes.pop("012/16-000003.mp4").startswith("it cannot be decoded")
    assert causes == {
        "007/13-000009.mp4": "it has a score, but is missing",
        "012/16-000002.mp4": "nobody was seen to walk straight in it",
        "012/16-000004.mp4": "it has no score",
    }
    assert "15-000001.mp4 has 41 frames, and its row says 99" in report.notes[0]
    assert "subject 007 is in both" in report.notes[1]
    assert "in more than one split here: 007" in (tmp_path / "out/README.md").read_text()

    again = WhiteFigureDetector()
    assert pd4t.build_pd4t(raw, tmp_path / "out", detector=again).samples == 4
    assert again.frames_seen == 1  # the trial in which nobody walks


def test_a_pass_too_long_for_memory_is_stored_in_pieces(raw, monkeypatch):
    monkeypatch.setattr(pd4t, "MAX_CLIP_BYTES", 25 * 320 * 180 * 3)
    rows = load_dataset(pd4t.build_pd4t(raw, detector=WhiteFigureDetector()).out, split="test", subject="012")
    assert (list(rows["num_frames"]), list(rows["pass_number"])) == ([21, 20], [1, 1])


def test_someone_who_walks_by_meanwhile_is_not_the_patient():
    def walker(start_s, end_s, walks=True):
        track = np.array([start_s, end_s]), np.zeros((2, 4))
        return Walker(*track, [Pass(*track, 0)] if walks else [])

    by_prominence = [walker(0, 30, walks=False), walker(10, 20), walker(12, 15), walker(0, 8)]
    assert [one.start_s for one in pd4t.patients_passes(by_prominence)] == [0, 10]


def test_a_bad_or_missing_table_is_named(raw):
    (raw / "Annotations/Gait/test.csv").write_text("14-000123_012,41,3\n15-000001_007,99,mild\n")
    with pytest.raises(SynthGaitError, match=r"Line 2 of Annotations/Gait/test\.csv"):
        pd4t.build_pd4t(raw)
    (raw / "Annotations/Gait/test.csv").unlink()
    with pytest.raises(SynthGaitError, match=r"no Annotations/Gait/test\.csv"):
        pd4t.build_pd4t(raw)


def test_a_second_run_takes_a_new_score_and_refuses_a_changed_one(raw):
    def build_with(row):
        (raw / "Annotations/Gait/test.csv").write_text(f"14-000123_012,41,{row}\n")
        return pd4t.build_pd4t(raw, detector=WhiteFigureDetector())

    assert build_with("3").samples == 3
    assert build_with("3\n16-000004_012,41,1").samples == 4
    with pytest.raises(SynthGaitError, match="The row 14-000123_012 in Annotations/Gait has changed"):
        build_with("0")


@pytest.mark.parametrize("name", ["Videos/Gait/007/14-000123.mp4", "Annotations/Gait/test.csv"])
def test_two_copies_that_differ_are_refused(raw, name):
    (copy := raw / "old" / name).parent.mkdir(parents=True)
    copy.write_bytes(b"another")
    with pytest.raises(SynthGaitError, match=f"{name} and old/{name} stand for the same file"):
        pd4t.build_pd4t(raw, detector=WhiteFigureDetector())
