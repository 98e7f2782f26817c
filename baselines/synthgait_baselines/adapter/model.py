"""The adapter: it refines pose and shape, and scales the distance travelled within bounds."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from scipy.spatial.transform import Rotation
from smplx.lbs import batch_rodrigues
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from gait2vid.body.model import NUM_BETAS
from gait2vid.motion import FPS, Motion
from synthgait_baselines.checkpoint import Baseline
from synthgait_data.errors import SynthGaitError

_INPUTS = 24 * 6 + 3 + NUM_BETAS
_LONGEST_DILATION = 1024
_TURN_RAD = 0.2  # a correction for an output of 1, which keeps the first updates small


@dataclass(frozen=True)
class AdapterConfig:
    body_model: str
    channels: int = 224
    dilations: tuple[int, ...] | list[int] = (1, 2, 4, 8, 16)
    largest_scale: float = 1.5
    """The distance is multiplied by no more than this, and divided by no more."""

    def __post_init__(self) -> None:
        if not (
            all(1 <= step <= _LONGEST_DILATION for step in self.dilations) and 1 <= self.largest_scale < 100
        ):
            raise SynthGaitError(
                f"dilations must be from 1 to {_LONGEST_DILATION} frames, and largest_scale from 1 to 100."
            )


class Motions(NamedTuple):
    """A batch at 30 Hz, padded to its longest."""

    rotations: Tensor
    """(B, T, 24, 3, 3)."""
    path: Tensor
    """(B, T, 3): metres from the first frame."""
    betas: Tensor
    """(B, 10)."""
    present: Tensor
    """(B, T): 1 for a frame and 0 for padding."""

    @classmethod
    def of(cls, motions: list[Motion], device: torch.device) -> "Motions":
        def padded(arrays: list) -> Tensor:
            return pad_sequence([torch.tensor(array).float() for array in arrays], batch_first=True).to(
                device
            )

        return cls(
            _matrices(padded([motion.poses for motion in motions])),
            padded([motion.trans - motion.trans[0] for motion in motions]),
            padded([motion.betas for motion in motions]),
            padded([[1] * len(motion.poses) for motion in motions]),
        )

    def mean(self, values: Tensor) -> Tensor:
        """(B, T, C) to (B, C), over each motion's own frames."""
        return (values * self.present[..., None]).sum(1) / self.present.sum(1, keepdim=True)


def _matrices(rotvecs: Tensor) -> Tensor:
    return batch_rodrigues(rotvecs.reshape(-1, 3)).view(*rotvecs.shape, 3)


def at_30_hz(motion: Motion) -> Motion:
    return motion.resampled(0, int(motion.duration_s * FPS + 1e-6) + 1, FPS)


class _Layer(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.over_time = nn.Conv1d(channels, channels, 3, padding="same", dilation=dilation)
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(channels, channels))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        # Padding is zeroed, so that a motion comes out the same in any batch.
        return x + self.mix(self.over_time((self.norm(x) * present[..., None]).mT).mT)


class Adapter(Baseline):
    kind, config_type = "adapter", AdapterConfig
    config: AdapterConfig

    def __init__(self, config: AdapterConfig) -> None:
        super().__init__(config)
        self.embedding = nn.Linear(_INPUTS, config.channels)
        self.layers = nn.ModuleList(_Layer(config.channels, dilation) for dilation in config.dilations)
        self.head = nn.Linear(config.channels, 23 * 3 + NUM_BETAS + 1)
        # It starts as the identity.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, motions: Motions) -> Motions:
        """The root's rotation is left as it is."""
        velocity = motions.path.diff(dim=1, prepend=motions.path[:, :1]) * FPS
        shape = motions.betas[:, None].expand(-1, velocity.shape[1], -1)
        x = self.embedding(torch.cat([motions.rotations[..., :2].flatten(2), velocity, shape], dim=2))
        for layer in self.layers:
            x = layer(x, motions.present)
        turns, reshaping, scaling = self.head(x).split([23 * 3, NUM_BETAS, 1], dim=2)
        limbs = motions.rotations[:, :, 1:] @ _matrices(_TURN_RAD * turns.unflatten(2, (23, 3)))
        scale = (math.log(self.config.largest_scale) * motions.mean(scaling).tanh()).exp()
        return Motions(
            torch.cat([motions.rotations[:, :, :1], limbs], dim=2),
            motions.path * torch.cat([scale, scale, torch.ones_like(scale)], dim=1)[:, None],
            motions.betas + motions.mean(reshaping),
            motions.present,
        )

    @torch.no_grad()
    def refine(self, motion: Motion) -> Motion:
        """A motion from `MeshFolder`, refined and at 30 Hz."""
        if motion.body_model != self.config.body_model:
            raise SynthGaitError(
                f"This adapter was trained on the body {self.config.body_model}, not {motion.body_model}. "
                "Choose it with --body."
            )
        motion = at_30_hz(motion)
        rotations, path, betas, _ = (
            part[0].cpu().double().numpy() for part in self(Motions.of([motion], self.device))
        )
        poses = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_rotvec().reshape(-1, 24, 3)
        return replace(motion, poses=poses, trans=motion.trans[0] + path, betas=betas)
