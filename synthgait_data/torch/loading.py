"""`loader`: a dataset's rows as shuffled, resumable batches, shared among ranks."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from datasets import Dataset, IterableDataset
from torch.utils.data import DataLoader

from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.handles import Joints
from synthgait_data.sources.locate import CREDENTIALS
from synthgait_data.torch.augment import Augment
from synthgait_data.torch.batches import CLASS_COLUMN, Batch, BatchMaker, Result, Task, other_side
from synthgait_data.torch.order import Schedule, Step, epoch_order
from synthgait_data.video import Detector, Detr, Recipe
from synthgait_data.video.crop import Crop

logger = logging.getLogger(__name__)

_STATE_VERSION = 1
_REQUIRED_COLUMNS = ("key", *LABELS)
_OPTIONAL_COLUMNS = ("video", "arrays", "smpl", "joints", CLASS_COLUMN, "prepared", "frame_times_s")


def loader(
    dataset: Dataset | IterableDataset,
    *,
    batch_size: int,
    shuffle: bool = False,
    seed: int = 0,
    num_workers: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    drop_last: bool = False,
    evaluation: bool = False,
    video: bool = True,
    crop: Crop = "person",
    num_frames: int = 32,
    size: tuple[int, int] = (256, 192),
    augment: Augment | bool = False,
    detector: Detector | None = None,
    columns: Sequence[str] = (),
    arrays: Sequence[str] = (),
    skip_errors: bool = False,
    **worker_options: Any,
) -> "Loader":
    """Batches of one split from `load_dataset`. Each pass over the result is the next epoch.

    A batch holds `video` uint8 (B, 3, T, H, W), `labels` float32 (B, 6) in the order of `LABELS`
    with NaN where missing, `times` float32 (B, T) in seconds with NaN for the black frames that pad a
    short clip, and `key`, a list. For skeletons it holds `joints` float32 (B, T, J, 3) with zeros past each
    one's end, `length` int64 (B,), `label` int64 (B,), which is its `gait` if it has one, and `key`.

    Args:
        dataset: Map-style or streaming. A streaming one is run through once now, for its rows.
        batch_size: For each rank.
        shuffle: Shuffle all rows, as a function of `seed` and the epoch.
        rank, world_size: By default from torch.distributed, or else from $RANK and $WORLD_SIZE.
        drop_last: Give only full batches.
        evaluation: Give each sample exactly once, even where that leaves a rank a batch short.
        video: False reads no video, and leaves `video` and `times` out.
        crop: `person` follows the walker; `frame` fits in the whole frame.
        num_frames, size: Frames taken from five seconds, and their (height, width).
        augment: True for the default `Augment`. Batches then say which clips were `flipped`.
        detector: Finds people where a dataset stores no boxes; by default `Detr` on the CPU.
        columns: Further columns to put in each batch, as lists.
        arrays: Names in a sample's `arrays`, such as `joints_2d`, or in its motion, such as `smpl.poses`.
            Each is a list of one tensor a sample, as stored: all frames, in the stored video's pixels.
        skip_errors: Leave out damaged clips and those with nobody in them. See `Loader.skipped`.
        **worker_options: For torch's DataLoader, such as `pin_memory` and `multiprocessing_context`.
    """
    rank, world_size = _rank_and_world_size(rank, world_size)
    if batch_size < 1 or seed < 0 or num_workers < 0:
        raise SynthGaitError("batch_size must be at least 1, and seed and num_workers at least 0.")
    if evaluation and (drop_last or augment):
        raise SynthGaitError("evaluation gives every sample as it is, so it excludes drop_last and augment.")
    if worker_options.get("in_order") is False:
        raise SynthGaitError("in_order=False would break exact resume, and is not supported.")
    if isinstance(arrays, str) or isinstance(columns, str):
        raise SynthGaitError("arrays and columns take a list of names, not one string.")
    table = _needed_columns(dataset, columns)
    has_skeletons = "joints" in table.column_names and not table["joints"].null_count
    video = video and not has_skeletons
    if video and ("video" not in table.column_names or table["video"].null_count):
        raise SynthGaitError("The dataset lacks the column video. To go without it, pass video=False.")
    augmentation = Augment() if augment is True else augment or None
    if augmentation and not video:
        raise SynthGaitError("augment changes video, so it excludes video=False and skeletons.")
    if augmentation and augmentation.flip and arrays:
        raise SynthGaitError("Stored arrays do not hold for a mirrored clip. Pass augment=Augment(flip=0).")
    if np.shape(size) != (2,):
        raise SynthGaitError(f"size is (height, width), not {size!r}.")
    recipe = Recipe(crop, num_frames, *size) if video else None
    if recipe:
        _check_prepared(table, recipe)
    if has_skeletons:
        used = {"key", "joints", CLASS_COLUMN, *columns, *(["arrays", "smpl"] if arrays else [])}
        table = table.select([name for name in table.column_names if name in used])

    schedule = Schedule(len(table), batch_size, rank, world_size, drop_last, may_repeat=not evaluation)
    if drop_last and len(table) < batch_size * world_size:
        raise SynthGaitError(
            f"With drop_last, {len(table)} rows give no batch of {batch_size} × {world_size}."
        )
    if schedule.repeats and rank == 0:
        logger.warning(
            "To keep %d ranks level, each epoch repeats %d samples. With evaluation=True none is repeated.",
            *(world_size, schedule.repeats),
        )
    maker = BatchMaker(
        table,
        recipe,
        detector or Detr(),
        augmentation,
        seed,
        tuple(columns),
        tuple(arrays),
        skip_errors,
        never_empty=world_size > 1 and not evaluation,
        credentials=dict(CREDENTIALS),
    )
    return Loader(maker, schedule, shuffle, num_workers, worker_options)


class Loader:
    """What `loader` returns."""

    def __init__(
        self,
        maker: BatchMaker,
        schedule: Schedule,
        shuffle: bool,
        num_workers: int,
        worker_options: Mapping[str, Any],
    ) -> None:
        self.skipped: dict[str, str] = {}
        """With `skip_errors`, why each sample of this rank was left out, by key."""
        self._schedule = schedule
        self._identity = {
            "rows": schedule.count,
            "keys": cache_key(maker.table["key"].to_pylist()),
            "shuffle": shuffle,
            "seed": maker.seed,
        }
        self._shuffle, self._seed = shuffle, maker.seed
        self._epoch = self._position = self._pass_start = 0
        self._current_pass: object | None = None
        self._glances = 0  # passes in a row that have given only their first batch
        self._tasks: list[Task] = []
        self._workers: DataLoader[Any] = DataLoader(
            maker,
            batch_size=None,
            sampler=self._tasks,
            collate_fn=_unchanged,
            num_workers=num_workers,
            # Its own, so that starting a pass draws nothing from the training run's generator.
            generator=torch.Generator(),
            **{"persistent_workers": num_workers > 0, **worker_options},
        )

    @property
    def epoch(self) -> int:
        """The epoch under way, or between passes the next one."""
        return self._epoch

    @property
    def batches_per_epoch(self) -> int:
        return sum(1 for _ in self._schedule.steps(0))

    def __len__(self) -> int:
        """The batches that this pass gives this rank: fewer than `batches_per_epoch` if it resumes."""
        return sum(1 for _ in self._schedule.steps(self._pass_start))

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. A position just loaded for that epoch is kept."""
        if epoch != self._epoch or (self._current_pass is not None and self._glances != 1):
            self._seek(epoch, 0)

    def state_dict(self) -> dict[str, Any]:
        """How far the batches handed out so far go. It is small, plain and the same on every rank."""
        epoch, position = self._epoch, self._position
        if position and next(self._schedule.steps(position), None) is None:
            epoch, position = epoch + 1, 0
        return {"version": _STATE_VERSION, "epoch": epoch, "position": position, **self._identity}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume at the next pass. Workers, batch size and world size may all have changed."""
        if state.get("version") != _STATE_VERSION:
            raise SynthGaitError(f"This is not a loader state of version {_STATE_VERSION}.")
        for name, ours in self._identity.items():
            if state[name] != ours:
                raise SynthGaitError(
                    f"This state is from other data or another order: it has {name}={state[name]!r}, "
                    f"and this loader {name}={ours!r}."
                )
        self._seek(state["epoch"], state["position"])

    def __iter__(self) -> Iterator[Batch]:
        # Nothing below runs before the first batch is asked for, so a bare iter() costs no epoch.
        glances, start = self._glances, self._next_start()
        self._seek(*start)
        self._current_pass = this_pass = object()
        steps = list(self._schedule.steps(self._position))
        self._tasks[:] = self._plan(steps)
        results: Iterator[Result] = iter(self._workers)
        for step in steps:
            result = next(results)
            for key, cause in result.skipped.items():
                self.skipped[key] = cause
                logger.warning("Skipped a sample (%d so far): %s", len(self.skipped), cause)
            if result.error is not None:
                raise result.error
            self._position = step.end
            if result.batch is not None:
                self._glances = glances + 1 if step is steps[0] else 0
                yield result.batch
                self._glances = 0
            if self._current_pass is not this_pass:
                raise SynthGaitError("A loader makes one pass at a time, and this one was left for another.")
        self._seek(self._epoch + 1, 0)

    def _seek(self, epoch: int, position: int) -> None:
        self._epoch, self._position, self._pass_start, self._current_pass = epoch, position, position, None
        self._glances = 0

    def _next_start(self) -> tuple[int, int]:
        """The epoch and position of a pass that began now.

        One look at the first batch, perhaps on one rank only, must not use up an epoch. Further ones in
        a row do, or a loop around `next(iter(batches))` would get one batch for ever.
        """
        if self._current_pass is None or self._glances == 1:
            return self._epoch, self._pass_start
        return self._epoch + 1, 0

    def _plan(self, steps: list[Step]) -> list[Task]:
        count = self._schedule.count
        order = epoch_order(count, self._seed, self._epoch) if self._shuffle else np.arange(count)
        rows = [order.take(step.positions, mode="wrap").tolist() for step in steps]
        # DataLoader deals tasks to its workers in turn.
        stride = max(1, self._workers.num_workers)
        upcoming = rows[stride:] + [[]] * stride
        return [Task(self._epoch, now, later) for now, later in zip(rows, upcoming, strict=False)]


def _unchanged(result: Any) -> Any:
    return result


def _rank_and_world_size(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        found = torch.distributed.get_rank(), torch.distributed.get_world_size()
    else:
        found = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    world_size = found[1] if world_size is None else world_size
    if rank is None:
        rank = 0 if world_size == 1 else found[0]
    if not 0 <= rank < world_size:
        raise SynthGaitError(f"rank must be from 0 to world_size − 1, not {rank} of {world_size}.")
    return rank, world_size


def _needed_columns(dataset: Dataset | IterableDataset, columns: Sequence[str]) -> pa.Table:
    wanted = dict.fromkeys([*_REQUIRED_COLUMNS, *_OPTIONAL_COLUMNS, *columns, *map(other_side, columns)])
    if isinstance(dataset, Dataset):
        if dataset.format["type"] == "custom":
            raise SynthGaitError(
                "loader reads the stored columns, so it cannot apply with_transform. Use map."
            )
        kept = dataset.with_format("arrow").select_columns([c for c in wanted if c in dataset.column_names])
        table = kept[:]
    elif isinstance(dataset, IterableDataset):
        if dataset._distributed is not None:
            raise SynthGaitError("loader shares rows among ranks itself. Leave out split_dataset_by_node.")
        rows = [{name: row[name] for name in wanted if name in row} for row in dataset.with_format(None)]
        for row in rows:
            if isinstance(row.get("joints"), Joints):
                row["joints"] = row["joints"].address
            elif row.get("joints") is not None:
                row["joints"] = np.asarray(row["joints"]).tolist()
        table = pa.Table.from_pylist(rows)
    else:
        raise SynthGaitError(
            f"loader takes one split, such as load_dataset(...)['train'], not a {type(dataset).__name__}."
        )
    if not len(table):
        raise SynthGaitError("The dataset has no rows.")
    if missing := [name for name in (*_REQUIRED_COLUMNS, *columns) if name not in table.column_names]:
        raise SynthGaitError(f"The dataset lacks the columns {', '.join(missing)}.")
    if "frame_times_s" not in table.column_names:
        table = table.select([name for name in table.column_names if name != "prepared"])
    return table.replace_schema_metadata(None).combine_chunks()


def _check_prepared(table: pa.Table, recipe: Recipe) -> None:
    if "prepared" in table.column_names:
        for made in table["prepared"].drop_null().unique().to_pylist():
            if made != str(recipe):
                raise SynthGaitError(f"These clips were prepared with {made}. Pass the same to loader.")
