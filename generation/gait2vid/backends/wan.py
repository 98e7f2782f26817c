"""A loaded `WanVACEPipeline`: where its parts live, and how one clip is asked of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from diffusers import UniPCMultistepScheduler, WanVACEPipeline
from diffusers.hooks import apply_group_offloading
from PIL import Image

from gait2vid.backends.step_cache import StepCache
from gait2vid.conditioning import as_rgb
from gait2vid.pretrained import ModelError

if TYPE_CHECKING:
    from gait2vid.backends.vace import Offload, VaceBackend

log = logging.getLogger(__name__)

PROMPT_TOKENS = 512  # the length that Wan was trained with; `encode_prompt` alone would take 226
REMEMBERED_PROMPTS = 1024
WORKING_BYTES = 12 << 30  # of GPU memory beside the weights, for 81 frames of 832×480


def load_pipeline(source: str, device: str) -> Any:
    # The autoencoder loses visible detail in half precision.
    dtype = {"default": torch.float32 if device == "cpu" else torch.bfloat16, "vae": torch.float32}
    return WanVACEPipeline.from_pretrained(source, dtype=dtype, use_safetensors=True)


def choose_offload(free_bytes: int, transformer_bytes: int, other_bytes: int) -> "Offload":
    """The fastest arrangement that fits."""
    room = free_bytes - WORKING_BYTES
    if transformer_bytes + other_bytes <= room:
        return "none"
    return "model" if max(transformer_bytes, other_bytes) <= room else "blocks"


class Wan:
    def __init__(self, pipeline: Any, backend: "VaceBackend") -> None:
        self.pipeline, self._backend = pipeline, backend
        self._device = torch.device(backend.device)
        self._embedding = lru_cache(REMEMBERED_PROMPTS)(self._embed)
        self.computed_steps = 0  # of the last clip; the step cache served the others
        pipeline.scheduler = UniPCMultistepScheduler.from_config(
            pipeline.scheduler.config, flow_shift=backend.flow_shift
        )
        pipeline.set_progress_bar_config(desc="Denoising", leave=False, delay=5, disable=None)
        self.offload = self._fitting_offload() if backend.offload == "auto" else backend.offload
        with self._memory_advice():
            self._place()
        if backend.compile:
            pipeline.transformer.compile_repeated_blocks(dynamic=True)

    def generate(self, control: np.ndarray, prompt: str, seed: int) -> np.ndarray:
        """uint8 RGB (T, H, W, 3) from encoded depth, uint8 (T, H, W), where T is 4k + 1."""
        backend = self._backend
        count, height, width = control.shape
        cache = StepCache(
            self.pipeline.transformer,
            threshold=backend.step_cache,
            steps=backend.steps,
            passes_per_step=2 if backend.guidance > 1 else 1,
        )
        with self._memory_advice(), cache:
            (video,) = self.pipeline(
                video=[Image.fromarray(frame) for frame in as_rgb(control)],
                # White means "generate". Under black, VACE would copy the depth into the video.
                mask=[Image.new("L", (width, height), 255)] * count,
                prompt_embeds=self._padded_embedding(prompt),
                negative_prompt_embeds=self._padded_embedding(backend.negative_prompt),
                height=height,
                width=width,
                num_frames=count,
                num_inference_steps=backend.steps,
                guidance_scale=backend.guidance,
                # Noise drawn on the CPU is the same whichever GPU takes the clip.
                generator=torch.Generator().manual_seed(seed),
                output_type="pt",
            ).frames
        self.computed_steps = cache.computed_steps
        if not video.isfinite().all():
            raise ModelError(f"{backend.source} returned pixels that are not numbers. Check its weights.")
        return (video * 255).round().to(torch.uint8).permute(0, 2, 3, 1).contiguous().cpu().numpy()

    def _padded_embedding(self, prompt: str) -> torch.Tensor:
        tokens = self._embedding(prompt).to(self._device)
        return torch.nn.functional.pad(tokens, (0, 0, 0, PROMPT_TOKENS - len(tokens)))[None]

    @torch.no_grad()
    def _embed(self, prompt: str) -> torch.Tensor:
        """(tokens, width), in main memory and without the zeros that pad it."""
        (tokens,), _ = self.pipeline.encode_prompt(
            prompt, do_classifier_free_guidance=False, max_sequence_length=PROMPT_TOKENS, device=self._device
        )
        tokens = tokens[tokens.any(dim=1)].cpu()
        if len(tokens) == PROMPT_TOKENS:
            log.warning("The model reads only the first %d tokens of the prompt %.60r…", len(tokens), prompt)
        return tokens

    def _fitting_offload(self) -> "Offload":
        if self._device.type != "cuda":
            return "none"
        transformer, *others = (
            sum(weight.nbytes for weight in model.parameters())
            for model in (self.pipeline.transformer, self.pipeline.text_encoder, self.pipeline.vae)
        )
        return choose_offload(torch.cuda.mem_get_info(self._device)[0], transformer, sum(others))

    def _place(self) -> None:
        if self.offload == "none":
            self.pipeline.to(self._device)
        elif self.offload == "model":
            self.pipeline.enable_model_cpu_offload(device=self._device)
        else:
            self.pipeline.vae.to(self._device)
            apply_group_offloading(self.pipeline.text_encoder, self._device, offload_type="leaf_level")
            self.pipeline.transformer.enable_group_offload(
                self._device, num_blocks_per_group=1, use_stream=self._device.type == "cuda"
            )

    @contextmanager
    def _memory_advice(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise ModelError(
                f"The GPU ran out of memory with --offload {self.offload}. "
                "--offload blocks with --model 1.3b needs the least."
            ) from error
