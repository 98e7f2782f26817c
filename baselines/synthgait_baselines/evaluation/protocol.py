"""The paper's protocol: which views count for which label, and how correlations are averaged."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from synthgait_baselines.evaluation.statistics import (
    FEWEST_PAIRS,
    Figure,
    agreement,
    draw_counts,
    fisher_mean,
)
from synthgait_baselines.rows import Rows, column, label_array, participants
from synthgait_data.gait import LABELS
from synthgait_data.views import VIEWS, stored_views

UNKNOWN_VIEW = "unknown"
ALL_VIEWS = [*VIEWS, UNKNOWN_VIEW]
PREFERRED_VIEWS = {
    "cadence": ALL_VIEWS,
    **{label: ["side"] for label in LABELS[1:]},
    "step_width_mean": stored_views("frontal", VIEWS),
}


@dataclass(frozen=True, eq=False)
class Protocol:
    """One set of videos and one set of bootstrap draws, so that whatever is scored on it is paired."""

    reference: np.ndarray
    """(N, 6), NaN where missing."""
    views: np.ndarray
    """(N,) names."""
    clusters: np.ndarray
    """(N,) numbers of participants."""
    counts: np.ndarray
    """From `draw_counts`."""

    @classmethod
    def of(cls, rows: Rows, draws: int = 10_000, seed: int = 0) -> Self:
        names, clusters = np.unique(participants(rows), return_inverse=True)
        views = np.array([view or UNKNOWN_VIEW for view in column(rows, "view")])
        return cls(label_array(rows), views, clusters, draw_counts(len(names), draws, seed))

    @property
    def preferred(self) -> np.ndarray:
        """bool (N, 6): where a video has that label, and one of its preferred views."""
        in_view = np.column_stack([np.isin(self.views, PREFERRED_VIEWS[label]) for label in LABELS])
        return in_view & np.isfinite(self.reference)

    def score(self, estimates: np.ndarray) -> dict[str, Any]:
        """All figures for estimates (N, 6): in the preferred views, in each view, and averaged over views."""
        labelled = np.isfinite(self.reference)
        in_view = {view: labelled & (self.views == view)[:, None] for view in ALL_VIEWS if view in self.views}
        draws = {view: self._draws(estimates, used) for view, used in in_view.items()}
        r = np.stack([figures["r"] for figures in draws.values()], axis=1)
        enough = np.array([used.sum(0) >= FEWEST_PAIRS for used in in_view.values()])
        averaged = np.column_stack([fisher_mean(r[:, enough[:, n], n]) for n in range(len(LABELS))])
        return {
            "preferred": self.score_preferred(estimates),
            "views": {view: self._table(draws[view], used) for view, used in in_view.items()},
            "view_averaged": {
                "labels": {label: {"r": Figure.of(averaged[:, n])} for n, label in enumerate(LABELS)},
                "mean_r": Figure.of(self._mean(averaged, labelled)),
            },
        }

    def score_preferred(self, estimates: np.ndarray) -> dict[str, Any]:
        return self._table(self._draws(estimates, self.preferred), self.preferred)

    def compare(self, first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
        """`first` less `second` in the preferred views, on the videos for which both have an estimate."""
        common = self.preferred & np.isfinite(first) & np.isfinite(second)
        ours, theirs = self._draws(first, common), self._draws(second, common)
        differences = {name: ours[name] - theirs[name] for name in ("r", "mae")} | {"n": ours["n"]}
        # A label that either method lacks leaves no mean, as it does for that method alone.
        judged = self.preferred & (np.isfinite(first) & np.isfinite(second)).any(1, keepdims=True)
        mean_r = self._mean(ours["r"], judged) - self._mean(theirs["r"], judged)
        return {**self._table(differences, self.preferred), "mean_r": Figure.of(mean_r)}

    def _draws(self, estimates: np.ndarray, used: np.ndarray) -> dict[str, np.ndarray]:
        return agreement(np.where(used, self.reference, np.nan), estimates, self.clusters, self.counts)

    @staticmethod
    def _mean(r: np.ndarray, used: np.ndarray) -> np.ndarray:
        """Over the labels that these videos have. A method that lacks one of them gets no mean."""
        return fisher_mean(r[:, used.sum(0) >= FEWEST_PAIRS])

    def _table(self, draws: dict[str, np.ndarray], used: np.ndarray) -> dict[str, Any]:
        labels = {
            label: {
                **{name: Figure.of(values[:, n]) for name, values in draws.items()},
                "n": int(draws["n"][0, n]),
                "missing": int(used[:, n].sum() - draws["n"][0, n]),
            }
            for n, label in enumerate(LABELS)
        }
        return {"labels": labels, "mean_r": Figure.of(self._mean(draws["r"], used))}


def preferred_scores(rows: Rows, estimates: np.ndarray) -> dict[str, float | None]:
    """The mean r and each label's, without intervals: what a training run logs."""
    table = Protocol.of(rows, draws=0).score_preferred(estimates)
    return {"mean_r": table["mean_r"].value} | {f"r_{k}": v["r"].value for k, v in table["labels"].items()}
