"""Threads for work that waits on the network or runs in native code."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_background(work: Callable[[], R], slots: threading.Semaphore) -> Future[R]:
    """Run `work` once one of `slots` is free. Unlike an executor's, the thread never delays exit."""
    future: Future[R] = Future()

    def run() -> None:
        with slots:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def ordered_map(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """`map` on threads, which holds only a few results at a time."""
    executor = ThreadPoolExecutor(workers)
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(executor.submit(function, item))
            if len(running) >= 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
