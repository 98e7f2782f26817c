"""Following people through detections on a few frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

# Speeds are in the walker's size a second, of which a fast walk is under one and a half.
_MAX_SPEED = 2.4
_MAX_VELOCITY_CHANGE = 1.2
_MAX_SIZE_RATIO = 1.8
_MAX_FRAMES_UNSEEN = 2
# For speed, change of size and change of velocity. A sudden change of size is mostly another person.
_LINK_COSTS = (0.25, 1.0, 0.25)
_WALKING_SPEED, _WALKING_BONUS = 0.4, 0.3


@dataclass(frozen=True, eq=False)
class Track:
    """One person's boxes (N, 4), as x0, y0, x1, y1 in pixels, at `times` (N,) in seconds."""

    times: np.ndarray
    boxes: np.ndarray

    @property
    def start_s(self) -> float:
        return float(self.times[0])

    @property
    def end_s(self) -> float:
        return float(self.times[-1])

    def boxes_at(self, times: np.ndarray) -> np.ndarray:
        """(T, 4), interpolated, and held beyond the ends."""
        return np.stack([np.interp(times, self.times, side) for side in self.boxes.T], axis=1)


@dataclass(frozen=True)
class _Path:
    """A detection, and the best way in which one person could have come to it."""

    first_frame: int
    frame: int
    box: np.ndarray
    prominence: float
    previous: "_Path | None" = None
    velocity: np.ndarray | None = None
    """Pixels a second."""

    def __iter__(self) -> Iterator["_Path"]:
        """From this detection back to the first."""
        step: _Path | None = self
        while step is not None:
            yield step
            step = step.previous


def track_walker(times: np.ndarray, detections: Sequence[np.ndarray]) -> np.ndarray:
    """(T, 4) boxes of the most prominent person, NaN where they were not seen.

    `detections[t]` is (N, 5): x0, y0, x1, y1 and confidence at `times[t]` seconds. Prominence is
    size times confidence, summed along a path that one person could have taken. Walking adds to it.
    """
    track = np.full((len(times), 4), np.nan)
    for step in max(_paths(times, detections), key=lambda path: path.prominence, default=()):
        track[step.frame] = step.box
    _extend_ends(times, track)
    return track


def track_people(times: np.ndarray, detections: Sequence[np.ndarray], fewest: int) -> list[Track]:
    """Everyone who is seen `fewest` times or more, the most prominent first. Each detection serves once."""
    left, found = list(detections), []
    while paths := sorted(_paths(times, left), key=lambda path: -path.prominence):
        # A path that shares no moment with a better one competes with none, so one round takes many.
        busy = np.zeros(len(times), bool)
        for path in paths:
            contested = busy[path.first_frame : path.frame + 1].any()
            busy[path.first_frame : path.frame + 1] = True
            if contested:
                continue
            steps = list(path)[::-1]
            for step in steps:
                left[step.frame] = left[step.frame][(left[step.frame][:, :4] != step.box).any(axis=1)]
            if len(steps) >= fewest:
                track = Track(times[[step.frame for step in steps]], np.array([step.box for step in steps]))
                found.append((path.prominence, track))
    return [track for _, track in sorted(found, key=lambda entry: -entry[0])]


def _paths(times: np.ndarray, detections: Sequence[np.ndarray]) -> Iterator[_Path]:
    """The best path to each detection."""
    recent: list[_Path] = []
    for frame, found in enumerate(detections):
        recent = [path for path in recent if frame - path.frame <= _MAX_FRAMES_UNSEEN + 1]
        paths = []
        for detection in found[(found[:, 2:4] > found[:, :2]).all(axis=1)]:
            fresh = _Path(frame, frame, detection[:4], detection[4] * _size(detection))
            options = [_joined(path, fresh, times[frame] - times[path.frame]) for path in recent]
            paths.append(max([fresh, *filter(None, options)], key=lambda path: path.prominence))
        recent += paths
        yield from paths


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
    walking = 0.0
    if path.velocity is not None:
        # Only a sustained movement counts, or hopping between two who stand would pass for a walk.
        walking = min(1.0, np.sqrt(max(0.0, velocity @ path.velocity)) / before / _WALKING_SPEED)
        # Stricter after going unseen, or one walker leaving and another entering would pass for a turn.
        limit = _MAX_VELOCITY_CHANGE / (fresh.frame - path.frame)
        strains.append(np.hypot(*(velocity - path.velocity)) / before / limit)
    if max(strains) > 1:
        return None
    cost = sum(weight * strain for weight, strain in zip(_LINK_COSTS, strains, strict=False))
    prominence = path.prominence + fresh.prominence * (1 + _WALKING_BONUS * walking - cost)
    return _Path(path.first_frame, fresh.frame, fresh.box, prominence, path, velocity)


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
    return Track(times[usable], boxes[usable]).boxes_at(at) if usable.any() else None
