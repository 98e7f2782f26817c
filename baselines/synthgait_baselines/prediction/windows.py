"""A tracked walk, cut into the clips that a model takes."""

import math

import numpy as np
import torch

from synthgait_data.errors import DataError
from synthgait_data.video import Detector, Recipe, VideoReader
from synthgait_data.video.crop import CLOCK_HZ, SPAN_TICKS, choose_frames, person_regions, resample
from synthgait_data.video.tracking import Track

WINDOW_S = SPAN_TICKS / CLOCK_HZ
LOWEST_FPS = 10
_SAME_PERSON = 0.25  # body heights between a box's side and the track's
_MOVED_LEVELS, _MOVED_SHARE = 25, 0.03


def window_spans(walk: Track) -> list[tuple[float, float]]:
    """A short walk whole. A long one in as few windows of five seconds as cover it, evenly spaced."""
    count = math.ceil((walk.end_s - walk.start_s) / WINDOW_S - 0.1)
    starts = np.linspace(walk.start_s, max(walk.start_s, walk.end_s - WINDOW_S), count).tolist()
    return [(start, min(start + WINDOW_S, walk.end_s)) for start in starts]


def window_clip(
    reader: VideoReader,
    walk: Track,
    start_s: float,
    end_s: float,
    recipe: Recipe,
    detector: Detector | None = None,
) -> torch.Tensor:
    """uint8 (3, T, H, W), as the loader would give it: at true speed, with black after a short walk's end.

    A `detector` finds the walker again in each frame. Models are trained on a box for each frame, whose
    bobbing shows the steps from the front, and a track has only two a second.
    """
    inside = np.flatnonzero((start_s - 1e-6 <= reader.times) & (reader.times <= end_s + 1e-6))
    if len(inside) < LOWEST_FPS * (end_s - start_s) / 2:
        raise DataError(f"{reader.name} lacks most of its frames from {start_s:.1f} to {end_s:.1f} s.")
    chosen = inside[choose_frames(reader.times[inside] - reader.times[inside[0]], recipe)]
    distinct, repeats = np.unique(chosen, return_inverse=True)
    crops = []
    for frame, box in zip(
        reader.iter_frames(distinct.tolist()), walk.boxes_at(reader.times[distinct]), strict=True
    ):
        found = _nearest(np.reshape(detector([frame])[0], (-1, 5))[:, :4], box) if detector else box
        crops.append(resample(frame, person_regions(found[None], recipe)[0], recipe))
    clip = np.zeros((recipe.num_frames, recipe.height, recipe.width, 3), np.uint8)
    clip[: len(chosen)] = np.stack(crops)[repeats]
    return torch.from_numpy(clip).permute(3, 0, 1, 2)


def _nearest(boxes: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The one of `boxes` (N, 4) that lies where the track expects the walker, or else that place."""
    apart = np.abs(boxes - expected).max(1) / (expected[3] - expected[1])
    return boxes[apart.argmin()] if len(boxes) and apart.min() < _SAME_PERSON else expected


def legs_move(reader: VideoReader, person: Track) -> bool:
    """Whether a part of the lower half of their box keeps changing."""
    still = Track(person.times, np.tile(np.median(person.boxes, axis=0), (len(person.times), 1)))
    start_s, end_s = window_spans(person)[0]
    legs = window_clip(reader, still, start_s, end_s, Recipe("person", 32, 64, 48))[:, :, 32:].numpy()
    shown = legs[:, legs.any((0, 2, 3))]
    return bool(shown.size) and (np.ptp(shown, axis=1).max(0) > _MOVED_LEVELS).mean() > _MOVED_SHARE
