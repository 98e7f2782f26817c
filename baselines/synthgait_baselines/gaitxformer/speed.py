"""Inference in the quickest way that the hardware has."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from synthgait_baselines.devices import NumberFormat, choose_device, choose_format, repeatable_parts
from synthgait_baselines.gaitxformer.model import GaitXFormer

QUERIES_AT_ONCE = 256
_USUAL_TOKENS = 3072
_GPU_KERNELS = [
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]


def cudnn_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """torch would choose its flash kernel, which does not use Hopper's instructions."""
    with sdpa_kernel(_GPU_KERNELS, set_priority=True):
        return functional.scaled_dot_product_attention(queries, keys, values)


def blockwise_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Plain products that stay in the cache. Without AMX, torch's CPU kernel gains nothing from bfloat16."""
    output = torch.empty_like(queries)
    scaled = queries * queries.shape[-1] ** -0.5
    for head in np.ndindex(queries.shape[:2]):
        own_keys, own_values = keys[head].T.contiguous(), values[head].contiguous()
        for block, result in zip(
            scaled[head].split(QUERIES_AT_ONCE), output[head].split(QUERIES_AT_ONCE), strict=True
        ):
            result.copy_((block @ own_keys).softmax(-1) @ own_values)
    return output


class PackedLinear(nn.Module):
    """A bfloat16 layer in oneDNN's own layout, through the operators that torch.compile uses on a CPU."""

    def __init__(self, layer: nn.Linear, *, gelu: bool = False) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.bfloat16(), _USUAL_TOKENS)
        self._bias = layer.bias.bfloat16()
        self._activation: tuple[str, list, str] = ("gelu", [], "none") if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x.bfloat16(), self._weight, self._bias, *self._activation)


class FastModel:
    """Takes over `model`, and changes its layers for inference.

    `compile` takes some seconds at the first batch of each size, and pays on a GPU after some hundred clips.
    """

    def __init__(
        self,
        model: GaitXFormer,
        device: str | None = None,
        number_format: NumberFormat = "auto",
        compile: bool = False,
    ) -> None:
        self.device = choose_device(device)
        number_format = choose_format(self.device, number_format)
        self.model, self.number_format = model.eval().requires_grad_(False).to(self.device), number_format
        blocks: Any = model.encoder.blocks
        if self.device.type == "cuda":
            model.encoder.attend_with(cudnn_attention)
            for block in blocks:
                if number_format == "bfloat16":
                    block.attn.bfloat16()
                    block.mlp.bfloat16()
                if compile:
                    block.compile()
        elif number_format == "bfloat16":
            if not torch.cpu._is_amx_tile_supported():
                model.encoder.attend_with(blockwise_attention)
            for block in blocks:
                block.attn.qkv, block.attn.proj = PackedLinear(block.attn.qkv), PackedLinear(block.attn.proj)
                block.mlp = nn.Sequential(PackedLinear(block.mlp.fc1, gelu=True), PackedLinear(block.mlp.fc2))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.number_format != "float32")

    @torch.no_grad()
    def tokens(self, normalised: Tensor) -> Tensor:
        with self._autocast():
            return self.model.encoder(normalised.to(self.device))

    def estimate(self, video: Tensor) -> np.ndarray:
        """As `GaitXFormer.estimate`."""
        with self._autocast():
            return np.concatenate(
                [self.model.estimate(part) for part in repeatable_parts(video, self.device)]
            )
