"""The paper's backend: Wan2.1-VACE, conditioned on depth and a prompt."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from gait2vid.conditioning import encode_depth
from gait2vid.pretrained import ModelError, loading, public_name
from gait2vid.scene import MAX_FRAMES, Scene
from synthgait_data.errors import MissingExtraError, SynthGaitError, require_extra

if TYPE_CHECKING:
    from gait2vid.backends.wan import Wan

MODELS = {"14b": "Wan-AI/Wan2.1-VACE-14B-diffusers", "1.3b": "Wan-AI/Wan2.1-VACE-1.3B-diffusers"}
NEGATIVE_PROMPT = (
    "moving camera, zoom, pan, shaking, cut, several people, crowd, extra legs, missing legs, fused legs, "
    "deformed limbs, sliding feet, walking backwards, still picture, cartoon, painting, mannequin, "
    "blur, overexposure, subtitles, watermark, compression artefacts"
)
SIDE_MULTIPLE = 16  # 8 pixels to a latent, and 2 latents to a token
FRAME_GROUP = 4  # after the first frame, 4 frames to a latent
ADVICE = "Use --backend render to make videos on the CPU, without diffusion."

Offload = Literal["auto", "none", "model", "blocks"]


@dataclass(frozen=True)
class VaceBackend:
    """The defaults are the paper's settings. It does not state the guidance or the shift: those are Wan's."""

    model: str = "14b"
    """`14b`, `1.3b`, or the Hub id or folder of a VACE pipeline in diffusers' layout."""
    steps: int = 50
    guidance: float = 5.0
    flow_shift: float = 3.0
    step_cache: float = 0.3
    """TeaCache's threshold. 0 computes every step."""
    negative_prompt: str = NEGATIVE_PROMPT
    offload: Offload = "auto"
    """What waits in main memory: nothing, each model until it is needed, or each block of the transformer."""
    compile: bool = False
    device: str = "cuda"

    def __post_init__(self) -> None:
        if not (self.steps >= 1 and self.step_cache >= 0 and self.guidance >= 1):
            raise SynthGaitError("--steps and --guidance must be at least 1, and --step-cache at least 0.")
        if self.offload not in get_args(Offload):
            raise SynthGaitError(f"--offload is one of {', '.join(get_args(Offload))}, not {self.offload!r}.")

    @property
    def name(self) -> str:
        return "vace"

    @property
    def source(self) -> str:
        """The Hub id or folder of the weights."""
        return MODELS.get(self.model.lower(), self.model)

    def settings(self) -> dict[str, Any]:
        names = ("steps", "guidance", "flow_shift", "step_cache", "negative_prompt", "compile")
        return {"model": public_name(self.source)} | {name: getattr(self, name) for name in names}

    def check(self) -> None:
        try:
            require_extra("vace", "torch", "diffusers", "transformers", "accelerate", "ftfy")
        except MissingExtraError as error:
            raise ModelError(f"{error}\n{ADVICE}") from None
        import torch

        if self.device.startswith("cuda") and not torch.cuda.is_available():
            raise ModelError(f"The vace backend needs an NVIDIA GPU, and PyTorch finds none here. {ADVICE}")
        from diffusers import DiffusionPipeline

        with loading(self.source, ADVICE):
            found = DiffusionPipeline.load_config(self.source).get("_class_name")
            if found != "WanVACEPipeline":
                raise ValueError(f"it is a {found}, not a WanVACEPipeline")

    def frames(self, scene: Scene, prompt: str, seed: int) -> np.ndarray:
        return self.frames_from_control(encode_depth(scene.depth()), prompt, seed)

    def frames_from_control(self, control: np.ndarray, prompt: str, seed: int) -> np.ndarray:
        """uint8 RGB (T, H, W, 3), frame for frame, from encoded depth, uint8 (T, H, W)."""
        count, height, width = control.shape
        check_size(width, height)
        if not 1 <= count <= MAX_FRAMES:
            raise SynthGaitError(f"VACE makes 1 to {MAX_FRAMES} frames at a time, not {count}.")
        # Given another count, the pipeline rounds it and leaves frames without control. So the last
        # depth frame is held for up to three more, which are then dropped: no frame moves in time.
        padded = np.pad(control, ((0, diffused_frames(count) - count), (0, 0), (0, 0)), mode="edge")
        frames = load(self).generate(padded, prompt, seed)
        if frames.shape != (*padded.shape, 3):
            raise ModelError(f"{self.source} returned frames {frames.shape} for depth {padded.shape}.")
        return frames[:count]


def diffused_frames(count: int) -> int:
    """The least number of the form 4k + 1 that covers `count` frames."""
    return count + (1 - count) % FRAME_GROUP


def check_size(width: int, height: int) -> None:
    """Refuse a size that the pipeline would change, which would make the stored camera wrong."""
    nearest = [max(1, round(side / SIDE_MULTIPLE)) * SIDE_MULTIPLE for side in (width, height)]
    if nearest != [width, height]:
        raise SynthGaitError(
            f"VACE needs sides that are multiples of {SIDE_MULTIPLE}, not {width}×{height}. "
            f"Use {nearest[0]}×{nearest[1]}."
        )


@lru_cache(maxsize=1)
def load(backend: VaceBackend) -> "Wan":
    """This process's copy of the model."""
    backend.check()
    from gait2vid.backends.wan import Wan, load_pipeline

    with loading(backend.source, ADVICE):
        pipeline = load_pipeline(backend.source, backend.device)
    return Wan(pipeline, backend)
