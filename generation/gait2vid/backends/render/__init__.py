"""The `render` backend: the scene's own mesh, shaded on the CPU. Exact, and plainly not diffusion."""

import logging
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from gait2vid.backends.render.outfit import draw_outfit
from gait2vid.backends.render.shading import draw_body, draw_shadow
from gait2vid.backends.render.surroundings import Light, paint_surroundings
from gait2vid.scene import Scene

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RenderBackend:
    name = "render"

    def settings(self) -> dict[str, Any]:
        return {"depicts_prompt": False}

    def check(self) -> None:
        logger.info("The render backend does not depict prompts: each is recorded, and only seeds the look.")

    def frames(self, scene: Scene, prompt: str, seed: int) -> np.ndarray:
        rng = np.random.default_rng([seed, zlib.crc32(prompt.encode())])
        body, camera = scene.performance.body, scene.camera
        light = Light.draw(rng)
        outfit = draw_outfit(body, rng)
        frames = np.empty((len(scene.boxes), camera.height, camera.width, 3), np.uint8)
        frames[:] = paint_surroundings(scene, light, rng)
        to_floor = np.eye(3, dtype=np.float32) - np.outer([0, 0, 1], light.direction / light.direction[2])
        for frame, world, screen in zip(
            frames, scene.performance.vertices, scene.screen_vertices, strict=True
        ):
            draw_shadow(frame, camera.project(world @ to_floor.astype(np.float32)), body.faces, light.shadow)
            draw_body(frame, screen, world, body.faces, *outfit, light.direction, light.sun, light.ambient)
        return frames
