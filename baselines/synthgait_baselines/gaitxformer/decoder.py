"""The layer in which the six gait queries read the video's tokens."""

import torch
from torch import Tensor, nn

from synthgait_baselines.gaitxformer.config import GaitXFormerConfig


def sinusoid(count: int, channels: int, device: torch.device) -> Tensor:
    """(count, channels): sines in the even channels and cosines in the odd."""
    frequencies = 10000 ** -(torch.arange(0, channels, 2, device=device) / channels)
    angles = torch.arange(count, device=device)[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class QueryLayer(nn.Module):
    """Each residual is normalised after it is added. The `transformer` decoder adds self-attention."""

    def __init__(self, config: GaitXFormerConfig) -> None:
        super().__init__()
        channels, heads, dropout = config.channels, config.decoder_heads, config.dropout
        self.has_self_attention = config.decoder == "transformer"
        if self.has_self_attention:
            self.self_attn = nn.MultiheadAttention(channels, heads, dropout, batch_first=True)
            self.norm0 = nn.LayerNorm(channels)
        self.cross_attn = nn.MultiheadAttention(channels, heads, dropout, batch_first=True)
        self.norm1, self.norm2 = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.ffn = nn.Sequential(
            nn.Linear(channels, 2 * channels),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(2 * channels, channels),
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, queries: Tensor, tokens: Tensor) -> Tensor:
        if self.has_self_attention:
            others = self.self_attn(queries, queries, queries, need_weights=False)[0]
            queries = self.norm0(queries + self.dropout(others))
        seen = self.cross_attn(queries, tokens, tokens, need_weights=False)[0]
        queries = self.norm1(queries + self.dropout(seen))
        return self.norm2(queries + self.dropout(self.ffn(queries)))
