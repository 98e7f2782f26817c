"""What a dataset holds, from its index alone."""

from collections import Counter
from typing import Any

import numpy as np
from datasets import Dataset

from synthgait_data.audit import FAULTS, OK
from synthgait_data.gait import LABELS, UNITS

_BARS = " ▁▂▃▄▅▆▇█"
_BINS = 16


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Counts, label distributions, the label audit and terms of use, in JSON values."""
    table = dataset.with_format("arrow")[:]
    splits, views = table["split"].to_pylist(), table["view"].to_pylist()
    counts: dict[str, Counter[str]] = {split: Counter() for split in splits}
    for split, view in zip(splits, views, strict=True):
        counts[split][view] += 1
    verdicts = Counter(name for verdict in table["label_audit"].to_pylist() for name in verdict.split(","))
    return {
        "name": dataset.info.dataset_name,
        "description": dataset.info.description,
        "terms": dataset.info.license,
        "samples": len(table),
        "walks": len(table["walk"].unique()),
        "subjects": len(table["subject"].drop_null().unique()) or None,
        "video_bytes": sum(video.member.size for video in dataset["video"]),
        "counts": {split: dict(sorted(by_view.items())) for split, by_view in counts.items()},
        "labels": {name: _distribution(table[name].to_numpy(), UNITS[name]) for name in LABELS},
        "audit": {name: verdicts[name] for name in (OK, *FAULTS)},
    }


def _distribution(values: np.ndarray, unit: str) -> dict[str, Any]:
    known = values[np.isfinite(values)]
    summary = {"unit": unit, "missing": len(values) - len(known)}
    if not len(known):
        return summary
    statistics: dict[str, Any] = {
        "mean": np.mean,
        "sd": np.std,
        "min": np.min,
        "median": np.median,
        "max": np.max,
    }
    # Rounded, as NumPy cannot cut a range of a few units in the last place into bins.
    histogram = np.histogram(known.round(9), _BINS)[0].tolist()
    return summary | {name: float(of(known)) for name, of in statistics.items()} | {"histogram": histogram}


def format_summary(summary: dict[str, Any]) -> str:
    subjects = f"{summary['subjects']:,} subjects" if summary["subjects"] else "no subject ids"
    views = sorted({view for by_view in summary["counts"].values() for view in by_view})
    counts = [
        [split, *(f"{by_view.get(view, 0):,}" for view in views), f"{sum(by_view.values()):,}"]
        for split, by_view in summary["counts"].items()
    ]
    statistics = ("mean", "sd", "min", "median", "max")
    labels = [
        [
            f"{name} ({label['unit']})",
            *(f"{label[statistic]:.3f}" if statistic in label else "-" for statistic in statistics),
            f"{label['missing']:,}",
            _bars(label.get("histogram", [])),
        ]
        for name, label in summary["labels"].items()
    ]
    audit = [
        [f"{name}: {FAULTS.get(name, 'no fault found')}", f"{n:,}"] for name, n in summary["audit"].items()
    ]
    blocks = [
        f"{summary['name']}: {summary['samples']:,} videos of {summary['walks']:,} walks, {subjects}, "
        f"{format_size(summary['video_bytes'])}\n{summary['description']}".strip(),
        _table(["split", *views, "all"], counts),
        _table(["label", *statistics, "missing", "min to max"], labels),
        _table(["label_audit", "videos"], audit),
        f"Terms of use: {summary['terms']}",
    ]
    return "\n\n".join(blocks)


def format_size(size_bytes: int) -> str:
    power = min(4, (len(str(size_bytes)) - 1) // 3)
    return f"{size_bytes / 1000**power:.1f} {' kMGT'[power]}B" if power else f"{size_bytes} bytes"


def _bars(counts: list[int]) -> str:
    return "".join(_BARS[-(-count * (len(_BARS) - 1) // max(counts))] for count in counts)


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in (header, *rows)
    )
