"""A user's spreadsheet: where its headings are, which column names the videos, and what the others hold."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import product, takewhile
from pathlib import Path
from typing import Any

from synthgait_builders.headings import column_of, is_known, names_videos
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.tables import WORKBOOKS, Line, read_table
from synthgait_data.views import VIEWS, canonical_view

_SPLITS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
_MISSING = {"", "-", "–", "?", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"[-+]?(\d{1,99}([.,]\d*)?|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_ENDING = re.compile(r".+\.\d?[a-z]\w{1,3}", re.IGNORECASE)
_HEAD_IT = "Head the column that names the videos, and no other, 'video'."

VideosOf = Callable[[str], Collection[object]]


@dataclass(frozen=True)
class LabelRow:
    line: int
    video: str
    """As it was typed."""
    values: dict[str, Any]
    """By column: labels in the units of `UNITS`, `subject`, `view`, `split`, `walk`, and the user's own."""


def read_labels(path: Path, videos_of: VideosOf) -> tuple[list[LabelRow], dict[str, str]]:
    """The rows, and what each heading was taken for. `videos_of` gives the videos that a cell may mean."""
    lacking = "no column names any of the videos under a row of headings"
    header, *lines = read_table(path, lambda lines: _header_place(lines, videos_of), lacking)
    where = f"line {header.number} of {path}"
    meanings = [column_of(cell or f"column {place + 1}", where) for place, cell in enumerate(header.cells)]
    key = _key_place(header, lines, [name for name, _ in meanings], videos_of, path)
    _check_header(header, lines, key, videos_of, path)
    marks = _decimal_marks(lines, [name for name, _ in meanings], key, path)
    columns, taken_for = {}, {}
    for place, (heading, (name, scale)) in enumerate(zip(header.cells, meanings, strict=True)):
        if place == key and name != "subject":
            continue
        if name in columns:
            raise SynthGaitError(f"{path} has two columns for {name}. Rename or remove {heading!r}.")
        if any(line.cells[place] for line in lines):
            columns[name], taken_for[heading] = _values(name, scale, marks, lines, place, path), name
    rows = [
        LabelRow(line.number, line.cells[key], {name: values[place] for name, values in columns.items()})
        for place, line in enumerate(lines)
    ]
    return rows, taken_for


def _header_place(lines: list[Line], videos_of: VideosOf) -> int | None:
    """Above the first video: the line with most known headings, or else the first of several words."""
    named = {(place, cell) for line in lines for place, cell in enumerate(line.cells) if videos_of(cell)}
    if not named:
        return None
    ((column, _),) = Counter(place for place, _ in sorted(named)).most_common(1)
    first = next(place for place, line in enumerate(lines) if any(map(videos_of, line.cells[column:][:1])))
    ranks = {}
    for place, (_, cells) in enumerate(lines[:first]):
        if known := sum(map(is_known, cells)):
            ranks[place] = known, sum(map(bool, cells)), place
        elif not any(_NUMBER.fullmatch(cell) or _ENDING.fullmatch(cell) for cell in cells):
            ranks[place] = 0, sum(map(bool, cells)) > 1, -place
    return max(ranks, key=lambda place: ranks[place], default=None)


def _check_header(header: Line, lines: list[Line], key: int, videos_of: VideosOf, path: Path) -> None:
    """Unknown headings under a title look just like a row whose video is missing."""
    if names_videos(header.cells[key]) or sum(map(is_known, header.cells)) > 1:
        return
    for number, cells in takewhile(lambda line: not videos_of(line.cells[key]), lines):
        if sum(map(bool, cells)) > 1 and not (_NUMBER.fullmatch(cells[key]) or _ENDING.fullmatch(cells[key])):
            raise SynthGaitError(
                f"Line {header.number} or {number} of {path} may hold the headings. {_HEAD_IT}"
            )


def _key_place(header: Line, lines: list[Line], names: list[str], videos_of: VideosOf, path: Path) -> int:
    """Row numbers and scores also fit 1.mp4 and 2.mp4, so a heading counts first, and then file endings."""
    fitting = {
        place: cells
        for place, name in enumerate(names)
        if name not in LABELS
        and (cells := {line.cells[place] for line in lines if videos_of(line.cells[place])})
    }
    headed = [place for place, heading in enumerate(header.cells) if names_videos(heading)]
    if headed and fitting.keys().isdisjoint(headed):
        fitting = {place: cells for place, cells in fitting.items() if not all(map(_NUMBER.fullmatch, cells))}
    if not fitting:
        column = f"the column {header.cells[headed[0]]!r} names none" if headed else "no column names any"
        raise SynthGaitError(
            f"Under line {header.number} of {path}, {column} of the videos. Correct the names."
        )
    places = [place for place in headed if place in fitting] or list(fitting)
    places = [place for place in places if any(map(_ENDING.fullmatch, fitting[place]))] or places
    key = max(places, key=lambda place: len(fitting[place]))
    for line, place in product(lines, places):
        others, own = videos_of(line.cells[place]), videos_of(line.cells[key])
        fewer, more = sorted((others, own), key=len)
        if others and not any(video in more for video in fewer):
            raise SynthGaitError(
                f"The columns {header.cells[key]!r} and {header.cells[place]!r} of {path} both name videos, "
                f"and differ in line {line.number}. {_HEAD_IT}"
            )
    return key


def _decimal_marks(lines: list[Line], names: list[str], key: int, path: Path) -> set[str]:
    """Those that cannot be marks of thousands here, going by numbers such as 1.10 and 0,5."""
    places = [place for place, name in enumerate(names) if place != key and name not in ("subject", "walk")]
    cells = (line.cells[place] for line in lines for place in places)
    plain = "".join(
        cell for cell in cells if _NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
    )
    marks = {"."} if "," not in plain else set() if "." in plain else {","}
    # A workbook's numbers are no text, and always come with a point.
    return marks | {"."} if path.suffix.lower() in WORKBOOKS else marks


def _values(name: str, scale: float, marks: set[str], lines: list[Line], place: int, path: Path) -> list[Any]:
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
        for number, cell in given:
            if (grouped := _MAYBE_THOUSANDS.fullmatch(cell)) and grouped[1] not in marks:
                raise SynthGaitError(
                    f"Line {number} of {path} has {name} {cell!r}, whose {grouped[1]!r} may mark thousands "
                    f"or decimals. Write {cell.replace(grouped[1], '')} or {cell.replace(',', '.')}0."
                )
        whole = name not in LABELS and all(cell.lstrip("+-").isdigit() for cell in texts)
        return converted(
            _NUMBER.fullmatch, int if whole else lambda c: float(c.replace(",", ".")) * scale, "a number"
        )
    return cells
