"""What a job would make and cost, before any video is made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gait2vid.backends import Backend
from gait2vid.backends.vace import MODELS, VaceBackend, diffused_frames
from gait2vid.camera import HEIGHT, WIDTH
from gait2vid.scene import MAX_FRAMES, VIDEO_FPS
from synthgait_data.info import format_size

PAPER_SECONDS = 585  # for each video kept, with the 14B model on an L40S
# A frame of 832×480 with its share of the sample's other members. Diffusion's is the official release's
# 6.5 MB over a full clip; the others were measured on laboratory walks of about two seconds.
FRAME_BYTES = {"vace": 6.5e6 / MAX_FRAMES, "render": 5500, "depth": 2400}
# The transformer's width, the width of its feed-forward layers, and its blocks with the control branch's.
SHAPES = {MODELS["14b"]: (5120, 13824, 48), MODELS["1.3b"]: (1536, 8960, 45)}


class PlannedVideo(NamedTuple):
    split: str
    view: str
    walk: str
    frames: int
    width: int
    height: int


@dataclass(frozen=True)
class Plan:
    """Printing it gives a summary."""

    backend: Backend
    videos: Sequence[PlannedVideo]

    @property
    def disk_bytes(self) -> int:
        pixels = sum(video.frames * video.width * video.height for video in self.videos)
        return round(FRAME_BYTES.get(self.backend.name, FRAME_BYTES["vace"]) * pixels / (WIDTH * HEIGHT))

    @property
    def gpu_hours(self) -> float:
        """On an L40S: the paper's time, scaled by the arithmetic in each clip and by the number of steps."""
        if not isinstance(self.backend, VaceBackend):
            return 0.0
        work = sum(
            _operations(self.backend, video.frames, video.width, video.height) for video in self.videos
        )
        return work / _operations(VaceBackend(), MAX_FRAMES, WIDTH, HEIGHT) * PAPER_SECONDS / 3600

    def __str__(self) -> str:
        walks = len({video.walk for video in self.videos})
        minutes = sum(video.frames for video in self.videos) / VIDEO_FPS / 60
        counts = Counter((video.split, video.view) for video in self.videos)
        lines = [
            f"{len(self.videos):,} videos of {walks:,} walks, {minutes:,.1f} minutes in all, "
            f"by the {self.backend.name} backend",
            *(f"  {split:12}{view:8}{count:8,}" for (split, view), count in sorted(counts.items())),
            f"Disk: about {format_size(self.disk_bytes)}",
            f"GPU-hours: about {self.gpu_hours:,.2f} on an L40S, scaled from the paper's {PAPER_SECONDS} s "
            "for each video kept, with its step cache and its rejections"
            if self.gpu_hours
            else "GPU-hours: 0",
        ]
        return "\n".join(lines)


def _operations(backend: VaceBackend, frames: int, width: int, height: int) -> float:
    """Multiplications in the linear layers and in self-attention. An unknown model counts as the 14B."""
    channels, hidden, blocks = SHAPES.get(backend.source, SHAPES[MODELS["14b"]])
    tokens = (diffused_frames(frames) + 3) // 4 * (width // 16) * (height // 16)
    per_token = 6 * channels**2 + 2 * channels * hidden + 2 * channels * tokens
    return float(backend.steps * (2 if backend.guidance > 1 else 1) * blocks * tokens * per_token)
