"""What every reader returns: named points as the file has them."""

from dataclasses import dataclass

import numpy as np

from synthgait_data.errors import SynthGaitError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
MAX_FILE_BYTES = 2**30
MAX_DURATION_S = 30 * 60
RATE_RANGE_HZ = (10, 2000)


class MocapError(SynthGaitError):
    """A recording that gives no walk. The message is the cause; whoever knows the file adds its name."""


@dataclass(frozen=True, eq=False)
class Recording:
    names: list[str]
    positions: np.ndarray  # (T, len(names), 3) in the file's unit and axes, NaN where unseen
    rate_hz: float | None  # None if the file does not say
    unit: str | None  # likewise
    is_skeleton: bool = False  # joints of an animation rig, whose unit is judged from its size
