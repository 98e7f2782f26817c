"""From a video to each walker's gait: track, cut into straight windows, crop, and estimate."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from synthgait_baselines.checkpoint import OFFICIAL
from synthgait_baselines.gaitxformer.model import GaitXFormer
from synthgait_baselines.gaitxformer.speed import FastModel, NumberFormat
from synthgait_baselines.prediction.annotation import annotated_video
from synthgait_baselines.prediction.measurement import MeasuredWalker, Measurement, Window
from synthgait_data.errors import DataError, SourceError
from synthgait_data.gait import LABELS
from synthgait_data.video import Detector, Detr, Recipe, VideoReader
from synthgait_data.video.crop import CLOCK_HZ, SPAN_TICKS, choose_frames, person_regions, resample
from synthgait_data.video.passes import Walker, find_walkers
from synthgait_data.video.tracking import Track

WINDOW_S = SPAN_TICKS / CLOCK_HZ
SHORTEST_WINDOW_S = 1.5  # the shortest clip of SynthGait-19K
LONGEST_VIDEO_S, LARGEST_FILE_BYTES = 300, 2 << 30
LOWEST_FPS = 10
SMALLEST_WALKER_PX = 48
_SAME_PERSON = 0.25  # body heights between a box's side and the track's
_MOVED_LEVELS, _MOVED_SHARE = 25, 0.03
_NEED_TRAVEL = ("walking_speed", "step_length_mean")

PathLike = str | os.PathLike[str]


def predict(video: PathLike, model: PathLike = OFFICIAL, **options: Any) -> Measurement:
    """Measure one video. `options` are `Predictor`'s, which saves loading the model for each of many."""
    return Predictor(model, **options).measure(video)


class Predictor:
    def __init__(
        self,
        model: PathLike = OFFICIAL,
        *,
        device: str | None = None,
        precision: NumberFormat = "auto",
        detector: Detector | None = None,
        treadmill: bool = False,
    ) -> None:
        """With `treadmill`, all of a person's time in view is a walk, without speed and step length."""
        try:
            loaded = GaitXFormer.from_pretrained(model)
            loaded.label_scale()
        except SourceError as error:
            raise SourceError(f"{error} Name another checkpoint with --model.") from error
        self._fast = FastModel(loaded, device, precision)
        self._detector, self._treadmill = detector or Detr(str(self._fast.device)), treadmill
        self.model = {"name": os.fspath(model), **loaded.summary, "precision": self._fast.number_format}

    def measure(
        self, video: PathLike, *, name: str | None = None, longest_s: float = LONGEST_VIDEO_S
    ) -> Measurement:
        """`DataError` is for a file that cannot be used. A video with no walk in it gives no `walkers`."""
        name = name or os.fspath(video)
        with _open(Path(video), name, longest_s) as reader:
            if reader.times[-1] < SHORTEST_WINDOW_S:
                too_short = f"It lasts {reader.times[-1]:.1f} s, and a walk needs {SHORTEST_WINDOW_S} s."
                return Measurement(name, self.model, [], [too_short])
            people = find_walkers(reader, self._detector)
            walkers: list[MeasuredWalker] = []
            messages = [] if people else ["No walker was found in this video."]
            for person in people:
                if cause := self._why_not(reader, person):
                    messages.append(
                        f"The person seen from {person.start_s:.1f} to {person.end_s:.1f} s {cause}."
                    )
                else:
                    walkers.append(MeasuredWalker(len(walkers) + 1, person, self._windows(reader, person)))
        return Measurement(name, self.model, walkers, list(dict.fromkeys(messages)))

    def annotate(self, video: PathLike, measurement: Measurement) -> bytes:
        """A small MP4 with each walker's box, and each window's estimates while it lasts."""
        with _open(Path(video), measurement.file, LONGEST_VIDEO_S) as reader:
            return annotated_video(reader, measurement)

    def _walks(self, person: Walker) -> list[tuple[Track, str | None]]:
        walks = [(person, None)] if self._treadmill else [(found, found.view) for found in person.passes]
        return [(walk, view) for walk, view in walks if walk.end_s - walk.start_s >= SHORTEST_WINDOW_S]

    def _why_not(self, reader: VideoReader, person: Walker) -> str | None:
        width, height = np.median(person.boxes[:, 2:] - person.boxes[:, :2], axis=0)
        if width > height:
            return "is not upright. If the picture lies on its side, rotate it first"
        if height < SMALLEST_WALKER_PX:
            return f"is under {SMALLEST_WALKER_PX} pixels tall"
        if not self._walks(person):
            return f"does not walk straight across the floor for {SHORTEST_WINDOW_S} s"
        if self._treadmill and not _legs_move(reader, person):
            return "does not move their legs"
        return None

    def _windows(self, reader: VideoReader, person: Walker) -> list[Window]:
        spans = [(walk, view, *span) for walk, view in self._walks(person) for span in window_spans(walk)]
        windows = []
        for walk, view, start_s, end_s in tqdm(spans, "Measuring", leave=False, delay=2, disable=None):
            clip = window_clip(reader, walk, start_s, end_s, self._fast.model.config.recipe, self._detector)
            values = self._fast.estimate(clip[None])[0].tolist()
            labels = {
                label: None
                if not math.isfinite(value) or (self._treadmill and label in _NEED_TRAVEL)
                else value
                for label, value in zip(LABELS, values, strict=True)
            }
            windows.append(Window(start_s, end_s, view, labels))
        return windows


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


def _legs_move(reader: VideoReader, person: Track) -> bool:
    """Whether a part of the lower half of their box keeps changing."""
    still = Track(person.times, np.tile(np.median(person.boxes, axis=0), (len(person.times), 1)))
    start_s, end_s = window_spans(person)[0]
    legs = window_clip(reader, still, start_s, end_s, Recipe("person", 32, 64, 48))[:, :, 32:].numpy()
    shown = legs[:, legs.any((0, 2, 3))]
    return bool(shown.size) and (np.ptp(shown, axis=1).max(0) > _MOVED_LEVELS).mean() > _MOVED_SHARE


def _open(path: Path, name: str, longest_s: float) -> VideoReader:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise DataError(f"{name} is larger than the limit of {LARGEST_FILE_BYTES >> 30} GiB.")
        reader = VideoReader(path.read_bytes(), name)
    except OSError as error:
        raise DataError(f"{name}: {str(error.strerror).lower()}.") from error
    if reader.times[-1] > longest_s or (reader.fps < LOWEST_FPS and len(reader) > 1):
        reader.close()
        raise DataError(
            f"{name} lasts {reader.times[-1]:.0f} s at {reader.fps:.0f} frames a second. "
            f"The limits are {longest_s:.0f} s and at least {LOWEST_FPS} frames a second."
        )
    return reader
