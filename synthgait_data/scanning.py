"""Indexing one shard in the background, once for all threads, processes and later runs."""

import os
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import pyarrow as pa

from synthgait_data.cache import cache_key
from synthgait_data.errors import DataError
from synthgait_data.files import advisory_lock, write_to_cache
from synthgait_data.parallel import in_background
from synthgait_data.shards.index_file import index_from_bytes, index_table, index_to_bytes
from synthgait_data.shards.manifest import Shard
from synthgait_data.shards.rows import ROW_VERSION, Row, read_row
from synthgait_data.shards.scan import scan_tar
from synthgait_data.sources.locate import store_of
from synthgait_data.sources.store import FolderStore, Source

PARALLEL_SCANS = 32
# A shard of the release takes about 150 round trips; past this its scanner is taken for stuck.
_LOCK_TIMEOUT_S = 180


def index_path(source: Source, shards: list[Shard]) -> Path:
    """Where the index of these shards is cached. A local shard that changes is scanned again."""
    store = store_of(source)
    stamps = []
    if isinstance(store, FolderStore):
        for shard in shards:
            status = store.stat(shard.path)
            store.check_size(shard.path, status.st_size, shard.size_bytes)
            stamps.append(status.st_mtime_ns)
    return Path(source.cache, "index", cache_key(ROW_VERSION, source.url, shards, stamps) + ".parquet")


def cached_index(path: Path) -> pa.Table | None:
    with suppress(OSError, DataError):
        return index_from_bytes(path.read_bytes(), str(path))[0]
    return None


def scan_rows(source: Source, shard: Shard, found: list[Row], progress: threading.Condition) -> None:
    """Append each of the shard's rows to `found` as it is read, and notify `progress`."""
    store = store_of(source)
    where = f"{source.url}/{shard.path}"
    for sample in scan_tar(partial(store.read_range, shard.path, shard.size_bytes), shard.size_bytes, where):
        row = read_row(sample, shard, where)
        with progress:
            found.append(row)
            progress.notify_all()
    if not found or shard.num_samples not in (None, len(found)):
        raise DataError(f"{where} holds {len(found)} samples, not {shard.num_samples or 'one or more'}.")


class ShardScan:
    """One shard's index, whose rows can be used while the rest are still being read."""

    def __init__(self, source: Source, shard: Shard, slots: threading.Semaphore) -> None:
        self._rows: list[Row] = []
        self._progress = threading.Condition()
        self.future = in_background(partial(self._run, source, shard), slots)
        self.future.add_done_callback(partial(_wake, self._progress))

    def _run(self, source: Source, shard: Shard) -> pa.Table:
        path = index_path(source, [shard])
        with advisory_lock(path.with_suffix(".lock"), _LOCK_TIMEOUT_S):
            table = cached_index(path)
            if table is None:
                scan_rows(source, shard, self._rows, self._progress)
                table = index_table(self._rows)
                write_to_cache(path, index_to_bytes(table, [shard]))
        return table

    def rows_from(self, start: int, *, wait: bool) -> pa.Table | None:
        """The rows known so far from number `start` on. With `wait`, None means that there are no more."""
        with self._progress:
            if wait:
                self._progress.wait_for(lambda: len(self._rows) > start or self.future.done())
            done, rows = self.future.done(), self._rows[start:]
        if rows:
            return index_table(rows)
        if done and (wait or self.future.exception() is None) and len(self.future.result()) > start:
            return self.future.result().slice(start)
        return None


def _wake(progress: threading.Condition, _: object) -> None:
    with progress:
        progress.notify_all()


class _Scans:
    def __init__(self) -> None:
        self.slots = threading.Semaphore(PARALLEL_SCANS)
        self.running: WeakValueDictionary[tuple[Source, Shard], ShardScan] = WeakValueDictionary()


_scans = _Scans()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Scans.__init__, _scans))


def start_scan(source: Source, shard: Shard) -> ShardScan:
    """This process's running scan of the shard, or a new one, which is quick if the index is cached."""
    scan = _scans.running.get((source, shard))
    if scan is None or scan.future.done():
        scan = _scans.running[source, shard] = ShardScan(source, shard, _scans.slots)
    return scan
