"""The first layer: normalised video (B, 3, T, H, W) to a grid of tokens (B, times, rows, columns, D)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgait_baselines.gaitxformer.config import GaitXFormerConfig
from synthgait_data.errors import SynthGaitError

TUBELET = (2, 16, 16)
FRAME_CHANNELS = (32, 64, 96)
DILATIONS = (1, 1, 2, 4)
ROUND_FRAMES = 16


class PatchStem(nn.Module):
    def __init__(self, config: GaitXFormerConfig) -> None:
        super().__init__()
        self.proj = nn.Conv3d(3, config.channels, TUBELET, TUBELET)

    def forward(self, video: Tensor) -> Tensor:
        # The same sum as the convolution's, as one matrix product, which is quicker on every device.
        for axis, size in enumerate(TUBELET, 2):
            video = video.unfold(axis, size, size)
        patches = video.permute(0, 2, 3, 4, 1, 5, 6, 7).flatten(4)
        return functional.linear(patches, self.proj.weight.flatten(1), self.proj.bias)


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size % 2, bias=False)
    return [layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class ConvolutionalStem(nn.Module):
    """For learning from a few thousand clips with no pretrained weights, which patches cannot."""

    def __init__(self, config: GaitXFormerConfig) -> None:
        super().__init__()
        self.size, channels = (config.height, config.width), config.channels
        layers = _convolution(3, FRAME_CHANNELS[0], 4, 4)
        for inputs, outputs in pairwise(FRAME_CHANNELS):
            layers += [*_convolution(inputs, inputs, 3, 1), *_convolution(inputs, outputs, 3, 2)]
        cells = -(-config.height // 16) * -(-config.width // 16)
        self.frame = nn.Sequential(*layers, nn.Flatten(), nn.Linear(cells * FRAME_CHANNELS[-1], channels))
        self.time = nn.ModuleList(
            nn.Sequential(nn.Conv1d(channels, channels, 3, padding="same", dilation=dilation), nn.GELU())
            for dilation in DILATIONS
        )

    def forward(self, video: Tensor) -> Tensor:
        if video.shape[3:] != self.size:
            raise SynthGaitError(f"This model takes frames of {self.size}, not {tuple(video.shape[3:])}.")
        # The blank frames that pad a short clip are left out: they would be a third of the work.
        sampled = video[..., ::4, ::4].flatten(3)
        shown = (sampled != sampled[..., :1]).any(3).any(1)
        shown[:, 0] = True
        clips, frames = shown.nonzero(as_tuple=True)
        # Some repeat, to make a round number: oneDNN builds its kernels anew for each batch size.
        order = torch.arange(len(clips) + -len(clips) % ROUND_FRAMES, device=video.device) % len(clips)
        features = self.frame(video.movedim(1, -1)[clips[order], frames[order]].movedim(-1, 1))[: len(clips)]
        x = features.new_zeros(*shown.shape, features.shape[1]).index_put((clips, frames), features).mT
        for layer in self.time:
            x = x + layer(x) * shown[:, None]
        return x.transpose(1, 2)[:, :, None, None]
