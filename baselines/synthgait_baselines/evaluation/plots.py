"""The report's pictures, each as a PNG data address with one panel for each label."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from synthgait_baselines.evaluation.tables import NAMES
from synthgait_data.gait import LABELS, UNITS

_DOTS: dict[str, Any] = {"s": 8, "alpha": 0.5, "linewidths": 0}
_LINE: dict[str, Any] = {"color": "black", "linewidth": 0.8}


def _panels(figure: Figure, across: str, up: str) -> Iterator[tuple[int, Axes]]:
    figure.set(size_inches=(10, 6), layout_engine="constrained")
    for number, (label, axes) in enumerate(zip(LABELS, figure.subplots(2, 3).flat, strict=True)):
        axes.set(title=f"{NAMES[label]} ({UNITS[label]})", xlabel=across, ylabel=up)
        yield number, axes


def data_address(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="png", dpi=100)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def scatter(reference: np.ndarray, estimates: np.ndarray) -> str:
    for number, axes in _panels(figure := Figure(), "reference", "estimate"):
        x, y = reference[:, number], estimates[:, number]
        axes.scatter(x, y, **_DOTS)
        if len(known := x[np.isfinite(x)]):
            axes.axline((known[0], known[0]), slope=1, **_LINE)
    return data_address(figure)


def bland_altman(reference: np.ndarray, estimates: np.ndarray, table: Mapping[str, Any]) -> str:
    for number, axes in _panels(figure := Figure(), "mean of the two", "estimate − reference"):
        x, y = reference[:, number], estimates[:, number]
        axes.scatter((x + y) / 2, y - x, **_DOTS)
        for name, style in (("bias", "-"), ("lower", "--"), ("upper", "--")):
            if (level := table["labels"][LABELS[number]][name].value) is not None:
                axes.axhline(level, linestyle=style, **_LINE)
    return data_address(figure)


def distributions(labels: Sequence[np.ndarray], names: Sequence[str]) -> str:
    for number, axes in _panels(figure := Figure(), "", "density"):
        known = [values[np.isfinite(values[:, number]), number] for values in labels]
        bins = np.histogram_bin_edges(np.concatenate(known), 30).tolist()
        for colour, values in enumerate(known):
            if len(values):
                axes.hist(values, bins, density=True, alpha=0.5, color=f"C{colour}")
                axes.axvline(values.mean(), color=f"C{colour}", linestyle="--")
    legend = figure.legend(
        [Patch(color=f"C{n}", alpha=0.5) for n in range(len(names))], names, loc="outside upper center"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return data_address(figure)
