"""What a new video is made from: a motion in front of a camera, or an earlier video of the walk."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from gait2vid.backends import Backend, ControlBackend
from gait2vid.body import Body, load_body
from gait2vid.camera import HEIGHT, WIDTH, YAW_DEG, Camera, draw_camera
from gait2vid.conditioning import encode_inverse_depth
from gait2vid.curation import PoseEstimator
from gait2vid.curation.fidelity import SMPL_LIMB_JOINTS
from gait2vid.motion import Motion
from gait2vid.scene import MAX_FRAMES, VIDEO_FPS, Ground, Performance, Scene
from gait2vid.video_depth import DepthEstimator
from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.shards import Sample
from synthgait_data.video import Detector, VideoReader, crop_clip
from synthgait_data.video.tracking import fill_gaps

MAX_SOURCE_PIXELS = 1280 * 720  # the most that Wan was trained on


class Footage(Protocol):
    @property
    def shape(self) -> tuple[int, ...]:
        """(T, H, W, 3) of the video to make."""

    def frames(self, backend: Backend, prompt: str, seed: int) -> np.ndarray: ...

    def expected_pose(self, estimator: PoseEstimator) -> tuple[np.ndarray, np.ndarray]:
        """The limb joints (T, 12, 2) and the boxes (T, 4) that the new video should show, in pixels."""

    def metadata(self) -> dict[str, Any]: ...

    def arrays(self) -> dict[str, np.ndarray]: ...


def stage(
    performance: Performance, view: str | None, seed: int, size: tuple[int, int] = (WIDTH, HEIGHT)
) -> Scene:
    if view is None or view not in (*YAW_DEG, "random"):
        raise SynthGaitError(f"cameras are drawn for front, back, side and random views, not for {view}.")
    rng = np.random.default_rng(seed)
    camera = draw_camera(view, performance.heading, performance.vertices.reshape(-1, 3), rng, size)
    return Scene(performance, camera, Ground.draw(performance, rng))


@dataclass(frozen=True)
class Staged:
    scene: Scene

    @classmethod
    def of(cls, draft: Sample, seed: int, body_path: Path | None, size: tuple[int, int]) -> Self:
        """With the draft's camera and ground where it has them, and otherwise with ones drawn from `seed`."""
        performance = _performance(draft.smpl or {}, load_body(body_path))
        camera, ground = draft.metadata.get("camera"), draft.metadata.get("ground")
        if not camera:
            return cls(stage(performance, draft.view, seed, size))
        floor = Ground(**ground) if ground else Ground.draw(performance, np.random.default_rng(seed))
        return cls(Scene(performance, Camera.from_json(camera), floor))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.scene.performance.joints), self.scene.camera.height, self.scene.camera.width, 3

    def frames(self, backend: Backend, prompt: str, seed: int) -> np.ndarray:
        return backend.frames(self.scene, prompt, seed)

    def expected_pose(self, estimator: PoseEstimator) -> tuple[np.ndarray, np.ndarray]:
        return self.scene.joints_2d[:, SMPL_LIMB_JOINTS], self.scene.boxes

    def metadata(self) -> dict[str, Any]:
        return {
            "depth_source": "motion",
            "body_model": self.scene.performance.body.name,
            "camera": self.scene.camera.to_json(),
            "ground": asdict(self.scene.ground),
            "video_start_s": self.scene.performance.start_s,
        }

    def arrays(self) -> dict[str, np.ndarray]:
        return {"boxes": self.scene.boxes, "joints_2d": self.scene.joints_2d}


_latest: dict[str, Performance] = {}


def _performance(smpl: dict[str, np.ndarray], body: Body) -> Performance:
    """A walk's views come one after another, so the latest posed mesh is kept for the next."""
    key = cache_key(body.name, *(array.tobytes() for array in smpl.values()))
    if (performance := _latest.get(key)) is None:
        _latest.clear()
        performance = _latest[key] = Performance.of(Motion.from_arrays(smpl), body)
    return performance


@dataclass(frozen=True, eq=False)
class Reshoot:
    """The new video follows the old one frame for frame, so whatever described that one still holds."""

    parent: Sample
    pixels: np.ndarray  # uint8 (T, H, W, 3)
    depth_estimator: DepthEstimator
    detector: Detector

    @classmethod
    def of(cls, draft: Sample, depth_estimator: DepthEstimator, detector: Detector) -> Self:
        with VideoReader(draft.video, "its video") as reader:
            (width, height), count = reader.size, len(reader)
            on_time = np.allclose(reader.times, np.arange(count) / VIDEO_FPS, atol=0.002)
            if not on_time or count > MAX_FRAMES or width * height > MAX_SOURCE_PIXELS:
                raise SynthGaitError(
                    f"it has no motion, and its video is {count} frames of {width}×{height} at "
                    f"{reader.fps:g} fps. Depth is estimated for up to {MAX_FRAMES} frames of up to "
                    f"1280×720, at a steady {VIDEO_FPS} fps."
                )
            return cls(draft, reader.frames(), depth_estimator, detector)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    def frames(self, backend: Backend, prompt: str, seed: int) -> np.ndarray:
        control = encode_inverse_depth(self.depth_estimator.inverse_depth(self.pixels))
        return needing_only_depth(backend).frames_from_control(control, prompt, seed)

    def expected_pose(self, estimator: PoseEstimator) -> tuple[np.ndarray, np.ndarray]:
        """With no joints to project, the old video's own pose stands in for them."""
        with VideoReader(self.parent.video, "its video") as reader:
            clip = crop_clip(reader, boxes=self.parent.arrays.get("boxes"), detector=self.detector)
            boxes = None if clip.boxes is None else fill_gaps(clip.times, clip.boxes, reader.times)
        assert boxes is not None  # `crop_clip` has raised if there is nobody
        return estimator.joints(self.pixels, boxes)[..., :2], boxes

    def metadata(self) -> dict[str, Any]:
        return {"depth_source": "estimated", "depth_model": self.depth_estimator.name}

    def arrays(self) -> dict[str, np.ndarray]:
        return self.parent.arrays


def needing_only_depth(backend: Backend) -> ControlBackend:
    if not isinstance(backend, ControlBackend):
        raise SynthGaitError(
            f"The {backend.name} backend draws a body, and these rows store no motion for it. "
            "Use --backend vace, which works from depth estimated from the videos, "
            "or --backend depth to export that depth."
        )
    return backend
