"""A table of predictions: a `key` column, and a column for each label that the method gives."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from synthgait_baselines.evaluation.tables import NAMES
from synthgait_baselines.spreadsheets import as_spreadsheet, unguarded
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS, UNITS
from synthgait_data.tables import WORKBOOKS, Line, read_table

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    *WORKBOOKS,
    ".xls",
    ".ods",
)  # `read_table` says how to save the last two
_PAPERS = {"stoop_posture_mean": ("stooped posture",)}
_MISSING = ("", "-", "na", "n/a", "#n/a", "none", "null")
_VIDEO_SUFFIX = re.compile(r"\.(mp4|mov|avi|mkv|webm)$", re.IGNORECASE)
_LARGEST = 1e6


def _plain(heading: str) -> str:
    return re.sub(r"[\s_()\[\]-]+", "", heading.lower())


_COLUMNS = {"key": "key", "sampleid": "key"} | {
    _plain(spelling + unit): label
    for label in LABELS
    for spelling in (label, label.removesuffix("_mean"), NAMES[label], *_PAPERS.get(label, ()))
    for unit in ("", UNITS[label])
}


def _header(lines: list[Line]) -> int | None:
    names = ({_COLUMNS.get(_plain(cell)) for cell in line.cells} - {None} for line in lines)
    return next((place for place, found in enumerate(names) if "key" in found and len(found) > 1), None)


def read_predictions(path: Path) -> dict[str, list[float]]:
    """By key, the six labels in their units, with NaN for an empty cell or an absent column."""
    header, *lines = read_table(path, _header, f"no line names the column key and one of {', '.join(LABELS)}")
    columns = [_COLUMNS.get(_plain(cell)) for cell in header.cells]
    if twice := [name for name, count in Counter(filter(None, columns)).items() if count > 1]:
        raise SynthGaitError(f"{path} has two columns for {twice[0]}.")
    for cell, name in zip(header.cells, columns, strict=True):
        alike = [label for spelling, label in _COLUMNS.items() if label != "key" and spelling in _plain(cell)]
        if alike and not name:
            raise SynthGaitError(
                f"The column {cell!r} of {path} may or may not hold the predictions for {alike[0]}, in "
                f"{UNITS[alike[0]]}. If it does, name it {alike[0]}; if not, remove it."
            )
    predictions: dict[str, list[float]] = {}
    for line in lines:
        cells, where = dict(zip(columns, line.cells, strict=True)), f"Line {line.number} of {path}"
        key = _VIDEO_SUFFIX.sub("", unguarded(cells["key"]))
        if not key or key in predictions:
            raise SynthGaitError(f"{where} repeats the key {key}." if key else f"{where} has no key.")
        predictions[key] = [_number(cells.get(label, ""), label, where) for label in LABELS]
    return predictions


def _number(text: str, label: str, where: str) -> float:
    try:
        # No label reaches a thousand, so a comma can only be a decimal one.
        value = math.nan if text.lower() in _MISSING else float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise SynthGaitError(f"{where} has {text!r} for {label}, which is not a number.") from None
    if _LARGEST < abs(value) < math.inf:
        raise SynthGaitError(f"{where} has {text} for {label}, which cannot be in {UNITS[label]}.")
    return value


def as_csv(keys: Sequence[str], estimates: np.ndarray) -> str:
    return as_spreadsheet(pd.DataFrame({"key": list(keys), **dict(zip(LABELS, estimates.T, strict=True))}))
