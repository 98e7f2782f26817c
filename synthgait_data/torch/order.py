"""Which samples each rank gets at each step: arithmetic on positions in one global order."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


def epoch_order(count: int, seed: int, epoch: int) -> np.ndarray:
    """A permutation of `count` rows, from the bit generator's own stream, which NumPy keeps stable."""
    return np.argsort(np.random.PCG64([seed, epoch]).random_raw(count), kind="stable")


class Step(NamedTuple):
    positions: range
    """This rank's places in the epoch's order. One past its end stands for a repeat from its start."""
    end: int
    """How many samples all ranks together have had after this step."""


@dataclass(frozen=True)
class Schedule:
    count: int
    batch_size: int
    rank: int
    world_size: int
    drop_last: bool
    may_repeat: bool

    def steps(self, start: int) -> Iterator[Step]:
        """The rest of an epoch of which `start` samples have been had.

        A step depends only on how many samples are left, so any position resumes at any world size.
        Ranks are kept level without repeats by making the last one or two steps smaller. That cannot
        work with fewer samples left than ranks: then some repeat a sample or, if they may not, go without.
        """
        full = self.batch_size * self.world_size
        while (left := self.count - start) > 0 and not (self.drop_last and left < full):
            take = min(left, full)
            if 0 < left - full < self.world_size and self.batch_size > 1 and not self.drop_last:
                take = left - self.world_size
            dealt = max(take, self.world_size) if self.may_repeat else take
            positions = range(start + self.rank, start + dealt, self.world_size)
            start += take
            if positions:
                yield Step(positions, start)

    def length(self, start: int) -> int:
        """How many `steps` there are. All but the last two are full."""
        full = self.batch_size * self.world_size
        plain = max(0, (self.count - start) // full - 2)
        return plain + sum(1 for _ in self.steps(start + plain * full))

    @property
    def repeats(self) -> int:
        """How many samples a whole epoch gives twice."""
        if self.drop_last or not self.may_repeat or (self.batch_size > 1 and self.count >= self.world_size):
            return 0
        return -self.count % self.world_size
