"""Learning from cohorts of very different sizes: equal shares of each batch, and PCGrad between them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from synthgait_data.errors import SynthGaitError
from synthgait_data.torch.batches import Batch
from synthgait_data.torch.order import epoch_order


class BalancedBatches:
    """Each batch has `cohorts`: as many keys of each. A small cohort is gone through again, shuffled anew."""

    def __init__(self, cohorts: Sequence[Sequence[str]], batch_size: int, seed: int) -> None:
        if batch_size < len(cohorts):
            raise SynthGaitError(
                f"--batch-size {batch_size} cannot hold a sample of each of {len(cohorts)} cohorts."
            )
        self._cohorts, self._each, self._seed, self._step = cohorts, batch_size // len(cohorts), seed, 0
        self._order = lru_cache(len(cohorts) + 1)(epoch_order)
        self.batches_per_epoch = math.ceil(sum(map(len, cohorts)) / batch_size)

    @property
    def epoch(self) -> int:
        return self._step // self.batches_per_epoch

    def __iter__(self) -> Iterator[Batch]:
        for step in range(self._step, (self.epoch + 1) * self.batches_per_epoch):
            self._step = step + 1
            places = range(step * self._each, (step + 1) * self._each)
            yield {"cohorts": [[self._key(keys, place) for place in places] for keys in self._cohorts]}

    def _key(self, keys: Sequence[str], place: int) -> str:
        passes, position = divmod(place, len(keys))
        return keys[self._order(len(keys), self._seed, passes)[position]]

    def state_dict(self) -> dict[str, Any]:
        return {"step": self._step}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._step = state["step"]


def pcgrad(gradients: Tensor) -> Tensor:
    """(K, P) to their sum (P,), after each has lost the part that opposes another (Yu et al., 2020)."""
    projected = gradients.clone()
    for number, gradient in enumerate(projected):
        for other in torch.randperm(len(gradients)).tolist():
            if other != number:
                opposed = (gradient @ gradients[other]).clamp_max(0)
                gradient -= opposed / gradients[other].square().sum().clamp_min(1e-20) * gradients[other]
    return projected.sum(0)


def reconciled(losses: Sequence[Tensor], parameters: Sequence[Tensor]) -> Tensor:
    """A loss whose value is the sum of `losses`, and whose gradient is PCGrad's."""

    def flat(tensors: Sequence[Tensor]) -> Tensor:
        return torch.cat([tensor.flatten() for tensor in tensors])

    direction = pcgrad(torch.stack([flat(torch.autograd.grad(loss, parameters)) for loss in losses]))
    weights = flat(parameters)
    return torch.stack(list(losses)).sum().detach() + (weights - weights.detach()) @ direction
