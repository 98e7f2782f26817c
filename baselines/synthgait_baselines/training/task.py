"""What the loop needs to know of a model and its data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor, nn

from synthgait_baselines.checkpoint import Baseline, Weights
from synthgait_baselines.evaluation.protocol import preferred_scores
from synthgait_baselines.labels import LabelScale, squared_errors
from synthgait_baselines.rows import Rows, check_keys, column, describe, label_array
from synthgait_baselines.training.settings import Machine, Schedule
from synthgait_data.errors import SynthGaitError
from synthgait_data.torch import Loader
from synthgait_data.torch.batches import Batch


class Batches(Protocol):
    """As `Loader`: each pass is the rest of an epoch, and the state is plain JSON."""

    @property
    def epoch(self) -> int: ...

    @property
    def batches_per_epoch(self) -> int: ...

    def __iter__(self) -> Iterator[Batch]: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...


class Task(ABC):
    model: Baseline
    """What is stored as the run's result."""
    network: nn.Module
    """What is trained: the model, or something that holds it."""
    betas = (0.9, 0.999)
    """Adam's."""
    saves_frozen_weights = False
    """In the resume state. Not needed where `start` builds them again as they were."""

    def __init__(self, train: Rows, validation: Rows | None, schedule: Schedule, machine: Machine) -> None:
        self.train, self.validation, self.schedule, self.machine = train, validation, schedule, machine
        if validation is not None:
            for name in ("subject", "walk"):
                if both := set(column(train, name)) & set(column(validation, name)) - {None}:
                    raise SynthGaitError(
                        f"The {name} {min(both)} is in the training and the validation rows."
                    )
            check_keys(validation)

    def identity(self) -> dict[str, Any]:
        """Beside the schedule, all that a resumed run must share with the one before. JSON values."""
        return {
            "data": describe(self.train),
            "validation_data": self.validation and describe(self.validation),
        }

    @abstractmethod
    def start(self, accelerator: Accelerator, batch_size: int) -> Batches:
        """Build `model` and `network`, and return this process's training batches."""

    def blocks(self) -> Sequence[nn.Module]:
        """The repeated layers, each of which is compiled and sharded as one."""
        return ()

    @abstractmethod
    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        """Summed over the batch, so that it does not matter how an update's samples are dealt out."""

    @abstractmethod
    def validate(self, network: nn.Module) -> dict[str, float | None]:
        """Figures on the validation rows, among them `loss`. Every process calls it, and gets the same."""

    def exported(self, weights: Weights) -> Weights:
        """The model's weights, from the network's."""
        return weights


class Regression(Task):
    """A task whose network gives the six labels as z-scores."""

    held_out: Loader
    """Batches of the validation rows, as many on each process."""

    def __init__(self, train: Rows, validation: Rows | None, schedule: Schedule, machine: Machine) -> None:
        super().__init__(train, validation, schedule, machine)
        self.scale = LabelScale.of(train)

    @abstractmethod
    def scores(self, network: nn.Module, batch: Batch) -> Tensor:
        """(B, 6)."""

    def label_loss(self, scores: Tensor, batch: Batch) -> Tensor:
        targets = self.scale.to_scores(batch["labels"]).to(scores.device, non_blocking=True)
        return squared_errors(scores, targets).mean(1).sum()

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        return self.label_loss(self.scores(network, batch), batch)

    def validate(self, network: nn.Module) -> dict[str, float | None]:
        return self.figures(self.held_out_estimates(network))

    def held_out_estimates(self, network: nn.Module) -> np.ndarray:
        """(N, 6) in the labels' units, in the order of the validation rows."""
        assert self.validation is not None
        own = [
            pair
            for batch in self.held_out
            for pair in zip(batch["key"], self.scale.to_units(self.scores(network, batch)), strict=True)
        ]
        found = dict(gather_object(own))
        return np.array([found[key] for key in column(self.validation, "key")])

    def label_losses(self, estimates: np.ndarray) -> np.ndarray:
        """(6,): the mean squared error of the z-scores, to which a missing label adds nothing."""
        assert self.validation is not None
        errors = (estimates - label_array(self.validation)) / self.scale.deviation
        return np.nansum(errors**2, axis=0) / len(errors)

    def figures(self, estimates: np.ndarray) -> dict[str, float | None]:
        assert self.validation is not None
        return {
            "loss": float(self.label_losses(estimates).mean()),
            **preferred_scores(self.validation, estimates),
        }
