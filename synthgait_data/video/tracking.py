"""Following one walker through detections on a few frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Speeds are in the walker's size a second, of which a fast walk is under one and a half.
_MAX_SPEED = 2.4
_MAX_VELOCITY_CHANGE = 1.2
_MAX_SIZE_RATIO = 1.8
_MAX_FRAMES_UNSEEN = 2
_LINK_COST = 0.25


@dataclass(frozen=True)
class _Path:
    """A detection, and the best way in which one person could have come to it."""

    frame: int
    box: np.ndarray
    prominence: float
    previous: "_Path | None" = None
    velocity: np.ndarray | None = None
    """Pixels a second."""


def track_walker(times: np.ndarray, detections: Sequence[np.ndarray]) -> np.ndarray:
    """(T, 4) boxes of the most prominent person, NaN where they were not seen.

    `detections[t]` is (N, 5): x0, y0, x1, y1 and confidence at `times[t]` seconds. Prominence is
    size times confidence, summed along a path that one person could have taken.
    """
    paths: list[_Path] = []
    for frame, found in enumerate(detections):
        recent = [path for path in paths if frame - path.frame <= _MAX_FRAMES_UNSEEN + 1]
        for detection in found[(found[:, 2:4] > found[:, :2]).all(axis=1)]:
            fresh = _Path(frame, detection[:4], detection[4] * _size(detection))
            options = [_joined(path, fresh, times[frame] - times[path.frame]) for path in recent]
            paths.append(max([fresh, *filter(None, options)], key=lambda path: path.prominence))

    track = np.full((len(times), 4), np.nan)
    step = max(paths, key=lambda path: path.prominence, default=None)
    while step is not None:
        track[step.frame], step = step.box, step.previous
    _extend_ends(times, track)
    return track


def _size(box: np.ndarray) -> float:
    return float((box[2:4] - box[:2]).max())


def _centre(box: np.ndarray) -> np.ndarray:
    return (box[:2] + box[2:4]) / 2


def _joined(path: _Path, fresh: _Path, elapsed_s: float) -> _Path | None:
    """`path` continued by `fresh`, or None if that cannot be the same person."""
    before, after = _size(path.box), _size(fresh.box)
    velocity = (_centre(fresh.box) - _centre(path.box)) / elapsed_s
    # Each is 1 at the limit of what a walker does.
    strains = [
        np.hypot(*velocity) / before / _MAX_SPEED,
        abs(np.log(after / before)) / np.log(_MAX_SIZE_RATIO),
    ]
    if path.velocity is not None:
        # Stricter after going unseen, or one walker leaving and another entering would pass for a turn.
        limit = _MAX_VELOCITY_CHANGE / (fresh.frame - path.frame)
        strains.append(np.hypot(*(velocity - path.velocity)) / before / limit)
    if max(strains) > 1:
        return None
    prominence = path.prominence + fresh.prominence * (1 - _LINK_COST * sum(strains))
    return _Path(fresh.frame, fresh.box, prominence, path, velocity)


def _extend_ends(times: np.ndarray, track: np.ndarray) -> None:
    """Carry the box one frame past each end, where a walker half out of the picture goes undetected."""
    seen = np.flatnonzero(np.isfinite(track[:, 0]))
    if len(seen) > 1:
        for end, inner, beyond in ((seen[0], seen[1], seen[0] - 1), (seen[-1], seen[-2], seen[-1] + 1)):
            if 0 <= beyond < len(times):
                velocity = (_centre(track[end]) - _centre(track[inner])) / (times[end] - times[inner])
                track[beyond] = track[end] + np.tile(velocity * (times[beyond] - times[end]), 2)


def fill_gaps(times: np.ndarray, boxes: np.ndarray, at: np.ndarray) -> np.ndarray | None:
    """Boxes for the times `at`: interpolated between usable ones and held beyond. None if there are none."""
    usable = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    if not usable.any():
        return None
    return np.stack([np.interp(at, times[usable], side) for side in boxes[usable].T], axis=1)
