"""Reading every byte of a dataset, and comparing it with the manifest, the index and the checksums."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow.compute as pc
import xxhash
from tqdm import tqdm

from synthgait_data.catalog import Catalog
from synthgait_data.errors import DataError
from synthgait_data.parallel import ordered_map
from synthgait_data.scanning import scan_rows
from synthgait_data.selection import whole_splits
from synthgait_data.shards.manifest import Shard, StoredFile
from synthgait_data.shards.rows import MEMBER_KINDS, Row
from synthgait_data.sources.locate import open_source, store_of
from synthgait_data.sources.store import MissingFileError, Store

_CHUNK_BYTES = 16 << 20
_PARALLEL_SHARDS = 4


@dataclass
class Verified:
    shards: int = 0
    samples: int = 0
    size_bytes: int = 0
    problems: list[str] = field(default_factory=list)


def verify_dataset(
    source: str | os.PathLike[str], *, split: str = "all", quick: bool = False, **access: Any
) -> Verified:
    """Check whole splits at the source, bypassing the cache. `quick` reads headers and metadata only."""
    catalog = Catalog(*open_source(source, **access))
    manifest, store = catalog.manifest, store_of(catalog.source)
    names = whole_splits(split, manifest.splits, os.fspath(source))
    shards = [shard for name in names for shard in manifest.shards_of(name)]
    report = Verified(len(shards), size_bytes=sum(shard.size_bytes for shard in shards))

    indexed = None
    if manifest.index is not None:
        report.problems += _caught(partial(_checksum_problems, store, manifest.index, [], lambda _: None))
        if not report.problems:
            indexed = {name: catalog.index(name).select(["key", "shard", *MEMBER_KINDS]) for name in names}

    def check(shard: Shard) -> tuple[list[str], list[str]]:
        rows: list[Row] = []
        try:
            scan_rows(catalog.source, shard, rows, threading.Condition())
        except (DataError, MissingFileError) as error:
            return [], [str(error)]
        problems = []
        if indexed is not None:
            listed = indexed[shard.split].filter(pc.field("shard") == shard.path).to_pylist()
            if _places(listed) != _places(rows):
                problems.append(f"{catalog.source.url}/{shard.path} does not hold what the index lists.")
        if not quick:
            problems += _caught(partial(_checksum_problems, store, shard, rows, progress.update))
        else:
            progress.update(shard.size_bytes)
        return [row["key"] for row in rows], problems

    seen: set[str] = set()
    with tqdm(desc="Verifying", total=report.size_bytes, unit="B", unit_scale=True, disable=None) as progress:
        for shard, (keys, problems) in zip(shards, ordered_map(check, shards, _PARALLEL_SHARDS), strict=True):
            report.samples += len(keys)
            report.problems += problems
            for key in keys:
                if key in seen:
                    report.problems.append(f"The key {key!r} occurs again in {shard.path}.")
                seen.add(key)
    return report


def _places(rows: list[Row]) -> dict[str, list[Any]]:
    return {row["key"]: [row.get(column) for column in MEMBER_KINDS] for row in rows}


def _caught(check: Callable[[], Iterator[str]]) -> list[str]:
    try:
        return list(check())
    except (DataError, MissingFileError) as error:
        return [str(error)]


def _checksum_problems(
    store: Store, file: StoredFile, rows: list[Row], advance: Callable[[int], object]
) -> Iterator[str]:
    """One pass gives the file's SHA-256 and the checksum of each member that has one."""
    where = f"{store.source.url}/{file.path}"
    members = [
        (f"{row['key']}.{kind}", span, xxhash.xxh3_64())
        for row in rows
        for column, kind in MEMBER_KINDS.items()
        if (span := row.get(column)) and span["xxh3"]
    ]
    members.sort(key=lambda member: -member[1]["offset"])
    whole = hashlib.sha256()
    for start in range(0, file.size_bytes, _CHUNK_BYTES):
        length = min(_CHUNK_BYTES, file.size_bytes - start)
        chunk = memoryview(store.read_range(file.path, file.size_bytes, start, length))
        whole.update(chunk)
        while members and members[-1][1]["offset"] < start + length:
            name, span, digest = members[-1]
            end = span["offset"] + span["size"] - start
            digest.update(chunk[max(0, span["offset"] - start) : end])
            if end > length:
                break
            members.pop()
            if digest.hexdigest() != span["xxh3"]:
                yield f"{name} in {where} does not match its checksum."
        advance(length)
    if whole.hexdigest() != file.sha256.lower():
        yield f"{where} does not match its SHA-256 in the manifest."
