"""The commands that train, evaluate and run the baselines."""

import typer

COMMANDS: list[typer.Typer] = []
