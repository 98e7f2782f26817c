"""Writing results so that a rerun completes them, and nothing that was there is replaced."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import SynthGaitError
from synthgait_data.files import PARTIAL_SUFFIX, advisory_lock, atomic_write

_LEFT_BY_A_KILL = (f".*{PARTIAL_SUFFIX}", ".tmp" + 6 * "[0-9a-zA-Z]")  # the second is safetensors' own


def check_folder(folder: str | os.PathLike[str], *own: str) -> None:
    """Refuse one that holds anything but hidden files, and those whose names match a pattern of `own`."""
    for entry in Path(folder).iterdir() if Path(folder).exists() else ():
        if not any(fnmatchcase(entry.name, pattern) for pattern in (".*", *own)):
            raise SynthGaitError(
                f"{folder} holds other files, such as {entry.name}. Choose a new or empty folder."
            )


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Make the folder, keep other processes out of it, and remove what a killed one left half written."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise SynthGaitError(f"Another process is writing in {folder}.") from None
    with lock:
        for pattern in _LEFT_BY_A_KILL:
            for path in filter(Path.is_file, folder.glob(pattern)):
                path.unlink()
        yield


def write_folder(folder: str | os.PathLike[str], files: Mapping[str, str]) -> None:
    """Write these texts, in order, into a folder that is new or holds only some of the very same."""
    check_folder(folder, *files)
    contents = {Path(folder, name): text.encode() for name, text in files.items()}
    with sole_writer(Path(folder)):
        if other := next((path for path, data in contents.items() if not _is_free(path, data)), None):
            raise SynthGaitError(f"{other} is from another result. Choose a new or empty folder.")
        for path, data in contents.items():
            _write_missing(path, data)


def write_numbered(path: Path, data: bytes) -> Path:
    """Write to `path` or, if another content has that name, to the first free one of `STEM-2`, `STEM-3`…"""
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    # The lock lies in the cache, as this folder is often the user's working one.
    with advisory_lock(cache_root() / "locks" / cache_key(path.parent.resolve()), timeout_s=60):
        _write_missing(free := next(name for name in names if _is_free(name, data)), data)
    return free


def _is_free(path: Path, data: bytes) -> bool:
    return not path.exists() or (path.stat().st_size == len(data) and path.read_bytes() == data)


def _write_missing(path: Path, data: bytes) -> None:
    if not path.exists():
        with atomic_write(path) as file:
            file.write(data)
