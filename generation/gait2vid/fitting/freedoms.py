"""Which rotations the fit may use, where they rest in a walk, and how far they go."""

import numpy as np

from synthgait_data.gait.skeleton import pair

# Components of each left or midline joint's rotation vector, in degrees: rest, spread, lowest, highest.
# Where a recording says nothing of a joint, it stays at rest. Components that are not listed are zero.
_SPINE = {"x": (0, 6, -20, 35), "y": (0, 5, -25, 25), "z": (0, 4, -20, 20)}
_NECK = {"x": (0, 8, -30, 35), "y": (0, 8, -40, 40), "z": (0, 5, -25, 25)}
DEGREES = {
    "pelvis": {"x": (0, 10, -60, 60), "y": (0, 30, -90, 90), "z": (0, 15, -45, 45)},
    "hip": {"x": (-10, 40, -125, 40), "y": (0, 10, -45, 50), "z": (0, 15, -30, 45)},
    "knee": {"x": (15, 45, -10, 145), "y": (0, 6, -25, 25), "z": (0, 3, -12, 12)},
    "ankle": {"x": (0, 20, -40, 55), "y": (0, 8, -30, 30), "z": (0, 7, -30, 30)},
    "foot": {"x": (0, 60, -75, 5)},
    "spine1": _SPINE,
    "spine2": _SPINE,
    "spine3": _SPINE,
    "neck": _NECK,
    "head": _NECK,
    "collar": {"y": (0, 7, -25, 25), "z": (-12, 7, -30, 30)},
    "shoulder": {"x": (5, 20, -90, 90), "y": (-5, 30, -110, 70), "z": (-68, 25, -110, 70)},
    "elbow": {"x": (0, 20, -90, 90), "y": (-20, 35, -150, 8), "z": (0, 8, -40, 40)},
    "wrist": {"x": (0, 5, -30, 30), "y": (0, 8, -30, 30), "z": (0, 12, -65, 65)},
}


def _columns() -> np.ndarray:
    rows = []
    for name, axes in DEGREES.items():
        for joint, side in zip(pair(name), (1, -1), strict=False):
            for axis, (rest, spread, low, high) in axes.items():
                sign = 1 if axis == "x" else side  # a mirror reverses turns about y and z
                angles = np.radians([sign * rest, spread, *sorted((sign * low, sign * high))])
                rows.append([joint, "xyz".index(axis), *angles])
    return np.array(rows).T


# One entry for each free angle, in radians.
_joints, _axes, REST, SPREAD, LOWEST, HIGHEST = _columns()
JOINTS, AXES = _joints.astype(int), _axes.astype(int)


def to_poses(angles: np.ndarray) -> np.ndarray:
    """Rotation vectors (T, 24, 3) from free angles (T, len(JOINTS))."""
    poses = np.zeros((len(angles), 24, 3))
    poses[:, JOINTS, AXES] = angles
    return poses
