"""A sequence's gait cycle: where in its stride each frame is, and the mean stride as a Fourier series."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from synthgait_data.gait.kinect import JOINTS, PARENTS

HARMONICS = 8
TERMS = 2 * HARMONICS + 1
PHASES = 32
STRIDES_PER_S = np.geomspace(0.25, 1.4, 64)
ANKLES = [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]
_ORDERS = np.arange(1, HARMONICS + 1)


class Cycle(NamedTuple):
    pose: np.ndarray
    """(PHASES, 25, 3), from when the left foot is furthest ahead of the right."""
    strides_per_s: float
    bone_lengths_m: np.ndarray
    """(24,), from each joint but the pelvis to its parent."""
    first_frame: int
    """Of the sequence's first whole stride."""


def fourier_basis(phase: Tensor) -> Tensor:
    """(..., TERMS) at phases (...) in radians."""
    angles = phase[..., None] * torch.from_numpy(_ORDERS)
    return torch.cat([torch.ones_like(angles[..., :1]), angles.cos(), angles.sin()], -1)


CYCLE_BASIS = fourier_basis(torch.arange(PHASES) * 2 * torch.pi / PHASES)


def bones(pose: np.ndarray) -> np.ndarray:
    """(..., 24, 3): from each joint's parent to it."""
    parents = np.array(PARENTS[1:])
    return pose[..., 1:, :] - pose[..., parents, :] * (parents > 0)[:, None]


def gait_phase(pose: np.ndarray, fps: float) -> np.ndarray:
    """(T,) radians, rising. The gap between the ankles is taken for a cosine whose rate may drift."""
    gap, times = pose[:, ANKLES[0], 1] - pose[:, ANKLES[1], 1], np.arange(len(pose)) / fps
    waves = np.exp(2j * np.pi * STRIDES_PER_S[:, None] * times)
    basis = np.stack([waves.real, waves.imag, np.ones(waves.shape)], axis=1)
    projections = basis @ gap
    weights = np.linalg.solve(basis @ basis.swapaxes(1, 2), projections[..., None])[..., 0]
    best = (weights * projections).sum(1).argmax()

    def nearby(values: np.ndarray) -> np.ndarray:
        return gaussian_filter1d(values, 0.4 * fps / STRIDES_PER_S[best], mode="constant")

    # The same fit around each frame. Unlike a Hilbert transform, it holds at the sequence's ends.
    turned = nearby((gap - weights[best, 2]) / waves[best])
    amplitude = nearby(np.ones(len(gap))) * turned - nearby(waves[best] ** -2) * turned.conj()
    return np.unwrap(np.angle(amplitude * waves[best]))


def fit_cycle(pose: np.ndarray, fps: float) -> Cycle:
    phase = gait_phase(pose, fps)
    basis = fourier_basis(torch.from_numpy(phase)).numpy()
    # A little stiffness carries the curve across phases that a short sequence never shows.
    stiffness = np.diag(0.05 * np.r_[0, _ORDERS, _ORDERS] ** 2)
    series = np.linalg.solve(basis.T @ basis + stiffness, basis.T @ pose.reshape(len(pose), -1))
    rate = (phase[-1] - phase[0]) / (2 * np.pi) * fps / (len(pose) - 1)
    return Cycle(
        (CYCLE_BASIS.numpy() @ series).reshape(PHASES, -1, 3).astype(np.float32),
        float(np.clip(rate, *STRIDES_PER_S[[0, -1]])),
        np.median(np.linalg.norm(bones(pose), axis=-1), axis=0),
        int(np.argmax(phase >= 2 * np.pi * np.ceil(phase[0] / (2 * np.pi)))),
    )
