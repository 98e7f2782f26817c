"""Opening a dataset: `load_dataset`, and the functions that take the same source."""

import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import Dataset, DatasetDict, DatasetInfo, IterableDataset, IterableDatasetDict, NamedSplit
from datasets.table import InMemoryTable

from synthgait_data.cache import cache_key
from synthgait_data.cards.facts import facts_of
from synthgait_data.catalog import Catalog, concatenate
from synthgait_data.errors import SynthGaitError
from synthgait_data.files import atomic_write
from synthgait_data.selection import (
    SplitPart,
    by_class_names,
    check_names_occur,
    keep_matching,
    parse_split,
    whole_splits,
)
from synthgait_data.shards.index_file import index_table, index_to_bytes
from synthgait_data.shards.manifest import Manifest
from synthgait_data.sources.locate import open_source, store_of
from synthgait_data.streaming import stream_rows, stream_shards
from synthgait_data.views import select_views

PathLike = str | os.PathLike[str]


def load_dataset(
    source: PathLike,
    *,
    split: str | None = None,
    view: str | Iterable[str] | None = None,
    streaming: bool = False,
    revision: str | None = None,
    cache_dir: PathLike | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, Any] | None = None,
    index: PathLike | None = None,
    skip_damaged: bool = False,
    **column_filters: Any,
) -> Any:
    """Open a gait dataset. No video is read until a row's `video` is.

    Args:
        source: A known name such as `synthgait-19k`, a folder, a URL or a Hub repository.
        split: A name, `all`, or an expression such as `train[:10%]+validation`. Slices are taken
            after the view and the filters.
        view: One or several of side, front, back, frontal (front or back), oblique and random.
        streaming: Give rows while the index is still being read, and fetch their bytes ahead.
        revision: A branch, tag or commit on the Hub.
        cache_dir: Replaces $SYNTHGAIT_CACHE.
        token: A Hub token, by default the one from HF_TOKEN or `hf auth login`.
        storage_options: For fsspec; for HTTP, `headers`, `auth` and `params`.
        index: A file from `save_index`, which saves scanning the shards.
        skip_damaged: Leave out damaged shards with a warning, instead of raising.
        **column_filters: A value (`subject="s01"`), a list of values, or an inclusive range as a
            tuple with None for an open end (`cadence=(100, None)`).

    Returns:
        A `datasets.Dataset`, or without `split` a `DatasetDict` of the splits that have the view.
        With `streaming`, their iterable kinds.
    """
    opened = open_source(
        source, revision=revision, cache_dir=cache_dir, token=token, storage_options=storage_options
    )
    catalog = Catalog(*opened, index_file=index, skip_damaged=skip_damaged)
    requests, views = _requests(catalog.manifest, os.fspath(source), split, view)
    column_filters = by_class_names(column_filters, catalog.manifest.classes)
    filters = {**column_filters, **({"view": views} if views else {})}

    every_part = [part for parts in requests.values() for part in parts]
    # Our own format can hold any columns, so its features are not known before its index is.
    lazy = streaming and catalog.manifest.index is None
    if lazy and all(part.is_whole and not catalog.has_index(part.name) for part in every_part):
        datasets = {name: _lazy_stream(catalog, parts, filters) for name, parts in requests.items()}
    else:
        indexes = {part.name: catalog.index(part.name) for part in every_part}
        matching = {name: keep_matching(table, filters) for name, table in indexes.items()}
        check_names_occur(list(indexes.values()), column_filters)
        if views:
            have = {view for table in indexes.values() for view in table["view"].unique().to_pylist()} - {
                None
            }
            if have.isdisjoint(views):
                select_views(views, have, os.fspath(source))
        datasets = {
            name: _from_index(catalog, parts, matching, filters, streaming)
            for name, parts in requests.items()
        }
    if split is not None:
        return datasets[str(split)]
    return IterableDatasetDict(datasets) if streaming else DatasetDict(datasets)


