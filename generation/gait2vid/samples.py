"""One walk's videos. Each sample is a pure function of its walk, view, prompt and seed."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gait2vid.backends import Backend
from gait2vid.body import load_body
from gait2vid.camera import draw_camera
from gait2vid.motion import Motion
from gait2vid.scene import VIDEO_FPS, Ground, Performance, Scene
from gait2vid.walks import Walk
from synthgait_data.shards import Sample
from synthgait_data.video import encode_video


@dataclass(frozen=True)
class Shot:
    key: str
    view: str
    prompt: str
    seed: int


@dataclass(frozen=True)
class WalkOrder:
    """A fitted walk and the videos that are wanted of it."""

    walk: str
    subject: str
    split: str
    motion_path: Path
    metadata: dict[str, Any]
    shots: Sequence[Shot]


def derive_seed(seed: int, name: str) -> int:
    """A seed for one named thing, which does not depend on what else the job holds."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest()[:4]) >> 1


def stage(performance: Performance, view: str, seed: int) -> Scene:
    rng = np.random.default_rng(seed)
    camera = draw_camera(view, performance.heading, performance.vertices.reshape(-1, 3), rng)
    return Scene(performance, camera, Ground.draw(performance, rng))


def film(order: WalkOrder, backend: Backend, body_path: Path | None) -> list[Sample]:
    body = load_body(body_path)
    motion = Motion.load(order.motion_path)
    gait = Walk.of(motion, body).gait
    performance = Performance.of(motion, body)
    samples = []
    for shot in order.shots:
        scene = stage(performance, shot.view, shot.seed)
        metadata = {
            **order.metadata,
            "source_start_s": motion.start_s,
            "path": gait.path,
            "fit_error_m": motion.fit_error_m,
            "body_model": body.name,
            "camera": scene.camera.to_json(),
            "ground": asdict(scene.ground),
            "video_start_s": performance.start_s,
            "backend": backend.name,
            "backend_settings": backend.settings(),
            "prompt": shot.prompt,
            "seed": shot.seed,
        }
        samples.append(
            Sample(
                key=shot.key,
                split=order.split,
                view=shot.view,
                walk=order.walk,
                subject=order.subject,
                video=encode_video(backend.frames(scene, shot.prompt, shot.seed), fps=VIDEO_FPS),
                labels=gait.labels,
                left_heel_strikes_s=gait.strikes.left_s.tolist(),
                right_heel_strikes_s=gait.strikes.right_s.tolist(),
                metadata=metadata,
                arrays={"boxes": scene.boxes, "joints_2d": scene.joints_2d},
                smpl=motion.to_arrays(),
            )
        )
    return samples
