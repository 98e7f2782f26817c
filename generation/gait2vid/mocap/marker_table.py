"""Tables from a marker's name to its landmark: those in `marker_sets/`, and a user's own.

In a table, `*` stands for the side (L, R, Left or Right). Names match whatever their letter case, spaces,
punctuation or `subject:` prefix.
"""

import difflib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gait2vid.mocap.landmarks import LANDMARKS, SIDES, Landmark
from synthgait_data.errors import SynthGaitError
from synthgait_data.tables import Line, read_table

MarkerTable = dict[str, Landmark]


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.rpartition(":")[2].casefold())


@cache
def built_in_tables() -> list[MarkerTable]:
    paths = sorted((Path(__file__).parent / "marker_sets").glob("*.csv"))
    return [*map(read_marker_table, paths), {plain_name(name): mark for name, mark in LANDMARKS.items()}]


def read_marker_table(path: Path) -> MarkerTable:
    """Rows of `marker,landmark`. Rows above that header are skipped."""

    def is_header(line: Line) -> bool:
        return {"marker", "landmark"} <= {cell.casefold() for cell in line.cells}

    def find_header(lines: list[Line]) -> int | None:
        return next((place for place, line in enumerate(lines) if is_header(line)), None)

    header, *lines = read_table(path, find_header, "it needs the header row 'marker,landmark'")
    columns = [[cell.casefold() for cell in header.cells].index(title) for title in ("marker", "landmark")]
    table: MarkerTable = {}
    for line in lines:
        marker, place = (line.cells[column] for column in columns)
        if not place or is_header(line):
            continue
        try:
            for name, landmark in _expand(marker, re.sub(r"\W+", "_", place.casefold())):
                if table.setdefault(plain_name(name), landmark) != landmark:
                    raise ValueError(f"{marker!r} already has another landmark")
        except ValueError as error:
            raise SynthGaitError(f"{path}, line {line.number}: {error}.") from None
    return table


def _expand(marker: str, place: str) -> Iterator[tuple[str, Landmark]]:
    if not plain_name(marker):
        raise ValueError(f"{place!r} has no marker")
    if "*" in marker and f"left_{place}" in LANDMARKS:
        for side in SIDES:
            for spelling in (side, side[0]):
                yield marker.replace("*", spelling), LANDMARKS[f"{side}_{place}"]
    elif "*" not in marker and place in LANDMARKS:
        yield marker, LANDMARKS[place]
    elif f"left_{place}" in LANDMARKS:
        raise ValueError(f"{place!r} needs a side: write left_{place}, or put * for the side in {marker!r}")
    elif place in LANDMARKS:
        raise ValueError(f"{marker!r} stands for both sides, but {place!r} is one place")
    else:
        names = sorted({name.removeprefix("left_").removeprefix("right_") for name in LANDMARKS})
        near = difflib.get_close_matches(place, names) or names
        raise ValueError(f"unknown landmark {place!r}. Choose from: {', '.join(near)}")
