"""Pairing the rows of a user's spreadsheet with their videos."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from synthgait_builders.build import Note, Outcome, Skipped
from synthgait_builders.label_table import LabelRow, read_labels
from synthgait_builders.raw import RawFile
from synthgait_data.errors import SynthGaitError


def _comparable(name: str) -> PurePosixPath:
    """Without what differs between systems: slashes, letter case and how accents are encoded."""
    return PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))


def pair_rows(
    table: Path, folder: Path, files: list[RawFile], rows: dict[RawFile, LabelRow]
) -> Iterator[Outcome]:
    """Fill `rows`, and name the rows without a video and the videos without a row."""
    by_name: dict[str, dict[RawFile, PurePosixPath]] = {}
    for file in files:
        path = _comparable(file.name)
        for spelling in (path, path.with_suffix("")):
            by_name.setdefault(spelling.name, {})[file] = spelling

    def videos_of(cell: str) -> list[RawFile]:
        """A cell may give less of the path than the folder has, or more."""
        typed = _comparable(cell)
        named = by_name.get(typed.name, {})
        fitting = {
            file: min(len(path.parts), len(typed.parts))
            for file, path in named.items()
            if all(a == b for a, b in zip(path.parts[::-1], typed.parts[::-1], strict=False))
        }
        exact = [file for file in fitting if named[file] == typed]
        return exact or [file for file, shared in fitting.items() if shared == max(fitting.values())]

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
        matches = [file for file in alike if lies_there(file, row.video)]
        if len(matches) > 1:
            yield Skipped(where, f"it fits {' and '.join(file.name for file in matches[:2])}. Give its path")
        elif not matches:
            hint = f". If {alike[0].name} is meant, give that path" if alike else ""
            yield Skipped(where, f"there is no such video{hint}")
        elif (first := rows.setdefault(matches[0], row)).values != row.values:
            raise SynthGaitError(f"Lines {first.line} and {row.line} of {table} differ about {row.video}.")
    yield from (Skipped(file.name, f"it has no row in {table.name}") for file in files if file not in rows)