def _requests(
    manifest: Manifest, owner: str, split: str | None, view: str | Iterable[str] | None
) -> tuple[dict[str, list[SplitPart]], list[str] | None]:
    """The parts of each dataset to return, and the stored views that are meant."""
    if split is None:
        requests = {name: [SplitPart(name, name)] for name in manifest.splits}
    else:
        requests = {str(split): parse_split(str(split), manifest.splits, owner)}
        owner = f"Split {split} of {owner}"
    if view is None:
        return requests, None
    if not manifest.views():
        raise SynthGaitError(f"{owner} records no views. {facts_of(manifest.card).without_views}".strip())
    have = {
        name: {v for part in parts for v in manifest.views(part.name)} for name, parts in requests.items()
    }
    views = select_views(view, set().union(*have.values()), owner)
    return {name: parts for name, parts in requests.items() if not have[name].isdisjoint(views)}, views


def _info(catalog: Catalog, rows: pa.Table) -> DatasetInfo:
    manifest = catalog.manifest
    return DatasetInfo(
        dataset_name=manifest.name,
        description=manifest.description,
        license=manifest.terms,
        features=catalog.features_of(rows),
    )


def _lazy_stream(catalog: Catalog, parts: list[SplitPart], filters: Mapping[str, Any]) -> IterableDataset:
    # Filtering no rows finds a wrong column or value type now, and not at the first row.
    no_rows = catalog.with_handles(keep_matching(index_table([]), filters))
    # The release records no subjects or prompts, and the audit's words are known without its rows.
    check_names_occur(
        [no_rows], {name: filters[name] for name in {"subject", "prompt", "label_audit"} & {*filters}}
    )
    shards = [shard for part in parts for shard in catalog.manifest.shards_of(part.name)]
    return stream_shards(catalog, shards, filters, _info(catalog, no_rows))


def _from_index(
    catalog: Catalog,
    parts: list[SplitPart],
    matching: Mapping[str, pa.Table],
    filters: Mapping[str, Any],
    streaming: bool,
) -> Dataset | IterableDataset:
    table = catalog.check_local_shards(concatenate([part.cut(matching[part.name]) for part in parts]))
    rows = catalog.with_handles(table)
    if streaming:
        return stream_rows(rows, _info(catalog, rows))
    split = NamedSplit(parts[0].name) if len(parts) == 1 else None
    # Given, because `datasets` would hash the whole table for it.
    fingerprint = cache_key(catalog.source, catalog.manifest, parts, table["key"].to_pylist())
    return Dataset(InMemoryTable(rows), _info(catalog, rows), split, fingerprint=fingerprint)


def load_manifest(source: PathLike, **access: Any) -> Manifest:
    """A dataset's name, terms, job and shards. `access` is as for `load_dataset`: revision, token, …"""
    return open_source(source, **access)[1]


def shard_urls(
    source: PathLike, *, split: str | None = None, view: str | Iterable[str] | None = None, **access: Any
) -> list[str]:
    """The tar files that hold a selection, for `webdataset` and other tar readers."""
    location, manifest = open_source(source, **access)
    _, views = _requests(manifest, os.fspath(source), split, view)
    names = whole_splits(split or "all", manifest.splits, os.fspath(source))
    shards = [shard for name in names for shard in manifest.shards_of(name)]
    if views:
        shards = [shard for shard in shards if not set(shard.views).isdisjoint(views)]
        if any(not set(shard.views) <= set(views) for shard in shards):
            raise SynthGaitError(
                f"The shards of {source} mix views, so a tar reader would get more than {view}. Use "
                "load_dataset, which reads that view alone, or leave out view= and filter the samples."
            )
    urls = [store_of(location).url(shard.path) for shard in shards]
    # webdataset cuts a path at either of these, and knows no way to escape them.
    if not location.is_remote and {"#", "?"} & set(location.url):
        return [f"pipe:cat {shlex.quote(url)}" for url in urls]
    return urls


def save_index(source: PathLike, out: PathLike, *, split: str = "all", **access: Any) -> int:
    """Write the index of whole splits to a Parquet file for `load_dataset(index=...)`. Returns its rows.

    It holds labels and byte offsets, and no address or credential, so it serves any copy of the data.
    """
    catalog = Catalog(*open_source(source, **access))
    names = whole_splits(split, catalog.manifest.splits, os.fspath(source))
    table = concatenate([catalog.index(name) for name in names])
    data = index_to_bytes(table, [shard for name in names for shard in catalog.manifest.shards_of(name)])
    if not os.path.lexists(out):
        with atomic_write(out) as file:
            file.write(data)
    elif Path(out).stat().st_size != len(data) or Path(out).read_bytes() != data:
        raise SynthGaitError(f"{os.fspath(out)} exists already. Choose another name.")
    return len(table)
