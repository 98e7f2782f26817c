"""Run by torchrun, with the arguments DATASET OUT DEVICE."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

from synthgait_baselines.gaitxformer.presets import PRESETS
from synthgait_baselines.gaitxformer.training import train_gaitxformer
from synthgait_baselines.training.settings import Machine
from synthgait_data import load_dataset
from tests.baselines.interruption import interrupted

splits, out, smoke = load_dataset(sys.argv[1]).values(), Path(sys.argv[2]), PRESETS["smoke"]


def train(name):
    machine = Machine(
        sys.argv[3] == "cpu", "no", 2, fsdp=name.startswith("fsdp"), compile=False, save_every=4
    )
    preset = replace(smoke, model=replace(smoke.model, dropout=0.0))
    train_gaitxformer(*splits, out / name, preset=preset, machine=machine)


for kind in ("ddp", "fsdp"):
    train(kind)
    with interrupted(9):
        train(f"{kind}-resumed")
    train(f"{kind}-resumed")
with interrupted(9, how=lambda: os.kill(os.getpid(), signal.SIGKILL)):
    train("killed")
