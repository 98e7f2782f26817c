"""The `synthgait` command. Packages add their commands through the `synthgait.commands` entry point.

Command modules import heavy libraries inside their functions, which keeps `--help` instant.
"""

import logging
import sys
from importlib.metadata import entry_points

import typer

from synthgait_data.errors import SynthGaitError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Load, stream and regenerate labelled gait video.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for entry in entry_points(group="synthgait.commands"):
        for command in entry.load().COMMANDS:
            if isinstance(command, typer.Typer):
                app.add_typer(command)
            else:
                app.command()(command)
    return app


def main() -> None:
    for package in ("synthgait_data", "gait2vid", "synthgait_builders", "synthgait_baselines"):
        logger = logging.getLogger(package)
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    try:
        build_app()(prog_name="synthgait")
    except (SynthGaitError, OSError) as error:
        sys.exit(f"error: {error}")
