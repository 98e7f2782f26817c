"""New people from a few: one walker's legs, another's trunk and a third's arms, in a posture of their own.

A classifier that has met only nine people tells gaits apart by whatever those nine happen to share. Sequences
that merely imitate them teach it the same. These keep each gait's mean stride, and vary the rest.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from synthgait_baselines.pathology.cycles import TERMS
from synthgait_data.gait.kinect import JOINTS

LEGS, TRUNK, ARMS = PARTS = range(3)
_LEG_JOINTS, _SIDES = ("base", "hip", "knee", "ankle", "foot"), ("left", "right")
_PART_OF = torch.tensor(
    [LEGS if name.endswith(_LEG_JOINTS) else ARMS if name.startswith(_SIDES) else TRUNK for name in JOINTS]
)
# Deviations: of logarithms; and of each part's posture, as a multiple of the training data's.
SIZE, PACE, SWING = 0.05, 0.1, 0.15
POSTURE = torch.tensor([0.5, 0.7, 1.1])
# The spine leans as one piece, so its joints share one draw.
_SPINE = ("spine_mid", "spine_shoulder", "neck", "head")
_DRAW_OF = [JOINTS.index(_SPINE[0] if name in _SPINE else name) for name in JOINTS]
_NOISE_SIZES = (1, 1, 3 * len(PARTS), 3 * len(JOINTS))
NOISE = sum(_NOISE_SIZES)


class Stride(NamedTuple):
    """A *description* (..., SIZE), taken apart."""

    log_rate: Tensor
    """(..., 1), of strides a second."""
    log_lengths: Tensor
    """(..., 24), of metres."""
    series: Tensor
    """(..., TERMS, 3, 25): of the pelvis as in a pose, and then of each bone's direction."""

    @classmethod
    def of(cls, description: Tensor) -> Self:
        rate, lengths, series = description.tensor_split([1, len(JOINTS)], -1)
        return cls(rate, lengths, series.unflatten(-1, (TERMS, 3, -1)))


def new_person(donors: Stride, deviations: Stride, noise: Tensor) -> Stride:
    """Strides (B, ...) from donors' (B, 3, ...), in the order of PARTS, and normal noise (B, NOISE)."""
    size, pace, swing, posture = noise.split(_NOISE_SIZES, 1)
    size, pace, swing = SIZE * size, PACE * pace, (SWING * swing).exp().unflatten(1, (3, -1))
    chosen = one_hot(_PART_OF).T
    lengths = (donors.log_lengths * chosen[:, 1:]).sum(1)
    series = (donors.series * chosen[:, None, None]).sum(1)
    series[:, 1:] *= swing[:, None, :, _PART_OF]
    offsets = POSTURE[_PART_OF] * deviations.series[0] * posture.unflatten(1, (3, -1))[..., _DRAW_OF]
    series[:, 0, :, 1:] += offsets[..., 1:]
    # The pelvis keeps up with the legs, or the feet would slide.
    series[:, 0, 1, 0] *= swing[:, 1, LEGS]
    series[:, :, :2, 0] *= pace.exp()[..., None]
    series[..., 0] *= size.exp()[..., None]
    return Stride(donors.log_rate[:, LEGS] + pace, lengths + size, series)
