"""Which columns are worth filtering by and plotting, for cards, `info` and the viewer."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthgait_data.gait import LABELS, UNITS
from synthgait_data.shards.rows import CLIP_COLUMNS, MEMBER_KINDS

_MOST_CATEGORIES = 40
_MOST_NUMBERED_CATEGORIES = 12
_BOOKKEEPING = {
    *MEMBER_KINDS,
    *CLIP_COLUMNS,
    *("key", "walk", "shard", "prompt", "seed", "source", "parent", "listed_view", "mocap_offset"),
    *("video_start_s", "source_start_s", "source_end_s", "repaired_frames"),
}


def categories(table: pa.Table) -> dict[str, Counter[Any]]:
    """The columns that sort rows into a few groups, and each group's size. Nulls are not counted."""
    found = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_named = pa.types.is_string(column.type) or pa.types.is_boolean(column.type)
        if name not in _BOOKKEEPING and (is_named or pa.types.is_integer(column.type)):
            most = _MOST_CATEGORIES if is_named else _MOST_NUMBERED_CATEGORIES
            if 1 < pc.count_distinct(column, mode="all").as_py() <= most:
                found[name] = Counter(sorted(column.drop_null().to_pylist()))
    return found


def measures(table: pa.Table) -> dict[str, np.ndarray]:
    """The labels that any row has, the duration, and other numbers: float64 (N,), NaN where missing."""
    taken = {*_BOOKKEEPING, *categories(table)}
    numbers = {
        name: column.to_numpy().astype(float)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    }
    found = {name: values for name, values in numbers.items() if name not in taken}
    if {"num_frames", "fps"} <= numbers.keys():
        found.setdefault("duration_s", numbers["num_frames"] / numbers["fps"])
    distinct = {name: len(np.unique(values[np.isfinite(values)])) for name, values in found.items()}
    return {name: values for name, values in found.items() if distinct[name] > (name not in LABELS)}


def with_unit(name: str) -> str:
    return f"{name} ({UNITS[name]})" if name in UNITS else name


def distribution(values: np.ndarray, bins: int = 16) -> dict[str, Any]:
    """`missing` and, if any value is known, mean, sd, min, median, max and a histogram between the ends."""
    known = values[np.isfinite(values)]
    summary = {"missing": len(values) - len(known)}
    if not len(known):
        return summary
    statistics: dict[str, Any] = {
        "mean": np.mean,
        "sd": np.std,
        "min": np.min,
        "median": np.median,
        "max": np.max,
    }
    # Shifted, as NumPy cannot cut a range of a few units in the last place into bins.
    histogram = np.histogram((known - known.min()).round(9), bins)[0].tolist()
    return summary | {name: float(of(known)) for name, of in statistics.items()} | {"histogram": histogram}
