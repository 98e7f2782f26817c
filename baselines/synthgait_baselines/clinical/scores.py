"""The clinical score of each row."""

import numpy as np

from synthgait_baselines.rows import Rows, check_distinct, column
from synthgait_data.errors import SynthGaitError


def scores_and_subjects(rows: Rows, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers (N,), and names (N,)."""
    check_distinct(rows)
    scores, subjects = column(rows, name), column(rows, "subject")
    if not all(isinstance(score, int | float) and float(score).is_integer() for score in scores):
        raise SynthGaitError(
            f"Not every row has a whole number in the column {name!r}. Name another with --score."
        )
    if None in subjects or len(set(subjects)) < 2 or len(set(scores)) < 2:
        raise SynthGaitError("This needs each row's subject, at least two subjects, and at least two scores.")
    return np.array(scores, int), np.array(subjects)
