"""`loader`: a dataset's rows as shuffled, resumable batches, shared among ranks."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from datasets import Dataset, IterableDataset

from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.handles import Joints
from synthgait_data.sources.locate import CREDENTIALS
from synthgait_data.torch.augment import Augment
from synthgait_data.torch.batches import CLASS_COLUMN, BatchMaker, other_side
from synthgait_data.torch.epochs import Loader
from synthgait_data.torch.order import Schedule
from synthgait_data.video import Detector, Detr, Recipe
from synthgait_data.video.crop import Crop

logger = logging.getLogger(__name__)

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
) -> Loader:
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


def _rank_and_world_size(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        found = torch.distributed.get_rank(), torch.distributed.get_world_size()
    else:
        found = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        # Every process would take itself for the first, and the other shares would never be read.
        if rank is None and "RANK" not in os.environ and (world_size or found[1]) > 1:
            raise SynthGaitError("With several ranks, give rank too, or start torch.distributed first.")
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
