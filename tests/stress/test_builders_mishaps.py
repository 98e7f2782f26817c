"""Kills, full disks and twin runs of each `synthgait build`."""

import shutil

import pytest

from gait2vid.body import load_body
from gait2vid.parametric import Walker
from synthgait_builders.gpjatk import build_gpjatk
from tests.builders.fuzzing import TARGETS
from tests.builders.gpjatk_lookalike import Sequence, write_gpjatk
from tests.builders.kinect_lookalike import write_file
from tests.builders.pd4t_lookalike import WithTheWhiteFigureDetector, write_pd4t
from tests.data.fuzzing import only_refuses
from tests.data.standins.release import walker_video
from tests.data.standins.samples import walking_skeleton
from tests.data.standins.servers import FileServer
from tests.stress.mishaps import survives_mishaps


def test_videos_from_an_archive(tmp_path):
    (clips := tmp_path / "clips").mkdir()
    for number in range(60):
        (clips / f"{number}.mp4").write_bytes(walker_video(number))
    (table := tmp_path / "visits.csv").write_text(
        "video,subject\n" + "".join(f"{n},s{n // 3}\n" for n in range(60))
    )
    archive = shutil.make_archive(clips, "zip", clips)
    survives_mishaps(lambda out: ["build", "videos", archive, "--labels", table, "--out", out], tmp_path)


def test_pathological_gait_with_its_fetch(tmp_path, monkeypatch):
    for number in range(200):
        write_file(
            tmp_path / "raw", 1 + number % 10, "lurch", 1, walking_skeleton(60 + number % 7), trial=number
        )
    shutil.make_archive(tmp_path / "served/archive", "zip", tmp_path / "raw")
    with FileServer(tmp_path / "served", bytes_per_s=10e6) as server:
        monkeypatch.setenv("SYNTHGAIT_PATHOLOGICAL_GAIT_URL", f"{server.url}/archive.zip")
        survives_mishaps(lambda out: ["build", "pathological-gait", "--out", out], tmp_path)
    assert not [path for path in tmp_path.glob("*/my caché/archives/*/*") if path.suffix != ".lock"]


def test_pd4t(tmp_path):
    raw = write_pd4t(tmp_path / "raw", 6)
    survives_mishaps(lambda out: WithTheWhiteFigureDetector(["build", "pd4t", raw, "--out", out]), tmp_path)


def test_gpjatk(tmp_path):
    raw = write_gpjatk(tmp_path / "raw", [Sequence(f"p{n}s1", Walker(steps=4)) for n in (1, 2)], load_body())
    survives_mishaps(lambda out: ["build", "gpjatk", raw, "--workers", 1, "--out", out], tmp_path, rounds=1)


def test_gpjatk_filmed_again(tmp_path):
    raw = write_gpjatk(tmp_path / "raw", [Sequence("p1s1", Walker(steps=4))], load_body())
    for camera in ("c3", "c4"):
        (raw / f"Sequences/p1s1/Calibration/{camera}.xml").unlink()
    command = ["build", "gpjatk-vace", build_gpjatk(raw).out, "--backend", "render", "--workers", 1]
    survives_mishaps(lambda out: [*command, "--out", out], tmp_path, rounds=1)


@pytest.mark.parametrize("target", TARGETS)
def test_a_mutated_file_is_read_or_refused(target, tmp_path):
    only_refuses(*TARGETS[target](tmp_path), count=10_000)
