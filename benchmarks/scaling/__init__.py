"""Time and peak memory of every command and public function, on a small input and on a large one."""

import os
import shutil
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

Work = list[Any] | Callable[[], Any]
"""The arguments of a `synthgait` command, or a call to time."""


class Case(NamedTuple):
    unit: str
    sizes: tuple[int, int]
    work: Callable[[int, Path], Work]
    """Given a size and an empty folder."""


CASES: dict[str, Case] = {}


def case(name: str, unit: str, small: int, large: int) -> Callable[[Any], None]:
    return lambda work: CASES.__setitem__(name, Case(unit, (small, large), work))


def kept(make: Callable[..., None]) -> Callable[..., Path]:
    """`make(folder, ...)` writes an input. It runs once for each set of arguments, and is never timed."""

    @wraps(make)
    def folder_of(*arguments: Any) -> Path:
        folder = Path(os.environ["SCALING_INPUTS"], "-".join(map(str, (make.__name__, *arguments))))
        if not (done := Path(f"{folder}.done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder, *arguments)
            done.touch()
        return folder

    return folder_of
