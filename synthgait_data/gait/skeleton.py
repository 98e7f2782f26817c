"""SMPL's 24 joints and their tree.

A body's own axes are x to its left, y up and z forward, in a T-pose. The world is z up, in metres,
with the floor at z = 0.
"""

from enum import IntEnum

import numpy as np


class Joint(IntEnum):
    PELVIS = 0
    LEFT_HIP = 1
    RIGHT_HIP = 2
    SPINE1 = 3
    LEFT_KNEE = 4
    RIGHT_KNEE = 5
    SPINE2 = 6
    LEFT_ANKLE = 7
    RIGHT_ANKLE = 8
    SPINE3 = 9
    LEFT_FOOT = 10
    RIGHT_FOOT = 11
    NECK = 12
    LEFT_COLLAR = 13
    RIGHT_COLLAR = 14
    HEAD = 15
    LEFT_SHOULDER = 16
    RIGHT_SHOULDER = 17
    LEFT_ELBOW = 18
    RIGHT_ELBOW = 19
    LEFT_WRIST = 20
    RIGHT_WRIST = 21
    LEFT_HAND = 22
    RIGHT_HAND = 23


PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)


def pair(name: str) -> list[Joint]:
    """The left and the right joint of a name such as "ankle", or the one joint of a name such as "neck"."""
    name = name.upper()
    return [Joint[name]] if name in Joint.__members__ else [Joint[f"LEFT_{name}"], Joint[f"RIGHT_{name}"]]


HIPS, KNEES, ANKLES, FEET, WRISTS = map(pair, ("hip", "knee", "ankle", "foot", "wrist"))


def facing(joints: np.ndarray) -> np.ndarray:
    """Level unit vectors (T, 3) that point where the hips face, from world joints (T, 24, 3)."""
    forward = np.cross(joints[:, Joint.LEFT_HIP] - joints[:, Joint.RIGHT_HIP], [0, 0, 1])
    return forward / np.linalg.norm(forward, axis=1, keepdims=True)


def leg_length(joints: np.ndarray) -> float:
    """The largest hip-to-ankle distance in world joints (T, 24, 3), in metres."""
    return float(np.linalg.norm(joints[:, HIPS] - joints[:, ANKLES], axis=-1).max())
