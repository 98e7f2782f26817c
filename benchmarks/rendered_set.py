"""The rendered set on which the baselines' figures are measured.

    python benchmarks/rendered_set.py OUT [--mocap FOLDER] [--walkers 1100] [--workers N]

It writes OUT/videos, and OUT/clips for the `small` preset. Subjects are named `model-…` if they come from
the gait model and `mocap-…` if they were recorded. A second run resumes the first.
"""

import argparse
import logging
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from gait2vid.backends.render import RenderBackend
from gait2vid.body import Body, load_body
from gait2vid.generate import generate_dataset, split_subjects
from gait2vid.mocap.cohorts import identify
from gait2vid.mocap.formats import find_files
from gait2vid.motion import Motion
from gait2vid.parametric import Walker
from gait2vid.walks import read_walks
from synthgait_data import SynthGaitError, load_dataset, prepare_dataset
from synthgait_data.gait.skeleton import Joint
from synthgait_data.video import Recipe

VIDEO_SIZE = (416, 240)
SMALL_CLIPS = Recipe(height=96, width=64)
TAKES = 5  # of each recorded walk, each with its own three cameras and looks
POSTURE_RAD = 0.07


def model_walk(body: Body, rng: np.random.Generator) -> Motion:
    """Wider ranges than the demo's, and a posture of its own, so that a label is not one fixed pose."""
    while True:
        walker = Walker.draw(rng)
        walker = replace(
            walker,
            cadence=rng.uniform(65, 150),
            step_length_mean=rng.uniform(0.38, 0.86) * (1 + 0.055 * walker.betas[0]),
            step_width_mean=rng.uniform(0.05, 0.22),
            stoop_posture_mean=rng.uniform(-0.1, 0.2),
            arm_swing=rng.uniform(0.08, 0.7),
            steps=int(rng.integers(3, 10)),
        )
        try:
            motion = walker.motion(body)
        except SynthGaitError:
            continue
        motion.poses[:, Joint.NECK :] += rng.normal(0, POSTURE_RAD, (24 - Joint.NECK, 3))
        return motion


def turned(motion: Motion, body: Body, angle: float) -> Motion:
    """The same walk in another direction."""
    turn, poses = Rotation.from_euler("z", angle), motion.poses.copy()
    poses[:, 0] = (turn * Rotation.from_rotvec(poses[:, 0])).as_rotvec()
    pelvis = body.joints(motion)[:, Joint.PELVIS]
    return replace(motion, poses=poses, trans=motion.trans + turn.apply(pelvis) - pelvis)


def write_motions(folder: Path, mocap: Path | None, walkers: int) -> None:
    body = load_body()
    for path in find_files([mocap]) if mocap else []:
        try:
            walk = max(read_walks(path, body), key=lambda walk: walk.motion.duration_s)
        except SynthGaitError as error:
            logging.warning("skipped %s", error)
            continue
        if walk.gait.path == "straight":
            subject = identify(path).subject.replace("_", "-")
            for take in range(TAKES):
                turned(walk.motion, body, take).save(folder / f"mocap-{subject}_{path.stem}_{take}.npz")
    for number in range(walkers):
        model_walk(body, np.random.default_rng(number)).save(folder / f"model-{number:04}_walk.npz")


def even_seed(subjects: set[str]) -> int:
    """The first seed that holds out half of the recorded subjects, as a fifth would be too few for an r."""
    recorded = [subject for subject in subjects if subject.startswith("mocap")]
    splits = (split_subjects(subjects, seed) for seed in count())
    return next(
        seed
        for seed, split in enumerate(splits)
        if sum(split[subject] == "validation" for subject in recorded) >= len(recorded) // 2
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--mocap", type=Path)
    parser.add_argument("--walkers", type=int, default=1100)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    motions = options.out / "motions"
    if not (motions / f"model-{options.walkers - 1:04}_walk.npz").exists():
        write_motions(motions, options.mocap, options.walkers)
    seed = even_seed({path.name.partition("_")[0] for path in motions.glob("*.npz")})
    videos = generate_dataset(
        motions,
        options.out / "videos",
        backend=RenderBackend(),
        size=VIDEO_SIZE,
        seed=seed,
        split_seed=seed,
        workers=options.workers,
        subject_pattern=r"/([^/_]+)_[^/]*$",
        name="rendered-set",
    )
    rows = load_dataset(options.out / "videos")
    prepare_dataset(rows, options.out / "clips", recipe=SMALL_CLIPS, workers=options.workers)
    print(f"{videos:,} videos in {options.out}")


if __name__ == "__main__":
    main()
