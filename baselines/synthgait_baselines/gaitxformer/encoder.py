"""V-JEPA 2's video transformer, under the names of its checkpoint."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from synthgait_baselines.gaitxformer.config import GaitXFormerConfig
from synthgait_baselines.gaitxformer.stems import ConvolutionalStem, PatchStem

NORM_EPS = 1e-6


def rotary_tables(grid: torch.Size, head_size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Cosines and signed sines (L, 1, 1, head_size) for tokens on a (time, row, column) grid.

    Each axis takes a third of the channels. V-JEPA 2 tiles the frequencies, where pairs of channels would
    need them interleaved. That is not a true rotation, but it is what the weights were trained with.
    """
    half = head_size // 3 // 2
    frequencies = 10000 ** -(torch.arange(half, device=device) / half)
    positions = torch.cartesian_prod(*(torch.arange(size, device=device) for size in grid))
    angles = (positions[..., None] * frequencies.repeat(2)).flatten(1)
    angles = functional.pad(angles, (0, head_size - 6 * half))[:, None, None]
    signs = torch.arange(head_size, device=device) % 2 * 2 - 1
    return angles.cos(), angles.sin() * signs


def rotate(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    even, odd = x.unflatten(-1, (-1, 2)).unbind(-1)
    swapped = torch.stack([odd, even], dim=-1).flatten(-2)
    return torch.addcmul(x * cosines.to(x.dtype), swapped, sines.to(x.dtype))


class Attention(nn.Module):
    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(channels, 3 * channels)
        self.proj = nn.Linear(channels, channels)
        self.attend: Callable[..., Tensor] = functional.scaled_dot_product_attention

    def forward(self, x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        queries_and_keys, values = self.qkv(x).unflatten(-1, (3, self.heads, -1)).split([2, 1], dim=2)
        queries, keys = rotate(queries_and_keys, cosines, sines).unbind(2)
        attended = self.attend(*(part.transpose(1, 2) for part in (queries, keys, values.squeeze(2))))
        return self.proj(attended.transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(channels, 4 * channels)
        self.fc2 = nn.Linear(4 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(functional.gelu(self.fc1(x)))


class Block(nn.Module):
    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(channels, NORM_EPS)
        self.attn = Attention(channels, heads)
        self.norm2 = nn.LayerNorm(channels, NORM_EPS)
        self.mlp = Mlp(channels)

    def forward(self, x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        x = x + self.attn(self.norm1(x), cosines, sines)
        return x + self.mlp(self.norm2(x))


class Encoder(nn.Module):
    def __init__(self, config: GaitXFormerConfig) -> None:
        super().__init__()
        self.head_size = config.channels // config.heads
        self.patch_embed = PatchStem(config) if config.stem == "patches" else ConvolutionalStem(config)
        self.blocks = nn.ModuleList(Block(config.channels, config.heads) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.channels, NORM_EPS)
        self.checkpoint_activations = False

    def attend_with(self, kernel: Callable[..., Tensor]) -> None:
        """Replace torch's `scaled_dot_product_attention` by a function that computes the same."""
        for module in self.modules():
            if isinstance(module, Attention):
                module.attend = kernel

    def forward(self, video: Tensor) -> Tensor:
        """Normalised (B, 3, T, H, W) to tokens (B, L, D), in the order of time, row and column."""
        patches = self.patch_embed(video)
        tables = rotary_tables(patches.shape[1:4], self.head_size, video.device)
        # The sum along the residual path stays in float32 under autocast.
        x = patches.flatten(1, 3).to(self.norm.weight.dtype)
        for block in self.blocks:
            if self.checkpoint_activations and torch.is_grad_enabled():
                x = checkpoint(block, x, *tables, use_reentrant=False)
            else:
                x = block(x, *tables)
        return self.norm(x)
