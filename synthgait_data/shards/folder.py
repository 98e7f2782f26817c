"""The folder that a dataset is written to, on disk or behind fsspec. Paths are relative to it."""

import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import fsspec
from filelock import FileLock, Timeout
from fsspec.implementations.local import LocalFileSystem

from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import SynthGaitError, require_extra_for
from synthgait_data.files import PARTIAL_SUFFIX, local_path
from synthgait_data.shards.scan import TarSample, scan_tar

STAGING = ".unfinished"
_LOCK = ".writing.lock"


class Folder:
    def __init__(self, out: str, storage_options: Mapping[str, Any]) -> None:
        self.name, self._local = out, local_path(out)
        if self._local:
            self._fs, self._root = LocalFileSystem(), self._local.absolute().as_posix()
            return
        require_extra_for(out)
        try:
            self._fs, self._root = fsspec.core.url_to_fs(out, **storage_options)
        except (ImportError, ValueError) as error:
            raise SynthGaitError(f"Cannot write to {out}: {error}") from error
        # fsspec would move and remove whatever else the pattern fits.
        if re.search(r"[*?[]", self._root):
            raise SynthGaitError(f"Cannot write to {out}: a URL may not hold *, ? or [.")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other writers out: all of them on a disk, and at a URL those that share this cache."""
        if self._fs.isfile(self._root):
            raise SynthGaitError(f"{self.name} is a file. Choose a new or empty folder.")
        if self._local:
            lock = Path(self._root, _LOCK)
        else:
            lock = cache_root() / "locks" / cache_key("writer", self._fs.unstrip_protocol(self._root))
        is_new = not lock.parent.exists()
        with ExitStack() as stack:
            if is_new and self._local:
                stack.callback(_tidy, lock.parent.rmdir)
            try:
                stack.enter_context(FileLock(lock, timeout=0))
            except Timeout:
                raise SynthGaitError(f"Another run is writing to {self.name}.") from None
            except OSError as error:
                raise SynthGaitError(f"Cannot write to {self.name}: {error}.") from error
            stack.callback(_tidy, lock.unlink)
            yield

    def store(self, path: str, chunks: Iterable[bytes]) -> None:
        """Write a whole file or nothing."""
        temporary = f"{STAGING}/{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
        try:
            for name in (temporary, path):
                self._fs.makedirs(self._full(name).rpartition("/")[0], exist_ok=True)
            with self._fs.open(self._full(temporary), "wb") as file:
                for chunk in chunks:
                    file.write(chunk)
                if self._local:
                    file.flush()
                    os.fsync(file.fileno())
            self._fs.mv(self._full(temporary), self._full(path))
        except OSError as error:
            _tidy(partial(self.remove, temporary))
            raise SynthGaitError(f"Cannot write {self.name}/{path}: {error.strerror or error}.") from error

    def read(self, path: str, offset: int = 0, size: int | None = None) -> bytes:
        return self._fs.cat_file(self._full(path), start=offset, end=None if size is None else offset + size)

    def scan(self, path: str) -> Iterator[TarSample]:
        return scan_tar(partial(self.read, path), self._fs.size(self._full(path)), f"{self.name}/{path}")

    def names(self, folder: str = "") -> list[str]:
        path = self._full(folder).rstrip("/")
        self._fs.invalidate_cache()
        entries = self._fs.ls(path, detail=False) if self._fs.isdir(path) else []
        names = {entry.rstrip("/").rpartition("/")[2] for entry in entries if entry.rstrip("/") != path}
        return sorted(names - {_LOCK})

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm_file(self._full(path))

    def remove_staging(self) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm(self._full(STAGING), recursive=True)

    def _full(self, path: str) -> str:
        return f"{self._root.rstrip('/')}/{path}"


def _tidy(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()
