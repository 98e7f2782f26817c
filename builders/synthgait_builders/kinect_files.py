"""One file of the pathological gait dataset, as a skeleton sequence without its junk."""

import re
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from synthgait_data.errors import DataError
from synthgait_data.gait.kinect import JOINTS
from synthgait_data.tables import decode_text

FEWEST_ROWS = 60
_COLUMNS = 1 + 4 * len(JOINTS)
_HEADING = re.compile(r"\s*(?!nan|inf)[^\W\d]", re.IGNORECASE)
# Junk is memory that was never written: huge numbers, or nearly zero in a joint or along a whole axis.
_FARTHEST_M, _REACH_M, _THINNEST_M, _ZERO_M = 15.0, 1.4, 0.02, 0.0005


class KinectSequence(NamedTuple):
    joints: np.ndarray  # (T, 25, 3) metres
    times_s: np.ndarray  # (T,) from the first frame
    repaired: np.ndarray  # bool (T,): the interpolated frames
    junk_frames: int
    """Those, and the ones trimmed from the ends."""


def read_sequence(data: bytes) -> KinectSequence:
    clock_s, joints = _parse(data)
    junk = find_junk(joints) | ~(np.abs(clock_s) < 1e12)
    good = np.flatnonzero(~junk)
    if len(good) < len(junk) / 2:
        raise DataError("most of its frames are junk")
    # The clock shows seconds within the minute, and two frames may be a millisecond out of order.
    steps_s = np.maximum((np.diff(clock_s[good]) + 1) % 60 - 1, 0.001)
    frames = np.arange(good[0], good[-1] + 1)
    times_s = np.interp(frames, good, np.concatenate([[0], np.cumsum(steps_s)]))
    kept, repaired = joints[frames], junk[frames]
    if repaired.any():
        paths = joints[good].reshape(len(good), -1).T
        filled = np.stack([np.interp(frames[repaired], good, path) for path in paths], axis=1)
        kept[repaired] = filled.reshape(-1, len(JOINTS), 3)
    return KinectSequence(kept, times_s, repaired, int(junk.sum()))


def _parse(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The clock (T,) and the joints (T, 25, 3). A row is a time, then each joint's number, x, y and z."""
    text = decode_text(data, "replace").replace('"', "")
    last_row = text.rstrip(",; \t\n").rpartition("\n")[2]
    if "," in text and re.search("[;\t]", last_row):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    lines = text.replace(",", " ").replace(";", " ").split("\n")
    rows = list(dropwhile(_HEADING.match, filter(str.strip, lines)))
    if len(rows) < FEWEST_ROWS:
        raise DataError(f"it has fewer than {FEWEST_ROWS} rows")
    try:
        table = np.loadtxt(rows, comments=None)
    except ValueError as error:
        raise DataError(f"it is not a table of numbers: {str(error).partition(';')[0]}") from error
    if table.shape[1:] != (_COLUMNS,):
        raise DataError(f"its rows do not have {_COLUMNS} numbers")
    return table[:, 0], table[:, 1:].reshape(len(table), len(JOINTS), 4)[..., 1:]


def find_junk(joints: np.ndarray) -> np.ndarray:
    """bool (T,): the frames of `joints` (T, J, 3) that cannot be a body."""
    by_axis = np.ascontiguousarray(joints.transpose(2, 0, 1))
    wild = ~(np.abs(by_axis) < _FARTHEST_M)
    by_axis[wild] = 0
    ordered = np.sort(by_axis, axis=2)
    flat = (ordered[..., -1] - ordered[..., 0] < _THINNEST_M).any(axis=0)
    strayed = np.square(by_axis - ordered[..., [joints.shape[1] // 2]]).sum(axis=0) > _REACH_M**2
    at_origin = (np.abs(by_axis) < _ZERO_M).all(axis=0)
    return flat | (wild.any(axis=0) | strayed | at_origin).any(axis=1)
