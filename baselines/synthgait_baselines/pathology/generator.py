"""The generators: the paper's, and ours, which draws a gait cycle and walks it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from synthgait_baselines.checkpoint import Baseline
from synthgait_baselines.pathology import people
from synthgait_baselines.pathology.cycles import TERMS, fourier_basis
from synthgait_baselines.pathology.people import PARTS, Stride, new_person
from synthgait_baselines.pathology.sequences import FEWEST_FRAMES, FPS, Walk, body_centred, in_world
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.kinect import JOINTS, PARENTS

Preset = Literal["default", "paper"]
CHANNELS = 3 * len(JOINTS)
MOST_FRAMES = 60 * FPS

# CHAINS[j, b]: whether bone b lies between the pelvis and joint j. Bone b ends at joint b + 1.
CHAINS = torch.eye(len(JOINTS))[:, 1:]
for _ in JOINTS:
    CHAINS[1:] = torch.eye(len(JOINTS) - 1) + CHAINS[list(PARENTS[1:])]


class Scale(nn.Module):
    """Each value's mean and deviation in the training data."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("deviation", torch.ones(shape))

    def fit(self, values: Tensor, least: float) -> None:
        self.mean, self.deviation = values.mean(0), values.std(0, correction=0) + least

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.deviation

    def undo(self, scores: Tensor) -> Tensor:
        return scores * self.deviation + self.mean


