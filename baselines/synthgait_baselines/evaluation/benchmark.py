"""`evaluate`: methods on one set of videos, each against the reference and against the others."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from datasets import Dataset, IterableDataset

from synthgait_baselines.adapter.pairs import Pair, mean_errors, read_pairs
from synthgait_baselines.checkpoint import FORMAT_VERSION
from synthgait_baselines.evaluation.methods import (
    Estimates,
    MeshMethod,
    Method,
    MethodOptions,
    TableMethod,
    VideoMethod,
    open_methods,
)
from synthgait_baselines.evaluation.occlusion import CONDITIONS
from synthgait_baselines.evaluation.protocol import Protocol
from synthgait_baselines.rows import Rows, as_rows, check_distinct, column, describe, label_array
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS, UNITS

logger = logging.getLogger(__name__)

Source = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Printing it gives the tables."""

    results: dict[str, Any]
    keys: list[str] = field(repr=False)
    protocol: Protocol = field(repr=False)
    estimates: list[np.ndarray] = field(repr=False)
    """(N, 6) for each method, in the order of `keys`."""
    other_labels: np.ndarray | None = field(repr=False)
    """(M, 6) of the dataset that is shown beside this one."""

    def to_json(self) -> str:
        return json.dumps(self.results, default=asdict, indent=2, allow_nan=False)

    def __str__(self) -> str:
        from synthgait_baselines.evaluation.tables import as_text, benchmark_tables

        return as_text(benchmark_tables(self.results))

    def save(self, folder: Source) -> None:
        """`report.html`, `results.json` and each method's predictions. No other result is replaced."""
        from synthgait_baselines.evaluation.report import write_report

        write_report(self, folder)


def evaluate(
    methods: Source | Sequence[Source],
    dataset: Dataset | IterableDataset,
    *,
    generated: Dataset | IterableDataset | None = None,
    generated_estimates: Sequence[Source] = (),
    beside: Dataset | IterableDataset | None = None,
    occlusion: bool = False,
    draws: int = 10_000,
    seed: int = 0,
    options: MethodOptions | None = None,
) -> Evaluation:
    """Score checkpoints, tables of predictions and folders of SMPL files by the paper's protocol.

    Args:
        dataset: One split from `load_dataset`.
        generated: A regeneration of it, on which the methods are scored too, video by video.
        generated_estimates: For each table or folder among `methods`, in order, its like for `generated`.
        beside: Another dataset, whose label distributions are shown beside this one's.
        occlusion: Also score each GaitXFormer with parts of the crop covered.
        draws: Of the bootstrap over participants.
    """
    rows, options = as_rows(dataset), options or MethodOptions()
    protocol, keys = Protocol.of(rows, draws, seed), column(rows, "key")
    if not np.isfinite(protocol.reference).any():
        raise SynthGaitError(f"{rows.info.dataset_name} has no gait labels to compare with.")
    check_distinct(rows)
    twins = None if generated is None else _twins(rows, as_rows(generated))
    other = None if beside is None else as_rows(beside)
    sources = [methods] if isinstance(methods, str | os.PathLike) else methods
    opened = [method for source in sources for method in open_methods(source, options)]
    if occlusion and not any(isinstance(method, VideoMethod) for method in opened):
        raise SynthGaitError("--occlusion needs a GaitXFormer checkpoint among the methods.")
    if options.adapter and not any(isinstance(method, MeshMethod) for method in opened):
        raise SynthGaitError("--adapter needs a folder of SMPL files among the methods.")

    on_twins = _for_twins(opened, rows, twins, generated_estimates, options)

    scored, estimates = [], []
    for method, twin_method in zip(opened, on_twins, strict=True):
        own = checked_estimates(method, rows)
        estimates.append(own.values)
        result = {"name": method.name, **method.about, "missing": own.causes, **protocol.score(own.values)}
        if isinstance(method, TableMethod):
            result["unused_rows"] = len(
                method.predictions.keys() - {*keys, *(column(twins, "key") if twins else ())}
            )
        if isinstance(method, MeshMethod):
            result["reconstruction"] = _reconstruction(method, rows)
        if twins:
            values, causes = _on_twins(twin_method, rows, twins)
            result["generated"] = {**_against(protocol, values, own.values), "missing": causes}
        if occlusion and isinstance(method, VideoMethod):
            covered = method.under(rows, CONDITIONS, seed)
            result["occlusion"] = {
                name: _against(protocol, found.values, own.values) for name, found in covered.items()
            }
        scored.append(result)

    results = {
        "format_version": FORMAT_VERSION,
        "data": {**describe(rows), "labels": _distributions(rows)},
        "generated_data": twins and describe(twins),
        "other_data": other and {**describe(other), "labels": _distributions(other)},
        "units": UNITS,
        "bootstrap": {
            "draws": len(protocol.counts) - 1,
            "seed": seed,
            "over": "walks" if None in column(rows, "subject") else "participants",
            "clusters": protocol.counts.shape[1],
        },
        "methods": scored,
        "comparisons": [
            {
                "first": opened[a].name,
                "second": opened[b].name,
                **protocol.compare(estimates[a], estimates[b]),
            }
            for a, b in combinations(range(len(opened)), 2)
        ],
    }
    return Evaluation(results, keys, protocol, estimates, None if other is None else label_array(other))


