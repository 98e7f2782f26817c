"""AMASS-style `.npz` files: SMPL, SMPL-H or SMPL-X poses, and the motions that `synthgait fit` writes."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from gait2vid.body.model import NUM_BETAS, Body, at_shape
from gait2vid.kinematics import forward_kinematics
from gait2vid.mocap.landmarks import LANDMARKS, locate
from gait2vid.mocap.npz import read_npz
from gait2vid.mocap.recording import MocapError, Recording
from gait2vid.mocap.standardize import ReadOptions, checked_rate
from gait2vid.motion import Motion, is_plausible
from synthgait_data.gait.skeleton import FEET

logger = logging.getLogger(__name__)

MODELS = {72: "SMPL", 156: "SMPL-H", 165: "SMPL-X"}  # by pose width; all share their first 22 joints
RATE_KEYS = ("mocap_framerate", "mocap_frame_rate")
TREADMILL_STATURE = 8  # a coefficient so far from any person's that the ground itself must be moving
OWN_KEYS = ("format_version", "body_model", "duration_s", "start_s", "has_trunk", "has_arms", "fit_error_m")
MOTION_KEYS = ("poses", "trans", "betas", *RATE_KEYS, *OWN_KEYS)


def read_amass(path: Path, body: Body, options: ReadOptions) -> Recording | Motion:
    arrays = read_npz(path, MOTION_KEYS)
    if "poses" not in arrays or "trans" not in arrays or not arrays["poses"].size or not arrays["poses"].ndim:
        raise MocapError("it holds no motion: there is no `poses` and `trans`")
    poses = arrays["poses"].reshape(len(arrays["poses"]), -1)
    if poses.shape[1] not in MODELS or arrays["trans"].shape != (len(poses), 3):
        widths = ", ".join(f"{width} ({name})" for width, name in MODELS.items())
        raise MocapError(
            f"`poses` is {poses.shape} and `trans` {arrays['trans'].shape}; a frame needs {widths}, and 3"
        )
    rates = [arrays[key] for key in RATE_KEYS if key in arrays]
    if not all(map(is_plausible, (poses, arrays["trans"], *rates))) or any(rate.size != 1 for rate in rates):
        raise MocapError("its poses, translation or frame rate are not finite numbers of a usual size")
    trans, stored_hz = arrays["trans"].astype(float), float(rates[0].item()) if rates else None
    rate_hz = checked_rate(len(poses), stored_hz, options)

    if arrays.keys() >= set(OWN_KEYS):
        motion = Motion.from_arrays(arrays)
        if motion.body_model == body.name:
            return replace(motion, fps=rate_hz, duration_s=motion.duration_s * motion.fps / rate_hz)
        raise MocapError(
            f"it was fitted on the body {motion.body_model}, not {body.name}. Choose it with --body"
        )

    body_poses = np.zeros((len(poses), 24, 3))
    body_poses[:, :22] = poses[:, :66].reshape(-1, 22, 3)
    betas = _stature_from_feet(body, body_poses, trans)
    logger.warning(
        "%s: its shape belongs to another body, so only a stature is taken, from its strides", path
    )
    return virtual_markers(body, betas, body_poses, trans, rate_hz)


def _stature_from_feet(body: Body, poses: np.ndarray, trans: np.ndarray) -> np.ndarray:
    """The shape at which the stance foot stands still, given the joint angles and the distance covered.

    The first coefficient is stature, in SMPL as in the built-in body.
    """
    taller = np.eye(NUM_BETAS)[0]
    slip, taller_slip = (
        np.diff(forward_kinematics(at_shape(body.shaped_joints, betas), poses, trans)[1][:, FEET], axis=0)
        for betas in (0 * taller, taller)
    )
    stance = np.arange(len(slip)), np.linalg.norm(slip, axis=-1).argmin(1)
    slip, change = slip[stance], (taller_slip - slip)[stance]
    estimates = -(slip * change).sum(1) / np.maximum((change**2).sum(1), 1e-12)
    moving = np.linalg.norm(change, axis=1) >= np.linalg.norm(change, axis=1).mean()
    stature = np.median(estimates[moving])
    return taller * (stature if abs(stature) < TREADMILL_STATURE else 0)


def virtual_markers(
    body: Body, betas: np.ndarray, poses: np.ndarray, trans: np.ndarray, rate_hz: float
) -> Recording:
    """Markers on the posed body. Fitting them finds the up axis and the floor, as for any recording."""
    landmarks = [landmark for landmark in LANDMARKS.values() if landmark.ray and landmark.slack_m <= 0.03]
    segments = [landmark.segment for landmark in landmarks]
    rest = at_shape(body.shaped_joints, betas)
    levers = at_shape(np.stack([locate(body, landmark) for landmark in landmarks]), betas) - rest[segments]
    rotations, joints = forward_kinematics(rest, poses, trans)
    positions = joints[:, segments] + np.einsum("tnij,nj->tni", rotations[:, segments], levers)
    return Recording([landmark.name for landmark in landmarks], positions, rate_hz, "m")
