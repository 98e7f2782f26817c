"""Scoring a classifier on people, or on sequences, that nothing was fitted on."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from datasets import Dataset, IterableDataset
from tqdm import tqdm

from synthgait_baselines.pathology.classifier_training import Recipe, fit_classifier
from synthgait_baselines.pathology.sequences import Walks
from synthgait_baselines.rows import column
from synthgait_baselines.spreadsheets import as_spreadsheet
from synthgait_data.errors import SynthGaitError
from synthgait_data.files import atomic_write
from synthgait_data.splits import natural_order, subject_folds

logger = logging.getLogger(__name__)

Protocol = Literal["loso", "random"]
RANDOM_FOLDS = 5


def train_classifier(
    data: Dataset | IterableDataset | Walks,
    out: str | os.PathLike[str],
    *,
    protocol: Protocol = "loso",
    recipe: Recipe = Recipe(),  # noqa: B008 (frozen)
    train_subjects: int | None = None,
) -> dict[str, Any]:
    """Train a model on all of `data`, and score the recipe by one more for each fold. It resumes.

    `loso` leaves out each subject in turn. `random` leaves out each fifth of the sequences, so that other
    sensors' views of the same walk are trained on. `train_subjects` keeps only so many of the others.
    """
    walks, folder = Walks.read(data), Path(out)
    if any(column(walks.rows, "synthetic")):
        raise SynthGaitError("Scores need recorded sequences. To learn from synthetic ones, use --train-on.")
    folds = list(_folds(walks.subjects, protocol, train_subjects, recipe.seed))
    gaits = [walks.gaits[walk.gait] for walk in walks.walks]
    _check_gaits(gaits, folds)
    fit_classifier(walks, folder, recipe, {"protocol": protocol, "train_subjects": train_subjects})
    predicted = np.empty(len(walks.walks), object)
    for number, (train, test) in enumerate(tqdm(folds, "Folds", disable=None), 1):
        model = fit_classifier(walks.select(train), folder / "folds" / str(number), recipe, {})
        predicted[test] = model.classify_poses([walks.walks[row].pose for row in test])

    table = pd.DataFrame({"key": column(walks.rows, "key"), "subject": walks.subjects, "gait": gaits})
    table["predicted"] = predicted
    confusion = pd.crosstab(table.gait, table.predicted).reindex(
        walks.gaits, columns=walks.gaits, fill_value=0
    )
    right = (table.gait == table.predicted) * 100
    by_subject = right.groupby(table.subject).mean()
    results = {
        "protocol": protocol,
        **vars(recipe),
        "train_subjects": train_subjects,
        "sequences": len(table),
        "accuracy": right.mean(),
        "by_subject": {name: by_subject[name] for name in sorted(by_subject.index, key=natural_order)},
        "confusion": confusion.to_dict("index"),
    }
    files = {
        "predictions.csv": as_spreadsheet(table),
        "confusion.csv": as_spreadsheet(confusion.reset_index()),
        "results.json": json.dumps(results, indent=2),
    }
    for name, text in files.items():
        with atomic_write(folder / name) as file:
            file.write(text.encode())
    return results


def _check_gaits(gaits: Sequence[str], folds: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
    if len(set(gaits)) < 2:
        raise SynthGaitError(f"Every sequence is of the gait {gaits[0]}, so there is nothing to tell apart.")
    for number, (train, test) in enumerate(folds, 1):
        if unseen := {gaits[row] for row in test} - {gaits[row] for row in train}:
            logger.warning("Fold %d has no %s to learn from, so those count as wrong.", number, min(unseen))


def _folds(
    subjects: Sequence[str], protocol: Protocol, train_subjects: int | None, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The row numbers to train on, and those to score."""
    if protocol not in get_args(Protocol):
        raise SynthGaitError(f"The protocols are {' and '.join(get_args(Protocol))}, not {protocol!r}.")
    if protocol == "random":
        if train_subjects is not None or len(subjects) < RANDOM_FOLDS:
            raise SynthGaitError("--protocol random needs five or more sequences, and no --train-subjects.")
        fold = np.random.default_rng(seed).permutation(len(subjects)) % RANDOM_FOLDS
        yield from ((np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in range(RANDOM_FOLDS))
    else:
        yield from ((train, test) for _, train, test in subject_folds(subjects, train_subjects))
