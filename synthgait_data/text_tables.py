"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """The first column to the left, the others to the right. A cell may have several lines."""
    lines = [line for row in rows for line in zip_longest(*(text.split("\n") for text in row), fillvalue="")]
    widths = [max(map(len, column)) for column in zip_longest(*lines, fillvalue="")]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in lines
    )
