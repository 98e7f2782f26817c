"""Training the two generators."""

import os
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from datasets import Dataset, IterableDataset
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn.functional import mse_loss, one_hot, softplus
from torch.nn.utils.parametrizations import spectral_norm

from synthgait_baselines.checkpoint import Weights
from synthgait_baselines.pathology.cycles import ANKLES, CYCLE_BASIS, PHASES, bones
from synthgait_baselines.pathology.generator import (
    CHANNELS,
    ConvolutionalGenerator,
    CycleGenerator,
    GeneratorConfig,
    PGcGAN,
    Preset,
    perceptron,
    with_classes,
)
from synthgait_baselines.pathology.people import Stride
from synthgait_baselines.pathology.sequences import FPS, Walk, Walks
from synthgait_baselines.pathology.task import SkeletonTask
from synthgait_baselines.training.loop import fit
from synthgait_baselines.training.settings import Schedule
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.kinect import JOINTS
from synthgait_data.torch.batches import Batch

SCHEDULES = {
    "default": Schedule(epochs=6, batch_size=64, learning_rate=3e-3, anneal=True, clip_norm=100),
    "paper": Schedule(epochs=14, batch_size=96, learning_rate=3e-3, anneal=True),
}
REVISION = 2  # rises when a preset changes, so that no run or cache mixes two designs


