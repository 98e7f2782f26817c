"""The commands that build datasets."""

import typer

COMMANDS: list[typer.Typer] = []
