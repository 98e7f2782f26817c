"""The commands that train, evaluate and run the baselines. Each imports its libraries only when it runs."""

from collections.abc import Callable

from synthgait_baselines.commands.evaluation import evaluate, pd4t
from synthgait_baselines.commands.pathology import sample, structure
from synthgait_baselines.commands.prediction import app, predict
from synthgait_baselines.commands.training import train

COMMANDS: list[Callable[..., object]] = [train, evaluate, pd4t, predict, app, sample, structure]
