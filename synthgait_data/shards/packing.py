"""Packing stored samples into shards, and describing those.

Shards are in key order, so the result does not depend on the order of writes or on interruptions.
A sample's old copy is removed only after its new one is in place.
"""

import hashlib
import io
import json
import tarfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from tqdm import tqdm

from synthgait_data.cache import cache_key
from synthgait_data.errors import DataError
from synthgait_data.shards.folder import STAGING, Folder
from synthgait_data.shards.index_file import index_table, index_to_bytes
from synthgait_data.shards.manifest import (
    CHECKSUMS_NAME,
    INDEX_NAME,
    MANIFEST_NAME,
    Manifest,
    Shard,
    StoredFile,
    shard_prefix,
)
from synthgait_data.shards.rows import ArrayTypes, Row, read_row
from synthgait_data.shards.scan import TarSample, checksum, load_npz, scan_tar

_END_MARKER = bytes(2 * tarfile.BLOCKSIZE)


class Place(NamedTuple):
    """Where a stored sample's tar blocks lie."""

    path: str
    start: int
    size: int
    split: str
    view: str | None


def stage(folder: Folder, samples: list[tuple[str, str, str | None, bytes]]) -> dict[str, Place]:
    """Store samples, given as key, split, view and tar blocks, in one file."""
    # Named by digest, as keys that differ only in letter case would collide on some disks.
    path, start, places = f"{STAGING}/{cache_key(*(key for key, *_ in samples))}.tar", 0, {}
    folder.store(path, [*(blocks for *_, blocks in samples), _END_MARKER])
    for key, split, view, blocks in samples:
        places[key] = Place(path, start, len(blocks), split, view)
        start += len(blocks)
    return places


class Packing:
    def __init__(self, folder: Folder, places: Mapping[str, Place], shard_bytes: int) -> None:
        self._folder, self._places = folder, dict(places)
        self._plan = dict(self._planned(shard_bytes))
        self._held: dict[str, list[str]] = defaultdict(list)
        for key, place in places.items():
            self._held[place.path].append(key)
        self._array_types: ArrayTypes = defaultdict(dict)
        self._rows: list[Row] = []

    @property
    def is_done(self) -> bool:
        return self._held == self._plan

    def publish(self, unfinished: Manifest) -> None:
        self._folder.store(MANIFEST_NAME, [unfinished.to_bytes()])
        for path, keys in self._held.items():
            if path.startswith("data/") and self._plan.get(path) != keys:
                self._unpack(path, keys)
        progress = tqdm(self._plan.items(), "Packing shards", unit="shard", delay=2, disable=None)
        waiting = Counter(place.path for place in self._places.values())
        self._describe(unfinished, [self._pack(path, keys, waiting) for path, keys in progress])

    def _planned(self, shard_bytes: int) -> Iterator[tuple[str, list[str]]]:
        """Each shard's path and keys."""
        groups: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for key, place in sorted(self._places.items()):
            groups[place.split, place.view].append(key)
        for split, view in sorted(groups, key=lambda group: (group[0] != "train", group[0], group[1] or "")):
            shards: list[list[str]] = [[]]
            size = 0
            for key in groups[split, view]:
                size += self._places[key].size
                if shards[-1] and size > shard_bytes:
                    shards.append([])
                    size = self._places[key].size
                shards[-1].append(key)
            yield from ((f"{shard_prefix(split, view)}{i:05d}.tar", keys) for i, keys in enumerate(shards))

    def _unpack(self, path: str, keys: list[str]) -> None:
        for key in keys:
            _, start, size, split, view = self._places[key]
            self._places |= stage(self._folder, [(key, split, view, self._folder.read(path, start, size))])
        self._folder.remove(path)

    def _pack(self, path: str, keys: list[str], waiting: Counter[str]) -> Shard:
        """`waiting` counts each file's samples that are not packed yet. It is removed once none is left."""
        places = [self._places[key] for key in keys]
        size = sum(place.size for place in places) + len(_END_MARKER)
        shard, digest = Shard(path, size, "", places[0].split, places[0].view, len(keys)), hashlib.sha256()

        def blocks() -> Iterator[bytes]:
            offset = 0
            for place in places:
                data = self._folder.read(place.path, place.start, place.size) + _END_MARKER
                sample = self._check_sample(data, place.path)
                self._rows.append(read_row(sample.moved(offset), shard, f"{self._folder.name}/{path}"))
                offset += place.size
                block = data if place is places[-1] else data[: place.size]
                digest.update(block)
                yield block

        self._folder.store(path, blocks())
        for place in places:
            waiting[place.path] -= 1
            if place.path != path and not waiting[place.path]:
                self._folder.remove(place.path)
        return replace(shard, sha256=digest.hexdigest())

    def _check_sample(self, tar: bytes, path: str) -> TarSample:
        """Compare a stored sample with its checksums, and note its arrays' types for the card."""
        where = f"{self._folder.name}/{path}"
        (sample,) = scan_tar(lambda offset, size: tar[offset : offset + size], len(tar), where)
        for kind, expected in json.loads(sample.contents["json"])["xxh3"].items():
            offset, size = sample.spans[kind]
            data = tar[offset : offset + size]
            if checksum(data) != expected:
                raise DataError(f"{sample.key}.{kind} in {where} is damaged. Delete that file and run again.")
            if kind.endswith("npz") and self._has_new_arrays(kind, data):
                for name, array in load_npz(data, where).items():
                    self._array_types[kind].setdefault(name, (array.dtype.str, array.ndim))
        return sample

    def _has_new_arrays(self, kind: str, npz: bytes) -> bool:
        names = {name.removesuffix(".npy") for name in zipfile.ZipFile(io.BytesIO(npz)).namelist()}
        return not names <= self._array_types[kind].keys()

    def _describe(self, unfinished: Manifest, shards: list[Shard]) -> None:
        """Write the index, card and checksums, and last the manifest that makes them a dataset."""
        # Imported here, so that loading a dataset does not wait for the cards' libraries.
        from synthgait_data.cards.built import card_files

        table = index_table(sorted(self._rows, key=lambda row: row["key"]))
        index = index_to_bytes(table, shards)
        index_file = StoredFile(INDEX_NAME, len(index), hashlib.sha256(index).hexdigest())
        manifest = replace(unfinished, complete=True, shards=tuple(shards), index=index_file)
        files = {
            INDEX_NAME: index,
            **card_files(manifest, table, self._array_types),
            CHECKSUMS_NAME: "".join(f"{one.sha256}  {one.path}\n" for one in (*shards, index_file)).encode(),
            MANIFEST_NAME: manifest.to_bytes(),
        }
        for name, data in files.items():
            self._folder.store(name, [data])
