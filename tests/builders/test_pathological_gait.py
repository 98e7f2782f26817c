import shutil
import subprocess
import sys

import numpy as np
import pytest

from synthgait_builders.kinect_files import read_sequence
from synthgait_builders.pathological_gait import GAITS, build_pathological_gait
from synthgait_data import SynthGaitError, leave_one_subject_out, load_dataset, verify_dataset
from tests.builders.kinect_lookalike import kinect_rows, write_file
from tests.data.standins.samples import folder_contents, walking_skeleton
from tests.data.standins.servers import FileServer


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """Three people, two gaits and two sensors, and one file that is too short."""
    root = tmp_path_factory.mktemp("raw")
    for subject in (1, 2, 10):
        for gait in ("normal", "stiff_legged"):
            for sensor in (1, 2):
                write_file(root / "repository", subject, gait, sensor, walking_skeleton(59 + sensor))
    write_file(root / "repository", 1, "normal", 3, walking_skeleton(59))
    (root / "repository/Pathological_Gaits/human1_normal1/._human1_normal1_SkeletonData1.csv").write_text("x")
    return root


def test_rows_splits_and_filters(raw, tmp_path):
    report = build_pathological_gait(raw, tmp_path / "out")
    assert report.skipped == {"human1_normal1_SkeletonData3.csv": "it has fewer than 60 rows"}
    splits = load_dataset("pathological-gait")
    assert [set(rows["subject"]) for rows in splits.values()] == [{"human1", "human2"}, {"human10"}]
    assert splits["train"].features["gait"].names == list(GAITS)
    (row,) = load_dataset("pathological-gait", split="validation", gait="stiff_legged", sensor=2)
    assert (row["gait"], row["trial"], row["num_frames"], row["synthetic"]) == (2, 1, 61, False)
    assert np.asarray(row["joints"]).dtype == np.float32
    np.testing.assert_allclose(row["joints"], walking_skeleton(61), atol=1e-5)
    with pytest.raises(SynthGaitError, match="sensor=1 to 6"):
        load_dataset("pathological-gait", view="side")
    folds = [
        (name, set(rest["subject"]), set(own["subject"])) for name, rest, own in leave_one_subject_out(splits)
    ]
    assert [name for name, *_ in folds] == ["human1", "human2", "human10"]
    assert all(own == {name} and len(rest - own) == 2 == len(rest) for name, rest, own in folds)


def test_junk_is_trimmed_at_the_ends_and_repaired_inside(tmp_path):
    clean = walking_skeleton(80)
    joints = clean.astype(float)
    joints[0], joints[-3:] = 0, 6.9e-310
    joints[20, 3, 1], joints[30, 7, 0], joints[31, 0, 2], joints[40, 19, 1] = np.nan, 1e31, np.inf, 9
    joints[50, :, 0] = 0
    write_file(tmp_path / "raw", 1, "lurch", 1, joints, start_s=59)
    (row,) = load_dataset(build_pathological_gait(tmp_path / "raw").out, split="train")
    assert (row["junk_frames"], row["repaired_frames"], row["num_frames"]) == (9, 5, 76)
    np.testing.assert_allclose(row["joints"], clean[1:-3], atol=0.02)
    arrays = row["arrays"].load()
    assert np.flatnonzero(arrays["repaired"]).tolist() == [19, 29, 30, 39, 49]
    np.testing.assert_allclose(arrays["times_s"], np.arange(76) / 30, atol=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\t", ",").replace("\n", ",\r\n"),
        lambda text: "sep=;\r\n" + text.replace("\t", ";").replace(".", ",") + "\r\n;;;\r\n",
        lambda text: "Time\tJoint 0\tx\r\r" + text.replace(".", ",").replace("\n", "\r"),
        lambda text: '"' + text.replace("\n", '"\r\n"') + '"',
    ],
)
def test_a_file_saved_again_is_the_same(saved, encoding):
    text = "\n".join(kinect_rows(walking_skeleton(60)))
    np.testing.assert_equal(read_sequence(saved(text).encode(encoding)), read_sequence(text.encode()))


def test_a_broken_file_is_named(tmp_path):
    joints, raw = walking_skeleton(60), tmp_path / "raw"
    write_file(raw, 1, "lurch", 1, joints)
    cut = write_file(raw, 1, "lurch", 3, joints)
    cut.write_bytes(cut.read_bytes()[:-200])
    write_file(raw, 1, "lurch", 4, 0 * joints)
    report = build_pathological_gait(raw)
    assert "not a table of numbers" in report.skipped["human1_lurch1_SkeletonData3.csv"]
    assert report.skipped["human1_lurch1_SkeletonData4.csv"] == "most of its frames are junk"


