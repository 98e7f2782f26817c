"""Static pinhole cameras: the paper's three for each walk, placed so that the whole walker is seen."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gait2vid.raster import project

WIDTH, HEIGHT = 832, 480
PITCH_DEG = (-5.0, 45.0)
FOV_DEG = (40.0, 65.0)  # across the picture's width
MARGIN = (0.04, 0.16)  # share of the half-picture that stays free around the walk
LOWEST_M = 0.4
YAW_DEG = {"front": (0.0,), "back": (180.0,), "side": (90.0, 270.0)}


@dataclass(frozen=True, eq=False)
class Camera:
    """A point's camera coordinates are `rotation @ world + translation`: x right, y down, z ahead.

    Pixel (0, 0) covers the square from (0, 0) to (1, 1).
    """

    intrinsics: np.ndarray  # (3, 3)
    rotation: np.ndarray  # (3, 3)
    translation: np.ndarray  # (3,) metres
    width: int = WIDTH
    height: int = HEIGHT

    @property
    def position(self) -> np.ndarray:
        return -self.rotation.T @ self.translation

    def project(self, points_world: np.ndarray) -> np.ndarray:
        """(..., 3): the pixel's x and y, and the depth along the camera's axis in metres."""
        matrix = self.intrinsics @ np.c_[self.rotation, self.translation]
        return project(points_world.reshape(-1, 3), matrix).reshape(points_world.shape)

    def rays(self) -> np.ndarray:
        """World directions (H, W, 3) through the pixels' centres, scaled to one metre of depth."""
        across, down, ahead = (self.rotation.T @ np.linalg.inv(self.intrinsics)).T.astype(np.float32)
        x, y = (np.arange(size, dtype=np.float32)[:, None] + 0.5 for size in (self.width, self.height))
        # One plane for each coordinate: NumPy is several times slower along a last axis of three.
        planes = np.add((y * down + ahead).T[:, :, None], (x * across).T.copy()[:, None], order="C")
        return np.moveaxis(planes, 0, -1)

    def to_json(self) -> dict[str, Any]:
        return {key: np.asarray(value).tolist() for key, value in vars(self).items()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        arrays = [np.array(fields[key], float) for key in ("intrinsics", "rotation", "translation")]
        return cls(arrays[0], arrays[1], arrays[2], fields["width"], fields["height"])


def draw_views(rng: np.random.Generator) -> tuple[str, str, str]:
    return ("front" if rng.random() < 0.5 else "back"), "side", "random"


def draw_camera(
    view: str,
    heading: float,
    points_world: np.ndarray,
    rng: np.random.Generator,
    size: tuple[int, int] = (WIDTH, HEIGHT),
) -> Camera:
    """A camera that keeps all of `points_world` (N, 3) in the picture.

    `heading` is the direction of the walk, in radians from +x towards +y. `size` is (width, height).
    """
    yaw = heading + np.radians(rng.uniform(0, 360) if view == "random" else rng.choice(YAW_DEG[view]))
    pitch = np.radians(rng.uniform(*PITCH_DEG))
    focal = size[0] / 2 / np.tan(np.radians(rng.uniform(*FOV_DEG)) / 2)
    towards_camera = np.array([np.cos(yaw), np.sin(yaw), 0])
    ahead = -np.cos(pitch) * towards_camera - [0, 0, np.sin(pitch)]
    right = np.cross([0, 0, 1], towards_camera)
    rotation = np.stack([right, np.cross(ahead, right), ahead])

    # Each side of the view is a plane. Slide the four until they touch the points, then stand behind them.
    slopes = np.array(size) / 2 / focal * (1 - rng.uniform(*MARGIN))
    points = points_world @ rotation.T
    high = (points[:, :2] - slopes * points[:, 2:]).max(0)
    low = (points[:, :2] + slopes * points[:, 2:]).min(0)
    position = np.array([*(high + low) / 2, ((low - high) / (2 * slopes)).min()]) @ rotation
    if (lift := LOWEST_M - position[2]) > 0:
        # Backing away along the picture's lower edge raises the camera and loses nothing from view.
        retreat = -(ahead + slopes[1] * rotation[1])
        position += retreat * lift / retreat[2]
    intrinsics = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
    return Camera(intrinsics, rotation, -rotation @ position, *size)
