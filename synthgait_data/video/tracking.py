"""Following one walker through detections on a few frames."""

from collections.abc import Sequence

import numpy as np

# In the walker's heights a second; a sprint is about five, a fast walk under one and a half.
_MAX_SPEED = 2.0
# Slack for the box's own wobble, in heights.
_POSITION_SLACK = 0.25
_MAX_HEIGHT_RATIO = 1.8
_MAX_FRAMES_UNSEEN = 2
_LINK_COST = 0.25


def track_walker(times: np.ndarray, detections: Sequence[np.ndarray]) -> np.ndarray:
    """(T, 4) boxes of the most prominent person, NaN where they were not seen.

    `detections[t]` is (N, 5): x0, y0, x1, y1 and confidence at `times[t]` seconds. Prominence is
    height times confidence, summed along a path that one person could have taken.
    """
    found = [(t, box) for t, boxes in enumerate(detections) for box in boxes if box[3] > box[1]]
    totals: list[float] = []
    parents: list[int | None] = []
    for t, box in found:
        gain = box[4] * (box[3] - box[1])
        best, parent = gain, None
        for candidate, (earlier_t, earlier) in enumerate(found[: len(totals)]):
            if 0 < t - earlier_t <= _MAX_FRAMES_UNSEEN + 1:
                total = totals[candidate] + gain * _likeness(earlier, box, times[t] - times[earlier_t])
                if total > best:
                    best, parent = total, candidate
        totals.append(best)
        parents.append(parent)

    track = np.full((len(times), 4), np.nan)
    step = int(np.argmax(totals)) if totals else None
    while step is not None:
        t, box = found[step]
        track[t], step = box[:4], parents[step]
    return track


def _likeness(before: np.ndarray, after: np.ndarray, elapsed_s: float) -> float:
    """1 for the same box, less as it moves or changes size, and -inf if it cannot be the same person."""
    heights = before[3] - before[1], after[3] - after[1]
    moved = np.hypot(*((after[:2] + after[2:4]) - (before[:2] + before[2:4])) / 2) / max(heights)
    move = moved / (_POSITION_SLACK + _MAX_SPEED * elapsed_s)
    growth = abs(np.log(heights[1] / heights[0])) / np.log(_MAX_HEIGHT_RATIO)
    return -np.inf if max(move, growth) > 1 else 1 - _LINK_COST * (move + growth)


def fill_gaps(times: np.ndarray, boxes: np.ndarray, at: np.ndarray) -> np.ndarray | None:
    """Boxes for the times `at`: interpolated between usable ones and held beyond. None if there are none."""
    usable = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    if not usable.any():
        return None
    return np.stack([np.interp(at, times[usable], side) for side in boxes[usable].T], axis=1)
