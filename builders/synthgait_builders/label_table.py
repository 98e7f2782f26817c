"""A user's spreadsheet: which column names the videos, which hold labels, and in what units."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS, UNITS
from synthgait_data.shards.rows import RESERVED_COLUMNS
from synthgait_data.tables import Line, read_table
from synthgait_data.views import VIEWS, canonical_view

_OTHER_NAMES = {
    "walking_speed": "speed gait_speed velocity",
    "step_length_mean": "step_length mean_step_length",
    "step_width_mean": "step_width mean_step_width",
    "stoop_posture_mean": "stoop stoop_posture stooped_posture",
    "subject": "subject_id participant participant_id patient patient_id person person_id",
    "view": "viewpoint camera_view",
    "walk": "walk_id",
}
_KNOWN = {name: name for name in (*LABELS, "split")} | {
    other: name for name, others in _OTHER_NAMES.items() for other in (name, *others.split())
}
_SCALES: dict[str, dict[str, float]] = {
    "steps/min": {
        "steps_min": 1,
        "steps_per_min": 1,
        "steps_per_minute": 1,
        "steps_minute": 1,
        "spm": 1,
        "steps_s": 60,
    },
    "m/s": {"m_s": 1, "mps": 1, "m_sec": 1, "cm_s": 0.01, "cm_sec": 0.01, "km_h": 1 / 3.6, "m_min": 1 / 60},
    "m": {"m": 1, "cm": 0.01, "mm": 0.001},
    "leg lengths": {"leg_lengths": 1},
}
_SPLITS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
_MISSING = {"", "-", "–", "?", "na", "n/a", "#n/a", "nan", "null"}
# Besides the standard columns, these steer the loader, regeneration or the viewer.
_TAKEN = RESERVED_COLUMNS | {
    "source",
    "prepared",
    "frame_times_s",
    "camera",
    "ground",
    "video_start_s",
    "prompt",
}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class LabelRow:
    line: int
    video: str
    """As it was typed."""
    values: dict[str, Any]
    """By column: labels in the units of `UNITS`, `subject`, `view`, `split`, `walk`, and the user's own."""


def read_labels(path: Path, is_video: Callable[[str], bool]) -> tuple[list[LabelRow], dict[str, str]]:
    """The rows, and what each heading was taken for. The column that names most videos is the key."""

    def video_column(lines: list[Line]) -> int | None:
        named = {(place, cell) for line in lines for place, cell in enumerate(line.cells) if is_video(cell)}
        # Of equals, the one with file endings: a column of row numbers also fits 1.mp4 and 2.mp4.
        scores = Counter[int]()
        for place, cell in sorted(named):
            scores[place] += 2 + ("." in cell)
        return max(scores, key=lambda place: scores[place], default=None)

    def header_place(lines: list[Line]) -> int | None:
        if (column := video_column(lines)) is None:
            return None
        first = next(place for place, line in enumerate(lines) if any(map(is_video, line.cells[column:][:1])))
        worded = [place for place in range(first) if not any(map(_NUMBER.fullmatch, lines[place].cells))]
        return max(worded, key=lambda place: sum(map(bool, lines[place].cells)), default=None)

    lacking = "no column names any of the videos under a row of headings"
    header, *lines = read_table(path, header_place, lacking)
    key = video_column(lines) or 0
    columns, taken_for = {}, {}
    for place, heading in enumerate(header.cells):
        name, scale = _column_of(heading or f"column {place + 1}", path)
        if place == key and name != "subject":
            continue
        if name in columns:
            raise SynthGaitError(f"{path} has two columns for {name}. Rename or remove {heading!r}.")
        if any(line.cells[place] for line in lines):
            columns[name], taken_for[heading] = _values(name, scale, lines, place, path), name
    rows = [
        LabelRow(line.number, line.cells[key], {name: values[place] for name, values in columns.items()})
        for place, line in enumerate(lines)
    ]
    return rows, taken_for


def _plain(text: str) -> str:
    return re.sub(r"\W+", "_", text.casefold()).strip("_")


def _column_of(heading: str, path: Path) -> tuple[str, float]:
    """The column's name, and for a label what its numbers are multiplied by."""
    plain, in_brackets = _plain(heading), re.fullmatch(r"(.+?)[(\[].+[)\]]", heading)
    if plain in _KNOWN:
        return _KNOWN[plain], 1
    for other, name in _KNOWN.items():
        if name in LABELS and plain.startswith(f"{other}_"):
            scale = _SCALES[UNITS[name]].get(plain.removeprefix(f"{other}_"))
            if scale:
                return name, scale
    if in_brackets and (name := _KNOWN.get(_plain(in_brackets[1]), "")):
        if name not in LABELS:
            return name, 1
        raise SynthGaitError(
            f"The unit in {heading!r} of {path} is unknown. Give it in {UNITS[name]}, or rename the column."
        )
    return f"table_{plain}" if plain in _TAKEN or not plain else plain, 1


def _values(name: str, scale: float, lines: list[Line], place: int, path: Path) -> list[Any]:
    cells = [None if line.cells[place].casefold() in _MISSING else line.cells[place] for line in lines]
    given = [(line.number, cell) for line, cell in zip(lines, cells, strict=True) if cell]

    def converted(
        is_right: Callable[[str], object], convert: Callable[[str], Any], expected: str
    ) -> list[Any]:
        for number, cell in given:
            if not is_right(cell):
                raise SynthGaitError(
                    f"Line {number} of {path} has {name} {cell!r}, which is not {expected}. "
                    "Correct it, or rename the column to keep it as it is."
                )
        return [cell and convert(cell) for cell in cells]

    if name == "view":
        return converted(
            lambda cell: canonical_view(cell) in VIEWS, canonical_view, f"one of {', '.join(VIEWS)}"
        )
    if name == "split":
        is_name = re.compile(r"(?!all$)\w+", re.ASCII | re.IGNORECASE).fullmatch
        return converted(
            is_name, lambda cell: _SPLITS.get(cell.lower(), cell.lower()), "a name such as train"
        )
    texts = [cell for _, cell in given]
    # A leading zero or many digits mark an identifier.
    is_numeric = all(_NUMBER.fullmatch(cell) and not re.match(r"0\d|\d{16}", cell) for cell in texts)
    if name in LABELS or (is_numeric and name not in ("subject", "walk")):
        whole = name not in LABELS and all(cell.lstrip("+-").isdigit() for cell in texts)
        return converted(
            _NUMBER.fullmatch, int if whole else lambda c: float(c.replace(",", ".")) * scale, "a number"
        )
    return cells
