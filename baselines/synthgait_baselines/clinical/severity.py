"""Classifying the gait score from a frozen encoder's mean token, leaving one subject out."""

import os
import warnings
from typing import Any

import numpy as np
import torch
from datasets import Dataset, IterableDataset
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from synthgait_baselines.clinical.scores import scores_and_subjects
from synthgait_baselines.devices import NumberFormat, choose_device, choose_format
from synthgait_baselines.evaluation.statistics import Figure, draw_counts, drawn_sums
from synthgait_baselines.evaluation.tables import Table, cell, data_line, model_line
from synthgait_baselines.gaitxformer.features import FeatureCache
from synthgait_baselines.gaitxformer.model import GaitXFormer
from synthgait_baselines.rows import as_rows, column, describe

HIDDEN_UNITS, EPOCHS, WEIGHT_DECAY = 256, 30, 1.0


def leave_one_subject_out(
    features: np.ndarray, scores: np.ndarray, subjects: np.ndarray, seed: int
) -> np.ndarray:
    """Each row's predicted score. The scaling too is fitted without its subject, and nothing is tuned."""
    predicted = np.empty_like(scores)
    folds = LeaveOneGroupOut().split(features, groups=subjects)
    for train, test in tqdm(folds, "Subjects", len(set(subjects)), delay=2, disable=None):
        size = min(64, len(train))
        network = MLPClassifier(
            [HIDDEN_UNITS], alpha=WEIGHT_DECAY, batch_size=size, max_iter=EPOCHS, random_state=seed
        )
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):  # the epochs are fixed
            fitted = make_pipeline(StandardScaler(), network).fit(features[train], scores[train])
        predicted[test] = fitted.predict(features[test])
    return predicted


def classify_severity(
    encoder: str | os.PathLike[str],
    dataset: Dataset | IterableDataset,
    *,
    vjepa2: bool = False,
    score: str = "score",
    device: str | None = None,
    precision: NumberFormat = "auto",
    workers: int = 0,
    draws: int = 10_000,
    seed: int = 0,
) -> dict[str, Any]:
    """`encoder` is a GaitXFormer or, with `vjepa2`, V-JEPA 2's weights. Figures are over clips."""
    rows, where = as_rows(dataset), choose_device(device)
    number_format = choose_format(where, precision)
    scores, subjects = scores_and_subjects(rows, score)
    names, clusters = np.unique(subjects, return_inverse=True)
    counts = draw_counts(len(names), draws, seed)
    model = GaitXFormer.from_vjepa2(encoder) if vjepa2 else GaitXFormer.from_pretrained(encoder)
    cache = FeatureCache(model.to(where), getattr(torch, number_format), pooled=True)
    cache.fill(rows, batch_size=4, workers=workers)
    predicted = leave_one_subject_out(cache.read(column(rows, "key")).numpy(), scores, subjects, seed)

    right, clips = np.bincount(clusters, predicted == scores), np.bincount(clusters)
    macro = precision_recall_fscore_support(scores, predicted, average="macro", zero_division=0)[:3]
    return {
        "data": describe(rows),
        "encoder": {
            "name": os.fspath(encoder),
            **({"kind": "vjepa2"} if vjepa2 else model.summary),
            "precision": number_format,
        },
        "accuracy": Figure.of(np.divide(*drawn_sums(counts, np.column_stack([right, clips])).T)),
        "commonest_score_share": float(np.unique(scores, return_counts=True)[1].max() / len(scores)),
        "macro": dict(zip(("precision", "recall", "f1"), map(float, macro), strict=True)),
        "scores": np.unique(scores).tolist(),
        "confusion": confusion_matrix(scores, predicted).tolist(),
        "predictions": dict(zip(column(rows, "key"), predicted.tolist(), strict=True)),
    }


def severity_tables(result: dict[str, Any]) -> list[Table]:
    figures = [
        ["accuracy", cell(result["accuracy"])],
        *([f"macro {name}", f"{value:.3f}"] for name, value in result["macro"].items()),
        ["always the commonest score", f"{result['commonest_score_share']:.3f}"],
    ]
    scores = list(map(str, result["scores"]))
    confusion = [[score, *map(str, row)] for score, row in zip(scores, result["confusion"], strict=True)]
    return [
        Table(data_line(result["data"])),
        Table(f"{model_line(result['encoder'])}, frozen, leaving one subject out", rows=figures),
        Table("Clips by true score (rows) and predicted score (columns)", ["", *scores], confusion),
    ]
