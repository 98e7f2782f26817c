"""Where a model runs, and in which number format."""

from typing import Literal, get_args

import torch

from gait2vid.pretrained import best_device
from synthgait_data.errors import SynthGaitError

NumberFormat = Literal["auto", "float32", "bfloat16"]


def choose_device(name: str | None) -> torch.device:
    try:
        probe = torch.zeros(1, device=name or best_device())
        probe.item()  # `meta` takes tensors, and holds no numbers
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SynthGaitError(f"The device {name} cannot be used here. Try --device cpu.") from error
    return probe.device


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def choose_format(device: torch.device, wanted: NumberFormat) -> NumberFormat:
    """For inference: `float32` or `bfloat16`."""
    if wanted not in get_args(NumberFormat):
        raise SynthGaitError(f"The precision is one of {', '.join(get_args(NumberFormat))}, not {wanted!r}.")
    if wanted == "bfloat16" and not has_bfloat16(device):
        raise SynthGaitError(f"The device {device} has no bfloat16. Use --precision float32.")
    return "bfloat16" if wanted != "float32" and has_bfloat16(device) else "float32"


def repeatable_parts(batch: torch.Tensor, device: torch.device) -> tuple[torch.Tensor, ...]:
    """On `device`. A CPU gains nothing from a batch, whose size would change each sample's last digits."""
    return batch.to(device).split(1 if device.type == "cpu" else len(batch))
