"""The `depth` backend: the conditioning video itself, for other video models to work from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gait2vid.conditioning import as_rgb, encode_depth
from gait2vid.scene import Scene


@dataclass(frozen=True)
class DepthBackend:
    name = "depth"

    def settings(self) -> dict[str, Any]:
        return {"depicts_prompt": False, "encoding": "inverse depth, nearest white, one range for the clip"}

    def check(self) -> None:
        pass

    def frames(self, scene: Scene, prompt: str, seed: int) -> np.ndarray:
        return as_rgb(encode_depth(scene.depth()))

    def frames_from_control(self, control: np.ndarray, prompt: str, seed: int) -> np.ndarray:
        return as_rgb(control)
