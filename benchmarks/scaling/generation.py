"""Motion capture and generation. The recordings are model walks with noisy markers and gaps."""

import json
from functools import partial

import numpy as np

from benchmarks.scaling import case, kept
from gait2vid.backends.render import RenderBackend
from gait2vid.body import load_body
from gait2vid.curation import SCORES
from gait2vid.generate import generate_dataset
from gait2vid.mocap.formats import read_file
from gait2vid.mocap.standardize import ReadOptions, standardize
from gait2vid.parametric import Walker
from gait2vid.prompts import Prompts
from gait2vid.regenerate import regenerate_dataset
from synthgait_data import load_dataset
from synthgait_data.gait.labels import measure_gait
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.video import encode_video
from tests.gait2vid import recordings as made

NAMES = {"C3D": "a.c3d", "TRC": "a.trc", "BVH": "a.bvh", "npz": "a.npz"}


def walker_for(seconds):
    return Walker(cadence=120, steps=2 * seconds - 1, heading_deg=40)


def noisy_markers(motion, rng):
    markers = made.markers_of(motion, load_body(), misplaced_m=0.005)
    for path in markers.values():
        path += rng.normal(0, 0.001, path.shape)
        path[np.repeat(rng.random(len(path)) < 0.01, 5)[: len(path)]] = np.nan
    return markers


@kept
def recording(folder, kind, seconds):
    walker, path = walker_for(seconds), folder / NAMES[kind]
    motion = walker.motion(load_body())
    markers, dense = noisy_markers(motion, np.random.default_rng(0)), made.at_rate(motion, 120)
    times_s = np.arange(10 * len(markers["C7"])) / 1000
    forces = 700.0 * ((times_s - walker.heel_strikes_s[0]) % 1 < 0.6)
    {
        "C3D": lambda: made.write_c3d(path, markers, forces=forces),
        "TRC": lambda: made.write_trc(path, markers),
        "BVH": lambda: made.write_bvh(path, dense, load_body()),
        "npz": lambda: np.savez(path, poses=dense.poses, trans=dense.trans, mocap_framerate=120),
    }[kind]()


@kept
def recordings(folder, count):
    rng = np.random.default_rng(0)
    for number in range(count):
        markers = noisy_markers(Walker.draw(rng).motion(load_body()), rng)
        made.write_c3d(folder / f"P{number:02d}_S01_Gait_01.c3d", markers)


@kept
def videos(folder, walks):
    generate_dataset(recordings(walks), folder / "walks", backend=RenderBackend())


@kept
def scored_rows(folder, count):
    """With the columns of a curated dataset, and tiny videos."""
    rng, video = np.random.default_rng(0), encode_video(np.zeros((2, 16, 16, 3), np.uint8), fps=16)
    with ShardWriter(folder / "rows", name="rows", job={}) as writer:
        scores = (dict(zip(SCORES, rng.random(len(SCORES)).tolist(), strict=True)) for _ in range(count))
        writer.write(
            *(
                Sample(f"v{number}", "train", "side", f"w{number // 3}", None, video, metadata=columns)
                for number, columns in enumerate(scores)
            )
        )


@kept
def prompt_file(folder, count):
    lines = (f"{number},{json.dumps(f'A walker, number {number}, in a park')}" for number in range(count))
    (folder / "prompts.csv").write_text("\n".join(["id,prompt", *lines]))


def labels_of(kind, seconds, out):
    return ["labels", recording(kind, seconds) / NAMES[kind]]


def reading(kind, seconds, out):
    path, body = recording(kind, seconds) / NAMES[kind], load_body()
    return lambda: standardize(read_file(path, body, ReadOptions()), path, ReadOptions()).stretches()


for kind in NAMES:
    case(f"labels {kind}", "seconds of walking", 12, 120)(partial(labels_of, kind))
for kind in ("C3D", "TRC", "BVH"):
    case(f"reading {kind}", "seconds of walking", 60, 600)(partial(reading, kind))


@case("labels FOLDER", "files", 3, 30)
def labels(count, out):
    return ["labels", recordings(count)]


@case("fit", "seconds of walking", 12, 120)
def fit_one(seconds, out):
    return ["fit", recording("C3D", seconds), "--out", out]


@case("fit FOLDER", "files", 3, 30)
def fit(count, out):
    return ["fit", recordings(count), "--out", out]


@case("validate", "seconds of walking", 12, 120)
def validate(seconds, out):
    return ["validate", recording("C3D", seconds)]


@case("measure_gait", "seconds of walking", 60, 600)
def measuring(seconds, out):
    return partial(measure_gait, load_body().joints(walker_for(seconds).motion(load_body())), 30)


@case("generate", "files, three videos each", 1, 10)
def generate(count, out):
    return ["generate", recordings(count), "--backend", "render", "--out", out]


@case("regenerate_dataset", "videos", 3, 30)
def regenerating(count, out):
    rows = load_dataset(videos(count // 3) / "walks", cache_dir=out.parent / "cache")
    return partial(regenerate_dataset, rows, out, prompts="A ward", backend=RenderBackend())


@case("regenerate --dry-run", "rows", 2_000, 20_000)
def plan(count, out):
    return ["regenerate", scored_rows(count) / "rows", "--dry-run"]


@case("fidelity", "rows with scores", 2_000, 20_000)
def fidelity(count, out):
    return ["fidelity", scored_rows(count) / "rows"]


@case("Prompts.from_file", "prompts, each chosen", 10_000, 100_000)
def prompts(count, out):
    path = prompt_file(count) / "prompts.csv"

    def choose_all():
        read = Prompts.from_file(path)
        return [read.choose(index, 0) for index in range(count)]

    return choose_all


@case("demo", "walkers; the command has 5", 1, 10)
def run_demo(count, out):
    from gait2vid import demo  # it imports torch, which would count in every other case's memory

    demo.WALKERS = count
    return partial(demo.run_demo, out)
