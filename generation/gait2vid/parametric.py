"""A gait model whose six labels are its inputs: the demo's walks, and the label code's known answers.

Footprints are laid first. Each foot rolls over its heel and then its ball, and the legs are solved to reach
them. The work is done in the body's axes (x left, y up, z forward) and turned into the world at the end.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from gait2vid.body.model import NUM_BETAS, Body, at_shape
from gait2vid.kinematics import UPRIGHT, forward_kinematics, rotation
from gait2vid.motion import Motion, timeline
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.gait.skeleton import ANKLES, FEET, HIPS, KNEES, WRISTS, Joint, pair

X, Y, Z = np.eye(3)
STANCE = 0.62  # of the gait cycle, which starts at the foot's heel strike
# Cycle phase, and the foot's toes-up angle in degrees for a step of 0.85 leg lengths.
FOOT_PITCH = ((0, 15), (0.08, 0), (0.33, 0), (0.5, -17), (0.62, -52), (0.68, -60), (0.8, -25), (0.94, 24))
SWING_LIFT_M = 0.016  # of each of two arcs; the second comes late, so that the heel drops onto the floor
TOE_OUT_RAD = 0.06


@dataclass(frozen=True)
class Walker:
    """Fields named after a label are in its unit. The speed follows from cadence and step length."""

    cadence: float = 110.0
    step_length_mean: float = 0.68
    step_width_mean: float = 0.11
    stoop_posture_mean: float = 0.0
    arm_swing: float = 0.35
    betas: tuple[float, ...] = (0.0,) * NUM_BETAS
    steps: int = 8
    heading_deg: float = 0.0

    @property
    def walking_speed(self) -> float:
        return self.cadence / 60 * self.step_length_mean

    @property
    def labels(self) -> dict[str, float]:
        return {label: getattr(self, label) for label in LABELS}

    @property
    def heel_strikes_s(self) -> np.ndarray:
        """Left first, and then in turn. Half a step comes before the first and after the last."""
        return (np.arange(self.steps + 1) + 0.5) * 60 / self.cadence

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Walker":
        """A plausible adult, whose gait parameters vary independently of one another."""
        betas = np.clip(rng.normal(0, 0.8, NUM_BETAS), -1.6, 1.6)
        return cls(
            cadence=rng.uniform(80, 130),
            step_length_mean=rng.uniform(0.42, 0.78) * (1 + 0.055 * betas[0]),
            step_width_mean=rng.uniform(0.08, 0.2),
            stoop_posture_mean=rng.uniform(-0.06, 0.16),
            arm_swing=rng.uniform(0.1, 0.6),
            betas=tuple(betas),
            steps=int(rng.integers(5, 10)),
            heading_deg=rng.uniform(0, 360),
        )

    def motion(self, body: Body) -> Motion:
        betas = np.array(self.betas)
        shape = at_shape(body.shaped_vertices, betas)
        rest = at_shape(body.shaped_joints, betas)
        duration_s = (self.steps + 1) * 60 / self.cadence
        cycle = (timeline(duration_s) - self.heel_strikes_s[0]) * self.cadence / 120  # the left foot's
        poses, pelvis, leg_m = _lower_body(self, rest, shape[:, 1].min(), cycle)
        _upper_body(self, rest, poses, leg_m, cycle)
        to_world = rotation(np.radians(self.heading_deg) * Z) @ UPRIGHT
        poses[:, 0] = Rotation.from_matrix(to_world @ rotation(poses[:, 0])).as_rotvec()
        return Motion(poses, pelvis @ to_world.T - rest[0], betas, body.name, duration_s)


def _smoothstep(x: np.ndarray) -> np.ndarray:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def _foot(
    walker: Walker, rest: np.ndarray, sole_y: float, side: int, cycle: np.ndarray, leg_m: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One foot's ankle positions (T, 3), rotations (T, 3, 3) and toe bend (T,)."""
    strides, phase = np.divmod(cycle - side / 2, 1)
    phases, degrees = np.array(FOOT_PITCH).T
    curve = PchipInterpolator(np.r_[phases - 1, phases, phases + 1], np.tile(np.radians(degrees), 3))
    pitch = curve(phase) * walker.step_length_mean / (0.85 * leg_m)
    outward = 1 - 2 * side
    flat = rotation(outward * TOE_OUT_RAD * Y)
    turned = flat @ rotation(-pitch[:, None] * X)

    ankle_y = rest[ANKLES[side], 1] - sole_y
    heel, ball = np.array([0, -ankle_y, -0.5 * ankle_y]), rest[FEET[side]] - rest[ANKLES[side]]
    pivot = np.where(pitch[:, None] > 0, heel, ball)
    swing = np.maximum(phase - STANCE, 0) / (1 - STANCE)
    ankle = ((flat - turned) @ pivot[..., None])[..., 0]
    ankle[:, 0] += outward * walker.step_width_mean / 2
    ankle[:, 1] += ankle_y + SWING_LIFT_M * (np.sin(np.pi * swing) + np.sin(np.pi * swing**5))
    ankle[:, 2] += walker.step_length_mean * (2 * (strides + _smoothstep(swing)) + side)
    return ankle, turned, np.minimum(pitch, 0) * (1 - _smoothstep(swing / 0.6))


