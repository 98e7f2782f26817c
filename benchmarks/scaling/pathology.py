"""PGcGAN, on model walkers in Kinect's skeleton. Trainers run one epoch of 250 updates."""

from pathlib import Path

from benchmarks.scaling import Work, case, kept
from synthgait_baselines import GaitClassifier, PGcGAN
from synthgait_baselines.pathology.classifier import ClassifierConfig
from synthgait_baselines.pathology.generator_training import train_pgcgan
from synthgait_data import load_dataset
from tests.pathology.skeletons import GAITS, kinect_joints, write_skeletons

SEQUENCES = 1_800, 18_000


@kept
def kinect_walks(folder: Path, sequences: int) -> None:
    write_skeletons(folder, trials=sequences // 6)


@kept
def stride_generator(folder: Path) -> None:
    train_pgcgan(load_dataset(kinect_walks(SEQUENCES[0]), split="train"), folder, epochs=1)


@case("train pgcgan", "sequences", *SEQUENCES)
def _(size: int, out: Path) -> Work:
    return ["train", "pgcgan", "--data", kinect_walks(size), "--epochs", 1, "--out", out]


@case("train classifier", "sequences", *SEQUENCES)
def _(size: int, out: Path) -> Work:
    return ["train", "classifier", "--data", kinect_walks(size), "--epochs", 1, "--out", out]


@case("structure", "sequences", *SEQUENCES)
def _(size: int, out: Path) -> Work:
    return ["structure", stride_generator(), "--data", kinect_walks(size), "--out", out]


@case("sample", "sequences", 600, 6_000)
def _(size: int, out: Path) -> Work:
    return ["sample", stride_generator(), "--count", size // len(GAITS), "--out", out]


@case("PGcGAN.sample", "sequences", 600, 6_000)
def _(size: int, out: Path) -> Work:
    model = PGcGAN.from_pretrained(stride_generator())
    return lambda: model.sample("striding", size)


@case("GaitClassifier.classify", "sequences", 100, 1_000)
def _(size: int, out: Path) -> Work:
    model = GaitClassifier(ClassifierConfig("default", tuple(GAITS)))
    sequences = [kinect_joints()] * size
    return lambda: list(map(model.classify, sequences))
