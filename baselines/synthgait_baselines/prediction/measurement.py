"""What was found in one video."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgait_baselines.cards import RESEARCH_ONLY
from synthgait_baselines.evaluation.protocol import PREFERRED_VIEWS, UNKNOWN_VIEW
from synthgait_baselines.evaluation.tables import DECIMALS, NAMES, UNDEFINED, Table, as_text, model_line
from synthgait_data.gait import LABELS, UNITS
from synthgait_data.video.tracking import Track


@dataclass(frozen=True)
class Window:
    """Up to five seconds of a straight walk, and the model's estimates for it."""

    start_s: float
    end_s: float
    view: str | None
    labels: dict[str, float | None]


@dataclass(frozen=True)
class Parameter:
    value: float | None
    """The mean over the windows in a view that suits this parameter or, where there are none, over all."""
    unit: str
    sd: float | None
    """Over those windows. It needs two, and says nothing of the model's own error."""
    windows: int
    preferred_view: bool


@dataclass(frozen=True, eq=False)
class MeasuredWalker:
    number: int
    track: Track
    windows: list[Window]

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {label: self._parameter(label) for label in LABELS}

    def _parameter(self, label: str) -> Parameter:
        known = [window for window in self.windows if window.labels[label] is not None]
        suited = [window for window in known if (window.view or UNKNOWN_VIEW) in PREFERRED_VIEWS[label]]
        values = np.array([window.labels[label] for window in suited or known])
        mean = float(values.mean()) if len(values) else None
        return Parameter(
            mean,
            UNITS[label],
            float(values.std(ddof=1)) if len(values) > 1 else None,
            len(values),
            bool(suited),
        )


@dataclass(frozen=True, eq=False)
class Measurement:
    """Printing it gives the tables."""

    file: str
    model: dict[str, Any]
    walkers: list[MeasuredWalker]
    """Those who could be measured, the most prominent first."""
    messages: list[str]
    """Why there are none, or why others in the video, or parts of a walk, were not measured."""

    def to_json(self) -> dict[str, Any]:
        walkers = [
            {
                "walker": walker.number,
                "parameters": {label: vars(found) for label, found in walker.parameters.items()},
                "windows": list(map(vars, walker.windows)),
            }
            for walker in self.walkers
        ]
        return {"file": self.file, "model": self.model, "walkers": walkers, "messages": self.messages}

    def tables(self) -> list[Table]:
        notes = [f"Model: {model_line(self.model)}", RESEARCH_ONLY, *self.messages]
        return [Table(self.file, notes=notes), *map(_table, self.walkers)]

    def __str__(self) -> str:
        return as_text(self.tables())


def number_text(value: float | None, label: str) -> str:
    return UNDEFINED if value is None else f"{value:.{DECIMALS[label]}f}"


def _table(walker: MeasuredWalker) -> Table:
    rows, doubtful = [], False
    for label, found in walker.parameters.items():
        mark = " *" if found.value is not None and not found.preferred_view else ""
        doubtful |= bool(mark)
        value, spread = number_text(found.value, label), number_text(found.sd, label)
        rows.append([NAMES[label] + mark, value, found.unit, spread, str(found.windows)])
    spans = (
        f"{w.start_s:.1f} to {w.end_s:.1f} s" + (f" ({w.view})" if w.view else "") for w in walker.windows
    )
    notes = [f"Windows: {', '.join(spans)}."]
    if doubtful:
        notes.append(
            "* Less sure: step width is best filmed from the front or back, and the others from the side."
        )
    return Table(f"Walker {walker.number}", ["", "mean", "unit", "SD", "windows"], rows, notes)