def test_a_changed_file_or_a_second_one_of_its_name_stops_the_build(tmp_path):
    write_file(raw := tmp_path / "raw", 1, "lurch", 1, walking_skeleton(60))
    build_pathological_gait(raw)
    write_file(raw, 1, "lurch", 1, walking_skeleton(61))
    with pytest.raises(SynthGaitError, match=r"human1_lurch1_skeletondata1\.csv has changed"):
        build_pathological_gait(raw)
    write_file(raw / "old", 1, "lurch", 1, walking_skeleton(60))
    with pytest.raises(SynthGaitError, match="stand for the same file, but differ"):
        build_pathological_gait(raw, tmp_path / "new")


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_or_a_resumed_build_gives_the_same_bytes(raw, tmp_path, synthgait_cache, kind):
    expected = folder_contents(tmp_path / build_pathological_gait(raw, tmp_path / "straight").out)
    shutil.make_archive(tmp_path / "downloads/copy", kind, raw)
    part = shutil.copytree(raw, tmp_path / "part", ignore=shutil.ignore_patterns("human2_*"))
    assert build_pathological_gait(part, tmp_path / "out").samples == 8
    build_pathological_gait(tmp_path / "downloads", tmp_path / "out", workers=1)
    assert folder_contents(tmp_path / "out") == expected
    assert not list(synthgait_cache.rglob("*.csv"))


def test_first_use_fetches_once_and_needs_no_torch(raw, tmp_path, monkeypatch):
    shutil.make_archive(tmp_path / "archive", "zip", raw)
    program = """
import sys
sys.modules["torch"] = None
import numpy, synthgait_data
print(numpy.asarray(synthgait_data.load_dataset("pathological-gait")["train"][0]["joints"]).shape)
"""
    with FileServer(tmp_path) as server:
        monkeypatch.setenv("SYNTHGAIT_PATHOLOGICAL_GAIT_URL", f"{server.url}/archive.zip")
        ranks = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) for _ in range(2)]
        assert [rank.communicate()[0].strip() for rank in ranks] == [b"(60, 25, 3)"] * 2
        assert len(load_dataset("Pathological-Gait", split="all")) == 12
        assert len(server.requests) == 1


def test_a_failed_fetch_says_what_to_do_and_is_not_kept(raw, tmp_path, monkeypatch):
    with pytest.raises(SynthGaitError, match="synthgait build pathological-gait RAW"):
        load_dataset("pathological-gait")
    (tmp_path / "archive.zip").write_text("<html>Sign in to the network</html>")
    with FileServer(tmp_path) as server:
        monkeypatch.setenv("SYNTHGAIT_PATHOLOGICAL_GAIT_URL", f"{server.url}/archive.zip")
        with pytest.raises(SynthGaitError, match="cannot be unpacked"):
            load_dataset("pathological-gait")
        shutil.make_archive(tmp_path / "archive", "zip", raw)
        assert len(load_dataset("pathological-gait", split="all", cache_dir=tmp_path / "elsewhere")) == 12
    assert (tmp_path / "elsewhere/datasets/pathological-gait").is_dir()


def test_wrong_folders_are_one_message(raw, tmp_path, synthgait):
    (tmp_path / "data.7z").touch()
    (tmp_path / "empty").mkdir()
    for arguments, message in (
        ([tmp_path / "empty"], "empty holds no files such as human1_normal1_SkeletonData1.csv"),
        ([tmp_path / "absent"], "absent does not exist"),
        ([tmp_path / "data.7z"], "Unpack it"),
        ([raw, "--out", raw / "built"], "never changed"),
        ([raw, "--out", tmp_path], "holds other files"),
    ):
        assert message in synthgait("build", "pathological-gait", *arguments)[0]


def test_the_real_files(shared, tmp_path):
    """One subject of the packed copy, who has 33 of the 43 short files, and four untouched files."""
    source = shared / "data/pathological-gait"
    samples = load_dataset(
        build_pathological_gait(source / "raw-samples", tmp_path / "four").out, split="all"
    )
    assert dict(zip(samples["key"], samples["junk_frames"], strict=True)) == {
        "human10_antalgic1_sensor2": 67,
        "human10_antalgic1_sensor4": 1,
        "human1_normal1_sensor1": 0,
        "human4_stiff_legged3_sensor5": 0,
    }
    subprocess.run([sys.executable, source / "unpack.py", tmp_path / "raw", "human4"], check=True)
    report = build_pathological_gait(tmp_path / "raw", tmp_path / "human4")
    with np.load(source / "human4.npz") as packed:
        assert report.samples == (packed["rows"] >= 60).sum() == 687
    assert not verify_dataset(report.out).problems
    for joints in map(np.asarray, load_dataset(report.out, split="train")["joints"]):
        assert np.abs(joints).max() < 4 and np.median(joints[:, 3, 2]) > 1.2
