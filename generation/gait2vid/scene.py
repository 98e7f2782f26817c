"""What a camera sees of a walk: the posed body over a strip of ground, frame by frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gait2vid.body import Body
from gait2vid.camera import Camera
from gait2vid.motion import Motion
from gait2vid.raster import rasterize
from synthgait_data.gait.skeleton import facing

VIDEO_FPS = 16
MAX_FRAMES = 81
GROUND_WIDTH_M = (2.0, 8.0)
GROUND_OVERHANG_M = 12.0  # beyond each end of the walk


def frames_in(motion: Motion) -> int:
    """How many video frames the whole of it would fill."""
    return int(motion.duration_s * VIDEO_FPS + 1e-6) + 1


@dataclass(frozen=True, eq=False)
class Performance:
    """The part of a walk that is filmed, posed at the video's frame times. Its cameras share it."""

    body: Body
    vertices: np.ndarray  # float32 (T, V, 3), world
    joints: np.ndarray  # (T, 24, 3), world
    start_s: float  # of the first video frame, on the motion's timeline

    @classmethod
    def of(cls, motion: Motion, body: Body, max_frames: int = MAX_FRAMES) -> Self:
        """At true speed: the whole of a short walk, or the middle of a long one."""
        available = frames_in(motion)
        frames = min(available, max_frames)
        start_s = (available - frames) // 2 / VIDEO_FPS
        filmed = motion.resampled(start_s, frames, VIDEO_FPS)
        return cls(body, body.vertices(filmed), body.joints(filmed), start_s)

    @cached_property
    def heading(self) -> float:
        """The way the walker faces on average, in radians from +x towards +y."""
        x, y, _ = facing(self.joints).mean(0)
        return float(np.arctan2(y, x))


@dataclass(frozen=True)
class Ground:
    """A rectangle on the floor (z = 0), which runs along the walk."""

    centre_x: float
    centre_y: float
    heading: float  # radians
    length_m: float
    width_m: float

    @classmethod
    def draw(cls, performance: Performance, rng: np.random.Generator) -> Self:
        axes = _floor_axes(performance.heading)
        path = performance.joints[:, 0, :2] @ axes.T
        x, y = (path.min(0) + path.max(0)) / 2 @ axes
        length, width = np.ptp(path, axis=0) + np.array([2 * GROUND_OVERHANG_M, rng.uniform(*GROUND_WIDTH_M)])
        return cls(float(x), float(y), performance.heading, float(length), float(width))

    def trace(self, camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each pixel's ray meets the endless floor, as three float32 (H, W) arrays.

        They are depth, and metres along and across from the centre. Above the horizon all are infinite.
        """
        rays = camera.rays()
        axes = _floor_axes(self.heading)
        origin = (axes @ (camera.position[:2] - [self.centre_x, self.centre_y])).astype(np.float32)
        falling = rays[..., 2] < 0
        depth = np.float32(-camera.position[2]) / np.where(falling, rays[..., 2], -1)
        along, across = (
            start + depth * (rays[..., 0] * axis[0] + rays[..., 1] * axis[1])
            for start, axis in zip(origin, axes.astype(np.float32), strict=True)
        )
        return (
            np.where(falling, depth, np.inf),
            np.where(falling, along, np.inf),
            np.where(falling, across, np.inf),
        )

    def holds(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        return (np.abs(along) <= self.length_m / 2) & (np.abs(across) <= self.width_m / 2)


def _floor_axes(heading: float) -> np.ndarray:
    return np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])


@dataclass(frozen=True, eq=False)
class Scene:
    performance: Performance
    camera: Camera
    ground: Ground

    @cached_property
    def screen_vertices(self) -> np.ndarray:
        """float32 (T, V, 3): pixel x, pixel y, depth."""
        return self.camera.project(self.performance.vertices)

    @cached_property
    def joints_2d(self) -> np.ndarray:
        """float32 (T, 24, 2), in pixels."""
        return self.camera.project(self.performance.joints)[..., :2].astype(np.float32)

    @cached_property
    def boxes(self) -> np.ndarray:
        """float32 (T, 4): the body's left, top, right and bottom, in pixels."""
        x, y = self.screen_vertices[..., 0], self.screen_vertices[..., 1]
        return np.stack([x.min(1), y.min(1), x.max(1), y.max(1)], axis=1)

    def depth(self) -> np.ndarray:
        """float32 (T, H, W): metres along the camera's axis, infinite where neither body nor ground is."""
        floor, along, across = self.ground.trace(self.camera)
        depth = np.empty((len(self.screen_vertices), *floor.shape), np.float32)
        depth[:] = np.where(self.ground.holds(along, across), floor, np.inf)
        face_ids = np.empty(floor.shape, np.int32)
        for points, frame in zip(self.screen_vertices, depth, strict=True):
            rasterize(points, self.performance.body.faces, frame, face_ids)
        return depth
