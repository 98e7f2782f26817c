"""An encoded clip to the frames that a model sees."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synthgait_data.cache import cache_key
from synthgait_data.errors import DataError, NoPersonError
from synthgait_data.files import write_to_cache
from synthgait_data.video.crop import Recipe, choose_frames, frame_region, jittered, person_regions, resample
from synthgait_data.video.decode import VideoReader
from synthgait_data.video.detector import Detector, Detr
from synthgait_data.video.tracking import fill_gaps, track_walker

_DETECT_EVERY_S = 0.625
# Stored boxes further outside the picture than this many frame sizes are taken for garbage.
_MAX_BOX_REACH = 2


@dataclass(frozen=True)
class Clip:
    """The recipe's frames that the source has: T is less than `num_frames` for a short one."""

    frames: np.ndarray
    """uint8 (T, H, W, 3), RGB."""
    indices: np.ndarray
    """int (T,): the frames' numbers in the source."""
    times: np.ndarray
    """(T,): when the source shows them, in seconds."""
    regions: np.ndarray
    """(T, 4): the part of each source frame that was taken."""
    boxes: np.ndarray | None
    """(T, 4): the walker in the source frames; None for whole frames."""


def crop_clip(
    reader: VideoReader,
    recipe: Recipe = Recipe(),  # noqa: B008 (frozen)
    *,
    boxes: np.ndarray | None = None,
    detector: Detector = Detr(),  # noqa: B008 (frozen)
    detections_cache: Path | None = None,
    jitter: tuple[float, float, float] | None = None,
) -> Clip:
    """Choose frames and crop them to the walker.

    `boxes` (frames in the clip, 4) are used if given, and otherwise `detector`, whose results are
    kept in the folder `detections_cache`. `jitter` is a scale and an x and y shift for every region.
    """
    indices = choose_frames(reader.times, recipe)
    distinct, repeats = np.unique(indices, return_inverse=True)
    times = reader.times[distinct]
    frames: Iterable[np.ndarray] = reader.iter_frames(distinct.tolist())

    if recipe.crop == "frame":
        walker, regions = None, frame_region(*reader.size, recipe).repeat(len(distinct), axis=0)
    else:
        if boxes is None:
            frames = list(frames)
            walker = _detected_boxes(reader, frames, times, detector, detections_cache)
        else:
            walker = _stored_boxes(reader, boxes, times)
        if walker is None:
            raise NoPersonError(f'Nobody can be seen in {reader.name}. Skip such clips, or use crop="frame".')
        regions = person_regions(walker, recipe)
    if jitter is not None:
        regions = jittered(regions, *jitter)

    crops = np.stack([resample(frame, region, recipe) for frame, region in zip(frames, regions, strict=True)])
    boxes = None if walker is None else walker[repeats]
    return Clip(crops[repeats], indices, times[repeats], regions[repeats], boxes)


def _stored_boxes(reader: VideoReader, boxes: np.ndarray, times: np.ndarray) -> np.ndarray | None:
    if boxes.shape != (len(reader), 4):
        raise DataError(f"{reader.name} has {len(reader)} frames, but boxes of shape {boxes.shape}.")
    plausible = np.abs(boxes) <= (1 + _MAX_BOX_REACH) * reader.longest_side
    return fill_gaps(reader.times, np.where(plausible, boxes, np.nan), times)


def _detected_boxes(
    reader: VideoReader,
    frames: Sequence[np.ndarray],
    times: np.ndarray,
    detector: Detector,
    cache: Path | None,
) -> np.ndarray | None:
    count = min(len(frames), round((times[-1] - times[0]) / _DETECT_EVERY_S) + 1)
    keys = np.linspace(0, len(frames) - 1, count).round().astype(int)
    path = cache and cache / cache_key(reader.checksum, detector.name, times[keys].tolist())

    detections = None
    if path is not None:
        with suppress(OSError, ValueError):
            detections = json.loads(path.read_bytes())
    if detections is None:
        detections = [np.asarray(found).tolist() for found in detector([frames[key] for key in keys])]
        if path is not None:
            write_to_cache(path, json.dumps(detections).encode())
    track = track_walker(times[keys], [np.reshape(found, (-1, 5)) for found in detections])
    return fill_gaps(times[keys], track, times)
