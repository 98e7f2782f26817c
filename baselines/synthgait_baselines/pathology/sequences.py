"""Skeleton sequences in memory, centred on the body and free of heading.

A *pose* array is (..., T, 25, 3), in metres, with x to the right, y along the walk and z up. Joints 1 to 24
are relative to the pelvis. In place of the pelvis stand its x and y velocity, in m/s, and its height.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from datasets import ClassLabel, Dataset, IterableDataset
from torch import Tensor

from synthgait_baselines.pathology.cycles import Cycle, fit_cycle
from synthgait_baselines.rows import Rows, as_rows, column
from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.kinect import JOINTS
from synthgait_data.handles import holds_skeletons
from synthgait_data.shards.scan import checksum
from synthgait_data.torch import loader

FPS = 30
FEWEST_FRAMES = 30
_END_FRAMES = 5
_FASTEST_M_S = 4.0  # more is the sensor losing the body


def body_centred(joints: np.ndarray) -> np.ndarray:
    """A pose from world joints (T, 25, 3), z up. It depends on nothing but this one sequence."""
    x, y, _ = joints[-_END_FRAMES:, 0].mean(0) - joints[:_END_FRAMES, 0].mean(0)
    turn = np.arctan2(x, y)
    joints = joints @ np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    pose = joints - joints[:, :1]
    pose[:, 0, :2] = np.clip(np.gradient(joints[:, 0, :2], axis=0) * FPS, -_FASTEST_M_S, _FASTEST_M_S)
    pose[:, 0, 2] = joints[:, 0, 2]
    return pose.astype(np.float32)


def in_world(pose: Tensor) -> Tensor:
    """World joints (..., T, 25, 3) of a walk from the origin along +y."""
    velocity, height = pose[..., 0, :2], pose[..., 0, 2:]
    pelvis = torch.cat([(velocity.cumsum(-2) - (velocity + velocity[..., :1, :]) / 2) / FPS, height], -1)
    return torch.cat([pelvis[..., None, :], pose[..., 1:, :] + pelvis[..., None, :]], -2)


@dataclass(frozen=True, eq=False)
class Walk:
    pose: np.ndarray
    gait: int

    @cached_property
    def cycle(self) -> Cycle:
        return fit_cycle(self.pose, FPS)


@dataclass(frozen=True)
class Walks:
    """Rows of a skeleton dataset, each with its sequence."""

    rows: Rows
    walks: Sequence[Walk]

    @classmethod
    def read(cls, dataset: "Dataset | IterableDataset | Walks") -> "Walks":
        if isinstance(dataset, Walks):
            return dataset
        rows, walks = as_rows(dataset), []
        if not holds_skeletons(rows) or not isinstance(rows.features.get("gait"), ClassLabel):
            raise SynthGaitError(
                f"{rows.info.dataset_name} does not hold skeletons with gaits, as pathological-gait does."
            )
        for batch in loader(rows, batch_size=256, world_size=1, columns=["fps"]):
            for key, joints, length, gait, fps in zip(
                *(batch[name] for name in ("key", "joints", "length", "label", "fps")), strict=True
            ):
                if joints.shape[1] != len(JOINTS) or length < FEWEST_FRAMES or round(fps) != FPS:
                    raise SynthGaitError(
                        f"{key} has {length} frames of {joints.shape[1]} joints at {fps:g} fps. These models "
                        f"need at least {FEWEST_FRAMES} of Kinect's {len(JOINTS)} at {FPS}."
                    )
                walks.append(Walk(body_centred(joints[:length].numpy()), int(gait)))
        return cls(rows, walks)

    def select(self, numbers: Sequence[int] | np.ndarray) -> Self:
        return replace(self, rows=self.rows.select(numbers), walks=[self.walks[n] for n in numbers])

    @property
    def gaits(self) -> tuple[str, ...]:
        """The classes' names, by number."""
        return tuple(self.rows.features["gait"].names)

    @property
    def subjects(self) -> list[str]:
        return column(self.rows, "subject")

    @property
    def fingerprint(self) -> str:
        return cache_key([(walk.gait, checksum(walk.pose.tobytes())) for walk in self.walks])


class Windows:
    """Sequences end to end in one tensor, from which windows are cut without a loop."""

    def __init__(self, sequences: Sequence[np.ndarray], frames: int) -> None:
        self.frames, self.values = frames, torch.from_numpy(np.concatenate(sequences))
        self.lengths = torch.tensor([len(sequence) for sequence in sequences])
        self._starts = self.lengths.cumsum(0) - self.lengths

    def cut(self, numbers: Tensor, places: Tensor, strides: Tensor | float) -> Tensor:
        """Poses (B, frames, J, 3). `places` (B,) run from 0, the first window, to 1, the last.

        A sequence that is too short for its stride is slowed down to fit.
        """
        last = self.lengths[numbers] - 1
        fitting = torch.minimum(torch.as_tensor(strides), last / (self.frames - 1))
        first = places * (last - fitting * (self.frames - 1))
        frames = first[:, None] + fitting[:, None] * torch.arange(self.frames)
        return self.values[self._starts[numbers, None] + frames.round().long()]
