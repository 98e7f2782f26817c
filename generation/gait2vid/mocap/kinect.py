"""Kinect v2 skeletons as markers."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from gait2vid.mocap.landmarks import LANDMARKS, SIDES
from gait2vid.mocap.markers import Markers
from gait2vid.mocap.recording import MocapError
from synthgait_data.gait.kinect import JOINTS

_LIMB_JOINTS = ("hip", "knee", "ankle", "foot", "shoulder", "elbow", "wrist")
# The spine's other joints are placed by rule, not seen.
PLACES = {"spine_shoulder": "neck_joint", "head": "head_joint"} | {
    f"{side}_{joint}": f"{side}_{joint}_joint" for side in SIDES for joint in _LIMB_JOINTS
}


def kinect_markers(joints: np.ndarray, fps: float) -> Markers:
    """From world joints (T, 25, 3) in metres, z up, without their one-frame glitches."""
    if joints.shape[1] != len(JOINTS) or len(joints) < fps:
        raise MocapError(f"it is not a second or more of Kinect's {len(JOINTS)} joints")
    chosen = joints[:, [JOINTS.index(name) for name in PLACES]].astype(float)
    steady = gaussian_filter1d(median_filter(chosen, (3, 1, 1), mode="nearest"), 1, axis=0, mode="nearest")
    return Markers(tuple(LANDMARKS[place] for place in PLACES.values()), steady, fps)
