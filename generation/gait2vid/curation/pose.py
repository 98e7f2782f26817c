"""2D pose estimation, for comparing a video with the motion that it should show."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from gait2vid.pretrained import best_device, loading, public_name
from synthgait_data.errors import require_extra

COCO_JOINTS = 17
COCO_LIMB_JOINTS = slice(5, COCO_JOINTS)  # the first five are on the face
BATCH_FRAMES = 16


class PoseEstimator(Protocol):
    """Small and picklable, like a backend."""

    @property
    def name(self) -> str: ...

    def check(self) -> None:
        """Stop with a clear message if the estimator cannot run here."""

    def joints(self, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(T, 12, 3): x and y in pixels and a confidence of 0 to 1, in the order of `SMPL_LIMB_JOINTS`.

        `frames` is uint8 RGB (T, H, W, 3). `boxes` (T, 4) are left, top, right and bottom of where to look.
        """


@dataclass(frozen=True)
class VitPose:
    model: str = "usyd-community/vitpose-base-simple"
    """The Hub id or folder of a ViTPose or ViTPose++ model with COCO's joints."""

    @property
    def name(self) -> str:
        return public_name(self.model)

    def check(self) -> None:
        _load(self.model)

    def joints(self, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        import torch

        processor, network = _load(self.model)
        # The processor takes left, top, width and height, with a pixel's centre at whole numbers.
        regions = np.c_[boxes[:, :2] - 0.5, boxes[:, 2:] - boxes[:, :2]][:, None].tolist()
        found = []
        for start in range(0, len(frames), BATCH_FRAMES):
            batch = slice(start, start + BATCH_FRAMES)
            inputs = processor(list(frames[batch]), boxes=regions[batch], return_tensors="pt")
            pixels = inputs["pixel_values"].to(network.device)
            coco_expert = torch.zeros(len(pixels), dtype=torch.long, device=network.device)
            with torch.inference_mode():
                heatmaps = network(pixels, dataset_index=coco_expert)
            for (person,) in processor.post_process_pose_estimation(heatmaps, boxes=regions[batch]):
                found.append(np.c_[person["keypoints"].numpy() + 0.5, person["scores"].numpy()])
        return np.stack(found)[:, COCO_LIMB_JOINTS]


@lru_cache(maxsize=1)
def _load(model: str) -> tuple[Any, Any]:
    require_extra("torch", "torch", "transformers")
    from transformers import VitPoseForPoseEstimation, VitPoseImageProcessorPil

    with loading(model, "Curation needs it: name another with --pose-model, or pass --no-curate."):
        processor = VitPoseImageProcessorPil.from_pretrained(model)
        network: Any = VitPoseForPoseEstimation.from_pretrained(model, use_safetensors=True)
        if network.config.num_labels != COCO_JOINTS:
            raise ValueError(f"it finds {network.config.num_labels} joints, not COCO's {COCO_JOINTS}")
    return processor, network.to(best_device())
