"""Datasets that are built on the user's machine: how each is had, and where it was put."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from filelock import FileLock

from synthgait_data.cache import built_dataset_path, cache_key, cache_root
from synthgait_data.errors import DataError, SourceError
from synthgait_data.files import write_to_cache
from synthgait_data.shards.manifest import MANIFEST_NAME, RELEASE_NAME, Manifest

CacheDir = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Known:
    how: str
    """What to do to get it."""
    fetch: Callable[[Path, CacheDir], object] | None = None
    """For one that needs no agreement: builds it in a folder, on first use."""


@cache
def known_datasets() -> dict[str, Known]:
    """Packages add theirs through the `synthgait.datasets` entry point."""
    known = {"synthgait-demo": Known("Run `synthgait demo` first.")}
    for entry in entry_points(group="synthgait.datasets"):
        known |= entry.load().DATASETS
    return known


def is_taken(name: str) -> bool:
    """Whether a user's own dataset would pass for a known one under this name."""
    return name.lower() in (RELEASE_NAME, *known_datasets())


def own_name(wanted: str, suffix: str) -> str:
    return f"{wanted}-{suffix}" if is_taken(wanted) else wanted


def remember_dataset(name: str, folder: Path, cache_dir: CacheDir = None) -> None:
    """From now on `load_dataset(name)` opens `folder`."""
    write_to_cache(_note_of(name, cache_dir), os.fsencode(folder.resolve()))


def find_dataset(name: str, cache_dir: CacheDir = None) -> Path | None:
    """The folder of the dataset that was last built under `name`, or None if there is no such name."""
    known, folder = known_datasets().get(name.lower()), built_dataset_path(name.lower(), cache_dir)
    gone = ""
    with suppress(OSError):
        noted = Path(os.fsdecode(_note_of(name, cache_dir).read_bytes()))
        if _holds(noted, name):
            return noted
        gone = f"{name} was built in {noted}, which no longer holds a finished copy."
    if known is None:
        if gone:
            raise SourceError(f"{gone} Pass its new folder, or build it again.")
        return None
    if known.fetch and not _holds(folder, name):
        # Every rank of a job may get here at once. One builds, and the others wait for it.
        with FileLock(cache_root(cache_dir) / "locks" / cache_key("fetch", name.lower())):
            if not _holds(folder, name):
                known.fetch(folder, cache_dir)
    if not (folder / MANIFEST_NAME).is_file():
        raise SourceError(f"{gone or f'{name.lower()} has not been made yet.'} {known.how}")
    return folder


def _note_of(name: str, cache_dir: CacheDir) -> Path:
    return cache_root(cache_dir) / "locations" / cache_key(name.lower())


def _holds(folder: Path, name: str) -> bool:
    try:
        manifest = Manifest.parse((folder / MANIFEST_NAME).read_bytes(), str(folder))
    except (OSError, DataError):
        return False
    return manifest.complete and manifest.name.lower() == name.lower()