def train_pgcgan(
    data: Dataset | IterableDataset | Walks,
    out: str | os.PathLike[str],
    *,
    preset: Preset = "default",
    epochs: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Train, or resume, in the folder `out`. An epoch is 250 updates."""
    if preset not in SCHEDULES:
        raise SynthGaitError(f"The presets are {' and '.join(SCHEDULES)}, not {preset!r}.")
    usual = SCHEDULES[preset]
    schedule = replace(usual, seed=seed, epochs=usual.epochs if epochs is None else epochs)
    task = AdversarialTask if preset == "paper" else CycleTask
    return fit(task(Walks.read(data), preset, schedule), out)


class _GeneratorTask(SkeletonTask):
    network: Any

    def __init__(self, data: Walks, preset: Preset, schedule: Schedule) -> None:
        super().__init__(data, schedule, {"preset": preset, "revision": REVISION})
        # Only the gaits that it has seen, so that it cannot be asked for another.
        seen, places = np.unique([walk.gait for walk in data.walks], return_inverse=True)
        self._config = GeneratorConfig(preset, tuple(data.gaits[gait] for gait in seen), preset == "default")
        self._classes = one_hot(torch.from_numpy(places)).float()

    def _with(self, helper: nn.Module) -> Any:
        """Build the model, and a network of its generator and a `helper` that only training needs."""
        self.model = model = PGcGAN(self._config)
        self.network = nn.ModuleDict({"generator": model.generator, "helper": helper})
        return model.generator

    def _draw(self) -> Tensor:
        return torch.randint(len(self._classes), (self.schedule.batch_size,))

    def exported(self, weights: Weights) -> Weights:
        return {name: value for name, value in weights.items() if name.startswith("generator.")}


class AdversarialTask(_GeneratorTask):
    """The paper's. Updates take turns: one for the discriminator, then one for the generator."""

    FRAMES, RECONSTRUCTION = ConvolutionalGenerator.FRAMES, 30.0
    betas = (0.5, 0.99)

    def build(self) -> None:
        sizes = (CHANNELS + self._classes.shape[1], 64, 64, 64)
        layers = [
            layer
            for inputs, outputs in pairwise(sizes)
            for layer in (spectral_norm(nn.Conv1d(inputs, outputs, 4, 2, 1)), nn.LeakyReLU(0.2))
        ]
        dense = (nn.Flatten(), nn.Linear(64 * (self.FRAMES // 8), 64), nn.LeakyReLU(0.2), nn.Linear(64, 1))
        self._poses = torch.from_numpy(np.stack([self._aligned(walk) for walk in self.data.walks]))
        self._with(nn.Sequential(*layers, *dense)).scale.fit(self._poses.flatten(0, 1), least=0.01)
        self.network.register_buffer("generators_turn", torch.tensor(True))

    def _aligned(self, walk: Walk) -> np.ndarray:
        """From a stride's start, or the squared error to another sequence would pull to standing still."""
        length, frames = len(walk.pose), walk.cycle.first_frame + np.arange(self.FRAMES)
        stride = min(round(FPS / walk.cycle.strides_per_s), length)
        return walk.pose[np.where(frames < length, frames, length - stride + (frames - length) % stride)]

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        generator, discriminator, numbers = self.network.generator, self.network.helper, self._draw()
        classes = self._classes[numbers]
        real = generator.scale(self._poses[numbers]).flatten(2).mT
        generating = bool(self.network.generators_turn.logical_not_())
        # The optimiser passes over weights that have no gradient.
        with torch.set_grad_enabled(generating):
            fake = generator.scores(torch.randn(real.shape), classes)
        discriminator.requires_grad_(not generating)
        logits = discriminator(with_classes(fake, classes))
        # softplus(-x) is -log sigmoid(x).
        if generating:
            error = mse_loss(fake, partners(fake, real, classes))
            loss = softplus(-logits).sum() + self.RECONSTRUCTION * len(real) * error
        else:
            loss = softplus(logits).sum() + softplus(-discriminator(with_classes(real, classes))).sum()
        discriminator.requires_grad_(True)
        return loss


@torch.no_grad()
def partners(fake: Tensor, real: Tensor, classes: Tensor) -> Tensor:
    """`real` (B, ...), reordered within each class to lie as near to `fake` as it can, one to one.

    The paper does not say which real sequence a drawn one is compared with. An arbitrary one pulls every draw
    to its class's mean.
    """
    costs = torch.cdist(fake.flatten(1), real.flatten(1)).square().nan_to_num()
    return real[linear_sum_assignment(costs.masked_fill(classes @ classes.T == 0, torch.inf))[1]]


class CycleTask(_GeneratorTask):
    """A conditional variational autoencoder of gait cycles. Each error counts in its own deviation."""

    POSITION_M, VELOCITY_M_S, SLIDE_M_S, LOG_RATE, LOG_LENGTH = 0.02, 0.2, 0.1, 0.03, 0.05
    STANCE_M_S = 0.25
    # A gait's signs are in the legs and the trunk's lean, and the sensor mostly guesses the hands.
    SIGNS, GUESSED = ("knee", "ankle", "shoulder", "head"), ("hand", "hand_tip", "thumb")
    INDEPENDENT_PHASES = 2  # errors at neighbouring phases and joints are much the same error

    def build(self) -> None:
        cycles = [walk.cycle for walk in self.data.walks]
        poses = np.stack([cycle.pose for cycle in cycles])
        logs = np.log(
            np.maximum([np.r_[cycle.strides_per_s, cycle.bone_lengths_m] for cycle in cycles], 1e-3)
        )
        parts = np.concatenate([poses[:, :, :1], bones(poses) / np.exp(logs[:, None, 1:, None])], axis=2)
        series = np.linalg.pinv(CYCLE_BASIS.numpy()) @ parts.swapaxes(2, 3).reshape(len(cycles), PHASES, -1)
        self._poses = torch.from_numpy(poses)
        self._emphasis = torch.tensor(
            [
                [3 if name.endswith(self.SIGNS) else 0.3 if name.endswith(self.GUESSED) else 1]
                for name in JOINTS
            ]
        )
        self._descriptions = torch.from_numpy(np.c_[logs, series.reshape(len(cycles), -1)]).float()
        encoder = perceptron(CycleGenerator.SIZE + self._classes.shape[1], 192, 2 * CycleGenerator.LATENT)
        self._with(encoder).scale.fit(self._descriptions, least=1e-3)

    def _encode(self, numbers: Tensor) -> tuple[Tensor, ...]:
        scale = self.network.generator.scale
        scores = (self._descriptions[numbers] - scale.mean) / (scale.deviation + 0.05)
        return self.network.helper(torch.cat([scores, self._classes[numbers]], 1)).chunk(2, 1)

    @torch.no_grad()
    def exported(self, weights: Weights) -> Weights:
        """Drawing from the prior would give too little variety, as the encoded sequences reach beyond it."""
        means, factors = [], []
        for members in self._classes.T:
            mean, log_variance = self._encode(members.nonzero()[:, 0])
            means.append(mean.mean(0))
            factors.append(
                torch.linalg.cholesky(mean.T.cov(correction=0) + log_variance.exp().mean(0).diag())
            )
        fitted = {
            "generator.latent_means": torch.stack(means),
            "generator.latent_factors": torch.stack(factors),
        }
        return super().exported(weights) | fitted

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        generator, numbers = self.network.generator, self._draw()
        classes, wanted, real = self._classes[numbers], self._descriptions[numbers], self._poses[numbers]
        mean, log_variance = self._encode(numbers)
        made = generator.describe(mean + torch.randn_like(mean) * (log_variance / 2).exp(), classes)
        pose = generator.posed(Stride.of(made), CYCLE_BASIS)

        error, made_rate, rate = (pose - real) * self._emphasis, made[:, 0].exp(), wanted[:, 0].exp()
        in_stance = _ankle_velocities(real, rate).norm(dim=-1) < self.STANCE_M_S
        by_phase = (
            _misfit(error[:, :, 1:], self.POSITION_M)
            + _misfit(error[:, :, 0, 2], self.POSITION_M)
            + _misfit(error[:, :, 0, :2], self.VELOCITY_M_S / 4)
            + _misfit(_velocities(error[:, :, 1:], rate), self.VELOCITY_M_S)
            + _misfit(_ankle_velocities(pose, made_rate)[in_stance], self.SLIDE_M_S)
        )
        logs = (made - wanted)[:, : real.shape[2]]
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2
        return (
            by_phase * self.INDEPENDENT_PHASES / PHASES
            + _misfit(logs[:, 0], self.LOG_RATE)
            + _misfit(logs[:, 1:], self.LOG_LENGTH)
            + divergence
        )


def _misfit(errors: Tensor, deviation: float) -> Tensor:
    """Squared near zero and linear beyond, since the sensor sometimes loses a limb."""
    return nn.functional.smooth_l1_loss(errors / deviation, torch.zeros_like(errors), reduction="sum")


def _velocities(cycles: Tensor, strides_per_s: Tensor) -> Tensor:
    """In m/s, of positions (B, PHASES, J, 3)."""
    return (cycles.roll(-1, 1) - cycles.roll(1, 1)) * (strides_per_s * PHASES / 2)[:, None, None, None]


def _ankle_velocities(cycles: Tensor, strides_per_s: Tensor) -> Tensor:
    """(B, PHASES, 2, 2) in m/s, along the floor."""
    return _velocities(cycles[:, :, ANKLES], strides_per_s)[..., :2] + cycles[:, :, :1, :2]
