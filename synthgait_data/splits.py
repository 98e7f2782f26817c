"""Splitting by subject, so that nobody is on both sides."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError

if TYPE_CHECKING:
    from datasets import Dataset

logger = logging.getLogger(__name__)

VALIDATION_SHARE = 0.2


def split_subjects(subjects: Iterable[str], rank: Callable[[str], Any] = cache_key) -> dict[str, str]:
    """The fifth that ranks lowest goes to validation: at least one subject, as soon as there are two."""
    ranked = sorted(set(subjects), key=lambda subject: (rank(subject), subject))
    held_out = max(round(VALIDATION_SHARE * len(ranked)), 1) if len(ranked) > 1 else 0
    if not held_out:
        logger.warning("There is only one subject, so there is no validation split.")
    return {subject: "validation" if place < held_out else "train" for place, subject in enumerate(ranked)}


def subjects_in_several_splits(places: Iterable[tuple[str | None, str]]) -> list[str]:
    """`places` are pairs of a subject and a split."""
    splits: dict[str | None, set[str]] = {}
    for subject, split in places:
        splits.setdefault(subject, set()).add(split)
    return sorted(subject for subject, found in splits.items() if subject and len(found) > 1)


def natural_order(name: str) -> list[Any]:
    """A sort key that puts `human2` before `human10`."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]


def subject_folds(
    subjects: Sequence[str], train_subjects: int | None = None
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each subject, with the others' row numbers and their own. `train_subjects` keeps the next so many."""
    if None in subjects or len(set(subjects)) < 2:
        raise SynthGaitError("Leaving one subject out needs a subject in every row, and two or more in all.")
    names = sorted(set(subjects), key=natural_order)
    if train_subjects is not None and not 0 < train_subjects < len(names):
        raise SynthGaitError(f"--train-subjects must be from 1 to {len(names) - 1}, not {train_subjects}.")
    place_of = {name: place for place, name in enumerate(names)}
    places = np.array([place_of[subject] for subject in subjects])
    for place, name in enumerate(names):
        after = (places - place) % len(names)
        is_trained_on = (after > 0) & (after <= (train_subjects or len(names)))
        yield name, np.flatnonzero(is_trained_on), np.flatnonzero(after == 0)


def leave_one_subject_out(
    dataset: "Dataset | Mapping[str, Dataset]",
) -> Iterator[tuple[str, "Dataset", "Dataset"]]:
    """Each subject, with everyone else's rows and their own. All splits of `dataset` are pooled."""
    from datasets import Dataset, concatenate_datasets

    parts = list(dataset.values()) if isinstance(dataset, Mapping) else [dataset]
    if not all(isinstance(part, Dataset) for part in parts):
        raise SynthGaitError("leave_one_subject_out needs rows from load_dataset without streaming=True.")
    rows = concatenate_datasets(parts) if len(parts) > 1 else parts[0]
    for held_out, others, own in subject_folds(rows.with_format("arrow")[:]["subject"].to_pylist()):
        yield held_out, rows.select(others), rows.select(own)
