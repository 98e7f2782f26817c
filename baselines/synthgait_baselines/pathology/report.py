"""The structural report: one page of tables and plots that needs no other file, and its JSON."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from datasets import Dataset, IterableDataset
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from synthgait_baselines.evaluation.plots import data_address
from synthgait_baselines.evaluation.report import render
from synthgait_baselines.evaluation.tables import Table
from synthgait_baselines.outputs import check_folder, write_folder
from synthgait_baselines.pathology.generator import PGcGAN
from synthgait_baselines.pathology.sequences import Walks
from synthgait_baselines.pathology.structure import ANGLES, Group, compare, groups_of

MEASURES = {
    "r2_against_training": "R² of mean strides, against the training people",
    "r2_against_held_out": "R² of mean strides, against the held-out people",
    "spread_deg": "spread within a gait (degrees)",
    "nearest_training_deg": "distance to the nearest other training sequence (degrees)",
    "bone_drift_percent": "drift in the legs' bone lengths (%)",
    "foot_slide_m_s": "speed of the standing foot (m/s)",
}
_POINTS_PER_GROUP = 600
_COLOURS = {"training": "grey", "held out": "C0", "synthetic": "C3"}


def structural_report(
    model: PGcGAN, data: Dataset | IterableDataset | Walks, out: str | os.PathLike[str], *, seed: int = 0
) -> dict[str, Any]:
    """Write `report.html` and `results.json`. `data` holds the model's training people and some others."""
    check_folder(out, "results.json", "report.html")
    walks = Walks.read(data)
    groups = groups_of(model, walks, seed)
    results = {"preset": model.config.preset, "trained_on": model.provenance["subjects"], **compare(groups)}
    pictures = [
        (
            "Mean strides by PCA and t-SNE, fitted on all three groups together",
            _embeddings(groups, walks.gaits),
        ),
        ("Joint angles over a stride: mean ± one deviation", _envelopes(groups, walks.gaits)),
    ]
    page = render("structure.html.jinja", tables=[structure_table(results)], pictures=pictures)
    write_folder(out, {"results.json": json.dumps(results, indent=2), "report.html": page})
    return results


def structure_table(results: Mapping[str, Any]) -> Table:
    rows = [[text, *(f"{results[group][name]:.3f}" for group in _COLOURS)] for name, text in MEASURES.items()]
    title = f"The {results['preset']} preset, trained on {', '.join(results['trained_on'])}"
    return Table(title, ["", *_COLOURS], rows)


def _embeddings(groups: Mapping[str, Group], gaits: Sequence[str]) -> str:
    rng = np.random.default_rng(0)
    chosen = {name: rng.permutation(len(group.gaits))[:_POINTS_PER_GROUP] for name, group in groups.items()}
    vectors = np.concatenate([groups[name].vectors[rows] for name, rows in chosen.items()])
    tsne = TSNE(perplexity=min(30, len(vectors) / 3), max_iter=500, random_state=0)
    figure = Figure((11, 7), layout="constrained")
    grid = figure.subplots(2, len(groups), sharex="row", sharey="row")
    for panels, method, reducer in zip(grid, ("PCA", "t-SNE"), (PCA(2, random_state=0), tsne), strict=True):
        parts = np.split(reducer.fit_transform(vectors), np.cumsum([len(rows) for rows in chosen.values()]))
        for axes, (name, rows), points in zip(panels, chosen.items(), parts, strict=False):
            axes.set(title=f"{method}: {name}", xticks=[], yticks=[])
            for gait in np.unique(groups["training"].gaits):
                shown = points[groups[name].gaits[rows] == gait]
                axes.scatter(*shown.T, s=8, color=f"C{gait}", label=_as_typed(gaits[gait]), linewidths=0)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6, markerscale=3)
    return data_address(figure)


def _envelopes(groups: Mapping[str, Group], gaits: Sequence[str]) -> str:
    present = np.unique(groups["training"].gaits)
    figure = Figure((11, 1 + 1.8 * len(present)), layout="constrained")
    grid = figure.subplots(len(present), len(ANGLES), sharex=True, sharey="col", squeeze=False)
    for panels, gait in zip(grid, present, strict=True):
        panels[0].set_ylabel(f"{_as_typed(gaits[gait])} (°)")
        for name, group in groups.items():
            angles = group.of_gait(gait)
            percent = np.linspace(0, 100, angles.shape[1], endpoint=False)
            for axes, mean, deviation in zip(panels, angles.mean(0).T, angles.std(0).T, strict=True):
                axes.plot(percent, mean, color=_COLOURS[name], label=name)
                axes.fill_between(
                    percent, mean - deviation, mean + deviation, color=_COLOURS[name], alpha=0.15
                )
    for top, bottom, angle in zip(grid[0], grid[-1], ANGLES, strict=True):
        top.set_title(f"{angle} flexion")
        bottom.set_xlabel("% of the stride")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return data_address(figure)


def _as_typed(text: str) -> str:
    """Matplotlib takes what stands between dollar signs for mathematics."""
    return text.replace("$", r"\$")
