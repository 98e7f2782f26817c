"""TeaCache (Liu et al., CVPR 2025) for diffusers' VACE transformer.

While the timestep's embedding has changed little, a pass skips every block and adds what the blocks added
last time. diffusers' own first-block cache does not suit VACE: the depth hints are added between blocks,
so a cached pass adds them twice, and the control branch runs all the same.
"""

from contextlib import ExitStack
from typing import Any, Self

import numpy as np
import torch

# TeaCache's published fits for Wan 2.1, from the embedding's relative change to the output's.
FIT_1_3B = (-5.21862437e04, 9.23041404e03, -5.28275948e02, 1.36987616e01, -4.99875664e-02)
FIT_14B = (-3.03318725e05, 4.90537029e04, -2.65530556e03, 5.87365115e01, -3.15583525e-01)
WARM_UP_STEPS = 5  # they lay out the picture, and the fits do not cover them


class StepCache:
    """A context in which `transformer` denoises one clip. Nothing is carried over to the next clip."""

    def __init__(self, transformer: Any, *, threshold: float, steps: int, passes_per_step: int) -> None:
        self._transformer = transformer
        self._blocks = transformer.blocks, transformer.vace_blocks
        self._fit = FIT_1_3B if transformer.config.num_attention_heads == 12 else FIT_14B
        self._threshold, self._steps, self._passes_per_step = threshold, steps, passes_per_step
        self._passes = 0
        self._error = 0.0
        self._skipping = False
        self._embedding = self._tokens = torch.empty(0)
        self._residuals: dict[int, torch.Tensor] = {}  # for the prompt, and for the negative prompt
        self.computed_steps = 0

    def __enter__(self) -> Self:
        model = self._transformer
        self._hooks = ExitStack()
        self._hooks.enter_context(model.patch_embedding.register_forward_hook(self._keep_tokens))
        self._hooks.enter_context(model.condition_embedder.register_forward_hook(self._before_blocks))
        self._hooks.enter_context(model.norm_out.register_forward_pre_hook(self._after_blocks))
        return self

    def __exit__(self, *_: object) -> None:
        self._hooks.close()
        self._transformer.blocks, self._transformer.vace_blocks = self._blocks

    def _keep_tokens(self, _module: object, _inputs: object, patches: torch.Tensor) -> None:
        self._tokens = patches.flatten(2).transpose(1, 2)

    def _before_blocks(self, _module: object, _inputs: object, embeddings: tuple[torch.Tensor, ...]) -> None:
        step, branch = divmod(self._passes, self._passes_per_step)
        if branch == 0:
            self._decide(step, embeddings[1].float())
        if self._skipping:
            self._transformer.blocks = self._transformer.vace_blocks = torch.nn.ModuleList()

    def _decide(self, step: int, embedding: torch.Tensor) -> None:
        self._skipping = False
        if WARM_UP_STEPS <= step < self._steps - 1:
            change = (embedding - self._embedding).abs().mean() / self._embedding.abs().mean()
            # Outside the range they were made on, the fits turn negative, which must not earn more skips.
            self._error += abs(float(np.polyval(self._fit, change.item())))
            self._skipping = self._error < self._threshold
        if not self._skipping:
            self._error = 0.0
            self.computed_steps += 1
        self._embedding = embedding

    def _after_blocks(self, _module: object, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        (tokens,) = inputs
        branch = self._passes % self._passes_per_step
        self._passes += 1
        if not self._skipping:
            self._residuals[branch] = (tokens - self._tokens).to(self._tokens.dtype)
            return tokens
        self._transformer.blocks, self._transformer.vace_blocks = self._blocks
        return tokens + self._residuals[branch]
