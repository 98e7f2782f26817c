"""The full GaitXFormer's exactness and speed, and the bootstrap's.

    python benchmarks/baselines_speed.py encoder TOKENS.npz   # fetches V-JEPA 2, 1.3 GB
    python benchmarks/baselines_speed.py gpu DATASET          # random weights; DATASET has 256×192 clips
    python benchmarks/baselines_speed.py bootstrap

TOKENS.npz holds tokens of Meta's implementation: `TxHxW`, with their numbers in `TxHxW_rows`.
"""

import gc
import platform
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import torch
from torch.nn import functional

from synthgait_baselines.evaluation.protocol import Protocol
from synthgait_baselines.evaluation.statistics import draw_counts
from synthgait_baselines.gaitxformer.model import GaitXFormer, normalise
from synthgait_baselines.gaitxformer.presets import PRESETS
from synthgait_baselines.gaitxformer.speed import FastModel
from synthgait_baselines.gaitxformer.training import GaitXFormerTask
from synthgait_baselines.training.loop import Trainer, start_accelerator
from synthgait_baselines.training.settings import Machine
from synthgait_data import load_dataset

GPU_BATCH = 8


def reference_input(size: str) -> torch.Tensor:
    frames, height, width = map(int, size.split("x"))
    c, t, y, x = np.ogrid[:3, :frames, :height, :width]
    pixels = np.sin(0.11 * x + 0.37 * t + c) * np.cos(0.07 * y - 0.23 * t) + 0.5 * np.sin(
        0.0013 * x * y + 0.5 * c
    )
    return torch.tensor(pixels, dtype=torch.float32)[None]


def encoder(tokens_path: str) -> None:
    reference = np.load(tokens_path)
    sizes = sorted(
        (name for name in reference if "_" not in name), key=lambda name: reference_input(name).numel()
    )
    print(f"{torch.get_num_threads()} threads")
    for number_format in ("float32", "bfloat16"):
        model = FastModel(GaitXFormer.from_vjepa2(), "cpu", number_format)
        for size in sizes:
            wall, cpu = time.perf_counter(), time.process_time()
            tokens = model.tokens(reference_input(size))[0, reference[f"{size}_rows"]].double()
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            cosines = torch.cosine_similarity(tokens, torch.tensor(reference[size]).double())
            print(
                f"{number_format:9}{size:11} cosine mean {cosines.mean():.6f}, least {cosines.min():.6f}; "
                f"{wall:5.1f} s, {cpu:5.1f} CPU s",
                flush=True,
            )


def gpu_ms(work: Callable[[], object], runs: int = 10) -> float:
    for _ in range(3):
        work()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(runs):
        work()
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / runs


class Theirs(torch.nn.Module):
    """transformers' V-JEPA 2 under our decoder: what one would write without this package."""

    def __init__(self) -> None:
        from transformers import VJEPA2Config, VJEPA2Model

        super().__init__()
        self.encoder = VJEPA2Model(VJEPA2Config()).encoder
        self.head = GaitXFormer(replace(PRESETS["paper"].model, layers=0))

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        return self.head.decode(self.encoder(video.transpose(1, 2)).last_hidden_state)


def eager(model: torch.nn.Module, video: torch.Tensor) -> tuple[float, float]:
    """Inference and a training step, in ms, with PyTorch's defaults under autocast."""
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)

    def forward() -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16):
            return model(normalise(video))

    def step() -> None:
        functional.mse_loss(forward(), video.new_zeros(len(video), 6, dtype=torch.float32)).backward()
        optimizer.step()
        optimizer.zero_grad()

    with torch.no_grad():
        model.eval()
        inference = gpu_ms(forward)
    model.train()
    return inference, gpu_ms(step)


def gpu(dataset: str, workers: int = 8) -> None:
    print(f"{torch.cuda.get_device_name()}, batches of {GPU_BATCH}")
    video = torch.randint(256, (GPU_BATCH, 3, 32, 256, 192), dtype=torch.uint8, device="cuda")
    times = {}
    for name, build in (("eager, transformers' encoder", Theirs), ("eager, our layers", GaitXFormer)):
        with torch.device("cuda"):
            times[name] = eager(build(), video)
        gc.collect()
    with torch.device("cuda"):
        fast = FastModel(GaitXFormer(), compile=True)
    inference = gpu_ms(lambda: fast.estimate(video))

    preset = replace(
        PRESETS["paper"], encoder=None, schedule=replace(PRESETS["paper"].schedule, batch_size=GPU_BATCH)
    )
    machine = Machine(workers=workers)
    task = GaitXFormerTask(load_dataset(dataset, split="train"), None, preset, machine)
    trainer = Trainer(task, start_accelerator(machine), GPU_BATCH)
    batches = iter(trainer.batches)
    resident = next(batches)
    resident["video"] = resident["video"].cuda()
    step = gpu_ms(lambda: trainer.update([resident]))
    times["ours"] = inference, step
    for name, (own_inference, own_step) in times.items():
        print(
            f"{name:29} inference {own_inference:6.1f} ms ({own_inference / inference:.2f}× ours), "
            f"training step {own_step:6.1f} ms ({own_step / step:.2f}× ours)"
        )
    runs = min(60, trainer.batches.batches_per_epoch - 5)
    fed = gpu_ms(lambda: trainer.update([next(batches)]), runs)
    print(f"Fed by {workers} workers: {fed:.1f} ms a step, which keeps the GPU {step / fed:.1%} busy")


def bootstrap() -> None:
    rng = np.random.default_rng(0)
    views = np.array(list(islice(cycle(["side", "side", "front", "back", *["oblique"] * 4]), 608)))
    reference = rng.normal(size=(608, 6))
    estimates = reference + rng.normal(size=reference.shape)
    wall, cpu = time.perf_counter(), time.process_time()
    Protocol(reference, views, np.arange(608) // 19, draw_counts(32, 10_000, 0)).score(estimates)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"10,000 draws on 608 videos of 32 people, every figure and view: {wall:.2f} s, {cpu:.2f} CPU s")


if __name__ == "__main__":
    print(f"{platform.processor() or platform.machine()}, torch {torch.__version__}")
    {"encoder": encoder, "gpu": gpu, "bootstrap": bootstrap}[sys.argv[1]](*sys.argv[2:])
