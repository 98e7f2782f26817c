"""An opened dataset: its manifest, its index, and index rows turned into the rows that users see."""

import hashlib
import logging
import os
from concurrent.futures import as_completed
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Features
from tqdm import tqdm

from synthgait_data.cache import cache_key
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.files import write_to_cache
from synthgait_data.handles import HANDLE_FEATURES
from synthgait_data.scanning import cached_index, index_path, start_scan
from synthgait_data.selection import keep_matching
from synthgait_data.shards.index_file import index_from_bytes, index_to_bytes
from synthgait_data.shards.manifest import Manifest, Shard, StoredFile
from synthgait_data.shards.rows import MEMBER_KINDS
from synthgait_data.sources.locate import store_of
from synthgait_data.sources.members import SEPARATOR
from synthgait_data.sources.store import FolderStore, MissingFileError, Source

logger = logging.getLogger(__name__)


@dataclass
class Catalog:
    source: Source
    manifest: Manifest
    index_file: str | os.PathLike[str] | None = None
    """An index saved by `synthgait index`."""
    skip_damaged: bool = False
    skipped: list[str] = field(default_factory=list)
    """The shards that were left out as damaged."""
    scans_started: set[Shard] = field(default_factory=set)

    def has_index(self, split: str) -> bool:
        """Whether the split's rows are known without a scan, whatever the cache holds."""
        paths = {shard.path for shard in self.manifest.shards_of(split)}
        return self._stored is not None and paths <= self._stored[1].keys()

    def index(self, split: str) -> pa.Table:
        """The split's index rows, in the dataset's order."""
        shards = self.manifest.shards_of(split)
        if self._stored is not None and self.has_index(split):
            table = keep_matching(self._stored[0], {"split": split})
        else:
            table = self._scanned(split, shards)
        if len(pc.unique(table["key"])) < len(table):
            counts = pc.value_counts(table["key"]).to_pylist()
            key = next(entry["values"] for entry in counts if entry["counts"] > 1)
            raise DataError(f"The key {key!r} occurs more than once in split {split} of {self.source.url}.")
        return table

    def check_local_shards(self, table: pa.Table) -> pa.Table:
        """Fail now, and not in mid-epoch, if a shard on disk that holds one of these rows is cut."""
        store = store_of(self.source)
        if isinstance(store, FolderStore):
            used = set(pc.unique(table["shard"]).to_pylist())
            for shard in (shard for shard in self.manifest.shards if shard.path in used):
                try:
                    store.check_size(shard.path, store.stat(shard.path).st_size, shard.size_bytes)
                except DataError as error:
                    self.skip_or_raise(shard, error)
                    table = table.filter(pc.field("shard") != shard.path)
        return table

    def skip_or_raise(self, shard: Shard, error: DataError) -> None:
        if not self.skip_damaged:
            raise error
        self.skipped.append(shard.path)
        logger.warning("Skipping a damaged shard (%d so far): %s", len(self.skipped), error)

    def with_handles(self, table: pa.Table) -> pa.Table:
        """Index rows with members' places replaced by addresses, and classes' names by numbers."""
        shards, text = self.manifest.shards, pa.string()
        tails = [SEPARATOR.join([s.path, str(s.size_bytes), s.sha256[:16], *self.source]) for s in shards]
        numbers = pc.index_in(table["shard"], pa.array([shard.path for shard in shards]))
        tail = pa.array(tails).take(numbers)
        for column, kind in MEMBER_KINDS.items():
            offset, size, xxh3 = table[column].flatten()
            name = pc.binary_join_element_wise(table["key"], kind, ".")
            parts = (name, offset.cast(text), size.cast(text), xxh3.fill_null(""), tail)
            address = pc.binary_join_element_wise(*parts, SEPARATOR)
            table = table.set_column(table.schema.get_field_index(column), column, address)
        for column, names in self.manifest.classes.items():
            classes = pc.index_in(table[column], pa.array(names)).cast(pa.int64())
            table = table.set_column(table.schema.get_field_index(column), column, classes)
        return table.drop_columns("shard")

    def features_of(self, rows: pa.Table) -> Features:
        """The `datasets` features of a table from `with_handles`."""
        classes = {column: ClassLabel(names=names) for column, names in self.manifest.classes.items()}
        return Features({**Features.from_arrow_schema(rows.schema), **HANDLE_FEATURES, **classes})

    @cached_property
    def _stored(self) -> tuple[pa.Table, dict[str, str]] | None:
        """The index that the user passed or the dataset ships, and the shards that it describes."""
        if self.index_file is not None:
            name = os.fspath(self.index_file)
            if not Path(name).is_file():
                raise SynthGaitError(f"The index file {name} does not exist.")
            table, described = index_from_bytes(Path(name).read_bytes(), name)
            if not described.items() <= {shard.path: shard.sha256 for shard in self.manifest.shards}.items():
                raise SynthGaitError(f"{name} indexes another dataset or revision than {self.source.url}.")
            return table, described
        if self.manifest.index is None:
            return None
        try:
            return index_from_bytes(self._read_index(self.manifest.index), self.manifest.index.path)
        except (MissingFileError, DataError) as error:
            logger.warning("%s Rebuilding the index from the shards.", error)
            return None

    def _read_index(self, file: StoredFile) -> bytes:
        kept = Path(self.source.cache, "index", cache_key(file) + ".parquet")
        cached = self.source.is_remote and kept.is_file()
        if cached and hashlib.sha256(data := kept.read_bytes()).hexdigest() == file.sha256:
            return data
        data = store_of(self.source).read_range(file.path, file.size_bytes, 0, file.size_bytes)
        if hashlib.sha256(data).hexdigest() != file.sha256:
            raise DataError(f"{self.source.url}/{file.path} does not match its checksum.")
        if self.source.is_remote:
            write_to_cache(kept, data)
        return data

    def _scanned(self, split: str, shards: list[Shard]) -> pa.Table:
        """Each shard is cached as it is done, so an interrupted scan resumes; then the whole split is."""
        try:
            path = index_path(self.source, shards)
        except DataError:
            if not self.skip_damaged:
                raise
            path = None
        if path and (table := cached_index(path)) is not None:
            return table
        futures = {start_scan(self.source, shard).future: shard for shard in shards}
        tables = {}
        finished = as_completed(futures)
        for future in tqdm(finished, f"Indexing {split}", len(shards), unit="shard", delay=1, disable=None):
            try:
                tables[futures[future]] = future.result()
            except DataError as error:
                self.skip_or_raise(futures[future], error)
        if not tables:
            raise DataError(f"Every shard in split {split} of {self.source.url} is damaged.")
        table = concatenate([tables[shard] for shard in shards if shard in tables])
        if self.manifest.index is not None:
            table = table.sort_by("key")
        if path and len(tables) == len(shards):
            write_to_cache(path, index_to_bytes(table, shards))
        return table


def concatenate(tables: list[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise DataError(f"The shards cannot be joined without the dataset's own index: {error}.") from error
