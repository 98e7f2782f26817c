"""What every reader returns: named points as the file has them."""

from dataclasses import dataclass

import numpy as np

from synthgait_data.errors import SynthGaitError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
MAX_FILE_BYTES = 2**30
MAX_POSITIONS = 2**26  # frames times points; a C3D file of 1 GiB holds as many
MAX_DURATION_S = 30 * 60
RATE_RANGE_HZ = (10, 2000)


class MocapError(SynthGaitError):
    """A recording that gives no walk. The message is the cause; whoever knows the file adds its name."""


@dataclass(frozen=True, eq=False)
class Recording:
    names: list[str]
    positions: np.ndarray  # (T, len(names), 3) in the file's unit and axes, NaN where unseen
    rate_hz: float | None  # None if the file does not say, or says two things
    unit: str | None  # None if it does not say
    is_skeleton: bool = False  # joints of an animation rig, whose unit is judged from its size


def check_size(frames: int, points: int) -> None:
    """Call it before making room for the positions: a small file can describe very many."""
    if frames * points > MAX_POSITIONS:
        raise MocapError(
            f"it holds {frames:,} frames of {points:,} points; the limit is {MAX_POSITIONS:,} positions"
        )
