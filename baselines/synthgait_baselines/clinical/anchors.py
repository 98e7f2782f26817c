"""Whether estimated gait moves with the clinical score: between participants, and within each."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from datasets import Dataset, IterableDataset

from synthgait_baselines.clinical.scores import scores_and_subjects
from synthgait_baselines.evaluation.benchmark import checked_estimates
from synthgait_baselines.evaluation.methods import MethodOptions, open_methods
from synthgait_baselines.evaluation.statistics import Figure, blocks_of, draw_counts
from synthgait_baselines.evaluation.tables import NAMES, Table, cell, data_line, missing_notes, model_line
from synthgait_baselines.rows import as_rows, describe
from synthgait_data.gait import LABELS

EXPECTED_SIGNS = {"walking_speed": -1, "step_length_mean": -1, "stoop_posture_mean": 1, "arm_swing": -1}


def clinical_anchors(
    method: str | os.PathLike[str],
    dataset: Dataset | IterableDataset,
    *,
    score: str = "score",
    draws: int = 10_000,
    seed: int = 0,
    options: MethodOptions | None = None,
) -> dict[str, Any]:
    """`method` is anything that `evaluate` takes."""
    rows = as_rows(dataset)
    scores, subjects = scores_and_subjects(rows, score)
    names, clusters = np.unique(subjects, return_inverse=True)
    counts = draw_counts(len(names), draws, seed)
    opened = open_methods(method, options or MethodOptions())[0]
    values, causes = checked_estimates(opened, rows)
    return {
        "data": describe(rows),
        "method": {"name": opened.name, **opened.about},
        "missing": causes,
        "labels": {
            label: anchor_figures(values[:, number], scores, clusters, counts, EXPECTED_SIGNS.get(label))
            for number, label in enumerate(LABELS)
        },
    }


def anchor_figures(
    values: np.ndarray, scores: np.ndarray, clusters: np.ndarray, counts: np.ndarray, sign: int | None
) -> dict[str, Any]:
    """For one label's estimates (N,), which are first averaged within each participant and score.

    A pair is two of a participant's scores that are one apart. Pairs are judged only with an expected `sign`.
    """
    known = np.isfinite(values)
    groups, members = np.unique(np.column_stack([clusters, scores])[known], axis=0, return_inverse=True)
    means = np.bincount(members, values[known], len(groups)) / np.bincount(members, minlength=len(groups))
    adjacent = (np.diff(groups, axis=0) == [0, 1]).all(1)
    changes = np.diff(means)[adjacent]

    def over_draws(statistic: Callable[[np.ndarray], np.ndarray], owners: np.ndarray) -> Figure:
        """`statistic` takes how often each draw holds each point, whose participants are `owners`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return Figure.of(
                np.concatenate([statistic(block[:, owners].astype(float)) for block in blocks_of(counts)])
            )

    figures: dict[str, Any] = {
        "missing": int((~known).sum()),
        "groups": len(groups),
        "spearman": over_draws(partial(_spearman, means, groups[:, 1]), groups[:, 0]),
    }
    if sign is None:
        return figures
    expected, owners = sign * changes, groups[1:, 0][adjacent]
    return figures | {
        "pairs": len(changes),
        "expected_direction": over_draws(lambda weights: weights @ (expected > 0) / weights.sum(1), owners),
        "standardised_response_mean": over_draws(partial(_standardised_mean, expected), owners),
    }


def _standardised_mean(changes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    mean = weights @ changes / weights.sum(1)
    variance = (weights * (changes - mean[:, None]) ** 2).sum(1) / (weights.sum(1) - 1)
    return mean / np.sqrt(np.where(variance > 1e-20, variance, np.nan))


def _spearman(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(draws,), where each draw holds point i `weights[draw, i]` times."""
    first, second = _centred_ranks(x, weights), _centred_ranks(y, weights)
    xy, xx, yy = (
        np.einsum("dn,dn,dn->d", weights, *pair)
        for pair in ((first, second), (first, first), (second, second))
    )
    return xy / np.sqrt(xx * yy)


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(draws, N): how many drawn points lie below each, less how many above. Ties share their rank."""
    order = np.argsort(values)
    before = np.pad(weights[:, order].cumsum(1), [(0, 0), (1, 0)])
    below, not_above = (before[:, np.searchsorted(values[order], values, side)] for side in ("left", "right"))
    return below + not_above - before[:, -1:]


def anchor_tables(result: dict[str, Any]) -> list[Table]:
    rows = []
    for label, found in result["labels"].items():
        rows.append([NAMES[label], str(found["missing"]), str(found["groups"]), cell(found["spearman"], 2)])
        if "pairs" in found:
            within = (cell(found[name], 2) for name in ("expected_direction", "standardised_response_mean"))
            rows[-1] += [str(found["pairs"]), *within]
    header = ["", "missing", "groups", "Spearman", "pairs", "as expected", "SRM"]
    notes = [
        "Brackets are 95 % intervals from a bootstrap over participants.",
        *missing_notes(result["missing"]),
    ]
    return [Table(data_line(result["data"])), Table(model_line(result["method"]), header, rows, notes)]
