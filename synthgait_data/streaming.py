"""Rows one at a time: before the index is complete, and with their bytes fetched ahead."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
from datasets import DatasetInfo, IterableDataset
from datasets.iterable_dataset import ExamplesIterable

from synthgait_data.catalog import Catalog
from synthgait_data.errors import DataError
from synthgait_data.scanning import PARALLEL_SCANS, start_scan
from synthgait_data.selection import keep_matching
from synthgait_data.shards.manifest import Shard
from synthgait_data.shards.rows import MEMBER_KINDS, Row
from synthgait_data.sources.members import Member, read_ahead, watch

ROWS_AHEAD = 4
_SCANS_AHEAD_OF_VIDEO = 3
_ROWS_PER_PART = 64

MoreRows = Callable[[bool], list[Row] | None]
"""Gives further rows, waiting for them if asked to. After waiting, None means the end."""


class _ReadAhead:
    """Fetches ahead the kinds of member that the consumer has read in each of the last rows.

    So a pass over labels fetches nothing, and rows that a filter drops rarely cost a fetch. The parts of
    a stream share one, or each would start slowly again.
    """

    def __init__(self) -> None:
        self.streaks = dict.fromkeys(MEMBER_KINDS, 0)

    def rows(self, more: MoreRows) -> Iterator[Row]:
        waiting: deque[Row] = deque()
        fetching: list[Future[Any]] = []
        try:
            while True:
                if len(waiting) <= ROWS_AHEAD:
                    found = more(not waiting)
                    if found is None and not waiting:
                        return
                    waiting.extend(found or ())
                    if not waiting:
                        continue
                fetching = read_ahead(
                    Member.parse(row[column])
                    for position, row in enumerate(islice(waiting, ROWS_AHEAD + 1))
                    for column, streak in self.streaks.items()
                    if position < streak and row[column]
                )
                row = waiting.popleft()
                events = {column: watch(Member.parse(row[column])) for column in self.streaks if row[column]}
                yield row
                self._count(events)
        finally:
            for future in fetching:
                future.cancel()

    def _count(self, events: Mapping[str, threading.Event]) -> None:
        for column, event in events.items():
            self.streaks[column] = self.streaks[column] + 1 if event.is_set() else 0


@dataclass
class _IndexedPart:
    """Rows that are known already."""

    table: pa.Table

    def rows(self, reader: _ReadAhead) -> Iterator[Row]:
        batches = (batch.to_pylist() for batch in self.table.to_batches(_ROWS_PER_PART))
        return reader.rows(lambda _: next(batches, None))


@dataclass
class _ScannedPart:
    """A shard that is indexed while its rows are used."""

    catalog: Catalog
    shard: Shard
    following: list[Shard]
    filters: Mapping[str, Any]

    def rows(self, reader: _ReadAhead) -> Iterator[Row]:
        scan = start_scan(self.catalog.source, self.shard)
        taken = 0

        def more(wait: bool) -> list[Row] | None:
            nonlocal taken
            table = scan.rows_from(taken, wait=wait)
            if table is None:
                return None
            taken += len(table)
            return self.catalog.with_handles(keep_matching(table, self.filters)).to_pylist()

        try:
            for number, row in enumerate(reader.rows(more)):
                yield row
                # Only now, so that the first sample has the link to itself.
                if number == 0:
                    self._scan_ahead(_SCANS_AHEAD_OF_VIDEO)
        except DataError as error:
            self.catalog.skip_or_raise(self.shard, error)
        if not reader.streaks["video"]:
            self._scan_ahead(PARALLEL_SCANS - 1)

    def _scan_ahead(self, count: int) -> None:
        for shard in self.following[:count]:
            if shard not in self.catalog.scans_started:
                self.catalog.scans_started.add(shard)
                start_scan(self.catalog.source, shard)


def _examples(parts: list[_IndexedPart | _ScannedPart], reader: _ReadAhead) -> Iterator[tuple[str, Row]]:
    for part in parts:
        yield from ((row["key"], row) for row in part.rows(reader))


def stream_rows(rows: pa.Table, info: DatasetInfo) -> IterableDataset:
    """Stream a table from `Catalog.with_handles`, in parts that `datasets` can share among workers."""
    # `take` copies, where a slice would be pickled with the whole table's buffers.
    starts = range(0, max(1, len(rows)), _ROWS_PER_PART)
    numbers = pa.array(range(len(rows)), pa.int64())
    parts = [_IndexedPart(rows.take(numbers[start : start + _ROWS_PER_PART])) for start in starts]
    return IterableDataset(ExamplesIterable(_examples, {"parts": parts, "reader": _ReadAhead()}), info)


def stream_shards(
    catalog: Catalog, shards: list[Shard], filters: Mapping[str, Any], info: DatasetInfo
) -> IterableDataset:
    """Stream shards that have no index yet."""
    parts = [
        _ScannedPart(catalog, shard, shards[number + 1 : number + PARALLEL_SCANS], filters)
        for number, shard in enumerate(shards)
    ]
    return IterableDataset(ExamplesIterable(_examples, {"parts": parts, "reader": _ReadAhead()}), info)
