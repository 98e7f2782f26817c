"""The baselines, but for PGcGAN and its classifiers.

Models are tiny or randomly initialised, and a threshold stands in for the person detector. So these cases
time the code around the networks. `baselines_speed.py` times the full encoder.
"""

from dataclasses import replace

import numpy as np

from benchmarks.scaling import case, kept
from synthgait_data import LABELS, load_dataset
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.video import encode_video

VIEWS = ("side", "front", "back")
MEANS = np.array([110, 1.2, 0.65, 0.12, 0.05, 0.35])
FRAMES, FPS = 41, 16


def noisy_labels(count, seed):
    return MEANS * np.random.default_rng(seed).normal(1, 0.15, (count, len(LABELS)))


def write_rows(folder, count, videos_each, **members):
    """Three views a walk. Subjects have `videos_each` videos, or are not recorded if that is None."""
    with ShardWriter(folder, name="made-up", job={}) as writer:
        for number, labels in enumerate(noisy_labels(count, 0).tolist()):
            subject = videos_each and f"s{number // videos_each}"
            sample = Sample(
                f"clip{number}", "train", VIEWS[number % 3], f"walk{number // 3}", subject, **members
            )
            metadata = sample.metadata | {"score": number // 3 % 3}
            writer.write(replace(sample, labels=dict(zip(LABELS, labels, strict=True)), metadata=metadata))


@kept
def labelled_rows(folder, count, videos_each):
    """With a table of predictions. The videos are never read."""
    from synthgait_baselines.evaluation.predictions import as_csv

    write_rows(
        folder / "data", count, videos_each, video=encode_video(np.zeros((2, 16, 16, 3), np.uint8), fps=FPS)
    )
    estimates = (noisy_labels(count, 0) + noisy_labels(count, 1)) / 2
    (folder / "table.csv").write_text(as_csv([f"clip{number}" for number in range(count)], estimates))


@kept
def moving_rows(folder, count):
    """One walk under every key, with its boxes, 2D joints and motion, and a method's SMPL file for each."""
    from gait2vid.body import load_body
    from gait2vid.parametric import Walker
    from synthgait_baselines.adapter.corruption import write_corrupted

    body = load_body()
    motion = Walker(steps=5).motion(body)
    joints = body.joints(motion.resampled(0, FRAMES, FPS))[..., [0, 2]] * [25, -25] + [16, 56]
    boxes = np.hstack([joints.min(1), joints.max(1)])
    frames = np.zeros((FRAMES, 64, 128, 3), np.uint8)
    for frame, (x, y) in zip(frames, joints.round().astype(int).mT, strict=True):
        frame[y, x] = 255
    write_rows(
        folder / "data",
        count,
        count // 10,
        video=encode_video(frames, fps=FPS),
        arrays={"boxes": boxes.astype(np.float32), "joints_2d": joints.astype(np.float32)},
        smpl=motion.to_arrays(),
        metadata={"video_start_s": 0.0, "body_model": body.name},
    )
    write_corrupted(load_dataset(folder / "data", split="all"), folder / "meshes")


@kept
def random_model(folder, kind, layers=2):
    from synthgait_baselines import STT, GaitXFormer
    from synthgait_baselines.gaitxformer.config import GaitXFormerConfig
    from synthgait_baselines.gaitxformer.presets import PRESETS
    from synthgait_baselines.labels import LabelScale

    config = PRESETS[kind].model if kind in PRESETS else GaitXFormerConfig(layers=layers, decoder_layers=0)
    model = STT() if kind == "stt" else GaitXFormer(config)
    model.scale = LabelScale(MEANS.tolist(), (0.15 * MEANS).tolist())
    model.save_pretrained(folder)


@kept
def filmed_walk(folder, seconds):
    """640×360 at 30 frames a second: a bright figure goes to and fro, and turns every six seconds."""
    frames = np.zeros((30 * seconds, 360, 640, 3), np.uint8)
    for number, frame in enumerate(frames):
        left = 20 + 3 * abs(number % 360 - 180)
        frame[100:260, left : left + 50] = 230
    (folder / "walk.mp4").write_bytes(encode_video(frames, fps=30, preset="veryfast"))


def train(model, count, out, *options):
    data = moving_rows(count) / "data"
    return ["train", model, "--data", data, "--validation", "none", "--epochs", 1, "--out", out, *options]


@case("train gaitxformer", "videos, one epoch of the smoke preset", 100, 1000)
def _(count, out):
    return train("gaitxformer", count, out, "--preset", "smoke")


@case("train stt", "videos, one epoch", 30, 300)
def _(count, out):
    return train("stt", count, out, "--batch-size", 32)


@case("train adapter", "motions, one epoch", 30, 300)
def _(count, out):
    return train("adapter", count, out, "--estimates", moving_rows(count) / "meshes")


@case("evaluate TABLE", "rows, three a walk, with 10,000 draws over walks and the report", 4000, 40_000)
def _(count, out):
    folder = labelled_rows(count, None)
    return ["evaluate", folder / "table.csv", "--data", folder / "data", "--out", out]


@case("evaluate GAITXFORMER", "videos, with the smoke preset's shape and random weights", 100, 1000)
def _(count, out):
    return ["evaluate", random_model("smoke"), "--data", moving_rows(count) / "data"]


@case("evaluate STT", "videos, with random weights", 30, 300)
def _(count, out):
    return ["evaluate", random_model("stt"), "--data", moving_rows(count) / "data"]


@case("evaluate SMPL_FOLDER", "files", 100, 1000)
def _(count, out):
    return ["evaluate", moving_rows(count) / "meshes", "--data", moving_rows(count) / "data"]


@case("pd4t classify", "videos of ten subjects, with the smoke preset's shape and random weights", 100, 1000)
def _(count, out):
    return ["pd4t", "classify", random_model("smoke"), "--data", moving_rows(count) / "data"]


@case("pd4t anchors", "rows of a table, nine a subject", 400, 4000)
def _(count, out):
    folder = labelled_rows(count, 9)
    return ["pd4t", "anchors", folder / "table.csv", "--data", folder / "data"]


@case("Predictor", "seconds of 360p video, measured and annotated: random small model, no DETR", 12, 120)
def _(seconds, out):
    from synthgait_baselines import Predictor
    from tests.baselines.stand_ins import BrightThings

    video, predictor = (
        filmed_walk(seconds) / "walk.mp4",
        Predictor(random_model("small"), detector=BrightThings()),
    )

    def predict():
        measurement = predictor.measure(video)
        assert measurement.walkers, measurement
        predictor.annotate(video, measurement)

    return predict


@case("from_pretrained", "encoder layers of 50 MB, with random weights", 2, 20)
def _(layers, out):
    from synthgait_baselines import GaitXFormer

    folder = random_model("wide", layers)
    return lambda: GaitXFormer.from_pretrained(folder)
