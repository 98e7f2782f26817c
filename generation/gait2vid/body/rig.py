"""The built-in body's skeleton, skinning and shape space, in the arrays that an SMPL file holds.

Stored motions depend on the joints and the shape directions here: a change to them needs a new body name.
"""

import numpy as np

from gait2vid.body.sculpt import sculpt
from synthgait_data.gait.skeleton import PARENTS, Joint, pair

# In the sculpture's frame, left side. They follow SMPL's conventions: the pelvis above the hips, the neck
# behind the pelvis, and the foot joint at the ball.
JOINTS = {
    "pelvis": (0, 0.940, 0.025),
    "hip": (0.075, 0.860, 0.020),
    "knee": (0.097, 0.475, 0.015),
    "ankle": (0.092, 0.070, -0.025),
    "foot": (0.112, 0.020, 0.100),
    "spine1": (0, 1.050, 0.000),
    "spine2": (0, 1.180, 0.000),
    "spine3": (0, 1.240, 0.020),
    "neck": (0, 1.450, -0.015),
    "head": (0, 1.530, 0.020),
    "collar": (0.075, 1.360, -0.005),
    "shoulder": (0.175, 1.390, -0.015),
    "elbow": (0.440, 1.380, -0.040),
    "wrist": (0.690, 1.385, -0.040),
    "hand": (0.778, 1.380, -0.046),
}
ORIGIN_HEIGHT_M = 1.16  # SMPL's origin is in the chest

# One entry for each shape coefficient: the stretch (x, y, z) of parts at a coefficient of 1, which is about
# one standard deviation among adults.
STRETCHES: dict[str, dict[str, tuple[float, float, float]]] = {
    "stature": {" ".join(JOINTS): (0.055, 0.055, 0.055)},
    "girth": {
        "pelvis spine1 spine2": (0.07, 0, 0.11),
        "spine3 collar neck": (0.03, 0, 0.07),
        "hip": (0.08, 0, 0.09),
        "knee": (0.05, 0, 0.05),
        "shoulder elbow": (0, 0.08, 0.08),
    },
    "leg length": {"hip knee": (0, 0.03, 0), "spine1 spine2 spine3": (0, -0.03, 0)},
    "shoulder breadth": {"spine3 collar": (0.06, 0, 0), "spine2": (0.03, 0, 0)},
    "hip breadth": {"pelvis": (0.07, 0, 0), "spine1": (0.02, 0, 0)},
    "arm length": {"shoulder elbow wrist": (0.035, 0, 0)},
    "shank against thigh": {"knee": (0, 0.03, 0), "hip": (0, -0.03, 0)},
    "foot size": {"ankle foot": (0.04, 0.04, 0.04)},
}
# The last two coefficients push the skin forward: centre, reach, and metres at a coefficient of 1.
SWELLINGS = {
    "bust": ((0.075, 1.265, 0.115), (0.050, 0.050, 0.07), 0.016),
    "belly": ((0, 1.030, 0.120), (0.100, 0.095, 0.08), 0.018),
}


def build_open_body() -> dict[str, np.ndarray]:
    vertices, faces = sculpt()
    joints = np.zeros((24, 3))
    for name, (x, y, z) in JOINTS.items():
        for joint, side in zip(pair(name), (1, -1), strict=False):
            joints[joint] = side * x, y, z
    weights = _skinning_weights(vertices)
    vertex_dirs, joint_dirs = _shape_directions(vertices, joints, weights)
    vertices[:, 1] -= ORIGIN_HEIGHT_M
    joints[:, 1] -= ORIGIN_HEIGHT_M
    return {
        "v_template": vertices,
        "f": faces,
        "weights": weights,
        "shapedirs": vertex_dirs,
        "posedirs": np.zeros((len(vertices), 3, 207), np.float32),
        "J_regressor": _joint_regressor(np.dstack([vertices, vertex_dirs]), np.dstack([joints, joint_dirs])),
        "kintree_table": np.array([PARENTS, range(24)]),
    }


