"""The commands of Gait2Vid. Each imports its heavy libraries only when it runs."""

from gait2vid.commands.demo import demo
from gait2vid.commands.mocap import fit, labels, validate
from gait2vid.commands.videos import fidelity, generate, regenerate

COMMANDS = [demo, labels, fit, validate, generate, regenerate, fidelity]
