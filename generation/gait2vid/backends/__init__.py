"""Backends, which turn a scene and a prompt into RGB frames."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from gait2vid.scene import Scene


class Backend(Protocol):
    """Small and picklable: any weights are loaded on first use, once in each process."""

    @property
    def name(self) -> str: ...

    def settings(self) -> dict[str, Any]:
        """What, beside the scene, prompt and seed, decides the frames. It is stored with each sample."""

    def check(self) -> None:
        """Stop with a clear message if this machine cannot run the backend. Loads no weights."""

    def frames(self, scene: Scene, prompt: str, seed: int) -> np.ndarray:
        """uint8 (T, H, W, 3), RGB: one for each of the scene's frames, at its camera's size."""


@runtime_checkable
class ControlBackend(Protocol):
    """A backend that needs only depth, and so can remake a video whose motion is not stored."""

    def frames_from_control(self, control: np.ndarray, prompt: str, seed: int) -> np.ndarray:
        """uint8 (T, H, W, 3), RGB, from depth as `gait2vid.conditioning` encodes it, uint8 (T, H, W)."""
