"""Marker paths that are ready to fit: named by landmark, in metres, z up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline

from gait2vid.mocap.landmarks import LANDMARKS, Landmark
from gait2vid.motion import timeline

SPLINED_GAP_S = 0.12
LONGEST_GAP_S = 0.2  # the fit bridges this much; a longer loss of the pelvis or a foot ends a stretch
SHORTEST_STRETCH_S = 0.7
FASTEST_MARKER_M_S = 15.0  # a sprinter's foot; more is a cut, or an added T-pose


@dataclass(frozen=True, eq=False)
class Markers:
    landmarks: tuple[Landmark, ...]
    positions: np.ndarray  # (T, M, 3), NaN where unseen
    rate_hz: float
    start_s: float = 0.0  # of frame 0, from the file's first frame

    @property
    def duration_s(self) -> float:
        return (len(self.positions) - 1) / self.rate_hz

    def columns(self, region: str, side: int | None = None) -> list[int]:
        return [
            i for i, mark in enumerate(self.landmarks) if mark.region == region and side in (None, mark.side)
        ]

    def seen(self, region: str, side: int | None = None) -> np.ndarray:
        """(T,): whether any marker of a region is seen."""
        return np.isfinite(self.positions[:, self.columns(region, side), 0]).any(1)

    def seen_walking(self) -> np.ndarray:
        """(T,): whether the pelvis and both feet are seen, which is the least that a walk needs."""
        return self.seen("pelvis") & self.seen("foot", 1) & self.seen("foot", -1)

    def centre(self, region: str, side: int | None = None) -> np.ndarray:
        """(T, 3): the mean of a region's markers, roughly placed where they are unseen."""
        points = self.positions[:, self.columns(region, side)]
        return fill_gaps(_mean_of_seen(points))

    def across(self, region: str) -> np.ndarray:
        """(T, 3): from a region's right markers to their left twins, NaN where no pair is seen."""
        twins = [
            (column, self.landmarks.index(twin))
            for column in self.columns(region, 1)
            if (twin := LANDMARKS[self.landmarks[column].name.replace("left", "right")]) in self.landmarks
        ]
        left, right = np.array(twins, int).reshape(-1, 2).T
        return _mean_of_seen(self.positions[:, left] - self.positions[:, right])

    def stretches(self) -> list[Self]:
        """The unbroken parts in which the pelvis and both feet are seen."""
        frames = np.flatnonzero(self.seen_walking())
        intervals_s = np.diff(frames) / self.rate_hz
        moves_m = np.linalg.norm(np.diff(self.positions[frames], axis=0), axis=-1)
        jumps = (moves_m > FASTEST_MARKER_M_S * intervals_s[:, None]).sum(1) > len(self.landmarks) / 5
        breaks = np.flatnonzero(jumps | (intervals_s > LONGEST_GAP_S + 1 / self.rate_hz)) + 1
        parts = [
            replace(
                self,
                positions=self.positions[run[0] : run[-1] + 1],
                start_s=self.start_s + run[0] / self.rate_hz,
            )
            for run in np.split(frames, breaks)
            if len(run) > SHORTEST_STRETCH_S * self.rate_hz
        ]
        return [part for part in parts if np.isfinite(part.across("pelvis")[:, 0]).mean() > 0.5]

    def resampled(self, fps: float) -> Self:
        """At the frames of `timeline`, without the markers that are never seen. Long gaps stay gaps."""
        places = timeline(self.duration_s, fps) * self.rate_hz
        last = len(self.positions) - 1
        before = np.minimum(places.astype(int), last - 1)
        share = (places - before)[:, None, None]
        source = _splined_over_gaps(self.positions, int(SPLINED_GAP_S * self.rate_hz))
        positions = source[before] * (1 - share) + source[before + 1] * share
        if places[-1] > last:
            # The last frame lies past the file's end: each marker goes on at its closing speed.
            back = max(round(0.02 * self.rate_hz), 1)
            positions[-1] = source[last] + (source[last] - source[last - back]) * (places[-1] - last) / back
        used = np.isfinite(positions[..., 0]).any(0)
        landmarks = tuple(landmark for landmark, keep in zip(self.landmarks, used, strict=True) if keep)
        return replace(self, landmarks=landmarks, positions=positions[:, used], rate_hz=fps)


def _splined_over_gaps(positions: np.ndarray, longest: int) -> np.ndarray:
    """A copy of (T, M, 3) with the gaps of at most `longest` frames filled."""
    filled = positions.copy()
    for path in filled.swapaxes(0, 1):
        is_seen = np.isfinite(path[:, 0])
        seen, unseen = np.flatnonzero(is_seen), np.flatnonzero(~is_seen)
        lengths = np.diff(seen, prepend=-np.inf, append=np.inf) - 1
        short = unseen[lengths[np.searchsorted(seen, unseen)] <= longest]
        if len(short):
            path[short] = CubicSpline(seen, path[seen])(short)
    return filled


def _mean_of_seen(points: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(points, axis=1) / np.isfinite(points).sum(1)


def fill_gaps(values: np.ndarray) -> np.ndarray:
    """(T, K) with straight lines across each column's NaN. For first guesses, never for results."""
    frames = np.arange(len(values))
    return np.stack([np.interp(frames, frames[np.isfinite(v)], v[np.isfinite(v)]) for v in values.T], axis=1)
