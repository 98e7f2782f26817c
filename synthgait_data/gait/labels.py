"""The six labels of one walk. Everything in the project that labels a motion calls `measure_gait`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.interpolate import CubicSpline

from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.gait.skeleton import ANKLES, WRISTS, Joint, facing, leg_length
from synthgait_data.gait.strikes import HeelStrikes, find_heel_strikes

FEWEST_STRIKES = 3  # one whole stride
STRAIGHT_DEG = 20  # the most that a straight walk's direction may vary from its first strike to its last
RUNNING_DIP = 0.02  # leg lengths. A walker vaults over the stance leg; a runner sinks onto it.
LEVEL = 0.2  # leg lengths that the height of steps may vary

Path = Literal["straight", "treadmill", "turning"]


class NotAWalkError(SynthGaitError):
    """The motion is not level, forward walking. The message is the cause."""


@dataclass(frozen=True)
class Gait:
    labels: dict[str, float | None]  # in the order of LABELS; None where the motion does not define one
    strikes: HeelStrikes
    path: Path


def measure_gait(
    joints: np.ndarray, fps: float, *, has_trunk: bool = True, has_arms: bool = True, end_s: float = np.inf
) -> Gait:
    """Label one walk, from SMPL's world joints (T, 24, 3) in metres, z up.

    Set `has_trunk` or `has_arms` to False where those joints were not measured, and `end_s` where the
    last frame lies past the end of the recording.
    """
    if joints.ndim != 3 or joints.shape[1:] != (24, 3) or len(joints) < 4 or not np.isfinite(joints).all():
        raise SynthGaitError(f"Expected finite joints of shape (4 or more, 24, 3), but got {joints.shape}.")
    strikes = find_heel_strikes(joints, fps, end_s)
    require_strides(strikes)
    leg_m = leg_length(joints)
    at_times = CubicSpline(np.arange(len(joints)) / fps, joints)
    at_strikes = at_times(strikes.times_s)
    pelvis = at_strikes[:, Joint.PELVIS]
    feet = at_strikes[:, ANKLES][np.arange(len(strikes)), strikes.sides]

    mid_stance = at_times((strikes.times_s[1:] + strikes.times_s[:-1]) / 2)[:, Joint.PELVIS, 2]
    if np.median((pelvis[1:, 2] + pelvis[:-1, 2]) / 2 - mid_stance) > RUNNING_DIP * leg_m:
        raise NotAWalkError("it is running, not walking: the pelvis is lowest in mid-stance")
    if (rise_m := np.ptp(standing_heights(joints, fps, strikes))) > LEVEL * leg_m:
        raise NotAWalkError(f"the ground is not level: its steps are {rise_m:.2f} m apart in height")

    span_s = strikes.times_s[-1] - strikes.times_s[0]
    found: dict[str, float] = {"cadence": (len(strikes) - 1) / span_s * 60}
    if turn_deg(joints, fps, strikes.times_s) > STRAIGHT_DEG:
        return _gait(found, strikes, "turning")

    faced = facing(joints).mean(0)
    travel = (pelvis[-1] - pelvis[0]) * [1, 1, 0]
    stepped_m = np.linalg.norm(np.diff(at_strikes[1:, ANKLES], axis=1), axis=-1).sum()
    on_treadmill = np.linalg.norm(travel) < stepped_m / 3
    forward = faced if on_treadmill else travel
    forward = forward / np.linalg.norm(forward)
    if forward @ faced < 0.5:
        raise NotAWalkError("it goes backwards or sideways")

    steps = np.diff(feet, axis=0)
    # What the arms and trunk do before the first strike or after the last may not be walking.
    walking = joints[int(strikes.times_s[0] * fps) : int(np.ceil(strikes.times_s[-1] * fps)) + 1]
    ahead = (walking - walking[:, [Joint.PELVIS]]) @ forward / leg_m
    found["step_width_mean"] = np.abs(steps @ np.cross([0, 0, 1], forward)).mean()
    if not on_treadmill:
        found["walking_speed"] = travel @ forward / span_s
        found["step_length_mean"] = np.abs(steps @ forward).mean()
    if has_trunk:
        found["stoop_posture_mean"] = ahead[:, Joint.NECK].mean()
    if has_arms:
        found["arm_swing"] = np.ptp(ahead[:, WRISTS], axis=0).mean()
    return _gait(found, strikes, "treadmill" if on_treadmill else "straight")


def _gait(found: dict[str, float], strikes: HeelStrikes, path: Path) -> Gait:
    return Gait({label: float(found[label]) if label in found else None for label in LABELS}, strikes, path)


def require_strides(strikes: HeelStrikes) -> None:
    if not len(strikes):
        raise NotAWalkError("it has no steps: a static pose or standing, not a walk")
    if len(strikes) < FEWEST_STRIKES:
        raise NotAWalkError(
            f"it is too short: labels need {FEWEST_STRIKES} heel strikes, and it has {len(strikes)}"
        )


def standing_heights(joints: np.ndarray, fps: float, strikes: HeelStrikes) -> np.ndarray:
    """(N,) each striking ankle's lowest before the next strike. A foot that is lifted high lands late."""
    frames = np.r_[(strikes.times_s * fps).astype(int), len(joints)]
    steps = zip(frames, frames[1:], strikes.sides, strict=False)
    return np.array([joints[first : last + 1, ANKLES[side], 2].min() for first, last, side in steps])


def _heading_deg(joints: np.ndarray, fps: float) -> CubicSpline:
    x, y, _ = facing(joints).T
    return CubicSpline(np.arange(len(joints)) / fps, np.degrees(np.unwrap(np.arctan2(y, x))))


def stride_headings_deg(joints: np.ndarray, fps: float, strikes_s: np.ndarray) -> np.ndarray:
    """(N − 2,) where the hips face from each strike to the next but one, over which their swing cancels."""
    summed, starts, ends = _heading_deg(joints, fps).antiderivative(), strikes_s[:-2], strikes_s[2:]
    return (summed(ends) - summed(starts)) / np.maximum(ends - starts, 1e-3)


def turn_deg(joints: np.ndarray, fps: float, strikes_s: np.ndarray) -> float:
    """The range of directions from the first strike to the last."""
    strides, at_strikes = stride_headings_deg(joints, fps, strikes_s), _heading_deg(joints, fps)(strikes_s)
    # A stride's mean is the direction at its middle. One foot's two strikes show how far it turns in all.
    halves = (at_strikes[2:] - at_strikes[:-2]) / 2
    return float(np.ptp([strides[0] - halves[0], *strides, strides[-1] + halves[-1]]))
