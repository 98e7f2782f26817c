"""The light, and the still picture behind the walker: a path, the floor around it, and a room or a street."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from gait2vid.backends.render.outfit import random_colour
from gait2vid.scene import Scene


@dataclass(frozen=True)
class Light:
    direction: np.ndarray  # (3,) unit vector towards the light, in the world
    sun: np.ndarray  # (3,) RGB gain of direct light
    ambient: np.ndarray  # (3,)

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        azimuth, elevation = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(35, 80))
        direction = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
        tint, direct = 1 + rng.uniform(-0.06, 0.12) * np.array([1, 0, -1]), rng.uniform(0.2, 0.55)
        return cls(direction, direct * tint, (rng.uniform(1.0, 1.2) - direct) / tint**0.5)

    @property
    def on_floor(self) -> np.ndarray:
        return self.ambient + self.sun * self.direction[2]

    @property
    def shadow(self) -> np.ndarray:
        """(3,) the share of the floor's light that is left in a shadow."""
        return self.ambient / self.on_floor


def paint_surroundings(scene: Scene, light: Light, rng: np.random.Generator) -> np.ndarray:
    """uint8 (H, W, 3). Nothing in it can hide the walker: the wall is a ring around walk and camera alike."""
    camera, ground = scene.camera, scene.ground
    depth, along, across = (np.minimum(values, 1e4) for values in ground.trace(camera))
    noise = Noise(rng)

    # Every pixel is a palette entry times a brightness.
    palette = np.array(
        [
            random_colour(rng, 0.5, (0.3, 0.7)),  # floor
            random_colour(rng, 0.25, (0.35, 0.8)),  # path
            random_colour(rng, 0.3, (0.35, 0.5)) * [1.2, 1.4, 1.7],  # sky
            random_colour(rng, 0.4, (0.15, 0.9)),  # windows
            *(random_colour(rng, 0.35, (0.4, 0.9)) for _ in range(8)),  # walls
        ],
        np.float32,
    )
    on_path = ground.holds(along, across)
    material = on_path.astype(np.uint8)
    tile_m = rng.uniform(0.3, 1.2) * np.array([rng.choice([1, 4]), 1], np.float32)
    u, v = along / float(tile_m[0]), across / float(tile_m[1])
    tiles = noise(np.floor(u) * 37, np.floor(v) * 59) - 2.5 * (
        (u - np.floor(u) < 0.04) | (v - np.floor(v) < 0.04)
    )
    detail = noise(along * 40, across * 40) + on_path * tiles * rng.uniform(0, 1.2)
    # Detail fades with distance, where it would only alias.
    brightness = 1 + 0.07 * noise(along * 3, across * 3) + 0.06 * detail / (1 + (depth / 14) ** 2)

    rays = camera.rays()
    level = np.hypot(rays[..., 0], rays[..., 1])
    path = scene.performance.joints[:, 0, :2]
    radius_m = float(np.linalg.norm(path - camera.position[:2], axis=1).max() + rng.uniform(2, 10))
    wall = depth * level > radius_m
    rays, level = rays[wall], level[wall]
    around = np.arctan2(rays[:, 1], rays[:, 0]) * radius_m / rng.uniform(2, 6)  # in widths of one building
    up_m = float(camera.position[2]) + rays[:, 2] / level * radius_m
    building = np.floor(around).astype(int) % 64
    indoors = rng.random() < 0.5
    sky = up_m > (np.inf if indoors else rng.uniform(0.8, 7, 64)[building])
    bays = around * rng.integers(1, 4, 64)[building]
    window = (np.abs(bays % 1 - 0.5) < rng.uniform(0, 0.35, 64)[building]) & (np.abs(up_m % 3 - 1.6) < 0.6)
    material[wall] = np.where(sky, 2, np.where(window, 3, 4 + building % (2 if indoors else 8)))
    texture = 0.03 * noise(around * np.where(sky, 3, 30), up_m * np.where(sky, 2, 12))
    brightness[wall] = 1 + texture - 0.3 * (up_m < 0.12)

    picture = np.take(palette * light.on_floor.astype(np.float32), material, axis=0) * brightness[..., None]
    return np.clip(picture, 0, 255).astype(np.uint8)


class Noise:
    """Smooth noise of about unit size, with features some two units wide."""

    def __init__(self, rng: np.random.Generator) -> None:
        coarse = np.pad(rng.standard_normal((128, 128), np.float32), 2, mode="wrap")  # so that it tiles
        fine = Image.fromarray(coarse).resize((1024, 1024), Image.Resampling.BICUBIC, box=(2, 2, 130, 130))
        self.table = np.asarray(fine).ravel()

    def __call__(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        column, row = (np.floor(4 * w).astype(np.int32) & 1023 for w in (u, v))
        return self.table.take(row * 1024 + column)
