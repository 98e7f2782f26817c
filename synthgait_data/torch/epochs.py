"""`Loader`: passes over the batches, and the position from which they resume."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.torch.batches import Batch, BatchMaker, Result, Task
from synthgait_data.torch.order import Schedule, Step, epoch_order

logger = logging.getLogger(__name__)

_STATE_VERSION = 1


class Loader:
    """What `loader` returns."""

    def __init__(
        self,
        maker: BatchMaker,
        schedule: Schedule,
        shuffle: bool,
        num_workers: int,
        worker_options: Mapping[str, Any],
    ) -> None:
        self.skipped: dict[str, str] = {}
        """With `skip_errors`, why each sample of this rank was left out, by key."""
        self._schedule = schedule
        self._identity = {
            "rows": schedule.count,
            "keys": cache_key(maker.table["key"].to_pylist()),
            "shuffle": shuffle,
            "seed": maker.seed,
        }
        self._shuffle, self._seed = shuffle, maker.seed
        self._epoch = self._position = self._pass_start = 0
        self._current_pass: object | None = None
        self._glances = 0  # passes in a row that have given only their first batch
        self._tasks: list[Task] = []
        self._workers: DataLoader[Any] = DataLoader(
            maker,
            batch_size=None,
            sampler=self._tasks,
            collate_fn=_unchanged,
            num_workers=num_workers,
            # Its own, so that starting a pass draws nothing from the training run's generator.
            generator=torch.Generator(),
            **{"persistent_workers": num_workers > 0, **worker_options},
        )

    @property
    def epoch(self) -> int:
        """The epoch under way, or between passes the next one."""
        return self._epoch

    @property
    def batches_per_epoch(self) -> int:
        return self._schedule.length(0)

    def __len__(self) -> int:
        """The batches that this pass gives this rank: fewer than `batches_per_epoch` if it resumes."""
        return self._schedule.length(self._pass_start)

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. A position just loaded for that epoch is kept."""
        if epoch != self._epoch or (self._current_pass is not None and self._glances != 1):
            self._seek(epoch, 0)

    def state_dict(self) -> dict[str, Any]:
        """How far the batches handed out so far go. It is small, plain and the same on every rank."""
        epoch, position = self._epoch, self._position
        if position and next(self._schedule.steps(position), None) is None:
            epoch, position = epoch + 1, 0
        return {"version": _STATE_VERSION, "epoch": epoch, "position": position, **self._identity}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume at the next pass. Workers, batch size and world size may all have changed."""
        if state.get("version") != _STATE_VERSION:
            raise SynthGaitError(f"This is not a loader state of version {_STATE_VERSION}.")
        for name, ours in self._identity.items():
            if state[name] != ours:
                raise SynthGaitError(
                    f"This state is from other data or another order: it has {name}={state[name]!r}, "
                    f"and this loader {name}={ours!r}."
                )
        self._seek(state["epoch"], state["position"])

    def __iter__(self) -> Iterator[Batch]:
        # Nothing below runs before the first batch is asked for, so a bare iter() costs no epoch.
        glances, start = self._glances, self._next_start()
        self._seek(*start)
        self._current_pass = this_pass = object()
        steps = list(self._schedule.steps(self._position))
        self._tasks[:] = self._plan(steps)
        results: Iterator[Result] = iter(self._workers)
        for step in steps:
            result = next(results)
            for key, cause in result.skipped.items():
                self.skipped[key] = cause
                logger.warning("Skipped a sample (%d so far): %s", len(self.skipped), cause)
            if result.error is not None:
                raise result.error
            self._position = step.end
            if result.batch is not None:
                self._glances = glances + 1 if step is steps[0] else 0
                yield result.batch
                self._glances = 0
            if self._current_pass is not this_pass:
                raise SynthGaitError("A loader makes one pass at a time, and this one was left for another.")
        self._seek(self._epoch + 1, 0)

    def _seek(self, epoch: int, position: int) -> None:
        self._epoch, self._position, self._pass_start, self._current_pass = epoch, position, position, None
        self._glances = 0

    def _next_start(self) -> tuple[int, int]:
        """The epoch and position of a pass that began now.

        One look at the first batch, perhaps on one rank only, must not use up an epoch. Further ones in
        a row do, or a loop around `next(iter(batches))` would get one batch for ever.
        """
        if self._current_pass is None or self._glances == 1:
            return self._epoch, self._pass_start
        return self._epoch + 1, 0

    def _plan(self, steps: list[Step]) -> list[Task]:
        count = self._schedule.count
        order = epoch_order(count, self._seed, self._epoch) if self._shuffle else np.arange(count)
        rows = [order.take(step.positions, mode="wrap").tolist() for step in steps]
        # DataLoader deals tasks to its workers in turn.
        stride = max(1, self._workers.num_workers)
        upcoming = rows[stride:] + [[]] * stride
        return [Task(self._epoch, now, later) for now, later in zip(rows, upcoming, strict=False)]


def _unchanged(result: Any) -> Any:
    return result
