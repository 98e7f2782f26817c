"""What a dataset holds, from its index alone."""

from collections import Counter
from typing import Any

import pyarrow as pa
from datasets import ClassLabel, Dataset

from synthgait_data.audit import FAULTS, OK
from synthgait_data.facets import categories, distribution
from synthgait_data.gait import LABELS, UNITS
from synthgait_data.sources.members import Member
from synthgait_data.text_tables import aligned

_BARS = " ▁▂▃▄▅▆▇█"


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Counts, label distributions, the label audit and terms of use, in JSON values."""
    table = named_table(dataset)
    splits, views = table["split"].to_pylist(), table["view"].to_pylist()
    counts: dict[str, Counter[str]] = {split: Counter() for split in splits}
    for split, view in zip(splits, views, strict=True):
        counts[split][view or "unknown"] += 1
    verdicts = Counter(name for verdict in table["label_audit"].to_pylist() for name in verdict.split(","))
    return {
        "name": dataset.info.dataset_name,
        "description": dataset.info.description,
        "terms": dataset.info.license,
        "samples": len(table),
        "walks": len(table["walk"].unique()),
        "subjects": len(table["subject"].drop_null().unique()) or None,
        **{
            f"{column}_bytes": sum(
                Member.parse(address).size for address in table[column].drop_null().to_pylist()
            )
            for column in ("video", "joints")
        },
        "counts": {split: dict(sorted(by_view.items())) for split, by_view in counts.items()},
        "labels": {name: {"unit": UNITS[name], **distribution(table[name].to_numpy())} for name in LABELS},
        "groups": {
            name: {str(value): count for value, count in found.items()}
            for name, found in categories(table).items()
            if name not in ("split", "view", "subject", "label_audit")
        },
        "audit": {name: verdicts[name] for name in (OK, *FAULTS)},
    }


def named_table(dataset: Dataset) -> pa.Table:
    """The rows, with each `ClassLabel` as its name."""
    table = dataset.with_format("arrow")[:]
    for place, name in enumerate(table.column_names):
        if isinstance(feature := dataset.features[name], ClassLabel):
            table = table.set_column(place, name, pa.array(feature.names).take(table[name]))
    return table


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
    groups = [
        f"{name}: " + ", ".join(f"{value} {count:,}" for value, count in found.items())
        for name, found in summary["groups"].items()
    ]
    kind = "skeleton sequences" if summary["joints_bytes"] else "videos"
    labelled = any("mean" in label for label in summary["labels"].values())
    blocks = [
        f"{summary['name']}: {summary['samples']:,} {kind} of {summary['walks']:,} walks, {subjects}, "
        f"{format_size(summary['video_bytes'] + summary['joints_bytes'])}\n{summary['description']}".strip(),
        aligned([["split", *views, "all"], *counts]),
        "\n".join(groups),
        aligned([["label", *statistics, "missing", "min to max"], *labels]) if labelled else "",
        aligned([["label_audit", "videos"], *audit]) if labelled else "",
        f"Terms of use: {summary['terms']}",
    ]
    return "\n\n".join(filter(None, blocks))


def format_size(size_bytes: int) -> str:
    power = min(4, (len(str(size_bytes)) - 1) // 3)
    return f"{size_bytes / 1000**power:.1f} {' kMGT'[power]}B" if power else f"{size_bytes} bytes"


def _bars(counts: list[int]) -> str:
    return "".join(_BARS[-(-count * (len(_BARS) - 1) // max(counts))] for count in counts)
