"""Motion spoiled in known ways, to stand in for a mesh-recovery method when checking the adapter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from gait2vid.motion import Motion
from synthgait_baselines.rows import Rows
from synthgait_data.gait.skeleton import KNEES, Joint, pair

JITTER_RAD = 0.04
ARM_SWING_KEPT = 0.6
BEND_RAD = 0.12
DISTANCE_SCALE = (0.72, 1.0)


def corrupt(motion: Motion, rng: np.random.Generator) -> Motion:
    """Jittering joints, damped arms, bent knees and spine, a shape shrunk to the mean, and a short path."""
    poses, arms = motion.poses.copy(), [*pair("shoulder"), *pair("elbow")]
    usual = poses[:, arms].mean(0)
    poses[:, arms] = usual + ARM_SWING_KEPT * (poses[:, arms] - usual)
    poses[:, [*KNEES, Joint.SPINE1], 0] += BEND_RAD
    noise = gaussian_filter1d(rng.normal(size=poses[:, 1:].shape), 0.5, axis=0)
    poses[:, 1:] += JITTER_RAD * noise / noise.std()
    scale = rng.uniform(*DISTANCE_SCALE)
    trans = motion.trans[0] + (motion.trans - motion.trans[0]) * [scale, scale, 1]
    return replace(motion, poses=poses, trans=trans, betas=motion.betas / 2)


def write_corrupted(rows: Rows, folder: Path, seed: int = 0) -> None:
    """`KEY.npz` for each row, with one pose for each frame of its video, as a method would give."""
    for number, row in enumerate(rows):
        filmed = Motion.from_arrays(row["smpl"].load()).resampled(
            row["video_start_s"], row["num_frames"], row["fps"]
        )
        corrupt(filmed, np.random.default_rng([seed, number])).save(folder / f"{row['key']}.npz")
