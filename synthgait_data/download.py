"""Fetching a selection into the cache, for use without a network."""

from collections.abc import Mapping
from dataclasses import dataclass

from datasets import Dataset
from tqdm import tqdm

from synthgait_data.errors import SynthGaitError
from synthgait_data.parallel import ordered_map
from synthgait_data.shards.rows import MEMBER_KINDS
from synthgait_data.sources.member_cache import MemberCache, remove_stale_partials
from synthgait_data.sources.members import CONNECTIONS, Member, fetch_run, merge_neighbours, unwrap


@dataclass(frozen=True)
class Downloaded:
    samples: int
    bytes_total: int
    bytes_added: int


def download_dataset(dataset: Dataset | Mapping[str, Dataset]) -> Downloaded:
    """Keep these rows' members in the cache, outside its size limit. A second run fetches what is missing."""
    splits = list(dataset.values()) if isinstance(dataset, Mapping) else [dataset]
    if not all(isinstance(split, Dataset) for split in splits):
        raise SynthGaitError("download needs rows from load_dataset without streaming=True.")
    members = [
        Member.parse(address)
        for split in splits
        for column in MEMBER_KINDS.keys() & split.column_names
        for address in split.with_format("arrow").select_columns(column)[:][column].drop_null().to_pylist()
    ]
    remote = [member for member in dict.fromkeys(members) if member.source.is_remote]
    if members and not remote:
        raise SynthGaitError(f"{members[0].source.url} is on this machine already.")
    for cache in {member.source.cache for member in remote}:
        remove_stale_partials(MemberCache(cache).downloads)

    total, added = sum(member.size for member in remote), 0
    with tqdm(desc="Downloading", total=total, unit="B", unit_scale=True, disable=None) as progress:
        runs = merge_neighbours(remote)
        for run, size in zip(runs, ordered_map(_download_run, runs, CONNECTIONS), strict=True):
            added += size
            progress.update(sum(member.size for member in run))
    return Downloaded(sum(map(len, splits)), total, added)


def _download_run(run: list[Member]) -> int:
    cache = MemberCache(run[0].source.cache)
    missing = [member for member in run if cache.get(member.identity, downloaded_only=True) is None]
    for member, result in (fetch_run(missing, cache=False) if missing else {}).items():
        try:
            cache.keep(member.identity, unwrap(result))
        except OSError as error:
            raise SynthGaitError(
                f"Cannot store {member.label} in {cache.downloads}: {error.strerror}. "
                "Free some space or set SYNTHGAIT_CACHE, and run again to resume."
            ) from error
    return sum(member.size for member in missing)
