"""Finding each walker in a video of any length, and the spans in which they walk straight.

The camera is taken to stand still. A box's height then tells the distance, so boxes give a path on
the floor: x to the right and z away from the camera, both in body heights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from synthgait_data.video.decode import VideoReader
from synthgait_data.video.detector import Detector
from synthgait_data.video.tracking import Track, track_people
from synthgait_data.views import view_at

DETECT_EVERY_S = 0.5
SHORTEST_PASS_S = 1.2
_SHORTEST_PASS = 0.5  # body heights
_SLOWEST = 0.1  # body heights a second: a shuffle
_STRAIGHT_DEG = 30
_HEAD_ON_DEG = 25
_TURN_MARGIN_S = 0.4  # the step next to a turn or stop already leans into it
_FEWEST_SIGHTINGS = 3
_FEWEST_LOOKS = 6
_FOCAL = 0.9  # picture widths: a lens of 58°
# Swinging limbs move a box's centre by this many body heights, and change its height by this share.
_SWAY, _BOB = 0.04, 0.02
_BEND_COST = 10.0  # in squared deviations of the above
_THUMBNAIL_SIDE, _STILL_LEVELS = 96, 10


@dataclass(frozen=True, eq=False)
class Pass(Track):
    """A straight walk from `start_s` to `end_s`."""

    heading_deg: float
    """0 is away from the camera, 90 to the right and ±180 towards it. It assumes an ordinary lens."""

    @property
    def view(self) -> str:
        """What the camera sees of the walker, if they walk forwards."""
        return view_at(180 - abs(self.heading_deg), _HEAD_ON_DEG)


@dataclass(frozen=True, eq=False)
class Walker(Track):
    """A person for as long as they stay in sight. One who leaves and returns counts anew."""

    passes: list[Pass]
    """In time order. Someone who stays in one place has none, on a treadmill too."""


def find_walkers(reader: VideoReader, detector: Detector, *, every_s: float = DETECT_EVERY_S) -> list[Walker]:
    """Everyone in the video, the most prominent first. Times are those of `reader.times`.

    One frame is held at a time. The detector sees one every `every_s` seconds, unless nothing has moved.
    """
    count = max(round(reader.times[-1] / every_s) + 1, _FEWEST_LOOKS)
    looks = np.unique(np.searchsorted(reader.times, np.linspace(0, reader.times[-1], count)))
    frames = tqdm(reader.iter_frames(looks.tolist()), "Tracking", len(looks), False, delay=2, disable=None)
    detections = list(_detections(iter(frames), detector))
    return [
        Walker(track.times, track.boxes, straight_passes(track, reader.size))
        for track in track_people(reader.times[looks], detections, _FEWEST_SIGHTINGS)
    ]


def _detections(frames: Iterator[np.ndarray], detector: Detector) -> Iterator[np.ndarray]:
    seen, found = None, np.empty((0, 5))
    for frame in frames:
        small = Image.fromarray(frame).reduce(max(1, max(frame.shape) // _THUMBNAIL_SIDE))
        thumbnail = np.asarray(small, np.int16)
        if seen is None or seen.shape != thumbnail.shape or np.abs(thumbnail - seen).max() > _STILL_LEVELS:
            seen, found = thumbnail, np.reshape(detector([frame])[0], (-1, 5))
        yield found


class _Leg(NamedTuple):
    """A stretch of a track at one velocity, from sighting `first` to sighting `last`."""

    first: int
    last: int
    velocity: np.ndarray


def straight_passes(track: Track, size: tuple[int, int]) -> list[Pass]:
    """Cut a track at its turns and stops. `size` is the picture's width and height."""
    times, (x0, y0, x1, y1) = track.times, track.boxes.T
    floor = np.column_stack([(x0 + x1 - size[0]) / 2, np.full(len(times), _FOCAL * max(size))])
    floor /= np.maximum(x1 - x0, y1 - y0)[:, None]  # the longer side, as a picture may lie on its side
    noise = _BOB * np.abs(floor) + [_SWAY, 0]

    def leg(first: int, last: int) -> _Leg:
        return _Leg(first, last, np.polyfit(times[first : last + 1], floor[first : last + 1], 1)[0])

    runs: list[list[_Leg]] = []
    for first, last in pairwise(_bends(times, floor, noise)):
        if np.hypot(*(new := leg(first, last)).velocity) < _SLOWEST:
            continue
        joined = runs and runs[-1][-1].last == first
        if joined and _angle_deg(leg(runs[-1][0].first, first).velocity, new.velocity) <= _STRAIGHT_DEG:
            runs[-1].append(new)
        else:
            runs.append([new])

    passes = []
    for first, last, velocity in (leg(run[0].first, run[-1].last) for run in runs):
        start_s = times[first] + _TURN_MARGIN_S * (first > 0)
        end_s = times[last] - _TURN_MARGIN_S * (last < len(times) - 1)
        # Far from the camera a bobbing box alone spans some distance.
        shortest = np.maximum(_SHORTEST_PASS, 4 * noise[first : last + 1].mean(axis=0))
        if end_s - start_s >= SHORTEST_PASS_S and np.hypot(*velocity * (end_s - start_s) / shortest) >= 1:
            at = np.array([start_s, *times[(start_s < times) & (times < end_s)], end_s])
            heading = np.degrees(np.arctan2(*velocity))
            passes.append(Pass(at, track.boxes_at(at), float(heading)))
    return passes


def _angle_deg(one: np.ndarray, other: np.ndarray) -> float:
    return abs(float(np.angle(complex(*one) * complex(*other).conjugate(), deg=True)))


def _bends(times: np.ndarray, floor: np.ndarray, noise: np.ndarray) -> list[int]:
    """The sightings, with the first and last, between which straight lines explain the path best."""
    cost, before = np.zeros(len(times)), np.zeros(len(times), int)
    for last in range(1, len(times)):
        # Weighted least squares of every line that ends here, from running sums backwards.
        t, p = times[last::-1, None] - times[last], floor[last::-1] - floor[last]
        weighted = noise[last::-1] ** -2
        w, st, sp, stt, stp, spp = (np.cumsum(weighted * x, 0)[1:] for x in (1, t, p, t * t, t * p, p * p))
        misfit = spp - sp**2 / w - (stp - st * sp / w) ** 2 / (stt - st**2 / w)
        total = cost[:last] + misfit.sum(axis=1)[::-1] + _BEND_COST
        before[last], cost[last] = total.argmin(), total.min()
    bends = [len(times) - 1]
    while bends[-1]:
        bends.append(int(before[bends[-1]]))
    return bends[::-1]
