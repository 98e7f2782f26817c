"""The demo command."""

from pathlib import Path
from typing import Annotated

import typer

from gait2vid.extras import require_generation


def demo(
    out: Annotated[
        Path | None,
        typer.Option(help='A new or empty folder. By default, where load_dataset("synthgait-demo") looks.'),
    ] = None,
) -> None:
    """Generate a small dataset from built-in walks, load it, stream it, and draw a contact sheet."""
    require_generation()
    from gait2vid.demo import run_demo

    run_demo(out)
