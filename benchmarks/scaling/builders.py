"""Each builder, on look-alikes of its download."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scaling import Work, case, kept
from synthgait_builders.pathological_gait import GAITS
from synthgait_builders.pd4t import build_pd4t
from tests.builders.kinect_lookalike import write_file
from tests.builders.pd4t_lookalike import write_pd4t
from tests.data.standins.release import WhiteFigureDetector, walker_video
from tests.data.standins.samples import walking_skeleton

os.environ.update(HF_HUB_OFFLINE="1", SYNTHGAIT_PATHOLOGICAL_GAIT_URL="http://127.0.0.1:9/archive.zip")


@kept
def kinect_files(folder: Path, count: int) -> None:
    texts = [
        write_file(folder, 1, "normal", 1, walking_skeleton(frames)).read_bytes() for frames in range(60, 120)
    ]
    for number in range(count):
        walk = f"human{1 + number % 10}_{GAITS[number // 10 % 6]}{1 + number // 360}"
        (
            path := folder / f"Pathological_Gaits/{walk}/{walk}_SkeletonData{1 + number // 60 % 6}.csv"
        ).parent.mkdir(exist_ok=True)
        path.write_bytes(texts[number % len(texts)])


@kept
def clinic(folder: Path, count: int) -> None:
    """A folder for each visit, in which the clips are always named alike."""
    lines = ["Video;Patient;View;Speed (cm/s);Age"]
    for number in range(count):
        view = ("side", "front")[number % 2]
        (path := folder / f"clips/visit {number // 2}/{view}.mp4").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(walker_video(number % 200, 8))
        lines.append(
            f"visit {number // 2}\\{view}.mp4;P{number // 8};{view};{80 + number % 50},5;{number % 90}"
        )
    (folder / "visits.csv").write_text("\n".join(lines))


@kept
def pd4t_trials(folder: Path, count: int) -> None:
    write_pd4t(folder, count)


@kept
def gpjatk_sequences(folder: Path, count: int) -> None:
    from gait2vid.body import load_body
    from gait2vid.parametric import Walker
    from tests.builders.gpjatk_lookalike import Sequence, write_gpjatk

    write_gpjatk(
        folder, [Sequence(f"p{n + 1}s1", Walker(100 + n, steps=4)) for n in range(count)], load_body()
    )


@kept
def gpjatk_side_views(folder: Path, count: int) -> None:
    """A built copy with one camera for each sequence."""
    from synthgait_builders.gpjatk import build_gpjatk

    with TemporaryDirectory() as raw:
        shutil.copytree(
            gpjatk_sequences(count), raw, ignore=shutil.ignore_patterns("c[234]*"), dirs_exist_ok=True
        )
        build_gpjatk(raw, folder)


@case("synthgait build pathological-gait", "files", 720, 7200)
def _(count: int, out: Path) -> Work:
    return ["build", "pathological-gait", kinect_files(count), "--out", out]


@case("synthgait build videos", "tiny clips and their table", 600, 6000)
def _(count: int, out: Path) -> Work:
    return [
        "build",
        "videos",
        clinic(count) / "clips",
        "--labels",
        clinic(count) / "visits.csv",
        "--out",
        out,
    ]


@case("build_pd4t", "trials, without the detector's network", 15, 150)
def _(count: int, out: Path) -> Work:
    raw = pd4t_trials(count)
    return lambda: build_pd4t(raw, out, detector=WhiteFigureDetector())


@case("synthgait build gpjatk", "sequences of four videos", 1, 10)
def _(count: int, out: Path) -> Work:
    return ["build", "gpjatk", gpjatk_sequences(count), "--workers", 1, "--out", out]


@case("synthgait build gpjatk-vace", "videos, by the render backend", 1, 10)
def _(count: int, out: Path) -> Work:
    return [
        "build",
        "gpjatk-vace",
        gpjatk_side_views(count),
        "--backend",
        "render",
        "--workers",
        1,
        "--out",
        out,
    ]
