"""What the skeleton trainers share: data in memory, from which each update draws at random."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from accelerate import Accelerator
from torch import nn

from synthgait_baselines.pathology.sequences import Walks
from synthgait_baselines.training.settings import Machine, Schedule
from synthgait_baselines.training.task import Task
from synthgait_data.errors import SynthGaitError
from synthgait_data.splits import natural_order
from synthgait_data.torch.batches import Batch

UPDATES_PER_EPOCH = 250
MACHINE = Machine(cpu=True, precision="no")  # the models are too small to gain from more


@dataclass
class Turns:
    """Empty batches. The loop seeds each update, so what a task draws in it survives a resume."""

    batches_per_epoch: int
    epoch: int = 0
    position: int = 0

    def __iter__(self) -> Iterator[Batch]:
        while self.position < self.batches_per_epoch:
            self.position += 1
            yield {}
        self.epoch, self.position = self.epoch + 1, 0

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self.epoch, "position": self.position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.epoch, self.position = state["epoch"], state["position"]


class SkeletonTask(Task):
    """It has a fixed length and no validation rows, so nothing is chosen by anyone's score."""

    saves_frozen_weights = True

    def __init__(self, data: Walks, schedule: Schedule, settings: Mapping[str, Any]) -> None:
        super().__init__(data.rows, None, schedule, MACHINE)
        self.data, self._settings = data, settings

    def identity(self) -> dict[str, Any]:
        subjects = sorted(set(filter(None, self.data.subjects)), key=natural_order)
        return {**self._settings, **super().identity(), "subjects": subjects, "joints": self.data.fingerprint}

    @abstractmethod
    def build(self) -> None:
        """Set `model` and `network`."""

    def start(self, accelerator: Accelerator, batch_size: int) -> Turns:
        if accelerator.num_processes > 1:
            raise SynthGaitError(
                "The skeleton models train in one process. Run the command without a launcher."
            )
        self.build()
        return Turns(UPDATES_PER_EPOCH)

    def validate(self, network: nn.Module) -> dict[str, float | None]:
        return {}
