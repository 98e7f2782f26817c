"""Train a baseline on the rendered set, and score it on the held-out subjects.

    python benchmarks/rendered_set.py SET --mocap FOLDER
    python benchmarks/baselines_accuracy.py small|adapter SET OUT
    python benchmarks/baselines_accuracy.py stt SET OUT [EPOCHS BATCH_SIZE]

Model walkers and recorded ones are scored apart. The held-out subjects choose nothing: STT stops early
on a tenth of the training subjects. If OUT holds the finished run, it is only scored.
"""

import logging
import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from synthgait_baselines import GaitXFormer, evaluate
from synthgait_baselines.adapter.corruption import write_corrupted
from synthgait_baselines.adapter.training import train_adapter
from synthgait_baselines.evaluation.meshes import MeshFolder
from synthgait_baselines.evaluation.methods import MethodOptions
from synthgait_baselines.gaitxformer.speed import FastModel
from synthgait_baselines.gaitxformer.training import train_gaitxformer
from synthgait_baselines.prediction.predictor import LARGEST_MIRROR_GAP
from synthgait_baselines.stt.training import SCHEDULE, train_stt
from synthgait_data import load_dataset
from synthgait_data.torch import loader

logging.basicConfig(format="%(message)s")
logging.getLogger("synthgait_baselines").setLevel(logging.INFO)
kind, folder, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
train, held_out = load_dataset(folder / ("clips" if kind == "small" else "videos")).values()
method, options, start = out, MethodOptions(), time.perf_counter()

if kind == "small":
    train_gaitxformer(train, held_out, out, preset="small")
elif kind == "stt":
    stopping = set(sorted(set(train["subject"]))[::10])
    parts = (
        train.filter(lambda s, wanted=wanted: (s in stopping) == wanted, input_columns="subject")
        for wanted in (0, 1)
    )
    epochs, batch_size = map(int, sys.argv[4:] or (SCHEDULE.epochs, SCHEDULE.batch_size))
    train_stt(*parts, out, schedule=replace(SCHEDULE, epochs=epochs, batch_size=batch_size))
else:
    method, options = folder / "corrupted", MethodOptions(up="z", adapter=out)
    # The three views of a walk have one motion, so the training rows need only one of them.
    train = train.filter(lambda view: view == "side", input_columns="view")
    train = train.map(lambda subject: {"cohort": subject.partition("-")[0]}, input_columns="subject")
    if not method.exists():
        write_corrupted(train, method, seed=0)
        write_corrupted(held_out, method, seed=1)
    train_adapter(train, None, out, estimates=MeshFolder(method, up="z"))

usage = resource.getrusage(resource.RUSAGE_SELF)
print(f"Trained in {time.perf_counter() - start:.0f} s, and {usage.ru_utime + usage.ru_stime:.0f} CPU s")
for prefix in ("", "model", "mocap"):
    rows = held_out.filter(lambda subject, prefix=prefix: subject.startswith(prefix), input_columns="subject")
    print(f"\n=== {prefix or 'all'} walkers\n{evaluate(method, rows, options=options)}")

if kind == "small":
    fast, found = FastModel(GaitXFormer.from_pretrained(out)), []
    for batch in loader(held_out, batch_size=32, size=(96, 64)):
        plain, mirrored = (fast.estimate(video)[:, 0] for video in (batch["video"], batch["video"].flip(-1)))
        found.append([plain - batch["labels"][:, 0].numpy(), plain - mirrored])
    errors, gaps = np.abs(np.hstack(found))
    print("\n=== the mirror check of `predict`")
    for name, own in (
        ("pass", errors[gaps <= LARGEST_MIRROR_GAP]),
        ("fail", errors[gaps > LARGEST_MIRROR_GAP]),
    ):
        print(f"{len(own)} {name}: cadence MAE {own.mean():.1f}, and {(own > 10).sum()} errors over 10")
