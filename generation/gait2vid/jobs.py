"""Running tasks in this process, in several, or on a Ray cluster. A task that fails costs only itself."""

import logging
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from gait2vid.pretrained import ModelError
from gait2vid.processes import LocalProcess, ThisProcess, Worker, environments
from synthgait_data.errors import SynthGaitError

logger = logging.getLogger(__name__)

In = TypeVar("In")
Out = TypeVar("Out")

LIVES = 3  # how many workers one task may take down with it, and how often one may die while starting


class Crash(SynthGaitError):
    """A task ended in an unforeseen way: the fault may be the machine's and not the input's."""


def _nothing() -> None:
    pass


@contextmanager
def start_workers(
    count: int | None, ray: str | None = None, *, gpu: bool = False, prepare: Callable[[], object] = _nothing
) -> Iterator["Workers"]:
    """`count` workers, each with a GPU to itself if `gpu`. By default one here, or all that Ray has room for.

    Each worker calls `prepare` before its first task. If that raises, the job stops.
    """
    if count is not None and count < 1:
        raise SynthGaitError(f"--workers must be at least 1, not {count}.")
    with ExitStack() as stack:
        starters: list[Callable[[], Worker]]
        if ray is not None:
            from gait2vid.cluster import connect

            starters = stack.enter_context(connect(ray, count, gpu=gpu))
        elif count is None or count == 1:
            starters = [ThisProcess]
        else:
            starters = [partial(LocalProcess, variables) for variables in environments(count, gpu)]
        workers = Workers(starters, prepare)
        stack.callback(workers.stop)
        workers.start()
        yield workers


@dataclass
class _Task:
    item: Any
    deaths: int = 0


@dataclass
class _Seat:
    """A place for one worker, which is filled again when that one dies."""

    start: Callable[[], Worker]
    worker: Worker
    task: _Task | None = None
    failed_starts: int = 0


class Workers:
    def __init__(self, starters: list[Callable[[], Worker]], prepare: Callable[[], object]) -> None:
        self._prepare = prepare
        self._seats = [_Seat(start, start()) for start in starters]
        # Only a worker that has answered gets a task, so none waits for ever on a node that is gone.
        self._idle: list[_Seat] = []
        self._busy: dict[Future[Any], _Seat] = {}
        self._waiting: deque[_Task] = deque()

    def start(self) -> None:
        """Return when the first worker is ready. The others join as they become so."""
        for seat in self._seats:
            self._busy[seat.worker.submit(partial(_caught, self._prepare))] = seat
        while not self._idle:
            self._collect()

    def stop(self) -> None:
        for seat in self._seats:
            seat.worker.stop()

    def run(
        self, function: Callable[[In], Out], items: Iterable[In]
    ) -> Iterator[tuple[In, Out | SynthGaitError]]:
        """Each item with its result or its error, as they finish. Items are taken only as they are needed."""
        fresh = map(_Task, items)
        while True:
            if not self._waiting and (task := next(fresh, None)):
                self._waiting.append(task)
            if self._waiting and self._idle:
                seat = self._idle.pop()
                seat.task = self._waiting.popleft()
                self._busy[seat.worker.submit(partial(_caught, partial(function, seat.task.item)))] = seat
                if not any(future.done() for future in self._busy):
                    continue
            elif not self._waiting and not any(seat.task for seat in self._seats):
                return
            for item, result in self._collect():
                if isinstance(result, ModelError):
                    raise result
                yield item, result

    def add(self, item: Any) -> None:
        """One more item for the `run` that is under way."""
        self._waiting.append(_Task(item))

    def _collect(self) -> list[tuple[Any, Any]]:
        """Wait for one call to end, and give its item and result if that finishes a task."""
        future = wait(self._busy, return_when=FIRST_COMPLETED).done.pop()
        seat = self._busy.pop(future)
        task, seat.task = seat.task, None
        try:
            result = future.result()
        except seat.worker.deaths:
            return self._replace(seat, task)
        if task is None and isinstance(result, SynthGaitError):
            raise result
        seat.failed_starts = 0
        self._idle.append(seat)
        return [(task.item, result)] if task else []

    def _replace(self, seat: _Seat, task: _Task | None) -> list[tuple[Any, Any]]:
        seat.failed_starts += task is None
        if seat.failed_starts == LIVES:
            raise SynthGaitError(
                "The workers die as they start. Each needs synthgait-data installed and enough memory, "
                'and a script that starts them needs `if __name__ == "__main__":`.'
            )
        logger.warning("A worker died. Starting another.")
        seat.worker.stop()
        seat.worker = seat.start()
        self._busy[seat.worker.submit(partial(_caught, self._prepare))] = seat
        if task:
            task.deaths += 1
            if task.deaths == LIVES:
                return [
                    (task.item, Crash(f"{LIVES} workers in turn died on it, perhaps for lack of memory."))
                ]
            self._waiting.append(task)
        return []


def _caught(call: Callable[[], Out]) -> Out | SynthGaitError:
    """Errors travel as values, so that they read the same from every kind of worker."""
    try:
        return call()
    except SynthGaitError as error:
        return error
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Crash(f"{type(error).__name__}: {error} (in {place.name}, {place.filename}:{place.lineno}).")
