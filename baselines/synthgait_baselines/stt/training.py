"""Training STT. Each regressor keeps the weights of its own best epoch, as if it had been trained alone."""

import copy
import os
from typing import Any

import torch
from accelerate import Accelerator
from datasets import Dataset, IterableDataset
from torch import Tensor, nn

from gait2vid.curation.pose import PoseEstimator, VitPose
from synthgait_baselines.checkpoint import Weights
from synthgait_baselines.rows import Rows, as_rows, check_keys, leave_out
from synthgait_baselines.stt.model import STT, STTConfig
from synthgait_baselines.stt.sequences import read_sequences
from synthgait_baselines.training.loop import fit
from synthgait_baselines.training.settings import Machine, Schedule
from synthgait_baselines.training.task import Regression
from synthgait_data.gait import LABELS
from synthgait_data.torch import Loader, loader
from synthgait_data.torch.batches import Batch

SCHEDULE = Schedule(epochs=200, batch_size=128, learning_rate=6e-4, patience=30)


def train_stt(
    train: Dataset | IterableDataset,
    validation: Dataset | IterableDataset | None,
    out: str | os.PathLike[str],
    *,
    pose_model: PoseEstimator | str | None = None,
    schedule: Schedule = SCHEDULE,
    machine: Machine | None = None,
) -> dict[str, Any]:
    """Train, or resume, in the folder `out`: on the stored `joints_2d`, or on what `pose_model` finds.

    The validation rows choose each regressor's epoch, so figures on them are a little hopeful.
    """
    estimator = VitPose(pose_model) if isinstance(pose_model, str) else pose_model
    held_out = None if validation is None else as_rows(validation)
    return fit(STTTask(as_rows(train), held_out, estimator, schedule, machine or Machine()), out)


class _Network(nn.Module):
    """The regressors in training, beside the best that each has been."""

    best_estimates: Tensor

    def __init__(self, model: STT, held_out: int) -> None:
        super().__init__()
        self.latest, self.best = model, copy.deepcopy(model).requires_grad_(False)
        self.register_buffer(
            "best_estimates", torch.full((held_out, len(LABELS)), torch.inf, dtype=torch.float64)
        )

    def forward(self, joints: Tensor) -> Tensor:
        return self.latest(joints)


class STTTask(Regression):
    network: _Network
    saves_frozen_weights = True

    def __init__(
        self,
        train: Rows,
        validation: Rows | None,
        estimator: PoseEstimator | None,
        schedule: Schedule,
        machine: Machine,
    ) -> None:
        super().__init__(train, validation, schedule, machine)
        check_keys(train, validation)
        self._estimator, self._sequences = estimator, dict[str, Tensor]()
        self._config = STTConfig(estimator.name if estimator else None)

    def identity(self) -> dict[str, Any]:
        return {"joints": self._config.pose_model or "stored", **super().identity()}

    def start(self, accelerator: Accelerator, batch_size: int) -> Loader:
        self._device = accelerator.device
        self.model = STT(self._config)
        self.model.scale = self.scale
        self.train = self._with_joints(self.train, "training")
        self.model.standardise_to(torch.stack(list(self._sequences.values())))
        if self.validation is not None:
            self.validation = self._with_joints(self.validation, "validation")
            self.held_out = loader(self.validation, batch_size=batch_size, video=False)
        self.network = _Network(self.model, len(self.validation or ()))
        return loader(self.train, batch_size=batch_size, shuffle=True, seed=self.schedule.seed, video=False)

    def _with_joints(self, rows: Rows, role: str) -> Rows:
        sequences, causes = read_sequences(rows, self._estimator)
        self._sequences |= sequences
        self.model.provenance[f"{role}_videos_left_out"] = len(causes)
        return leave_out(rows, causes)

    def scores(self, network: nn.Module, batch: Batch) -> Tensor:
        return network(torch.stack([self._sequences[key] for key in batch["key"]]).to(self._device))

    def validate(self, network: nn.Module) -> dict[str, float | None]:
        estimates, kept = self.held_out_estimates(network), self.network
        losses, best = self.label_losses(estimates), self.label_losses(kept.best_estimates.cpu().numpy())
        for label in range(len(LABELS)):
            if losses[label] <= best[label]:
                kept.best.regressors[label].load_state_dict(kept.latest.regressors[label].state_dict())
                kept.best_estimates[:, label] = torch.from_numpy(estimates[:, label])
        return self.figures(kept.best_estimates.cpu().numpy())

    def exported(self, weights: Weights) -> Weights:
        prefix = "latest." if self.validation is None else "best."
        return {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}
