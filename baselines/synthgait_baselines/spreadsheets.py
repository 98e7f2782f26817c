"""CSV in which no text can be taken for a formula, and the way back to that text."""

import re

import pandas as pd

_FORMULA = re.compile(r"['\s]*[=+\-@]")


def as_spreadsheet(table: pd.DataFrame) -> str:
    """Such a cell or heading gets a leading apostrophe. Numbers keep every digit, and NaN is left empty."""
    return table.map(_guarded).rename(columns=_guarded).to_csv(index=False, lineterminator="\n")


def _guarded(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
