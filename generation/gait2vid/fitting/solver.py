"""Gauss-Newton on markers, joint limits, the floor and smoothness.

`calibrate` finds what a walk's frames share (shape, marker offsets, the floor) from a few of them.
`track` then finds every frame's pose. Each cost is a squared error over its standard deviation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solveh_banded

from gait2vid.fitting import freedoms
from gait2vid.fitting.points import STATE_SIZE, PosedRig, Rig
from gait2vid.mocap.landmarks import Landmark, sided
from gait2vid.motion import FPS

MARKER_SD_M = 0.010  # skin moves about this much over bone
ANKLE_SD_M = 0.005  # and less at the ankle. At the usual weight, a landing foot is drawn inwards
OUTLIER_M = 0.04  # a marker further off than this is probably mislabelled, and counts for less
FLOOR_SD_M = 0.0015
LIMIT_SD_RAD = np.radians(0.5)
# Second differences between frames: the pelvis in metres, then angles. Stiff joints are smoothed more.
ACCELERATION_SD = np.r_[[0.01] * 3, freedoms.SPREAD / 6]
BETA_SD = np.r_[3.0, [1.0] * 9]  # stature is left loose, for children
# Errors of skin and model repeat from frame to frame, so a walk is worth only a few independent ones.
INDEPENDENT_FRAMES = 4
TOE_CLEARANCE_M, SWING_M_S = 0.012, 1.5  # the least that a toe at this speed clears the floor by
HEEL_RAISED_M = 0.04  # a heel this far up in mid-stance is a toe walker's, and is left there

SOLES = [
    landmark
    for name, segment, anchor, offset, ray in [
        ("heel", "ankle", "ankle", (0, -0.04, -0.015), (0, -1, -0.6)),
        ("inner_ball", "ankle", "foot", (-0.02, 0, 0), (0, -1, 0)),
        ("outer_ball", "ankle", "foot", (0.025, 0, -0.01), (0, -1, 0)),
        ("toe", "foot", "foot", (-0.005, -0.005, 0.045), (0, -1, 1)),
    ]
    for landmark in sided(
        name, "foot", segment, anchor, np.array(offset), np.array(ray), slack_m=0, standoff_m=0.002
    )
]
SOLE_HEIGHTS = np.s_[:, -len(SOLES) :, 2]  # a rig's landmarks are the markers, then SOLES


@dataclass(frozen=True)
class Frames:
    markers: np.ndarray  # (T, M, 3), NaN where unseen
    headings: np.ndarray  # (T, 3, 3)
    planted: np.ndarray  # (T, 2): whether the left and the right foot are in mid-stance
    sd_m: np.ndarray  # (M,), from `marker_sd_m`

    def __getitem__(self, frames: slice | np.ndarray) -> Self:
        return type(self)(self.markers[frames], self.headings[frames], self.planted[frames], self.sd_m)


def marker_sd_m(landmarks: Sequence[Landmark]) -> np.ndarray:
    """(M,). A skeleton has no markers on the skin, and its ankles are no surer than its other joints."""
    on_skin = any(mark.ray for mark in landmarks)
    return np.array([ANKLE_SD_M if on_skin and "ankle_" in mark.name else MARKER_SD_M for mark in landmarks])


def _marker_errors(posed: PosedRig, frames: Frames, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    """Errors and their weights, each (T, N, 3), with zeros for the soles.

    Outliers are only told apart (`robust`) once the pose is near.
    """
    count = frames.markers.shape[1]
    errors, weights = np.zeros((2, *posed.points.shape))
    errors[:, :count] = np.nan_to_num(posed.points[:, :count] - frames.markers)
    weights[:, :count] = np.isfinite(frames.markers) / frames.sd_m[:, None]
    if robust:
        weights /= np.sqrt(1 + (errors**2).sum(-1, keepdims=True) / OUTLIER_M**2)
    return errors, weights


def _normal_equations(
    states: np.ndarray, errors: np.ndarray, by_state: np.ndarray, pull: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's Hessian (T, S, S) and gradient (T, S), with the pull to rest and the joint limits."""
    hessians = by_state.swapaxes(1, 2) @ by_state
    gradients = (errors.reshape(len(states), 1, -1) @ by_state)[:, 0]
    angles = states[:, 3:]
    excess = angles - np.clip(angles, freedoms.LOWEST, freedoms.HIGHEST)
    gradients[:, 3:] += pull * (angles - freedoms.REST) / freedoms.SPREAD**2 + excess / LIMIT_SD_RAD**2
    diagonal = np.einsum("tii->ti", hessians)
    diagonal[:, 3:] += pull / freedoms.SPREAD**2 + (excess != 0) / LIMIT_SD_RAD**2
    diagonal[:, :3] += 1e-3  # keeps a frame with no markers solvable
    return hessians, gradients


def _shortened(steps: np.ndarray) -> np.ndarray:
    """Steps (T, S) cut to where a rotation is still nearly linear."""
    return steps / np.maximum(np.abs(steps[:, 3:]).max(1, keepdims=True) / 0.6, 1)


