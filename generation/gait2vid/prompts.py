"""Prompts: the built-in bank of scenes and appearances, or a user's own."""

import hashlib
import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Self

import numpy as np

from synthgait_data.errors import SynthGaitError
from synthgait_data.tables import WORKBOOKS, Line, read_table, read_text

_TEMPLATE = (
    "Realistic video of {} {} {} in {}, walking {}. "
    "One person, seen from head to toe, with empty hands. The camera is fixed on a tripod."
)
_HEADINGS = ("prompt", "prompts")


@dataclass(frozen=True)
class Prompts:
    """A template, and for each of its gaps the texts that can fill it."""

    template: str
    parts: tuple[tuple[str, ...], ...]

    @classmethod
    def built_in(cls) -> Self:
        bank = tomllib.loads(files("gait2vid").joinpath("prompt_bank.toml").read_text(encoding="utf-8"))
        bank["scene"] = bank["indoor"] + bank["outdoor"]
        names = ("age", "nationality", "gender", "clothes", "scene")
        return cls(_TEMPLATE, tuple(tuple(bank[name]) for name in names))

    @classmethod
    def of(cls, texts: str | Iterable[str]) -> Self:
        """The user's own prompts, which are used exactly as written."""
        texts = (texts,) if isinstance(texts, str) else tuple(texts)
        if not texts or not all(text.strip() for text in texts):
            raise SynthGaitError("A prompt is empty. Describe the person and the place.")
        return cls("{}", (texts,))

    @classmethod
    def given(cls, prompts: Self | str | Iterable[str] | None) -> "Prompts":
        """What a `prompts` argument means: None is the built-in bank, and text is the user's own."""
        if prompts is None:
            return cls.built_in()
        return prompts if isinstance(prompts, Prompts) else cls.of(prompts)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """A text file with one prompt a line, or a CSV or XLSX table with a column headed `prompt`."""
        path = Path(path)
        is_table = path.suffix.lower() in (".csv", ".tsv", *WORKBOOKS)
        texts = [] if is_table else read_text(path).lstrip().split("\n")
        if is_table or any(map(_is_heading, texts[0].split("\t"))):
            texts = _prompt_column(path)
        if not (texts := [text.strip() for text in texts if text.strip()]):
            raise SynthGaitError(f"{path} holds no prompts.")
        return cls.of(texts)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr((self.template, self.parts)).encode()).hexdigest()[:16]

    def choose(self, index: int, seed: int) -> str:
        """The prompt of a job's sample number `index`.

        Each part is dealt like a deck of cards, so a text returns only once all the others have had a turn.
        """
        chosen = []
        for gap, texts in enumerate(self.parts):
            deal, card = divmod(index, len(texts))
            chosen.append(texts[_shuffled(len(texts), seed, gap, deal)[card]])
        return self.template.format(*chosen)


@lru_cache(16)
def _shuffled(count: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


def _is_heading(cell: str) -> bool:
    return cell.strip().lower() in _HEADINGS


def _prompt_column(path: Path) -> list[str]:
    def header_place(lines: list[Line]) -> int | None:
        return next((place for place, line in enumerate(lines) if any(map(_is_heading, line.cells))), None)

    lacking = "it has no column headed 'prompt'. Add that heading, or use a .txt file with one prompt a line"
    header, *lines = read_table(path, header_place, lacking)
    column = next(place for place, cell in enumerate(header.cells) if _is_heading(cell))
    return [line.cells[column] for line in lines if not _is_heading(line.cells[column])]
