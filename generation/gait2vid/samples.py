"""Making one sample. It is a pure function of its order and of the studio's settings."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gait2vid.backends import Backend
from gait2vid.backends.vace import VaceBackend, check_size
from gait2vid.camera import HEIGHT, WIDTH
from gait2vid.curation import Curator
from gait2vid.footage import Footage, Reshoot, Staged
from gait2vid.scene import VIDEO_FPS
from gait2vid.video_depth import DepthEstimator
from synthgait_data.errors import SynthGaitError
from synthgait_data.shards import Sample
from synthgait_data.video import Detector, Detr, check_video_size, encode_video

SIDE_RANGE = (16, 2048)


def derive_seed(seed: int, name: str) -> int:
    """A seed for one named thing, which does not depend on what else the job holds."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest()[:4]) >> 1


@dataclass(frozen=True)
class Order:
    draft: Sample
    """The sample to be. It has its motion, or in place of that the video which it is made from."""
    prompt: str
    seed: int
    attempt: int = 0
    """How many candidates were rejected before this one."""

    @property
    def candidate_seed(self) -> int:
        """Each attempt has new noise. The camera follows from `seed`, and stays."""
        return derive_seed(self.seed, f"attempt {self.attempt}") if self.attempt else self.seed


@dataclass(frozen=True)
class Rejection:
    key: str
    attempt: int
    seed: int
    prompt: str
    reasons: list[str]
    scores: dict[str, float | None]


@dataclass(frozen=True)
class Studio:
    """Everything that a job's samples share. It is small and picklable; weights load where it is used."""

    backend: Backend
    curator: Curator | None = None
    body_path: Path | None = None
    size: tuple[int, int] = (WIDTH, HEIGHT)
    """Width and height for the cameras that are drawn. A stored camera keeps its own."""
    depth_estimator: DepthEstimator | None = None
    """For drafts that have no motion."""
    detector: Detector = field(default_factory=Detr)
    """Finds the walker in those, for curation."""

    def __post_init__(self) -> None:
        if isinstance(self.backend, str):
            raise SynthGaitError(
                "backend takes an object such as RenderBackend() or VaceBackend(), not a name."
            )
        if not SIDE_RANGE[0] <= min(self.size) <= max(self.size) <= SIDE_RANGE[1]:
            raise SynthGaitError(f"Each side of --size must be {SIDE_RANGE[0]} to {SIDE_RANGE[1]} pixels.")
        (check_size if isinstance(self.backend, VaceBackend) else check_video_size)(*self.size)

    @property
    def needs_gpu(self) -> bool:
        return isinstance(self.backend, VaceBackend) and self.backend.device.startswith("cuda")

    def settings(self) -> dict[str, Any]:
        return {
            "backend": [self.backend.name, self.backend.settings()],
            "curation": self.curator and self.curator.settings(),
            "size": self.size,
            "depth_model": self.depth_estimator and self.depth_estimator.name,
        }

    def check(self) -> None:
        for part in (self.backend, self.curator and self.curator.estimator, self.depth_estimator):
            if part:
                part.check()

    def make(self, order: Order) -> Sample | Rejection:
        """One candidate: the finished sample, or why curation turned it down."""
        draft, seed = order.draft, order.candidate_seed
        footage = self._footage(order)
        frames = footage.frames(self.backend, order.prompt, seed)
        if frames.shape != footage.shape:
            raise SynthGaitError(f"the backend gave frames {frames.shape} for a scene of {footage.shape}.")
        metadata = {
            **draft.metadata,
            **footage.metadata(),
            "backend": self.backend.name,
            "backend_settings": self.backend.settings(),
            "prompt": order.prompt,
            "seed": seed,
        }
        if curator := self.curator:
            scores = curator.score(frames, *footage.expected_pose(curator.estimator))
            if reasons := curator.limits.broken_by(scores):
                return Rejection(draft.key, order.attempt, seed, order.prompt, reasons, scores)
            metadata |= {**scores, "pose_model": curator.estimator.name, "rejected_before": order.attempt}
        video = encode_video(frames, fps=VIDEO_FPS)
        return replace(draft, video=video, metadata=metadata, arrays=footage.arrays())

    def _footage(self, order: Order) -> Footage:
        if order.draft.smpl is not None:
            return Staged.of(order.draft, order.seed, self.body_path, self.size)
        return Reshoot.of(order.draft, self.depth_estimator or DepthEstimator(), self.detector)