def calibrate(rig: Rig, frames: Frames, states: np.ndarray, slack_m: np.ndarray) -> float:
    """Set the rig's shape and marker offsets, and return the floor's height. `slack_m` is (M,)."""
    count, betas = len(slack_m), len(rig.betas)
    stiffness = np.r_[BETA_SD**-2, np.repeat(slack_m**-2, 3), 1e-6] * len(states) / INDEPENDENT_FRAMES
    floor_m = 0.0
    for iteration in range(14):
        posed = PosedRig(rig, states, frames.headings)
        errors, weights = _marker_errors(posed, frames, robust=iteration >= 7)
        soles = posed.points[SOLE_HEIGHTS]
        if iteration <= 7:
            floor_m = float(np.median(soles.reshape(len(states), -1, 2).min(1)[frames.planted]))
        if iteration >= 7:
            errors[SOLE_HEIGHTS] = soles - floor_m
            held = np.tile(frames.planted, len(SOLES) // 2) & (soles - floor_m < HEEL_RAISED_M)
            weights[SOLE_HEIGHTS] = held / FLOOR_SD_M
        errors *= weights
        by_state = posed.by_state(weights)
        # A posture counts once, or a stoop would be explained away as markers that are out of place.
        hessians, gradients = _normal_equations(states, errors, by_state, pull=1 / INDEPENDENT_FRAMES)
        if iteration < 3:  # a pose first, or the offsets would take up its error
            states = states - _shortened(np.linalg.solve(hessians, gradients[..., None])[..., 0])
            continue

        by_shared = np.zeros((*posed.points.shape, len(stiffness)))
        by_shared[..., :betas] = posed.by_shape()
        for marker in range(count):
            by_shared[:, marker, :, betas + 3 * marker : betas + 3 * marker + 3] = posed.carriers[:, marker]
        by_shared[..., -1][SOLE_HEIGHTS] = -1
        by_shared = (by_shared * weights[..., None]).reshape(len(states), -1, len(stiffness))

        # Frames meet only in the shared unknowns, so each is eliminated on its own (a Schur complement).
        coupling = by_state.swapaxes(1, 2) @ by_shared
        solved = np.linalg.inv(hessians) @ np.dstack([coupling, gradients])
        flat = by_shared.reshape(-1, len(stiffness))
        removed = np.tensordot(coupling, solved, ((0, 1), (0, 1)))
        shared = np.r_[rig.betas, rig.offsets[:count].ravel(), 0]
        step = np.linalg.solve(
            flat.T @ flat + np.diag(stiffness) - removed[:, :-1],
            flat.T @ errors.ravel() + stiffness * shared - removed[:, -1],
        )
        states = states - _shortened(solved[..., -1] - solved[..., :-1] @ step)
        rig.betas -= step[:betas]
        rig.offsets[:count] -= step[betas:-1].reshape(-1, 3)
        floor_m -= float(step[-1])
    return floor_m


def _clearance_m(posed: PosedRig) -> np.ndarray:
    """(T, soles): how far above the floor each point must stay. Markers do not show a swinging toe's lift."""
    steps_m = np.gradient(posed.points[:, -len(SOLES) :], axis=0)
    on_floor = posed.points[SOLE_HEIGHTS][:, :-2].argmin(1)  # moves with the belt, on a treadmill
    swing_m = np.linalg.norm(steps_m - steps_m[np.arange(len(steps_m)), on_floor, None], axis=-1)
    return np.minimum(swing_m * FPS / SWING_M_S, 1) * [
        TOE_CLEARANCE_M * ("toe" in sole.name) for sole in SOLES
    ]


def track(rig: Rig, frames: Frames, states: np.ndarray, floor_m: float) -> np.ndarray:
    """The states (T, S) of consecutive frames, from a rough start."""
    differences = np.diff(np.eye(len(states)), 2, axis=0)
    roughness = differences.T @ differences
    rows, columns = np.tril_indices(STATE_SIZE)
    touching = np.zeros((len(states), len(SOLES)), bool)
    for iteration in range(10):
        posed = PosedRig(rig, states, frames.headings)
        errors, weights = _marker_errors(posed, frames, robust=iteration >= 3)
        if iteration >= 5:
            # A point that has sunk is held on the floor from then on. If it were let go, it would sink again.
            errors[SOLE_HEIGHTS] = posed.points[SOLE_HEIGHTS] - floor_m - _clearance_m(posed)
            touching |= errors[SOLE_HEIGHTS] < 0
            weights[SOLE_HEIGHTS] = touching / FLOOR_SD_M
        hessians, gradients = _normal_equations(states, errors * weights, posed.by_state(weights))
        gradients += roughness @ states / ACCELERATION_SD**2
        # Smoothness ties a frame to its two neighbours on each side, so the whole Hessian is a band.
        band = np.zeros((len(states), STATE_SIZE, 2 * STATE_SIZE + 1))
        band[:, columns, rows - columns] = hessians[:, rows, columns]
        for lag in range(3):
            band[: len(states) - lag, :, lag * STATE_SIZE] += (
                roughness.diagonal(lag)[:, None] / ACCELERATION_SD**2
            )
        flat_band = band.reshape(states.size, -1).T
        steps = solveh_banded(flat_band, gradients.ravel(), overwrite_ab=True, lower=True, check_finite=False)
        states = states - _shortened(steps.reshape(states.shape))
    return states
