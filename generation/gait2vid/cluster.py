"""Workers on a running Ray cluster: one actor for each GPU, or for each core."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from gait2vid.processes import Worker
from synthgait_data.errors import SynthGaitError, require_extra

logger = logging.getLogger(__name__)


@contextmanager
def connect(address: str, count: int | None, *, gpu: bool) -> Iterator[list[Callable[[], Worker]]]:
    """A function for each of `count` workers, which starts it. A connection that exists already is used."""
    require_extra("ray", "ray")
    import ray

    if address in ("", "local"):
        raise SynthGaitError("--ray takes the address of a running cluster. On one machine, use --workers.")
    with ExitStack() as stack:
        if not ray.is_initialized():
            try:
                ray.init(address, logging_level=logging.ERROR)
            except (OSError, ValueError, RuntimeError) as error:
                raise SynthGaitError(f"Cannot connect to Ray at {address}: {error}") from error
            stack.callback(ray.shutdown)
        resource = "GPU" if gpu else "CPU"
        room = int(ray.cluster_resources().get(resource, 0))
        if not (count := count or room):
            raise SynthGaitError(
                f"The Ray cluster at {address} has no {resource}. --backend render runs on CPUs. "
                "If the cluster grows on demand, ask for a number with --workers."
            )
        logger.info("Starting %d workers on Ray, which has %d %ss.", count, room, resource)
        yield [partial(_RayWorker, gpu)] * count


class _Actor:
    def __init__(self, folder: Path) -> None:
        # On a shared file system, relative paths then mean what they mean to the user.
        with suppress(OSError):
            os.chdir(folder)

    def call(self, call: Callable[[], Any]) -> Any:
        return call()


class _RayWorker:
    def __init__(self, gpu: bool) -> None:
        import ray

        self.deaths = (
            ray.exceptions.RayActorError,
            ray.exceptions.OutOfMemoryError,
            ray.exceptions.ObjectLostError,
        )
        self._actor: Any = ray.remote(_Actor).options(num_cpus=1, num_gpus=int(gpu)).remote(Path.cwd())

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        return self._actor.call.remote(call).future()

    def stop(self) -> None:
        import ray

        ray.kill(self._actor)
