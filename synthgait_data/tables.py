"""Tables as people save them: XLSX, or CSV with any usual separator, under title rows and empty ones."""

import csv
import io
import json
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import date, time
from pathlib import Path
from typing import Any, NamedTuple

from synthgait_data.errors import SynthGaitError

MAX_FILE_BYTES = 50 << 20
MAX_CELLS = 5_000_000
WORKBOOKS = (".xlsx", ".xlsm")
_MERGED = re.compile(rb'mergeCell ref="([^"]*)"')
_QUOTE = "Put text that holds a separator in quotes"


class Line(NamedTuple):
    number: int
    """As an editor or a spreadsheet shows it."""
    cells: list[str]
    """Without surrounding blanks."""


FindStart = Callable[[list[Line]], int | None]


def read_table(path: Path, find_start: FindStart, lacking: str) -> list[Line]:
    """The table's lines that are not empty, all as long as the first.

    `find_start` gives the place of the first line, usually the header, or None if the lines are not the
    table. That tells which separator or sheet is meant. If none is, the error gives `lacking` as the cause.
    """
    is_workbook = path.suffix.lower() in WORKBOOKS
    found, unsaved = {}, None
    for name, lines, fault in _sheets(path) if is_workbook else _splittings(read_text(path)):
        lines = [line for line in lines if any(line.cells)]
        unsaved = unsaved or (is_workbook and fault)
        if (start := find_start(lines)) is not None:
            found[name] = lines[start:], fault
    if not found:
        raise SynthGaitError(f"Cannot read the table {path}: {unsaved or lacking}.")
    if is_workbook and len(found) > 1:
        raise SynthGaitError(
            f"Cannot read the table {path}: the sheets {', '.join(found)} all fit. Keep one."
        )

    width = max(len(lines[0].cells) for lines, _ in found.values())
    for lines, fault in found.values():
        if len(lines[0].cells) == width:
            long = next((line.number for line in lines if any(line.cells[width:])), None)
            cause = f"line {long} has more cells than the first. {_QUOTE}" if long else fault
            if width * len(lines) > MAX_CELLS:
                raise _too_large(path)
            if not cause:
                return [Line(number, (cells + [""] * width)[:width]) for number, cells in lines]
    raise SynthGaitError(f"Cannot read the table {path}: {cause}.")


def decode_text(data: bytes, errors: str = "strict") -> str:
    """UTF-8 or UTF-16, with or without a byte order mark. Every line ends in a line feed alone."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


def read_text(path: Path) -> str:
    try:
        return decode_text(_read_bytes(path))
    except UnicodeError:
        raise SynthGaitError(
            f"{path} is not a text file in UTF-8. Save it as UTF-8 (in Excel, CSV UTF-8 or XLSX)."
        ) from None


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SynthGaitError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise SynthGaitError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, the limit for a table.")
    return data


def _too_large(path: Path) -> SynthGaitError:
    return SynthGaitError(f"{path} is over the limit for a table, which is {MAX_CELLS:,} cells.")


def _splittings(text: str) -> Iterator[tuple[str, list[Line], str | None]]:
    """For each separator, the lines up to any that cannot be split, and what is wrong with that."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        lines, fault = [], None
        try:
            for cells in reader:
                lines.append(Line(reader.line_num, [cell.strip() for cell in cells]))
        except csv.Error as error:
            fault = f"line {reader.line_num} cannot be split ({error}). {_QUOTE}"
        yield separator, lines, fault


def _sheets(path: Path) -> Iterator[tuple[str, list[Line], str | None]]:
    """For each sheet, its lines and any formula that was never worked out."""
    from openpyxl import load_workbook

    data = io.BytesIO(_read_bytes(path))
    try:
        if _is_too_large(zipfile.ZipFile(data)):
            raise _too_large(path)
        with warnings.catch_warnings(action="ignore"):  # about styles and other parts that are not read
            workbook, typed = load_workbook(data, data_only=True), load_workbook(data)
    except SynthGaitError:
        raise
    except Exception as error:  # openpyxl has no errors of its own for damage
        cause = str(error).partition("\n")[0].rstrip(".")
        raise SynthGaitError(f"{path} is not a readable XLSX workbook: {cause}.") from error
    for sheet in workbook.worksheets:
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise _too_large(path)
        rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
        # A cell that is merged down several rows, as a subject's often is, speaks for each.
        for merged in sheet.merged_cells.ranges:
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        # A formula that gave an empty text is saved with the type of a text.
        faults = (
            f"the formula in {cell.coordinate} of {sheet.title} has no saved value. "
            "Open the file in a spreadsheet program, and save it"
            for row in sheet.iter_rows()
            for cell in row
            if cell.value is None and cell.data_type == "n"
            if typed[sheet.title].cell(cell.row, cell.column).data_type == "f"
        )
        yield sheet.title, [Line(number, cells) for number, cells in enumerate(rows, 1)], next(faults, None)


def _is_too_large(workbook: zipfile.ZipFile) -> bool:
    """Before openpyxl reads it, which makes an object of every cell in a merged range."""
    from openpyxl.worksheet.cell_range import CellRange

    if sum(member.file_size for member in workbook.infolist()) > 40 * MAX_CELLS:
        return True
    merged = (found for name in workbook.namelist() for found in _MERGED.findall(workbook.read(name)))
    return sum(math.prod(CellRange(text.decode()).size.values()) for text in merged) > MAX_CELLS


def _shown(cell: Any) -> str:
    """As the same cell would stand in a CSV file, but to full precision."""
    value = cell.value
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value).strip()
