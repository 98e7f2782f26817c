"""What a card states that cannot be measured: source, terms, citation, columns and known faults."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from synthgait_data.gait import UNITS

_UNKNOWN = ("", "As in the data that this was made from.")


@dataclass(frozen=True)
class Facts:
    """The texts are Markdown."""

    summary: str = ""
    source: str = "See the description above, and `job` in `dataset_manifest.json`."
    homepage: str | None = None
    terms: str = ""
    citation: str | None = None
    splits: str = ""
    faults: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    """Those whose meaning in `columns.toml` holds here. A user's `score` is not PD4T's."""
    without_views: str = ""
    """Why `view=` cannot work, and what to use."""

    def knows(self, column: str) -> bool:
        return column in _read("columns.toml")["standard"] or column in self.columns

    def meaning(self, column: str) -> tuple[str, str]:
        """A column's unit, and what it holds."""
        meanings = _read("columns.toml")
        unit, meaning = (meanings["standard"] | meanings["other"])[column] if self.knows(column) else _UNKNOWN
        return UNITS.get(column, unit), meaning


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def card_names() -> list[str]:
    return list(_read("datasets.toml"))


def facts_of(card: str | None) -> Facts:
    """Of one of `card_names`. Of any other, nothing is known."""
    return Facts(**_read("datasets.toml").get(card or "", {}))
