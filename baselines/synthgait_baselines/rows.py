"""What the trainers and the benchmark ask of a split, without reading any video."""

import logging
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from datasets import Dataset, IterableDataset

from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.handles import Video
from synthgait_data.prepare import row_content

logger = logging.getLogger(__name__)

Rows: TypeAlias = Dataset


def as_rows(dataset: Dataset | IterableDataset) -> Rows:
    """A stream is run through once, for its rows. They are handles, so video is still read only when used."""
    if isinstance(dataset, IterableDataset):
        rows = [
            row | {"joints": row["joints"].address} if row.get("joints") else row
            for row in dataset.with_format(None)
        ]
        dataset = Dataset.from_list(rows, dataset.features, dataset.info)
    if not isinstance(dataset, Dataset):
        raise SynthGaitError(
            f"Expected one split, such as load_dataset(...)['train'], not a {type(dataset).__name__}."
        )
    if not len(dataset):
        raise SynthGaitError("The selection has no rows.")
    return dataset.with_format(None)


def check_keys(*splits: Rows | None) -> None:
    """Joints, features and estimates are all found by key, and two datasets may use the same ones."""
    videos: dict[str, str] = {}
    for rows in filter(None, splits):
        for key, video in zip(column(rows, "key"), column(rows, "video"), strict=True):
            if videos.setdefault(key, video) != video:
                raise SynthGaitError(
                    f"The key {key} names two videos. Give each dataset's keys a prefix, with `map`."
                )


def check_distinct(rows: Rows) -> None:
    if len(set(column(rows, "key"))) < len(rows):
        raise SynthGaitError("The selection holds some videos twice, which would narrow the intervals.")


def column(rows: Rows, name: str) -> list[Any]:
    """As stored, and all None if the dataset lacks it."""
    return rows.with_format("arrow")[:][name].to_pylist() if name in rows.column_names else [None] * len(rows)


def label_array(rows: Rows) -> np.ndarray:
    """(N, 6), NaN where missing."""
    return np.array([column(rows, name) for name in LABELS], float).T


def participants(rows: Rows) -> list[str]:
    """Each row's subject or, where that is not recorded, its walk."""
    return [
        subject or walk for subject, walk in zip(column(rows, "subject"), column(rows, "walk"), strict=True)
    ]


def clip_names(rows: Rows) -> dict[str, str]:
    """By key, a name for what is cached of each clip. It follows the bytes, wherever they are read from."""
    clips = rows.select_columns([name for name in ("key", "video", "arrays") if name in rows.column_names])
    return {row["key"]: cache_key(row_content(row)) for row in clips}


def describe(rows: Rows) -> dict[str, Any]:
    """For a run's or a result's record: it tells rendered video from diffused, and holds no path."""
    videos = [Video(address).member.xxh3 for address in column(rows, "video") if address]
    return {
        "name": rows.info.dataset_name,
        "videos": len(rows),
        "subjects": len(set(column(rows, "subject")) - {None}) or None,
        "backends": sorted(set(column(rows, "backend")) - {None}),
        "terms": rows.info.license,
        "fingerprint": cache_key(column(rows, "key"), label_array(rows).tobytes(), *videos),
    }


def share_of(rows: Rows, share: float, seed: int) -> Rows:
    """That share of the walks, with all their views. A smaller share is part of each larger one."""
    if not 0 < share <= 1:
        raise SynthGaitError(f"The share of the data must be above 0 and at most 1, not {share}.")
    walks = column(rows, "walk")
    ranked = sorted(set(walks), key=lambda walk: cache_key(seed, walk))
    kept = set(ranked[: max(1, round(share * len(ranked)))])
    return rows.select([number for number, walk in enumerate(walks) if walk in kept])


def leave_out(rows: Rows, causes: Mapping[str, str]) -> Rows:
    """Without the rows that `causes` names by key, each with a warning."""
    if len(causes) == len(rows):
        key, cause = next(iter(causes.items()))
        raise SynthGaitError(f"None of the {len(rows)} videos can be used. The first is {key}: {cause}")
    for key, cause in causes.items():
        logger.warning("skipped %s: %s", key, cause)
    return rows.select([number for number, key in enumerate(column(rows, "key")) if key not in causes])
