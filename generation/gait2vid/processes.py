"""Workers on this machine: the running process itself, or others that end with it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

from synthgait_data.errors import SynthGaitError


class Worker(Protocol):
    """One process, which keeps its models loaded from one call to the next."""

    @property
    def deaths(self) -> tuple[type[Exception], ...]:
        """What a call raises if the process died under it."""

    def submit(self, call: Callable[[], Any]) -> Future[Any]: ...

    def stop(self) -> None: ...


class ThisProcess:
    deaths = ()

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(call())
        return future

    def stop(self) -> None:
        pass


class LocalProcess:
    """A pool of one, because a death in a shared pool would end every other worker's task too."""

    deaths = (BrokenProcessPool,)

    def __init__(self, variables: dict[str, str]) -> None:
        context = multiprocessing.get_context("spawn")
        self._their_end, self._lifeline = context.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(1, context, _settle_in, (variables, self._their_end))

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        try:
            return self._pool.submit(call)
        except BrokenProcessPool as error:  # it died while idle
            future: Future[Any] = Future()
            future.set_exception(error)
            return future

    def stop(self) -> None:
        self._lifeline.close()
        self._pool.shutdown(cancel_futures=True)
        self._their_end.close()


def _settle_in(variables: dict[str, str], lifeline: Connection) -> None:
    os.environ.update(variables)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's to handle

    def end_with_the_job() -> None:
        # The pipe closes even if the main process is killed, so no orphan keeps a GPU.
        wait([lifeline])
        os._exit(1)

    threading.Thread(target=end_with_the_job, daemon=True).start()


def environments(count: int, gpu: bool) -> list[dict[str, str]]:
    """The environment variables that share this machine's cores and GPUs among `count` workers."""
    cores = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // count))}
    if not gpu:
        return [cores] * count
    import torch

    if count > (found := torch.cuda.device_count()):
        raise SynthGaitError(
            f"Each worker needs a GPU of its own: --workers is {count}, but there are {found}."
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = visible.split(",") if visible else [str(number) for number in range(found)]
    return [cores | {"CUDA_VISIBLE_DEVICES": device} for device in devices[:count]]
