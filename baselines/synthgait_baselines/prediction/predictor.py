"""From a video to each walker's gait: track, cut into straight windows, crop, and estimate."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from synthgait_baselines.checkpoint import OFFICIAL
from synthgait_baselines.devices import NumberFormat
from synthgait_baselines.gaitxformer.model import GaitXFormer
from synthgait_baselines.gaitxformer.speed import FastModel
from synthgait_baselines.prediction.annotation import annotated_video
from synthgait_baselines.prediction.measurement import MeasuredWalker, Measurement, Window
from synthgait_baselines.prediction.windows import LOWEST_FPS, legs_move, window_clip, window_spans
from synthgait_data.errors import DataError, SourceError
from synthgait_data.gait import LABELS
from synthgait_data.video import Detector, Detr, VideoReader
from synthgait_data.video.passes import Walker, find_walkers
from synthgait_data.video.tracking import Track

SHORTEST_WINDOW_S = 1.5  # the shortest clip of SynthGait-19K
LONGEST_VIDEO_S, LARGEST_FILE_BYTES = 300, 2 << 30
SMALLEST_WALKER_PX = 48
LARGEST_MIRROR_GAP = 5  # steps a minute
_CADENCE = LABELS.index("cadence")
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
        mirror_check: bool = True,
    ) -> None:
        """With `treadmill`, all of a person's time in view is a walk, without speed and step length.

        `mirror_check` leaves out each window whose cadence the model finds different in a mirror.
        """
        try:
            loaded = GaitXFormer.from_pretrained(model)
            loaded.label_scale()
        except SourceError as error:
            raise SourceError(f"{error} Name another checkpoint with --model.") from error
        self._fast = FastModel(loaded, device, precision)
        self._detector, self._treadmill = detector or Detr(str(self._fast.device)), treadmill
        self._mirror_check = mirror_check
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
                who = f"The person seen from {person.start_s:.1f} to {person.end_s:.1f} s"
                if cause := self._why_not(reader, person):
                    messages.append(f"{who} {cause}.")
                    continue
                windows, doubts = self._windows(reader, person)
                messages += [f"{who} {doubt}." for doubt in doubts]
                if windows:
                    walkers.append(MeasuredWalker(len(walkers) + 1, person, windows))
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
        if self._treadmill and not legs_move(reader, person):
            return "does not move their legs"
        return None

    def _windows(self, reader: VideoReader, person: Walker) -> tuple[list[Window], list[str]]:
        """Those that the model can read, and why any other is left out."""
        spans = [(walk, view, *span) for walk, view in self._walks(person) for span in window_spans(walk)]
        windows, doubts = [], []
        for walk, view, start_s, end_s in tqdm(spans, "Measuring", leave=False, delay=2, disable=None):
            clip = window_clip(reader, walk, start_s, end_s, self._fast.model.config.recipe, self._detector)
            looks = [clip, clip.flip(-1)] if self._mirror_check else [clip]
            estimates = self._fast.estimate(torch.stack(looks))
            # A mirror changes no cadence, so a model that gives two is guessing.
            if (gap := np.ptp(estimates[:, _CADENCE])) > LARGEST_MIRROR_GAP:
                doubts.append(
                    f"is not measured from {start_s:.1f} to {end_s:.1f} s. The model cannot read this walk: "
                    f"in a mirror, it finds a cadence that differs by {gap:.0f} steps/min"
                )
                continue
            labels = {
                label: None
                if not math.isfinite(value) or (self._treadmill and label in _NEED_TRAVEL)
                else value
                for label, value in zip(LABELS, estimates[0].tolist(), strict=True)
            }
            windows.append(Window(start_s, end_s, view, labels))
        return windows, doubts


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
