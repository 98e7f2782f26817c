"""Writing a dataset so that a kill at any moment loses no stored sample.

Each write is stored at once as a tar of its own under `.unfinished`. Closing packs these into shards.
"""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.shards.folder import STAGING, Folder
from synthgait_data.shards.manifest import MANIFEST_NAME, Manifest
from synthgait_data.shards.packing import Packing, Place, stage
from synthgait_data.shards.sample import Sample, pack_sample
from synthgait_data.terms import UNSTATED, add_terms


class ShardWriter:
    """Writes samples to a folder or fsspec URL. Use it as a context manager.

    `job` describes what is being made, in JSON values. A dataset of the same job is resumed: keys
    that it holds are `in` the writer, and `terms` are added to its own. A folder that holds anything
    else is refused. The dataset is published when the block ends without an exception. `card` and
    `classes` are as in `Manifest`; a sample gives its class by name, in its metadata.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        *,
        name: str,
        job: Mapping[str, Any],
        terms: str = UNSTATED,
        description: str = "",
        card: str | None = None,
        classes: Mapping[str, Sequence[str]] | None = None,
        shard_bytes: int = 1 << 30,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._out = os.fspath(out)
        self._folder = Folder(self._out, storage_options or {})
        job = json.loads(json.dumps(dict(job), sort_keys=True))
        named = {column: list(names) for column, names in (classes or {}).items()}
        self._unfinished = Manifest(name, terms, description, job, complete=False, card=card, classes=named)
        self._shard_bytes = shard_bytes
        self._places: dict[str, Place] = {}
        self._is_published = False
        self._own_files = {MANIFEST_NAME}

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __len__(self) -> int:
        return len(self._places)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._folder.claimed())
            self._take_over()
            self._claim = stack.pop_all()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._claim:
            if self._places and error_type is None:
                packing = Packing(self._folder, self._places, self._shard_bytes)
                if not (self._is_published and packing.is_done):
                    packing.publish(self._unfinished)
                self._folder.remove_staging()
            elif not self._places and set(self._folder.names()) <= {*self._own_files, STAGING}:
                # The manifest goes last, as it marks the other files as ours.
                for name in (*self._own_files - {MANIFEST_NAME}, MANIFEST_NAME):
                    self._folder.remove(name)
                self._folder.remove_staging()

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
            packed = [(sample.key, sample.split, sample.view, pack_sample(sample)) for sample in samples]
            self._places |= stage(self._folder, packed)

    def split_of(self, key: str) -> str:
        """Of a sample that is stored already."""
        return self._places[key].split

    def read_file(self, name: str) -> bytes:
        """What `write_file` stored beside the shards, or nothing."""
        return self._folder.read(name) if name in self._folder.names() else b""

    def write_file(self, name: str, data: bytes) -> None:
        """Store a file beside the shards. A block that ends without any sample removes it again."""
        self._own_files.add(name)
        self._folder.store(name, [data])

    def _take_over(self) -> None:
        """Find the samples already stored, or refuse the folder without changing it."""
        folder, names = self._folder, set(self._folder.names())
        found = Manifest.parse(folder.read(MANIFEST_NAME), self._out) if MANIFEST_NAME in names else None
        tars = [f"{part}/{name}" for part in ("data", STAGING) for name in folder.names(part)]
        tars = [path for path in tars if path.endswith(".tar")]
        # A run that was killed before its first sample leaves nothing worth keeping.
        if tars or (found and found.complete) or not names <= {MANIFEST_NAME, STAGING}:
            if found is None or (found.complete and found.index is None):
                raise SynthGaitError(f"{self._out} holds other files. Choose a new or empty folder.")
            self._check_job(found)
            # Stored samples stay bound by the terms that they were stored under.
            terms = add_terms(found.terms, self._unfinished.terms)
            self._unfinished = replace(self._unfinished, terms=terms)
            self._is_published = found.complete and self._holds_all(found, tars) and terms == found.terms
            for path in tars:
                self._find_samples(path)
        if not self._is_published:
            folder.store(MANIFEST_NAME, [self._unfinished.to_bytes()])

    def _find_samples(self, path: str) -> None:
        try:
            for sample in self._folder.scan(path):
                record = json.loads(sample.contents["json"])
                place = Place(path, sample.start, sample.end - sample.start, record["split"], record["view"])
                self._places.setdefault(sample.key, place)
        except (DataError, ValueError, KeyError, TypeError) as error:
            raise DataError(f"{self._out}/{path} is damaged. Delete that file and run again.") from error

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

    def _holds_all(self, found: Manifest, tars: list[str]) -> bool:
        """A stranger's tar is refused. A shard that has gone missing is made again."""
        listed = {shard.path for shard in found.shards}
        if strays := [path for path in tars if path.startswith("data/") and path not in listed]:
            raise SynthGaitError(
                f"{self._out} holds other files ({strays[0]}). Choose a new or empty folder."
            )
        return listed <= set(tars)