def checked_estimates(method: Method, rows: Rows) -> Estimates:
    estimates = method.estimate(rows)
    if estimates.causes:
        key, cause = next(iter(estimates.causes.items()))
        count = f"{len(estimates.causes)} of {len(rows)}"
        message = f"{method.name} has no estimate for {count} videos. For {key}: {cause}"
        if len(estimates.causes) == len(rows):
            raise SynthGaitError(message.rstrip(".") + ".")
        logger.warning(message)
    return estimates


def _against(protocol: Protocol, changed: np.ndarray, plain: np.ndarray) -> dict[str, Any]:
    return {"preferred": protocol.score_preferred(changed), "change": protocol.compare(changed, plain)}


def _twins(rows: Rows, generated: Rows) -> Rows:
    """The generated rows that were made from one of `rows`."""
    keys, parents = set(column(rows, "key")), column(generated, "parent")
    twins = generated.select([number for number, parent in enumerate(parents) if parent in keys])
    if not len(twins):
        raise SynthGaitError(f"No video of {generated.info.dataset_name} was regenerated from these videos.")
    if len(set(column(twins, "parent"))) < len(twins):
        raise SynthGaitError(
            f"{generated.info.dataset_name} has several videos for one of these. Choose one each."
        )
    return twins


def _for_twins(
    methods: list[Method], rows: Rows, twins: Rows | None, given: Sequence[Source], options: MethodOptions
) -> list[Method]:
    """A model sees the generated videos itself. A table or folder serves for both only if the keys differ."""
    stored: list[Method] = [method for method in methods if isinstance(method, TableMethod | MeshMethod)]
    if given and not twins:
        raise SynthGaitError("--generated-estimates needs --generated.")
    if not given and not (twins and set(column(twins, "key")) & set(column(rows, "key"))):
        return methods
    others = [method for source in given for method in open_methods(source, options)]
    if len(others) != len(stored):
        raise SynthGaitError(
            "Give --generated-estimates once for each table or folder among the methods, "
            "with its estimates for the generated videos."
        )
    return [others[stored.index(method)] if method in stored else method for method in methods]


def _on_twins(method: Method, rows: Rows, twins: Rows) -> tuple[np.ndarray, Mapping[str, str]]:
    """Estimates from the generated videos, each in its parent's place, and why any is missing."""
    values, causes = checked_estimates(method, twins)
    return Estimates.of(rows, dict(zip(column(twins, "parent"), values, strict=True)), {}).values, causes


def _reconstruction(method: MeshMethod, rows: Rows) -> dict[str, float] | None:
    """Where the dataset stores its motion on the same body."""
    body = method.folder.body
    if None in column(rows, "smpl") + column(rows, "video_start_s") or set(column(rows, "body_model")) != {
        body.name
    }:
        return None
    pairs, _ = read_pairs(rows, method.folder)
    if method.adapter:
        pairs = {
            key: Pair(method.adapter.refine(estimate), truth) for key, (estimate, truth) in pairs.items()
        }
    return {"n": len(pairs), **mean_errors(pairs, body)} if pairs else None


def _distributions(rows: Rows) -> dict[str, dict[str, float] | None]:
    def summary(values: np.ndarray) -> dict[str, float]:
        low, median, high = np.percentile(values, [2.5, 50, 97.5]).tolist()
        spread = {"mean": float(values.mean()), "sd": float(values.std()), "median": median}
        return {"n": len(values), **spread, "low": low, "high": high}

    known = [values[np.isfinite(values)] for values in label_array(rows).T]
    return {
        label: summary(values) if len(values) else None for label, values in zip(LABELS, known, strict=True)
    }
