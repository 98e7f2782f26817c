"""The loop: updates, validation, logs, and state that makes a resumed run equal an unbroken one."""

import logging
import math
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedType
from accelerate.state import AcceleratorState
from torch import Tensor, nn
from tqdm import tqdm

from synthgait_baselines.cards import write_card
from synthgait_baselines.devices import choose_device, has_bfloat16
from synthgait_baselines.training.logs import ScalarLog
from synthgait_baselines.training.run_folder import RunFolder, whole_weights
from synthgait_baselines.training.settings import Machine, Schedule
from synthgait_baselines.training.task import Task
from synthgait_data.errors import SynthGaitError
from synthgait_data.torch.batches import Batch

logger = logging.getLogger(__name__)

LOG_EVERY = 20  # updates. Reading the loss makes the CPU wait for the GPU.
WARMUP_SHARE = 0.05


def fit(task: Task, out: str | os.PathLike[str]) -> dict[str, Any]:
    """Train in the folder `out`, or resume there. Returns the run's length and last validation figures."""
    accelerator = start_accelerator(task.machine)
    folder = RunFolder(Path(out), accelerator.is_main_process, task.saves_frozen_weights)
    settings = run_settings(task)
    if (result := folder.check(settings)) is not None:
        logger.info("The run in %s has finished already.", out)
        folder.drop_state()
        return result
    batch_size = batch_size_each(task, accelerator)
    accelerator.wait_for_everyone()
    with folder.claimed(settings):
        trainer = Trainer(task, accelerator, batch_size)
        task.model.provenance |= settings
        result = trainer.run(folder)
        folder.finish(settings, result)
    accelerator.wait_for_everyone()
    return result


def run_settings(task: Task) -> dict[str, Any]:
    return {**task.identity(), "schedule": asdict(task.schedule)}


def start_accelerator(machine: Machine) -> Accelerator:
    device = choose_device("cpu" if machine.cpu else None)
    precision: str = machine.precision
    if precision == "auto":
        precision = "bf16" if has_bfloat16(device) else "no"
    if precision == "fp16" and device.type == "cpu":
        raise SynthGaitError("--precision fp16 needs a GPU. On a CPU use bf16 or no.")
    # As transformers' Trainer does, or a second run in one process could not have another precision.
    AcceleratorState._reset_state(reset_partial_state=True)
    return Accelerator(cpu=device.type == "cpu", mixed_precision=precision)


def batch_size_each(task: Task, accelerator: Accelerator) -> int:
    size, rest = divmod(task.schedule.batch_size, accelerator.num_processes * task.machine.accumulation)
    if rest:
        raise SynthGaitError(
            f"--batch-size {task.schedule.batch_size} does not divide into {accelerator.num_processes} "
            f"processes × {task.machine.accumulation} accumulated batches."
        )
    return size


def learning_rate(schedule: Schedule, step: int, steps: int) -> float:
    warmed = min(1, (step + 1) / (WARMUP_SHARE * steps))
    factor = warmed * (1 + math.cos(math.pi * min(step / steps, 1))) / 2
    return schedule.learning_rate * (factor if schedule.anneal else 1)


