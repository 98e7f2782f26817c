"""Finding people in frames, for datasets that store no boxes."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numpy as np
from PIL import Image

from synthgait_data.errors import SourceError, require_extra

DETR_REPO = "facebook/detr-resnet-50"
_MIN_CONFIDENCE = 0.7
_SHORT_SIDE, _MAX_LONG_SIDE = 480, 960
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Detector(Protocol):
    @property
    def name(self) -> str:
        """Detections are cached under it, so it must change whenever they would."""

    def __call__(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each uint8 RGB frame (H, W, 3), its people as (N, 5): x0, y0, x1, y1 in pixels, confidence."""


@dataclass(frozen=True)
class Detr:
    """DETR with a ResNet-50 backbone (Apache 2.0, 167 MB), fetched from the Hub on first use."""

    device: str = "cpu"

    @property
    def name(self) -> str:
        return f"{DETR_REPO} at {_SHORT_SIDE} px above {_MIN_CONFIDENCE}"

    def __call__(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        require_extra("torch", "torch", "transformers")
        with _loading:
            model = _load_detr(self.device)
        return [self._detect(model, frame) for frame in frames]

    def _detect(self, model: Any, frame: np.ndarray) -> np.ndarray:
        import torch

        height, width, _ = frame.shape
        scale = min(_SHORT_SIDE / min(height, width), _MAX_LONG_SIDE / max(height, width))
        size = max(32, round(width * scale)), max(32, round(height * scale))
        resized = np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR))
        pixels = torch.from_numpy(((resized / 255 - IMAGENET_MEAN) / IMAGENET_STD).astype(np.float32))
        with torch.inference_mode():
            output = model(pixel_values=pixels[None].permute(0, 3, 1, 2).to(self.device))
        confidence = output.logits[0].softmax(-1)[:, model.config.label2id["person"]].cpu().numpy()
        centres, sizes = np.hsplit(output.pred_boxes[0].cpu().numpy(), 2)
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]) * [width, height, width, height]
        return np.column_stack([boxes, confidence])[confidence >= _MIN_CONFIDENCE]


_loading = threading.Lock()


@cache
def _load_detr(device: str) -> Any:
    """The checkpoint names timm's ResNet. transformers' own is the same network under other names."""
    import httpx2
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    try:
        settings, _ = DetrConfig.get_config_dict(DETR_REPO)
        weights = load_file(hf_hub_download(DETR_REPO, "model.safetensors"))
    except (OSError, httpx2.HTTPError) as error:
        raise SourceError(
            f"This dataset stores no person boxes, and the detector {DETR_REPO} cannot be fetched. "
            f'Run `hf download {DETR_REPO}` while online, or use crop="frame".'
        ) from error
    del settings["backbone"]
    config = DetrConfig(**settings, backbone_config=ResNetConfig())
    state = {_renamed(name): tensor for name, tensor in weights.items() if "num_batches_tracked" not in name}
    # Building the model draws random numbers, which must not shift a seeded training run.
    with torch.random.fork_rng(devices=[]):
        loaded: Any = DetrForObjectDetection.from_pretrained(
            None, config=config, state_dict=state, output_loading_info=True
        )
    model, report = loaded
    if any(report.values()):
        raise SourceError(f"The weights of {DETR_REPO} do not fit this version of transformers: {report}")
    return model.eval().to(device, memory_format=torch.channels_last)


def _renamed(name: str) -> str:
    prefix = "model.backbone.conv_encoder.model."
    if not name.startswith(prefix):
        return name
    kinds = {"conv": "convolution", "bn": "normalization"}
    name = name.removeprefix(prefix)
    name = re.sub(r"^(conv|bn)1\.", lambda m: f"embedder.embedder.{kinds[m[1]]}.", name)
    name = re.sub(r"^layer(\d)\.", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.", name)
    name = re.sub(r"\.(conv|bn)(\d)\.", lambda m: f".layer.{int(m[2]) - 1}.{kinds[m[1]]}.", name)
    name = name.replace("downsample.0", "shortcut.convolution").replace(
        "downsample.1", "shortcut.normalization"
    )
    return prefix + name
