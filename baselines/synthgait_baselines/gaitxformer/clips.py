"""The loader, set to give the clips that one model takes."""

from typing import Any

import torch

from synthgait_baselines.gaitxformer.config import GaitXFormerConfig
from synthgait_baselines.rows import Rows
from synthgait_data.torch import Loader, loader
from synthgait_data.video import Detr


def clip_loader(
    rows: Rows, config: GaitXFormerConfig, device: torch.device, workers: int, **options: Any
) -> Loader:
    return loader(
        rows,
        num_workers=workers,
        num_frames=config.num_frames,
        size=(config.height, config.width),
        detector=Detr("cpu" if workers else str(device)),  # a forked worker cannot use the GPU
        pin_memory=device.type == "cuda",
        **options,
    )
