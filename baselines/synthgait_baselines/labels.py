"""The six labels as arrays, and as the z-scores that the models put out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from synthgait_baselines.rows import Rows, label_array
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS


@dataclass(frozen=True)
class LabelScale:
    """In the order of `LABELS`. A label that training never saw has None, and is predicted as NaN."""

    mean: Sequence[float | None]
    deviation: Sequence[float]

    def __post_init__(self) -> None:
        numbers = [*(value or 0 for value in self.mean), *self.deviation]
        fits = len(self.mean) == len(self.deviation) == len(LABELS)
        if not (fits and all(abs(value) < math.inf for value in numbers) and min(self.deviation) > 0):
            raise SynthGaitError(f"Each of the {len(LABELS)} labels needs a mean and a positive deviation.")

    @classmethod
    def of(cls, rows: Rows) -> Self:
        known = [column[np.isfinite(column)] for column in label_array(rows).T]
        if not any(map(len, known)):
            raise SynthGaitError("These rows have no gait labels to learn from.")
        return cls(
            [float(values.mean()) if len(values) else None for values in known],
            [float(values.std()) if len(values) and np.ptp(values) else 1.0 for values in known],
        )

    def to_scores(self, labels: torch.Tensor) -> torch.Tensor:
        return (labels - labels.new_tensor(np.array(self.mean, float))) / labels.new_tensor(self.deviation)

    def to_units(self, scores: torch.Tensor) -> np.ndarray:
        return scores.detach().cpu().double().numpy() * self.deviation + np.array(self.mean, float)


def squared_errors(scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Zero, with no gradient, where a target is NaN."""
    return torch.where(targets.isnan(), 0, scores.float() - targets.nan_to_num()).square()
