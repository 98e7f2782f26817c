"""Making one batch from row numbers. This runs in the loader's workers."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import Dataset, get_worker_info

from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.handles import Arrays, Joints, Video
from synthgait_data.shards.rows import Row
from synthgait_data.sources.locate import CREDENTIALS
from synthgait_data.sources.members import Member, read_ahead
from synthgait_data.sources.store import Credentials
from synthgait_data.torch.augment import Augment, Draw, flip_and_colour
from synthgait_data.video import Detector, Recipe, crop_clip
from synthgait_data.video.crop import jittered, resample

Batch = dict[str, Any]
CLASS_COLUMN = "gait"
_MAX_STAND_IN_TRIES = 100


class Task(NamedTuple):
    """The epoch travels with every task, so it reaches workers that outlive an epoch."""

    epoch: int
    rows: list[int]
    upcoming: list[int]
    """The rows of this worker's next task, to be fetched meanwhile."""


class Result(NamedTuple):
    batch: Batch | None
    skipped: dict[str, str]
    """Why, by key."""
    error: SynthGaitError | None = None
    """Returned and not raised, as DataLoader would bury its message in a traceback."""


@dataclass(eq=False)
class BatchMaker(Dataset[Result]):
    # Arrow, since Python objects would be copied into each forked worker as they are touched.
    table: pa.Table
    recipe: Recipe | None
    """None where no video is read."""
    detector: Detector
    augment: Augment | None
    seed: int
    columns: Sequence[str]
    arrays: Sequence[str]
    skip_errors: bool
    never_empty: bool
    credentials: dict[str, Credentials] = field(repr=False)
    _fetching: list[Future[Any]] = field(default_factory=list, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_fetching": []}

    def __getitem__(self, task: Task) -> Result:
        for url, credentials in self.credentials.items():
            CREDENTIALS.setdefault(url, credentials)
        skipped: dict[str, str] = {}
        try:
            batch = self._batch(task, skipped)
            # A rank without a batch would hang the others, so the next readable row stands in.
            for step in range(1, _MAX_STAND_IN_TRIES + 1):
                if batch is not None or not self.never_empty:
                    return Result(batch, skipped)
                batch = self._batch(task._replace(rows=[(task.rows[0] + step) % len(self.table)]), {})
            raise DataError(f"{_MAX_STAND_IN_TRIES} samples in a row cannot be read. {skipped.popitem()[1]}")
        except SynthGaitError as error:
            return Result(None, skipped, error)

    def _batch(self, task: Task, skipped: dict[str, str]) -> Batch | None:
        rows = self.table.take(task.rows + task.upcoming).to_pylist()
        current, upcoming = rows[: len(task.rows)], rows[len(task.rows) :]
        fetching = read_ahead(self._members(current))
        self._fetching = read_ahead(self._members(upcoming))

        clips = self.recipe and _Clips(self.recipe, self.detector, len(current))
        kept: list[Row] = []
        arrays: list[dict[str, torch.Tensor]] = []
        for row in current:
            draw = self.augment.draw(self.seed, task.epoch, row["key"]) if self.augment else Draw()
            try:
                found = self._read_arrays(row)
                if stored := row.get("joints"):
                    row["joints"] = Joints(stored).load() if isinstance(stored, str) else np.array(stored)
                if clips:
                    clips.fill(len(kept), row, draw)
            except DataError as error:
                if not self.skip_errors:
                    raise
                skipped[row["key"]] = str(error)
                continue
            arrays.append(found)
            kept.append({**(_sides_swapped(row) if draw.flip else row), "flipped": draw.flip})
        del fetching
        if not kept:
            return None

        batch: Batch = {name: [row[name] for row in kept] for name in ("key", *self.columns)}
        batch |= {name: [found[name] for found in arrays] for name in self.arrays}
        if kept[0].get("joints") is not None:
            batch |= _padded([row["joints"] for row in kept])
            if isinstance(kept[0].get(CLASS_COLUMN), int):
                batch["label"] = torch.tensor([row[CLASS_COLUMN] for row in kept])
        else:
            labels = np.array([[row[name] for name in LABELS] for row in kept], np.float32)
            batch["labels"] = torch.from_numpy(labels)
        if clips:
            batch |= {"video": clips.video[: len(kept)], "times": clips.times[: len(kept)]}
        if self.augment:
            batch["flipped"] = torch.tensor([row["flipped"] for row in kept])
        return batch

    def _members(self, rows: list[Row]) -> list[Member]:
        columns = {"joints", *(_array_place(name)[0] for name in self.arrays)}
        addresses = [row.get(column) for row in rows for column in columns]
        if self.recipe:
            addresses += [address for row in rows for address in (row["video"], _boxes_at(row, self.recipe))]
        # Only remote members are fetched ahead, and parsing the others would slow a pass over skeletons.
        return [
            Member.parse(address) for address in addresses if isinstance(address, str) and "://" in address
        ]

    def _read_arrays(self, row: Row) -> dict[str, torch.Tensor]:
        archives: dict[str, dict[str, np.ndarray]] = {}
        tensors = {}
        for name in self.arrays:
            column, stored_name = _array_place(name)
            if column not in archives:
                archives[column] = Arrays(row[column]).load() if row.get(column) else {}
            if stored_name not in archives[column]:
                have = ", ".join(name.removesuffix(stored_name) + other for other in archives[column])
                listed = f" It has: {have}." if have else ""
                raise DataError(f"Sample {row['key']!r} has no array {name!r}.{listed}")
            try:
                tensors[name] = torch.from_numpy(archives[column][stored_name])
            except TypeError:
                raise SynthGaitError(f"{name!r} of sample {row['key']!r} does not hold numbers.") from None
        return tensors


def _padded(skeletons: list[np.ndarray]) -> Batch:
    """In NumPy, as torch would start its threads for each small copy."""
    lengths = [len(joints) for joints in skeletons]
    padded = np.zeros((len(skeletons), max(lengths), *skeletons[0].shape[1:]), np.float32)
    for slot, joints in zip(padded, skeletons, strict=True):
        slot[: len(joints)] = joints
    return {"joints": torch.from_numpy(padded), "length": torch.tensor(lengths)}


def _array_place(name: str) -> tuple[str, str]:
    """The column whose archive holds the array, and its name there."""
    return ("smpl", name.removeprefix("smpl.")) if name.startswith("smpl.") else ("arrays", name)


def _boxes_at(row: Row, recipe: Recipe) -> str | None:
    """The address of the arrays that may hold the row's boxes, if it needs boxes."""
    return row.get("arrays") if recipe.crop == "person" and not row.get("prepared") else None


class _Clips:
    """A batch's `video` and `times`, filled one sample at a time."""

    def __init__(self, recipe: Recipe, detector: Detector, count: int) -> None:
        self.recipe, self.detector = recipe, detector
        self.times = torch.full((count, recipe.num_frames), torch.nan)
        shape = (count, 3, recipe.num_frames, recipe.height, recipe.width)
        if get_worker_info() is None:
            self.video = torch.empty(shape, dtype=torch.uint8)
        else:
            # In shared memory from the start, as torch's own collation does, which saves a copy.
            storage = torch.UntypedStorage._new_shared(int(np.prod(shape)))
            self.video = torch.empty(0, dtype=torch.uint8).set_(storage).view(shape)

    def fill(self, place: int, row: Row, draw: Draw) -> None:
        slot = self.video[place]
        shown = self._decode(row, draw, slot.numpy())
        flip_and_colour(slot[:, : len(shown)], draw)
        slot[:, len(shown) :] = 0
        self.times[place, : len(shown)] = torch.tensor(shown)

    def _decode(self, row: Row, draw: Draw, output: np.ndarray) -> list[float]:
        """Fill the first frames of `output` (3, T, H, W), and return their times."""
        video = Video(row["video"])
        with video.open() as reader:
            if row.get("prepared"):
                times = row["frame_times_s"]
                if draw.jitter is None:
                    reader.read_planar(output[:, : len(times)])
                    return times
                (region,) = jittered(np.array([[0, 0, self.recipe.width, self.recipe.height]]), *draw.jitter)
                frames = np.stack([resample(frame, region, self.recipe) for frame in reader.frames()])
            else:
                address = _boxes_at(row, self.recipe)
                clip = crop_clip(
                    reader,
                    self.recipe,
                    boxes=Arrays(address).load().get("boxes") if address else None,
                    detector=self.detector,
                    detections_cache=Path(video.member.source.cache, "detections"),
                    jitter=draw.jitter,
                )
                frames, times = clip.frames, clip.times.tolist()
        output[:, : len(frames)] = frames.transpose(3, 0, 1, 2)
        return times


def other_side(column: str) -> str:
    """`right_x` for `left_x` and the reverse; any other name as it is."""
    side, _, rest = column.partition("_")
    return {"left": f"right_{rest}", "right": f"left_{rest}"}.get(side, column)


def _sides_swapped(row: Row) -> Row:
    return {name: row.get(other_side(name), value) for name, value in row.items()}