class ConvolutionalGenerator(nn.Module):
    """The paper's: noise shaped like a sequence is encoded, joined with the class, and decoded."""

    FRAMES = 60
    NOISE = (CHANNELS, FRAMES)

    def __init__(self, classes: int, width: int = 64, latent: int = 32) -> None:
        super().__init__()
        self.scale = Scale(len(JOINTS), 3)
        self.encoder = nn.Sequential(
            *(nn.Conv1d(CHANNELS, latent, 4, 4), nn.ReLU()),
            *(nn.Conv1d(latent, latent, self.FRAMES // 4), nn.BatchNorm1d(latent)),
        )
        self.decoder = nn.Sequential(nn.ConvTranspose1d(latent + classes, width, self.FRAMES // 4))
        for _ in range(2):
            self.decoder.extend([nn.BatchNorm1d(width), nn.ReLU(), nn.Upsample(scale_factor=2)])
            self.decoder.append(nn.Conv1d(width, width, 5, padding=2))
        self.decoder.extend([nn.ReLU(), nn.Conv1d(width, CHANNELS, 1)])

    def scores(self, noise: Tensor, classes: Tensor) -> Tensor:
        """Standardised poses (B, 75, FRAMES), from noise of that shape and one-hot `classes` (B, C)."""
        return self.decoder(with_classes(self.encoder(noise), 3 * classes))

    def forward(self, noise: Tensor, classes: Tensor, frames: int) -> Tensor:
        if frames > self.FRAMES:
            raise SynthGaitError(f"The paper's generator gives at most {self.FRAMES} frames, not {frames}.")
        return self.scale.undo(self.scores(noise, classes)[..., :frames].mT.unflatten(2, (-1, 3)))


def with_classes(sequence: Tensor, classes: Tensor) -> Tensor:
    return torch.cat([sequence, classes[..., None].expand(-1, -1, sequence.shape[2])], 1)


class CycleGenerator(nn.Module):
    """Decodes a latent and the class to a *description*: a stride's rate, 24 bone lengths (both as
    logarithms), and a Fourier series for the pelvis and for each bone's direction."""

    FRAMES = 120  # by default
    LATENT, SIZE = 24, len(JOINTS) + TERMS * CHANNELS
    # The legs' latent, the first frame's phase, the other parts' latents, and the person.
    NOISE_SIZES = (LATENT, 2, 2 * LATENT, people.NOISE)
    NOISE = (sum(NOISE_SIZES),)
    latent_means: Tensor
    latent_factors: Tensor

    def __init__(self, classes: int, new_people: bool, width: int = 192) -> None:
        super().__init__()
        self.new_people = new_people
        self.scale = Scale(self.SIZE)
        self.decoder = perceptron(self.LATENT + classes, width, self.SIZE)
        # For each gait, the Gaussian that its training sequences were encoded to.
        self.register_buffer("latent_means", torch.zeros(classes, self.LATENT))
        self.register_buffer("latent_factors", torch.zeros(classes, self.LATENT, self.LATENT))

    def describe(self, latent: Tensor, classes: Tensor) -> Tensor:
        return self.scale.undo(self.decoder(torch.cat([latent, classes], -1)))

    @staticmethod
    def posed(stride: Stride, basis: Tensor) -> Tensor:
        """Poses (B, T, 25, 3) at the phases of `basis` (B or 1, T, TERMS)."""
        # Joints last: torch is several times slower along a last axis of three.
        values = (basis @ stride.series.flatten(2)).unflatten(2, (3, -1))
        # Not `normalize`, whose norm along a middle axis took most of the time of sampling.
        scales = (values[..., 1:].square().sum(2, keepdim=True) + 1e-24).rsqrt()
        bones = values[..., 1:] * (scales * stride.log_lengths.exp()[:, None, None])
        return torch.cat([values[..., :1], bones @ CHAINS[1:].T], 3).mT

    def forward(self, noise: Tensor, classes: Tensor, frames: int) -> Tensor:
        gaits = classes.argmax(1)
        legs, start, others, person = noise.split(self.NOISE_SIZES, 1)
        scores = torch.cat([legs, others], 1).unflatten(1, (len(PARTS), -1))
        latents = self.latent_means[gaits, None] + scores @ self.latent_factors[gaits].mT
        donors = self.describe(latents, classes[:, None].expand(-1, len(PARTS), -1))
        if self.new_people:
            stride = new_person(Stride.of(donors), Stride.of(self.scale.deviation), person)
        else:
            stride = Stride.of(donors[:, 0])
        strides = stride.log_rate.exp() * torch.arange(frames) / FPS
        return self.posed(stride, fourier_basis(torch.atan2(*start.split(1, 1)) + 2 * torch.pi * strides))


def perceptron(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, outputs)
    )


@dataclass(frozen=True)
class GeneratorConfig:
    preset: Preset
    gaits: tuple[str, ...]
    new_people: bool = False
    """Whether the default preset recombines its draws."""


class PGcGAN(Baseline):
    kind = "pgcgan"
    config_type = GeneratorConfig
    paper = '"PGcGAN: Pathological Gait-Conditioned GAN for Human Gait Synthesis", or is our variant of it'

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__(config)
        self.generator = (
            ConvolutionalGenerator(len(config.gaits))
            if config.preset == "paper"
            else CycleGenerator(len(config.gaits), config.new_people)
        )

    @torch.no_grad()
    def sample(
        self, gait: str, numbers: int | range, *, frames: int | None = None, seed: int = 0
    ) -> np.ndarray:
        """World joints, float32 (N, frames, 25, 3), in metres at 30 fps, walking along +y with z up.

        Sequence number n of a gait and seed is the same, to rounding, whatever is drawn with it.
        """
        if gait not in (gaits := self.config.gaits):
            raise SynthGaitError(f"This model has no gait {gait!r}. Its gaits are: {', '.join(gaits)}.")
        frames = self.generator.FRAMES if frames is None else frames
        numbers = numbers if isinstance(numbers, range) else range(numbers)
        if not (FEWEST_FRAMES <= frames <= MOST_FRAMES and len(numbers) and seed >= 0):
            raise SynthGaitError(
                f"Ask for one or more sequences of {FEWEST_FRAMES} to {MOST_FRAMES} frames, seeded from 0."
            )
        shape, index = self.generator.NOISE, gaits.index(gait)
        noise = [np.random.default_rng([seed, index, n]).standard_normal(shape, np.float32) for n in numbers]
        classes = one_hot(torch.tensor([index]), len(gaits)).float()
        chunks = torch.from_numpy(np.stack(noise)).split(64)
        poses = (self.generator(chunk, classes.expand(len(chunk), -1), frames) for chunk in chunks)
        return torch.cat([in_world(pose) for pose in poses]).numpy()

    def imitate(self, walks: Sequence[Walk], gaits: Sequence[str], seed: int) -> list[Walk]:
        """As many of each gait as `walks` has. `gaits` names their classes."""
        return [
            Walk(body_centred(joints), gait)
            for gait, count in sorted(Counter(walk.gait for walk in walks).items())
            for joints in self.sample(gaits[gait], count, seed=seed)
        ]
