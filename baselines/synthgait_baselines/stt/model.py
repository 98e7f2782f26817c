"""Six independent regressors, each a transformer over a frame's joints and then one over the frames."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgait_baselines.checkpoint import Baseline
from synthgait_data.gait import LABELS

NORM_EPS = 1e-6
HEAD_CHANNELS = 8
_HEAD_START = 4.0
_LEAST_DEVIATION = 0.02  # thigh lengths


@dataclass(frozen=True)
class STTConfig:
    pose_model: str | None = None
    """What found the joints that it was trained on. None stands for the dataset's stored ones."""
    num_frames: int = 81
    joints: int = 25
    joint_channels: int = 12


def _stage(channels: int) -> nn.Module:
    block = nn.TransformerEncoderLayer(
        channels, 2, 2 * channels, 0.0, "gelu", NORM_EPS, batch_first=True, norm_first=True
    )
    return nn.Sequential(block, nn.LayerNorm(channels, NORM_EPS))


class Regressor(nn.Module):
    def __init__(self, config: STTConfig) -> None:
        super().__init__()
        channels = config.joints * config.joint_channels
        self.embedding = nn.Linear(2, config.joint_channels)
        self.joint_positions = nn.Parameter(torch.zeros(config.joints, config.joint_channels))
        self.spatial = _stage(config.joint_channels)
        self.frame_positions = nn.Parameter(torch.zeros(config.num_frames, channels))
        self.temporal = _stage(channels)
        self.frame_weights = nn.Linear(config.num_frames, 1)
        nn.init.constant_(self.frame_weights.weight, 1 / config.num_frames)
        hidden, output = nn.Linear(channels, HEAD_CHANNELS), nn.Linear(HEAD_CHANNELS, 1)
        self.head = nn.Sequential(nn.LayerNorm(channels), hidden, nn.ReLU(), output)
        # Started at zero, all eight units can die in the first updates, and the output is then a constant.
        nn.init.constant_(hidden.bias, _HEAD_START)
        output.bias.data = -_HEAD_START * output.weight.data.sum(1)

    def forward(self, poses: Tensor, places: Tensor) -> Tensor:
        """Frame t of sequence b is `poses[places[b, t]]`."""
        # At twelve channels float32 is the quicker.
        with torch.autocast(poses.device.type, enabled=False):
            embedded = self.spatial(self.embedding(poses) + self.joint_positions).flatten(1)
        frames = self.temporal(functional.embedding(places, embedded) + self.frame_positions)
        pooled = self.frame_weights(frames.transpose(1, 2)).squeeze(2)
        with torch.autocast(poses.device.type, enabled=False):
            return self.head(pooled.float())


class STT(Baseline):
    kind, config_type = "stt", STTConfig
    config: STTConfig
    pose_mean: Tensor
    pose_deviation: Tensor

    def __init__(self, config: STTConfig | None = None) -> None:
        super().__init__(config := config or STTConfig())
        self.regressors = nn.ModuleList(Regressor(config) for _ in LABELS)
        self.register_buffer("pose_mean", torch.zeros(config.joints, 2))
        self.register_buffer("pose_deviation", torch.ones(config.joints, 2))

    def standardise_to(self, joints: Tensor) -> None:
        """From training sequences (N, 81, 25, 2). Otherwise where a joint is would drown how it moves."""
        deviation, self.pose_mean = torch.std_mean(joints[joints.flatten(2).any(2)], dim=0)
        self.pose_deviation = deviation + _LEAST_DEVIATION

    def forward(self, joints: Tensor) -> Tensor:
        """(B, 81, 25, 2) from `sequences.as_sequence` to z-scores (B, 6)."""
        # The frames that pad short clips are all alike, so one stands for them.
        shown = joints.flatten(2).any(2)
        poses = torch.cat(
            [torch.zeros_like(joints[0, :1]), (joints[shown] - self.pose_mean) / self.pose_deviation]
        )
        places = shown.flatten().cumsum(0).view_as(shown) * shown
        return torch.cat([regressor(poses, places) for regressor in self.regressors], dim=1)