class Trainer:
    def __init__(self, task: Task, accelerator: Accelerator, batch_size: int) -> None:
        self.task, self.accelerator, machine = task, accelerator, task.machine
        torch.manual_seed(task.schedule.seed)
        self.batches = task.start(accelerator, batch_size)
        self.steps_per_epoch = math.ceil(self.batches.batches_per_epoch / machine.accumulation)
        self.step, self.history = 0, list[dict[str, Any]]()
        self._unread: list[Tensor] = []

        if accelerator.device.type == "cuda" if machine.compile is None else machine.compile:
            for block in task.blocks():
                block.compile()
        self.sharded = machine.fsdp or accelerator.distributed_type == DistributedType.FSDP
        self.network = self._sharded() if self.sharded else accelerator.prepare_model(task.network)
        self.parameters = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.parameters, betas=task.betas, weight_decay=task.schedule.weight_decay, fused=True
        )
        self._scaled_optimizer = accelerator.prepare_optimizer(self.optimizer)

    def _sharded(self) -> nn.Module:
        """FSDP2, called directly: accelerate's wrapper for it excludes CPUs."""
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        if not torch.distributed.is_initialized():
            raise SynthGaitError(
                "--fsdp needs a launcher: torchrun --nproc-per-node N --no-python synthgait …"
            )
        mesh = init_device_mesh(self.accelerator.device.type, (self.accelerator.num_processes,))
        for module in (*self.task.blocks(), self.task.network):
            fully_shard(module, mesh=mesh)
        return self.task.network

    def update(self, group: Sequence[Batch]) -> None:
        """One step of the optimiser, on a group of accumulated batches."""
        accelerator, schedule = self.accelerator, self.task.schedule
        # Dropout is a function of the step, so no generator's state needs storing.
        entropy = np.random.SeedSequence([schedule.seed, self.step, accelerator.process_index])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        rate = learning_rate(schedule, self.step, schedule.epochs * self.steps_per_epoch)
        self.optimizer.param_groups[0]["lr"] = rate
        losses = []
        for number, batch in enumerate(group, 1):
            with nullcontext() if number == len(group) or self.sharded else accelerator.no_sync(self.network):
                with accelerator.autocast():
                    loss = (
                        self.task.loss(self.network, batch) * accelerator.num_processes / schedule.batch_size
                    )
                accelerator.backward(loss)
            losses.append(loss.detach())
        if schedule.clip_norm is not None:
            accelerator.unscale_gradients(self._scaled_optimizer)
            nn.utils.clip_grad_norm_(self.parameters, schedule.clip_norm)
        self._scaled_optimizer.step()
        self.optimizer.zero_grad()
        self._unread.append(torch.stack(losses).sum())
        self.step += 1

    def run(self, folder: RunFolder) -> dict[str, Any]:
        schedule, machine = self.task.schedule, self.task.machine
        self._resume(folder)
        total = schedule.epochs * self.steps_per_epoch
        hidden = None if folder.writes else True
        self._logs = ScalarLog(folder.logs, self.step + 1) if folder.writes else None
        with tqdm(None, "Training", total, initial=self.step, disable=hidden) as bar:
            while len(self.history) < schedule.epochs and not self._out_of_patience():
                self.network.train()
                # A state from an epoch's last step has no batch left, but has yet to be validated.
                batches = iter(self.batches if self.batches.epoch == len(self.history) else ())
                while group := list(islice(batches, machine.accumulation)):
                    self.update(group)
                    bar.update()
                    if self.step % LOG_EVERY == 0:
                        bar.set_postfix(loss=self._log_loss())
                    if self.step % machine.save_every == 0:
                        self._save(folder)
                self._end_epoch(folder)
        return self._result()

    def _result(self) -> dict[str, Any]:
        return {"epochs": len(self.history), "steps": self.step, "validation": self.history[-1]}

    def _end_epoch(self, folder: RunFolder) -> None:
        self._check_finite()
        figures = {}
        if self.task.validation is not None:
            self.network.eval()
            with torch.no_grad(), self.accelerator.autocast():
                figures = self.task.validate(self.network if self.sharded else self.task.network)
        self.history.append(figures)
        weights = whole_weights(self.network)
        if folder.writes:
            known = {name: value for name, value in figures.items() if value is not None}
            self._log({f"validation/{name}": value for name, value in known.items()})
            summary = "".join(f", {name} {value:.3f}" for name, value in islice(known.items(), 2))
            logger.info("Epoch %d of %d%s", len(self.history), self.task.schedule.epochs, summary)
            self.task.model.provenance |= self._result()
            self.task.model.save_pretrained(folder.path, self.task.exported(weights))
            write_card(self.task.model, folder.path)
        self._save(folder)

    def _out_of_patience(self) -> bool:
        patience, losses = self.task.schedule.patience, [figures.get("loss") for figures in self.history]
        if patience is None or not losses or None in losses:
            return False
        return len(losses) - 1 - int(np.argmin(np.array(losses))) >= patience

    def _log_loss(self) -> float | None:
        if not self._unread:
            return None
        losses = self.accelerator.reduce(torch.stack(self._unread), "mean").tolist()
        self._unread.clear()
        for step, loss in enumerate(losses, self.step - len(losses) + 1):
            # Under fp16 the scaler skips such a step, as it is meant to.
            if not math.isfinite(loss) and self.accelerator.scaler is None:
                raise _diverged(step)
            self._log({"train/loss": loss}, step)
        self._log({"train/learning_rate": self.optimizer.param_groups[0]["lr"]})
        return losses[-1]

    def _check_finite(self) -> None:
        self._log_loss()
        if not nn.utils.get_total_norm([weight.detach() for weight in self.parameters]).isfinite():
            raise _diverged(self.step)

    def _save(self, folder: RunFolder) -> None:
        self._check_finite()
        scaler = self.accelerator.scaler
        progress = {"step": self.step, "history": self.history, "batches": self.batches.state_dict()}
        folder.save_state(
            self.network, self.optimizer, {**progress, "scaler": scaler and scaler.state_dict()}
        )

    def _resume(self, folder: RunFolder) -> None:
        if progress := folder.load_state(self.network, self.optimizer):
            self.step, self.history = progress["step"], progress["history"]
            self.batches.load_state_dict(progress["batches"])
            if self.accelerator.scaler and progress["scaler"]:
                self.accelerator.scaler.load_state_dict(progress["scaler"])
            if folder.writes:
                logger.info("Resuming after update %d.", self.step)

    def _log(self, values: dict[str, float], step: int | None = None) -> None:
        if self._logs:
            self._logs.add(values, step or self.step)


def _diverged(step: int) -> SynthGaitError:
    return SynthGaitError(
        f"The loss or the weights are not finite at update {step}. Nothing after the last good state was "
        "saved. Start a new run with a lower --learning-rate."
    )
