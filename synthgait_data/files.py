"""Writing files so that a reader sees all of one or none of it."""

import errno
import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

PARTIAL_SUFFIX = ".partial"
FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


def local_path(location: str) -> Path | None:
    """The path that `location` names, as it is or as a file URL. None for any other URL."""
    if location.startswith("file://"):
        return Path(unquote(location.removeprefix("file://"))).expanduser()
    return None if "://" in location else Path(location).expanduser()


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a new file that is renamed to `path` on success and removed on failure.

    Only its owner can read a `private` file.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            yield file
        partial.replace(target)
    except OSError as error:
        # Such errors name no file, or one that the user has never heard of.
        if error.errno in FULL_DISK or error.filename == str(partial):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def advisory_lock(path: Path, timeout_s: float) -> Iterator[None]:
    """Keep other processes from repeating work. Nothing may rely on it for correctness.

    If the lock cannot be had in time, or at all, the block runs without it.
    """
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(path, timeout=timeout_s))
        yield


def write_to_cache(path: Path, *chunks: bytes, private: bool = False) -> bool:
    """Store something that can be made again. A full or read-only disk costs a warning, not the run."""
    try:
        with atomic_write(path, private=private) as file:
            file.writelines(chunks)
    except OSError as error:
        _warn_once(
            f"Cannot write to the cache ({error.strerror}); going on without. SYNTHGAIT_CACHE moves it."
        )
        return False
    return True


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)
