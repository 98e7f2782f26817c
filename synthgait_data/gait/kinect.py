"""The Kinect v2 skeleton: its 25 joints in the sensor's order, and their tree."""

_LIMBS = ("shoulder elbow wrist hand", "hip knee ankle foot")
JOINTS = (
    *("spine_base", "spine_mid", "neck", "head"),
    *(f"{side}_{joint}" for limb in _LIMBS for side in ("left", "right") for joint in limb.split()),
    *("spine_shoulder", "left_hand_tip", "left_thumb", "right_hand_tip", "right_thumb"),
)
PARENTS = (-1, 0, 20, 2, 20, 4, 5, 6, 20, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18, 1, 7, 6, 11, 10)