def _ramp(value: np.ndarray, zero_at: float, one_at: float) -> np.ndarray:
    t = np.clip((value - zero_at) / (one_at - zero_at), 0, 1)
    return t * t * (3 - 2 * t)


def _skinning_weights(vertices: np.ndarray) -> np.ndarray:
    """(V, 24). Each joint takes a share of the skin that its parent still holds, with a soft border."""
    x, y, z = np.abs(vertices[:, 0]), vertices[:, 1], vertices[:, 2]
    below_groin = 0.80 + 0.7 * x - 0.4 * np.maximum(-z, 0) - y
    past_armpit = x - 0.7 * np.maximum(1.36 - y, 0)
    shares = {
        "spine1": _ramp(y, 0.96, 1.10),
        "hip": _ramp(below_groin, -0.06, 0.06) * _ramp(x + 0.5 * np.maximum(0.79 - y, 0), 0, 0.03),
        "knee": _ramp(y, 0.52, 0.43),
        "ankle": _ramp(y, 0.105, 0.05),
        "foot": _ramp(z, 0.08, 0.12),
        "spine2": _ramp(y, 1.09, 1.21),
        "spine3": _ramp(y, 1.19, 1.30),
        "neck": _ramp(y + 0.35 * z - 0.4 * np.maximum(x - 0.05, 0), 1.42, 1.48),
        "head": _ramp(y + 0.55 * z, 1.50, 1.55),
        "collar": _ramp(past_armpit, 0.02, 0.14),
        "shoulder": _ramp(past_armpit, 0.135, 0.215),
        "elbow": _ramp(x, 0.405, 0.475),
        "wrist": _ramp(x, 0.665, 0.71),
        "hand": _ramp(x, 0.76, 0.80),
    }
    weights = np.zeros((len(vertices), 24))
    weights[:, Joint.PELVIS] = 1
    for name, share in shares.items():
        sides = [True] if len(pair(name)) == 1 else [vertices[:, 0] > 0, vertices[:, 0] <= 0]
        for joint, side in zip(pair(name), sides, strict=True):
            weights[:, joint] = weights[:, PARENTS[joint]] * share * side
            weights[:, PARENTS[joint]] -= weights[:, joint]
    return weights


def _shape_directions(
    vertices: np.ndarray, joints: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How vertices (V, 3, 10) and joints (24, 3, 10) move with each coefficient."""
    count = len(STRETCHES) + len(SWELLINGS)
    stretch = np.zeros((24, 3, count))
    for index, parts in enumerate(STRETCHES.values()):
        for names, factors in parts.items():
            stretch[[joint for name in names.split() for joint in pair(name)], :, index] = factors
    joint_dirs = np.zeros_like(stretch)
    for joint, parent in list(enumerate(PARENTS))[1:]:
        joint_dirs[joint] = joint_dirs[parent] + stretch[parent] * (joints[joint] - joints[parent])[:, None]
    vertex_dirs = np.tensordot(weights, joint_dirs - stretch * joints[..., None], 1)
    vertex_dirs += np.tensordot(weights, stretch, 1) * vertices[..., None]
    mirrored = np.column_stack([np.abs(vertices[:, 0]), vertices[:, 1:]])
    for index, (centre, reach, push) in enumerate(SWELLINGS.values(), len(STRETCHES)):
        vertex_dirs[:, 2, index] = push * np.exp(-0.5 * (((mirrored - centre) / reach) ** 2).sum(1))
    return vertex_dirs, joint_dirs


def _joint_regressor(vertices: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(24, V) that gives the joints at every shape. Inputs are shaped points (V or 24, 3, 11)."""
    known = np.column_stack([vertices.reshape(len(vertices), -1), np.ones(len(vertices))])
    wanted = np.column_stack([joints.reshape(24, -1), np.ones(24)])
    return np.linalg.lstsq(known.T, wanted.T, rcond=1e-9)[0].T
