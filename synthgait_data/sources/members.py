"""Reading tar members by byte range: checked, cached, merged with neighbours and fetched ahead."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Self
from weakref import WeakValueDictionary

from synthgait_data.cache import cache_key
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.parallel import in_background
from synthgait_data.shards.scan import checksum
from synthgait_data.sources.locate import store_of
from synthgait_data.sources.member_cache import MemberCache
from synthgait_data.sources.store import Source

SEPARATOR = "\x1f"
CONNECTIONS = 8
# Spans the headers and small members between two clips, but not a clip of the release.
_MAX_GAP_BYTES = 32 << 10
_MAX_RUN_BYTES = 16 << 20


class Member(NamedTuple):
    """Where a member's bytes lie. Its address is these fields, joined by `SEPARATOR`."""

    name: str
    offset: int
    size: int
    xxh3: str
    """Empty where the dataset has no checksum for it."""
    shard: str
    shard_size: int
    shard_digest: str
    source: Source

    @classmethod
    def parse(cls, address: str) -> Self:
        try:
            name, offset, size, xxh3, shard, shard_size, digest, url, commit, cache = address.rsplit(
                SEPARATOR, 9
            )
            source = Source(url, commit, cache)
            return cls(name, int(offset), int(size), xxh3, shard, int(shard_size), digest, source)
        except ValueError:
            raise SynthGaitError(f"{address!r} did not come from a row of `load_dataset`.") from None

    @property
    def label(self) -> str:
        """For errors."""
        return f"{self.name} in {self.source.url}/{self.shard}"

    @property
    def identity(self) -> str:
        """A cache key that follows the content: it survives a new revision that keeps the shard."""
        where = () if self.xxh3 else (self.source.url, self.shard, self.shard_digest, self.offset)
        return cache_key(self.xxh3, self.size, *where)


Fetched = dict[Member, bytes | SynthGaitError]


class _Reader:
    """What the threads of one process share."""

    def __init__(self) -> None:
        self.slots = threading.Semaphore(CONNECTIONS)
        # Weak, so that bytes fetched ahead are freed once whoever asked for them lets go.
        self.ahead: WeakValueDictionary[Member, Future[Fetched]] = WeakValueDictionary()
        self.watched: WeakValueDictionary[Member, threading.Event] = WeakValueDictionary()


_reader = _Reader()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Reader.__init__, _reader))


def read_member(member: Member, *, cache: bool = True) -> bytes:
    """A member's bytes. Without `cache`, what is fetched is not written to disk."""
    if (event := _reader.watched.get(member)) is not None:
        event.set()
    if (future := _reader.ahead.get(member)) is not None:
        with suppress(CancelledError):
            return unwrap(future.result()[member])
    return unwrap(fetch_run([member], cache=cache)[member])


def forget(member: Member) -> None:
    """Have a member that proved unusable fetched again. With no checksum, the fault may be the transfer's."""
    if member.source.is_remote and not member.xxh3:
        MemberCache(member.source.cache).drop(member.identity)


def read_ahead(members: Iterable[Member]) -> list[Future[Fetched]]:
    """Start fetching remote members. `read_member` uses the results for as long as the caller holds them."""
    wanted = [member for member in dict.fromkeys(members) if member.source.is_remote]
    futures = {member: _reader.ahead.get(member) for member in wanted}
    started = [future for future in futures.values() if future is not None and not future.cancelled()]
    for run in merge_neighbours([m for m, future in futures.items() if future is None or future.cancelled()]):
        started.append(future := in_background(partial(fetch_run, run), _reader.slots))
        _reader.ahead.update(dict.fromkeys(run, future))
    return started


def watch(member: Member) -> threading.Event:
    """An event that is set when this process reads `member`."""
    return _reader.watched.setdefault(member, threading.Event())


def merge_neighbours(members: Sequence[Member]) -> list[list[Member]]:
    """Runs that one request each can fetch, in the order in which they are first needed."""
    runs: list[list[Member]] = []
    for member in sorted(members, key=lambda member: (member.source, member.shard, member.offset)):
        if runs and _continues(runs[-1], member):
            runs[-1].append(member)
        else:
            runs.append([member])
    turn = {member: position for position, member in enumerate(members)}
    return sorted(runs, key=lambda run: min(turn[member] for member in run))


def _continues(run: list[Member], member: Member) -> bool:
    last = run[-1]
    return (
        (last.source, last.shard) == (member.source, member.shard)
        and member.offset - (last.offset + last.size) <= _MAX_GAP_BYTES
        and member.offset + member.size - run[0].offset <= _MAX_RUN_BYTES
    )


def fetch_run(run: Sequence[Member], *, cache: bool = True) -> Fetched:
    """Each member's bytes, or the error that reading it raises, so that one fault costs one sample."""
    source = run[0].source
    stored = MemberCache(source.cache) if source.is_remote else None
    found: Fetched = {m: data for m in run if stored and (data := stored.get(m.identity)) is not None}
    for missing in merge_neighbours([member for member in run if member not in found]):
        for member, result in _read_checked(missing):
            found[member] = result
            if stored and cache and isinstance(result, bytes):
                stored.put(member.identity, result)
    return found


def _read_checked(run: list[Member]) -> Iterator[tuple[Member, bytes | SynthGaitError]]:
    first, last = run[0], run[-1]
    try:
        length = last.offset + last.size - first.offset
        block = store_of(first.source).read_range(first.shard, first.shard_size, first.offset, length)
    except SynthGaitError as error:
        yield from ((member, type(error)(f"{member.name}: {error}")) for member in run)
        return
    for member in run:
        data = block[member.offset - first.offset :][: member.size] if len(run) > 1 else block
        if member.xxh3 and checksum(data) != member.xxh3:
            yield member, DataError(f"{member.label} is damaged: it does not match its checksum.")
        else:
            yield member, data


def unwrap(result: bytes | SynthGaitError) -> bytes:
    if isinstance(result, SynthGaitError):
        raise result
    return result
