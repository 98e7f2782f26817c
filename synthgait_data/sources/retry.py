"""Bounded retries of faults that may pass."""

import logging
import random
import time
from collections.abc import Callable
from typing import TypeVar

from synthgait_data.errors import SourceError

logger = logging.getLogger(__name__)
R = TypeVar("R")

FIRST_WAIT_S = 0.5
# The Hub counts requests over five minutes, so it never asks for a longer wait.
MAX_WAIT_S = 310.0
# A generator of our own: drawing from the global one would disturb a seeded training run.
_jitter = random.SystemRandom()


class TransientError(Exception):
    """Trying again may work. `wait_s` is how long the server asked us to wait."""

    def __init__(self, cause: str, wait_s: float | None = None) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class UnreachableError(SourceError):
    """Every attempt met a transient fault."""


def with_retries(attempt: Callable[[], R], name: str, attempts: int = 7) -> R:
    """Call `attempt` until it raises no `TransientError`, doubling the wait each time."""
    failures = 0
    while True:
        try:
            return attempt()
        except TransientError as error:
            failures += 1
            if failures == attempts:
                tried = f" after {attempts} attempts" if attempts > 1 else ""
                raise UnreachableError(f"Cannot read {name}{tried}: {error}.") from error
            backoff_s = FIRST_WAIT_S * 2 ** (failures - 1) * _jitter.uniform(0.75, 1.25)
            wait_s = backoff_s if error.wait_s is None else min(error.wait_s, MAX_WAIT_S)
            if wait_s >= 2:
                logger.warning("%s: %s. Trying again in %.0f s.", name, error, wait_s)
            time.sleep(wait_s)
