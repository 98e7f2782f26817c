"""Checks of a sample's labels that need no video. They flag and never change a label."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

OK = "ok"
FAULTS = {
    "strikes_not_alternating": "one foot strikes twice in a row",
    "speed_mismatch": "speed is more than 25 % from cadence × step length",
    "out_of_range": "a label is outside human range",
}
SPEED_TOLERANCE = 0.25

# Wide enough for shuffling and for the fastest walking, in the units of `gait.UNITS`.
HUMAN_RANGE = {
    "cadence": (25.0, 200.0),
    "walking_speed": (0.05, 3.0),
    "step_length_mean": (0.05, 1.3),
    "step_width_mean": (0.0, 0.5),
    "stoop_posture_mean": (-0.5, 1.0),
    "arm_swing": (0.0, 2.0),
}


def audit_labels(
    labels: Mapping[str, float | None], left_s: Sequence[float], right_s: Sequence[float]
) -> str:
    """`OK`, or the names of the `FAULTS` found, joined by commas. A missing label is no fault."""
    feet = [foot for _, foot in sorted([(t, "left") for t in left_s] + [(t, "right") for t in right_s])]
    cadence, speed, step = (labels[name] for name in ("cadence", "walking_speed", "step_length_mean"))
    found = {
        "strikes_not_alternating": any(a == b for a, b in pairwise(feet)),
        "speed_mismatch": cadence is not None
        and speed is not None
        and step is not None
        and abs(cadence / 60 * step - speed) > SPEED_TOLERANCE * abs(speed),
        "out_of_range": any(
            (value := labels[name]) is not None and not low <= value <= high
            for name, (low, high) in HUMAN_RANGE.items()
        ),
    }
    return ",".join(name for name in FAULTS if found[name]) or OK
