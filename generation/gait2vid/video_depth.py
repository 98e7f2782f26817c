"""Depth estimated from a video that has no motion with it, and made steady over time.

A model that sees one frame at a time gives each its own scale and offset, and its own small errors. As
control, that flicker would move the generated camera. The real camera stands still, so the background
is used to put all frames on one scale, and is then given one depth for the whole clip.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter

from gait2vid.pretrained import best_device, loading, public_name
from synthgait_data.errors import require_extra

BATCH_FRAMES = 4
COLOUR_CHANGE = 20  # grey levels from a pixel's usual colour, beyond which it shows something that moves
DEPTH_CHANGE = 0.1  # likewise, as a share of the background's range of inverse depth
EDGE_PIXELS = 5


@dataclass(frozen=True)
class DepthEstimator:
    model: str = "depth-anything/Depth-Anything-V2-Small-hf"
    """The Hub id or folder of a Depth Anything model, for relative or metric depth."""

    @property
    def name(self) -> str:
        return public_name(self.model)

    def check(self) -> None:
        _load(self.model)

    def inverse_depth(self, frames: np.ndarray) -> np.ndarray:
        """float32 (T, H, W), larger where nearer and on one unknown scale, from uint8 RGB (T, H, W, 3)."""
        import torch

        processor, network = _load(self.model)
        estimates = np.empty(frames.shape[:3], np.float32)
        for start in range(0, len(frames), BATCH_FRAMES):
            batch = slice(start, start + BATCH_FRAMES)
            pixels = processor(list(frames[batch]), return_tensors="pt")["pixel_values"]
            with torch.inference_mode():
                maps = network(pixels.to(network.device)).predicted_depth[:, None]
                if network.config.depth_estimation_type == "metric":
                    maps = 1 / maps.clamp(min=0.1)
                resized = torch.nn.functional.interpolate(maps, frames.shape[1:3], mode="bilinear")
            estimates[batch] = resized[:, 0].cpu().numpy()
        return steady(estimates, frames)


def steady(estimates: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Inverse depth (T, H, W) without flicker, from each frame's own estimate and the RGB frames."""
    usual_colour = np.median(frames, axis=0).astype(np.int16)
    moving = np.stack([np.abs(frame - usual_colour).max(axis=-1) > COLOUR_CHANGE for frame in frames])
    reference = np.median(estimates, axis=0)
    aligned = np.stack([_align(*frame, reference) for frame in zip(estimates, ~moving, strict=True)])
    background = np.median(aligned, axis=0)
    # Clothes of the wall's colour, or a body that covers the same pixels for long, move only in depth.
    least_change = DEPTH_CHANGE * np.ptp(background)
    for frame, changed in zip(aligned, moving, strict=True):
        frame -= background
        changed |= np.abs(frame) > least_change
        # Grown and then blurred, so that the walker keeps an outline and no seam shows around it.
        frame *= uniform_filter(maximum_filter(changed, 2 * EDGE_PIXELS).astype(np.float32), EDGE_PIXELS)
        frame += background
    return aligned


def _align(estimate: np.ndarray, still: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """`estimate` (H, W), scaled and offset to match `reference` on the pixels that are `still`."""
    ours, theirs = (image[::4, ::4][still[::4, ::4]] for image in (estimate, reference))
    if not ours.size:
        return estimate
    kept = np.ones(len(ours), bool)
    for _ in range(3):  # each round drops the worst fifth: parts of the walker that passed for still
        scale = theirs[kept].std() / spread if (spread := ours[kept].std()) else 1
        offset = theirs[kept].mean() - scale * ours[kept].mean()
        misfit = np.abs(scale * ours + offset - theirs)
        kept = misfit <= np.quantile(misfit, 0.8)
    return scale * estimate + offset


@lru_cache(maxsize=1)
def _load(model: str) -> tuple[Any, Any]:
    require_extra("torch", "torch", "transformers")
    from transformers import DepthAnythingForDepthEstimation, DPTImageProcessorPil

    with loading(model, "Videos without motion need it: name another with --depth-model."):
        processor = DPTImageProcessorPil.from_pretrained(model)
        network: Any = DepthAnythingForDepthEstimation.from_pretrained(model, use_safetensors=True)
    return processor, network.to(best_device())