def _lower_body(
    walker: Walker, rest: np.ndarray, sole_y: float, cycle: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Poses (T, 24, 3) of the pelvis and legs, the pelvis's path (T, 3), and the leg's length."""
    thighs, shanks = rest[KNEES] - rest[HIPS], rest[ANKLES] - rest[KNEES]
    thigh_m, shank_m = np.linalg.norm(thighs, axis=1), np.linalg.norm(shanks, axis=1)
    reach_m = 0.996 * (thigh_m + shank_m).min()
    feet = [_foot(walker, rest, sole_y, side, cycle, reach_m) for side in (0, 1)]
    ankles = np.stack([foot[0] for foot in feet], axis=1)

    turn = 2 * np.pi * cycle
    poses = np.zeros((len(cycle), 24, 3))
    poses[:, 0, 1] = -0.12 * walker.step_length_mean * np.cos(turn)
    poses[:, 0, 2] = 0.04 * np.sin(turn + 0.6)
    root = rotation(poses[:, 0])
    # The sway crosses the midline at each strike, so that it does not tilt the direction of the walk.
    pelvis = np.outer(0.17 * walker.step_width_mean * np.sin(turn), X)
    pelvis[:, 2] = walker.step_length_mean * (2 * cycle - 0.43)
    hips = pelvis[:, None] + (rest[HIPS] - rest[0]) @ root.swapaxes(1, 2)

    # The pelvis bobs as high as both legs allow.
    room = reach_m**2 - ((ankles - hips)[..., [0, 2]] ** 2).sum(-1)
    if room.min() < (0.6 * reach_m) ** 2:
        raise SynthGaitError(f"This body's legs are too short for steps of {walker.step_length_mean:.2f} m.")
    ceiling = (ankles[..., 1] + np.sqrt(room) - hips[..., 1]).min(1)
    bob = -0.42 * np.ptp(ceiling) * np.cos(2 * turn)
    pelvis[:, 1] = bob + (ceiling - bob).min()
    hips[..., 1] += pelvis[:, 1:2]

    spans = ankles - hips
    for side, (_, foot_rotation, toe_bend) in enumerate(feet):
        span_m = np.linalg.norm(spans[:, side], axis=1, keepdims=True)
        down, _, hinge = np.moveaxis(_bone_axes(spans[:, side], X), -1, 0)
        along = (span_m**2 + thigh_m[side] ** 2 - shank_m[side] ** 2) / (2 * span_m)
        to_knee = along * down + np.sqrt(thigh_m[side] ** 2 - along**2) * np.cross(down, hinge)
        thigh = _bone_axes(to_knee, hinge) @ _bone_axes(thighs[side], X).T
        shank = _bone_axes(spans[:, side] - to_knee, hinge) @ _bone_axes(shanks[side], X).T
        links = ((HIPS, root, thigh), (KNEES, thigh, shank), (ANKLES, shank, foot_rotation))
        for joints, parent, child in links:
            poses[:, joints[side]] = Rotation.from_matrix(parent.swapaxes(1, 2) @ child).as_rotvec()
        poses[:, FEET[side], 0] = toe_bend
    return poses, pelvis, float(np.linalg.norm(spans, axis=-1).max())


def _bone_axes(bone: np.ndarray, sideways: np.ndarray) -> np.ndarray:
    """(..., 3, 3) whose columns are along the bone, square to both inputs, and nearest to `sideways`."""
    along = bone / np.linalg.norm(bone, axis=-1, keepdims=True)
    square = np.cross(sideways, along)
    square /= np.linalg.norm(square, axis=-1, keepdims=True)
    return np.stack([along, square, np.cross(along, square)], axis=-1)


def _upper_body(walker: Walker, rest: np.ndarray, poses: np.ndarray, leg_m: float, cycle: np.ndarray) -> None:
    """Fill in the trunk and arms, with the lean and the swing that give the walker's stoop and arm swing."""
    spine = [Joint.SPINE1, Joint.SPINE2, Joint.SPINE3]
    poses[:, spine] = -poses[:, [0]] / 3  # the shoulders stay square to the walk

    def ahead() -> np.ndarray:
        return forward_kinematics(rest, poses, -rest[0])[1][..., 2] / leg_m

    def stoop_error(lean: float) -> float:
        poses[:, spine, 0] = lean * np.array([0.6, 0.25, 0.15])
        poses[:, [Joint.NECK, Joint.HEAD], 0] = -0.3 * lean
        return ahead()[:, Joint.NECK].mean() - walker.stoop_posture_mean

    def swing_error(amplitude: float) -> float:
        for collar, shoulder, elbow, outward in zip(
            *map(pair, ("collar", "shoulder", "elbow")), (1, -1), strict=True
        ):
            swing = -outward * amplitude * np.cos(2 * np.pi * cycle)
            poses[:, collar, 2] = -0.2 * outward
            hanging = rotation((0.05 - lean - swing)[:, None] * X) @ rotation(-1.38 * outward * Z)
            poses[:, shoulder] = Rotation.from_matrix(
                rotation(poses[:, collar]).swapaxes(1, 2) @ hanging
            ).as_rotvec()
            poses[:, elbow, 1] = -outward * (0.25 + 0.5 * (amplitude + swing))
        return np.ptp(ahead()[:, WRISTS], axis=0).mean() - walker.arm_swing

    try:
        lean = brentq(stoop_error, -0.6, 1.6, xtol=1e-6)
        stoop_error(lean)
        swing_error(0 if swing_error(0) >= 0 else brentq(swing_error, 0, 0.9, xtol=1e-6))
    except ValueError:
        raise SynthGaitError("This body cannot reach that stoop or that arm swing.") from None
