"""Where a model runs, and in which number format."""

import torch

from gait2vid.pretrained import best_device
from synthgait_data.errors import SynthGaitError


def choose_device(name: str | None) -> torch.device:
    try:
        return torch.empty(0, device=name or best_device()).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SynthGaitError(f"The device {name} cannot be used here. Try --device cpu.") from error


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
