"""Writing a dataset so that a kill at any moment loses no stored sample.

Each write is stored at once as a tar of its own under `.unfinished`. Closing packs these into
shards in key order, so the result does not depend on the order of writes or on interruptions.
A sample's old copy is removed only after its new one is in place.
"""

import hashlib
import io
import json
import os
import tarfile
import uuid
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import fsspec
from filelock import FileLock, Timeout
from fsspec.implementations.local import LocalFileSystem
from tqdm import tqdm

from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import DataError, SynthGaitError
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
from synthgait_data.shards.sample import Sample, pack_sample
from synthgait_data.shards.scan import TarSample, checksum, load_npz, scan_tar

_STAGING = ".unfinished"
_END_MARKER = bytes(2 * tarfile.BLOCKSIZE)


@dataclass(frozen=True)
class _Place:
    """Where a stored sample's tar blocks lie."""

    path: str
    start: int
    size: int
    split: str
    view: str | None


class ShardWriter:
    """Writes samples to a folder or fsspec URL. Use it as a context manager.

    `job` describes what is being made, in JSON values. A dataset of the same job is resumed: keys
    that it holds are `in` the writer. A folder that holds anything else is refused. The dataset is
    published when the block ends without an exception. `card` and `classes` are as in `Manifest`; a
    sample gives its class by name, in its metadata.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        *,
        name: str,
        job: Mapping[str, Any],
        terms: str = "Not stated. The terms of the source data apply.",
        description: str = "",
        card: str | None = None,
        classes: Mapping[str, Sequence[str]] | None = None,
        shard_bytes: int = 1 << 30,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._out = os.fspath(out)
        try:
            self._fs, self._root = fsspec.core.url_to_fs(self._out, **(storage_options or {}))
        except (ImportError, ValueError) as error:
            raise SynthGaitError(f"Cannot write to {self._out}: {error}") from error
        self._local = isinstance(self._fs, LocalFileSystem)
        job = json.loads(json.dumps(dict(job), sort_keys=True))
        named = {column: list(names) for column, names in (classes or {}).items()}
        self._unfinished = Manifest(name, terms, description, job, complete=False, card=card, classes=named)
        self._shard_bytes = shard_bytes
        self._places: dict[str, _Place] = {}
        self._published: Manifest | None = None
        self._array_types: ArrayTypes = defaultdict(dict)
        self._rows: list[Row] = []

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __len__(self) -> int:
        return len(self._places)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            lock = cache_root() / "locks" / cache_key("writer", self._fs.unstrip_protocol(self._root))
            try:
                stack.enter_context(FileLock(lock, timeout=0))
            except Timeout:
                raise SynthGaitError(f"Another run is writing to {self._out}.") from None
            self._existed = self._fs.exists(self._root)
            self._take_over()
            self._lock = stack.pop_all()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            if not self._places:
                self._remove(MANIFEST_NAME)
                self._remove(_STAGING)
                if self._local and not self._existed:
                    with suppress(OSError):
                        Path(self._root).rmdir()
            elif error_type is None:
                self._publish()

    def write(self, *samples: Sample) -> None:
        """Store all of `samples` or none. Many small ones are stored much faster together."""
        for key, count in Counter(sample.key for sample in samples).items():
            if key in self._places or count > 1:
                raise SynthGaitError(f"{self._out} already holds a sample with the key {key!r}.")
        for sample in samples:
            for column, names in self._unfinished.classes.items():
                if sample.metadata.get(column) not in names:
                    raise SynthGaitError(
                        f"The {column} of sample {sample.key!r} is none of {', '.join(names)}."
                    )
        if samples:
            self._stage([(sample.key, sample.split, sample.view, pack_sample(sample)) for sample in samples])

    def split_of(self, key: str) -> str:
        """Of a sample that is stored already."""
        return self._places[key].split

    def read_file(self, name: str) -> bytes:
        """What `write_file` stored beside the shards, or nothing."""
        return self._fs.cat_file(self._path(name)) if name in self._list("") else b""

    def write_file(self, name: str, data: bytes) -> None:
        self._store(name, [data])

    def _take_over(self) -> None:
        """Find the samples already stored, or refuse the folder without changing it."""
        refusal = SynthGaitError(f"{self._out} holds other files. Choose a new or empty folder.")
        if self._fs.isfile(self._root):
            raise SynthGaitError(f"{self._out} is a file. Choose a new or empty folder.")
        names = set(self._list(""))
        found = None
        if MANIFEST_NAME in names:
            found = Manifest.parse(self._fs.cat_file(self._path(MANIFEST_NAME)), self._out)
        tars = [f"{folder}/{name}" for folder in ("data", _STAGING) for name in self._list(folder)]
        tars = [path for path in tars if path.endswith(".tar")]
        # A run that was killed before its first sample leaves nothing worth keeping.
        abandoned = not tars and not (found and found.complete) and names <= {MANIFEST_NAME, _STAGING}
        if not abandoned:
            if found is None or (found.complete and found.index is None):
                raise refusal
            self._check_job(found)
            if found.complete:
                self._published = found
                self._check_shards(found, tars)
            for path in tars:
                for sample in self._scan(path):
                    record = json.loads(sample.contents["json"])
                    place = _Place(
                        path, sample.start, sample.end - sample.start, record["split"], record["view"]
                    )
                    self._places.setdefault(sample.key, place)
        if self._published is None:
            self._store(MANIFEST_NAME, [self._unfinished.to_bytes()])

    def _check_job(self, found: Manifest) -> None:
        theirs, ours = found.job, self._unfinished.job
        if theirs != ours:
            changed = [
                name for name in sorted({*theirs, *ours}) if theirs.get(name, ...) != ours.get(name, ...)
            ]
            raise SynthGaitError(
                f"{self._out} holds a dataset made with other settings ({', '.join(changed)}). "
                "Choose a new or empty folder."
            )

    def _check_shards(self, found: Manifest, tars: list[str]) -> None:
        """A stranger's tar is refused. A shard that has gone missing is made again."""
        listed = {shard.path for shard in found.shards}
        if strays := [path for path in tars if path.startswith("data/") and path not in listed]:
            raise SynthGaitError(
                f"{self._out} holds other files ({strays[0]}). Choose a new or empty folder."
            )
        if not listed <= set(tars):
            self._published = None

    def _publish(self) -> None:
        plan = dict(self._plan())
        held: dict[str, list[str]] = defaultdict(list)
        for key, place in self._places.items():
            held[place.path].append(key)
        if self._published is None or held != plan:
            self._store(MANIFEST_NAME, [self._unfinished.to_bytes()])
            for path, keys in held.items():
                if path.startswith("data/") and plan.get(path) != keys:
                    self._unpack(path, keys)
            progress = tqdm(plan.items(), "Packing shards", unit="shard", delay=2, disable=None)
            waiting = Counter(place.path for place in self._places.values())
            self._describe([self._pack(path, keys, waiting) for path, keys in progress])
        self._remove(_STAGING)

    def _plan(self) -> Iterator[tuple[str, list[str]]]:
        """Each shard's path and keys."""
        groups: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for key, place in sorted(self._places.items()):
            groups[place.split, place.view].append(key)
        for split, view in sorted(groups, key=lambda group: (group[0] != "train", group[0], group[1] or "")):
            shards: list[list[str]] = [[]]
            size = 0
            for key in groups[split, view]:
                size += self._places[key].size
                if shards[-1] and size > self._shard_bytes:
                    shards.append([])
                    size = self._places[key].size
                shards[-1].append(key)
            yield from ((f"{shard_prefix(split, view)}{i:05d}.tar", keys) for i, keys in enumerate(shards))

    def _unpack(self, path: str, keys: list[str]) -> None:
        for key in keys:
            place = self._places[key]
            self._stage([(key, place.split, place.view, self._read(path, place.start, place.size))])
        self._remove(path)

    def _pack(self, path: str, keys: list[str], waiting: Counter[str]) -> Shard:
        """`waiting` counts each file's samples that are not packed yet. It is removed once none is left."""
        places = [self._places[key] for key in keys]
        size = sum(place.size for place in places) + len(_END_MARKER)
        shard, digest = Shard(path, size, "", places[0].split, places[0].view, len(keys)), hashlib.sha256()

        def blocks() -> Iterator[bytes]:
            offset = 0
            for place in places:
                data = self._read(place.path, place.start, place.size) + _END_MARKER
                sample = self._check_sample(data, place.path)
                self._rows.append(read_row(sample.moved(offset), shard, f"{self._out}/{path}"))
                offset += place.size
                block = data if place is places[-1] else data[: place.size]
                digest.update(block)
                yield block

        self._store(path, blocks())
        for place in places:
            waiting[place.path] -= 1
            if place.path != path and not waiting[place.path]:
                self._fs.rm_file(self._path(place.path))
        return replace(shard, sha256=digest.hexdigest())

    def _check_sample(self, tar: bytes, path: str) -> TarSample:
        """Compare a stored sample with its checksums, and note its arrays' types for the card."""
        where = f"{self._out}/{path}"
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

    def _describe(self, shards: list[Shard]) -> None:
        """Write the index, card and checksums, and last the manifest that makes them a dataset."""
        # Imported here, so that loading a dataset does not wait for the cards' libraries.
        from synthgait_data.cards.built import card_files

        table = index_table(sorted(self._rows, key=lambda row: row["key"]))
        index = index_to_bytes(table, shards)
        index_file = StoredFile(INDEX_NAME, len(index), hashlib.sha256(index).hexdigest())
        manifest = replace(self._unfinished, complete=True, shards=tuple(shards), index=index_file)
        self._store(INDEX_NAME, [index])
        for name, data in card_files(manifest, table, self._array_types).items():
            self._store(name, [data])
        self._store(
            CHECKSUMS_NAME, [f"{file.sha256}  {file.path}\n".encode() for file in (*shards, index_file)]
        )
        self._store(MANIFEST_NAME, [manifest.to_bytes()])

    def _stage(self, samples: list[tuple[str, str, str | None, bytes]]) -> None:
        """Store samples, given as key, split, view and tar blocks, in one file."""
        # Named by digest, as keys that differ only in letter case would collide on some disks.
        path, start = f"{_STAGING}/{cache_key(*(key for key, *_ in samples))}.tar", 0
        self._store(path, [*(blocks for *_, blocks in samples), _END_MARKER])
        for key, split, view, blocks in samples:
            self._places[key] = _Place(path, start, len(blocks), split, view)
            start += len(blocks)

    def _store(self, path: str, chunks: Iterable[bytes]) -> None:
        """Write a whole file or nothing."""
        temporary = f"{_STAGING}/{uuid.uuid4().hex}.partial"
        try:
            for name in (temporary, path):
                self._fs.makedirs(self._path(name).rpartition("/")[0], exist_ok=True)
            with self._fs.open(self._path(temporary), "wb") as file:
                for chunk in chunks:
                    file.write(chunk)
                if self._local:
                    file.flush()
                    os.fsync(file.fileno())
            self._fs.mv(self._path(temporary), self._path(path))
        except OSError as error:
            with suppress(OSError):
                self._remove(temporary)
            raise SynthGaitError(f"Cannot write {self._out}/{path}: {error.strerror or error}.") from error

    def _scan(self, path: str) -> Iterator[TarSample]:
        return scan_tar(partial(self._read, path), self._fs.size(self._path(path)), f"{self._out}/{path}")

    def _read(self, path: str, offset: int, size: int) -> bytes:
        return self._fs.cat_file(self._path(path), start=offset, end=offset + size)

    def _list(self, folder: str) -> list[str]:
        path = self._path(folder).rstrip("/")
        self._fs.invalidate_cache()
        entries = self._fs.ls(path, detail=False) if self._fs.isdir(path) else []
        return sorted(entry.rstrip("/").rpartition("/")[2] for entry in entries if entry.rstrip("/") != path)

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm(self._path(path), recursive=True)

    def _path(self, path: str) -> str:
        return f"{self._root.rstrip('/')}/{path}"
