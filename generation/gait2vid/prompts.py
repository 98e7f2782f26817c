"""Prompts: the built-in bank of scenes and appearances, or a user's own."""

import csv
import hashlib
import io
import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Self

import numpy as np
from charset_normalizer import from_bytes

from synthgait_data.errors import SynthGaitError

MAX_FILE_BYTES = 50 << 20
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
        """A text file with one prompt a line, or a table with a column headed `prompt`."""
        path = Path(path)
        text = _read_text(path)
        first_cells = text.lstrip().partition("\n")[0].split("\t")
        if path.suffix.lower() in (".csv", ".tsv") or any(map(_is_heading, first_cells)):
            texts = _prompt_column(text, path)
        else:
            texts = text.split("\n")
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
            chosen.append(texts[np.random.default_rng([seed, gap, deal]).permutation(len(texts))[card]])
        return self.template.format(*chosen)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SynthGaitError(f"Cannot read the prompts in {path}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise SynthGaitError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, the limit for a prompt file.")
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise SynthGaitError(f"{path} is not a text file. Save the prompts as UTF-8 text or CSV.")
    return io.StringIO(str(text), newline=None).read()


def _is_heading(cell: str) -> bool:
    return cell.strip().lower() in _HEADINGS


def _prompt_column(text: str, path: Path) -> list[str]:
    """The cells under the heading, split at the separator that gives no row more cells than the header."""
    cause = "it has no column headed 'prompt'. Add that heading, or use a .txt file with one prompt a line"
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            header = next((row for row in reader if any(map(_is_heading, row))), None)
        except csv.Error:
            continue
        if header is None:
            continue
        column = next(place for place, cell in enumerate(header) if _is_heading(cell))
        cells = []
        try:
            for row in reader:
                if any(row[len(header) :]):
                    raise csv.Error("more cells than the header has")
                cells += row[column : column + 1]
        except csv.Error as error:
            cause = f"line {reader.line_num} cannot be split ({error}). Put its prompt in double quotes"
        else:
            return [cell for cell in cells if not _is_heading(cell)]
    raise SynthGaitError(f"Cannot read the prompts in {path}: {cause}.")
