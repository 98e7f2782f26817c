"""Pairing the rows of a user's spreadsheet with their videos."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from synthgait_builders.build import Note, Outcome, Skipped
from synthgait_builders.label_table import LabelRow, read_labels
from synthgait_builders.raw import RawFile
from synthgait_data.errors import SynthGaitError


def _comparable(name: str) -> PurePosixPath:
    """Without what differs between systems: slashes, letter case and how accents are encoded."""
    return PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))


def _finder(files: list[RawFile]) -> Callable[[str], dict[RawFile, None]]:
    """Gives the videos that a cell may mean. A cell may have less of a path than they have, or more."""
    whole: dict[tuple[str, ...], dict[RawFile, None]] = {}
    ending_in: dict[tuple[str, ...], dict[RawFile, None]] = {}
    for file in files:
        path = _comparable(file.name)
        for parts in (path.parts, path.with_suffix("").parts):
            whole.setdefault(parts, {})[file] = None
            for start in range(1, len(parts)):
                ending_in.setdefault(parts[start:], {})[file] = None
    deepest = max(map(len, whole))

    @cache
    def videos_of(cell: str) -> dict[RawFile, None]:
        typed = _comparable(cell).parts
        shorter = (whole.get(typed[-count:]) for count in range(min(len(typed), deepest), 0, -1))
        return whole.get(typed) or ending_in.get(typed) or next(filter(None, shorter), {})

    return videos_of


def pair_rows(
    table: Path, folder: Path, files: list[RawFile], rows: dict[RawFile, LabelRow]
) -> Iterator[Outcome]:
    """Fill `rows`, and name the rows without a video and the videos without a row."""
    videos_of = _finder(files)
    found, taken_for = read_labels(table, videos_of)
    if renamed := [
        f"{heading!r} as {name}" for heading, name in taken_for.items() if heading.lower() != name
    ]:
        yield Note(f"{table.name}: stored {', '.join(renamed)}.")
    absolute = [_comparable(row.video).parts for row in found if re.match(r"[/\\~]|\w:", row.video)]
    ends = (min(absolute), max(absolute)) if absolute else ()  # what these share, all share
    own_names = {_comparable(name).name for name in (folder.absolute().name, folder.resolve().stem)}

    def lies_there(file: RawFile, cell: str) -> bool:
        """What a cell has beyond the file's path must stand for the folder, and not for one inside it."""
        above = _comparable(cell).parts[: -len(_comparable(file.name).parts)]
        return not above or above[-1] in own_names or {parts[: len(above)] for parts in ends} == {above}

    for row in found:
        where, alike = f"line {row.line} of {table.name} ({row.video or 'no name'})", videos_of(row.video)
        matches = list(islice((file for file in alike if lies_there(file, row.video)), 2))
        if len(matches) > 1:
            yield Skipped(where, f"it fits {' and '.join(file.name for file in matches)}. Give its path")
        elif not matches:
            hint = f". If {next(iter(alike)).name} is meant, give that path" if alike else ""
            yield Skipped(where, f"there is no such video{hint}")
        elif (first := rows.setdefault(matches[0], row)).values != row.values:
            raise SynthGaitError(f"Lines {first.line} and {row.line} of {table} differ about {row.video}.")
    yield from (Skipped(file.name, f"it has no row in {table.name}") for file in files if file not in rows)
