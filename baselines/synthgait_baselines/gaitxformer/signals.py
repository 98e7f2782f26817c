"""A target for every frame, from a clip's stored motion.

Six numbers a clip teach a new encoder little. These tell it where the limbs are, and are dropped after
training. None of them changes when a clip is mirrored, or when left is taken for right.
"""

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from gait2vid.body import load_body
from gait2vid.kinematics import forward_kinematics
from synthgait_baselines.rows import Rows, column
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.skeleton import Joint, facing, pair
from synthgait_data.torch import loader
from synthgait_data.torch.batches import Batch

_PAIRS = np.array([pair(name) for name in ("knee", "ankle", "foot", "elbow", "wrist")])
NUM_SIGNALS = 5 * len(_PAIRS) + 3


def frame_signals(joints: np.ndarray, fps: float) -> np.ndarray:
    """(T, NUM_SIGNALS) from world joints (T, 24, 3).

    For each pair of joints, how far apart they are along, across and above the walk, and how far ahead of
    and above the pelvis. Then how far the neck and head lead, and the pelvis's speed.
    """
    forward = facing(joints).mean(0)
    forward /= np.linalg.norm(forward)
    along = joints @ np.array([forward, [0, 0, 1], np.cross(forward, [0, 0, 1])]).T
    speed = np.gradient(along[:, Joint.PELVIS, 0]) * fps
    along -= along[:, [Joint.PELVIS]]
    left, right = along[:, _PAIRS[:, 0]], along[:, _PAIRS[:, 1]]
    limbs = np.concatenate([np.abs(left - right), (left + right)[..., :2]], axis=-1).reshape(len(joints), -1)
    return np.column_stack([limbs, along[:, [Joint.NECK, Joint.HEAD], 0], speed])


class FrameTargets:
    """The signals of all training rows, as z-scores."""

    def __init__(self, rows: Rows) -> None:
        if None in column(rows, "smpl") or None in column(rows, "video_start_s"):
            raise SynthGaitError(
                "This preset also learns from each clip's stored motion, which these rows lack. "
                "Pass --signal-weight 0 to train on the labels alone."
            )
        rest = load_body().shaped_joints[..., 0]
        # A prepared clip's start has moved to its first frame, and its frames' times have not.
        firsts = [times[0] if times else 0 for times in column(rows, "frame_times_s")]
        starts = dict(
            zip(column(rows, "key"), np.subtract(column(rows, "video_start_s"), firsts), strict=True)
        )
        arrays = ["smpl.poses", "smpl.trans", "smpl.mocap_framerate"]
        batches = loader(rows, batch_size=64, world_size=1, video=False, arrays=arrays)
        self._signals: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for batch in tqdm(batches, "Reading motion", delay=2, disable=None):
            for key, poses, trans, fps in zip(batch["key"], *(batch[name] for name in arrays), strict=True):
                joints = forward_kinematics(rest, poses.numpy().reshape(-1, 24, 3), trans.numpy())[1]
                times = np.arange(len(joints)) / float(fps) - starts[key]
                self._signals[key] = times, frame_signals(joints, float(fps)).astype(np.float32)
        every = np.concatenate([signals for _, signals in self._signals.values()])
        self._mean, self._deviation = every.mean(0), every.std(0) + 1e-3

    def __call__(self, batch: Batch) -> Tensor:
        """(B, T, NUM_SIGNALS) at the batch's `times`, and NaN for the frames that pad a clip."""
        targets = []
        for key, wanted in zip(batch["key"], batch["times"].numpy(), strict=True):
            times, signals = self._signals[key]
            targets.append(np.stack([np.interp(wanted, times, signal) for signal in signals.T], axis=1))
        return torch.from_numpy((np.stack(targets) - self._mean) / self._deviation).float()
