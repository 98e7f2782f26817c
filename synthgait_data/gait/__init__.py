"""Gait definitions: heel strikes and the six labels, from SMPL joints."""

LABELS = (
    "cadence",
    "walking_speed",
    "step_length_mean",
    "step_width_mean",
    "stoop_posture_mean",
    "arm_swing",
)
UNITS = dict(zip(LABELS, ("steps/min", "m/s", "m", "m", "leg lengths", "leg lengths"), strict=True))
