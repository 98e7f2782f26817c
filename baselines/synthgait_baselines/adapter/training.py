"""Training the adapter on a method's output for videos whose true motion is stored."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from accelerate import Accelerator
from datasets import Dataset, IterableDataset
from torch import Tensor, nn

from synthgait_baselines.adapter.cohorts import BalancedBatches, reconciled
from synthgait_baselines.adapter.model import Adapter, AdapterConfig, Motions
from synthgait_baselines.adapter.objective import losses
from synthgait_baselines.adapter.pairs import Pair, judge, read_pairs
from synthgait_baselines.evaluation.meshes import MeshFolder
from synthgait_baselines.rows import Rows, as_rows, check_keys, column, leave_out
from synthgait_baselines.training.loop import fit
from synthgait_baselines.training.settings import Machine, Schedule
from synthgait_baselines.training.task import Task
from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.shards.scan import checksum
from synthgait_data.torch.batches import Batch

SCHEDULE = Schedule(epochs=10, batch_size=20, learning_rate=1e-3, weight_decay=0.01, anneal=True, clip_norm=1)


def train_adapter(
    train: Dataset | IterableDataset,
    validation: Dataset | IterableDataset | None,
    out: str | os.PathLike[str],
    *,
    estimates: MeshFolder,
    schedule: Schedule = SCHEDULE,
    machine: Machine | None = None,
) -> dict[str, Any]:
    """Train, or resume, in the folder `out`. Rows with no `cohort` count as one cohort.

    The validation figures come twice: as they are after the adapter, and as `before_…`.
    """
    held_out = None if validation is None else as_rows(validation)
    return fit(
        AdapterTask(as_rows(train), held_out, estimates, schedule, machine or Machine(precision="no")), out
    )


class AdapterTask(Task):
    model: Adapter

    def __init__(
        self, train: Rows, validation: Rows | None, folder: MeshFolder, schedule: Schedule, machine: Machine
    ) -> None:
        super().__init__(train, validation, schedule, machine)
        check_keys(train, validation)
        self._folder, self._pairs = folder, dict[str, Pair]()

    def identity(self) -> dict[str, Any]:
        folder = self._folder
        files = cache_key([(key, checksum(path.read_bytes())) for key, path in folder.files.items()])
        return {"estimates": files, "up": folder.up, "body": folder.body.name, **super().identity()}

    def start(self, accelerator: Accelerator, batch_size: int) -> BalancedBatches:
        if accelerator.num_processes > 1:
            raise SynthGaitError(
                "The adapter trains in one process: PCGrad needs each cohort's whole gradient."
            )
        body = self._folder.body
        self.network = self.model = Adapter(AdapterConfig(body.name))
        self._shaped_joints = torch.tensor(body.shaped_joints, dtype=torch.float32, device=accelerator.device)
        self.train = self._paired(self.train, "training")
        if self.validation is not None:
            self.validation = self._paired(self.validation, "validation")
            self._held_out = {key: self._pairs[key] for key in column(self.validation, "key")}
            self._before = judge(self.validation, self._held_out, body)
        cohorts = defaultdict(list)
        for key, cohort in zip(column(self.train, "key"), column(self.train, "cohort"), strict=True):
            cohorts[cohort or "unnamed"].append(key)
        self.model.provenance["cohorts"] = {name: len(keys) for name, keys in cohorts.items()}
        return BalancedBatches(list(cohorts.values()), batch_size, self.schedule.seed)

    def _paired(self, rows: Rows, role: str) -> Rows:
        pairs, causes = read_pairs(rows, self._folder)
        self._pairs |= pairs
        self.model.provenance[f"{role}_videos_left_out"] = len(causes)
        return leave_out(rows, causes)

    def _loss(self, network: nn.Module, keys: Sequence[str]) -> Tensor:
        estimates, truths = zip(*(self._pairs[key] for key in keys), strict=True)
        estimate, truth = (Motions.of(list(motions), self.model.device) for motions in (estimates, truths))
        return losses(network(estimate), truth, self._shaped_joints).sum()

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        return reconciled(
            [self._loss(network, keys) for keys in batch["cohorts"]], list(network.parameters())
        )

    def validate(self, network: nn.Module) -> dict[str, float | None]:
        assert self.validation is not None
        keys, size = list(self._held_out), self.schedule.batch_size
        loss = sum(
            float(self._loss(network, keys[start : start + size])) for start in range(0, len(keys), size)
        )
        refined = {
            key: Pair(self.model.refine(pair.estimate), pair.truth) for key, pair in self._held_out.items()
        }
        after = judge(self.validation, refined, self._folder.body)
        return {
            "loss": loss / len(keys),
            **after,
            **{f"before_{name}": v for name, v in self._before.items()},
        }
