"""A dataset's location, and byte ranges of its files on disk or behind fsspec."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import fsspec

from synthgait_data.errors import DataError, SourceError, require_extra_for
from synthgait_data.sources.retry import TransientError, with_retries

R = TypeVar("R")

HUB_PREFIX = "hf://datasets/"
MAX_MANIFEST_BYTES = 64 << 20
# A mistyped address should not cost the half minute that a fault in mid-epoch is given.
OPENING_ATTEMPTS = 3


class Source(NamedTuple):
    """Says where a dataset is. It holds no secret, so it may be stored in rows and shown in errors."""

    url: str
    """An absolute folder, a URL, or `HUB_PREFIX` and a repository."""
    revision: str
    """The commit on the Hub; empty elsewhere."""
    cache: str

    @property
    def is_remote(self) -> bool:
        return "://" in self.url

    @property
    def is_hub(self) -> bool:
        return self.url.startswith(HUB_PREFIX)


@dataclass(frozen=True)
class Credentials:
    token: str | bool | None = field(default=None, repr=False)
    storage_options: Mapping[str, Any] = field(default_factory=dict, repr=False)


class Store(ABC):
    """Reads one source. It belongs to one process, and may be shared by threads."""

    def __init__(self, source: Source, credentials: Credentials) -> None:
        self.source, self.credentials = source, credentials

    @abstractmethod
    def read_small(self, path: str) -> bytes:
        """A whole file whose size is not known."""

    @abstractmethod
    def read_range(self, path: str, file_size: int, offset: int, length: int) -> bytes:
        """Exactly those bytes, from a file that must be `file_size` bytes long."""

    def url(self, path: str) -> str:
        """An address for other tools and for errors."""
        return f"{self.source.url}/{path}"

    def check_size(self, path: str, found: int, expected: int) -> None:
        if found != expected:
            raise DataError(
                f"{self.url(path)} has {found:,} bytes, but the manifest says {expected:,}: "
                "it is cut short or was replaced."
            )


class MissingFileError(SourceError):
    """The source answers, but does not have the file."""


class FolderStore(Store):
    def read_small(self, path: str) -> bytes:
        return self.read_range(path, size := self.stat(path).st_size, 0, min(size, MAX_MANIFEST_BYTES))

    def read_range(self, path: str, file_size: int, offset: int, length: int) -> bytes:
        self.check_size(path, self.stat(path).st_size, file_size)
        with Path(self.source.url, path).open("rb") as file:
            file.seek(offset)
            data = file.read(length)
        if len(data) != length:
            raise DataError(f"{self.url(path)} ends before byte {offset + length:,}.")
        return data

    def stat(self, path: str) -> os.stat_result:
        try:
            return Path(self.source.url, path).stat()
        except (FileNotFoundError, NotADirectoryError):
            raise MissingFileError(f"{self.url(path)} does not exist.") from None


class FsspecStore(Store):
    def __init__(self, source: Source, credentials: Credentials) -> None:
        super().__init__(source, credentials)
        require_extra_for(source.url)
        try:
            # fsspec would otherwise hand a forked worker its parent's connections.
            options = {**credentials.storage_options, "skip_instance_cache": True}
            self._fs, self._root = fsspec.core.url_to_fs(source.url, **options)
        except (ImportError, ValueError) as error:
            raise SourceError(f"Cannot open {source.url}: {error}") from error
        self._sizes: dict[str, int] = {}

    def read_small(self, path: str) -> bytes:
        return self._call(path, lambda name: self._fs.cat_file(name), OPENING_ATTEMPTS)

    def read_range(self, path: str, file_size: int, offset: int, length: int) -> bytes:
        def read(name: str) -> bytes:
            if self._sizes.get(path) != file_size:
                self._sizes[path] = self._fs.size(name)
            self.check_size(path, self._sizes[path], file_size)
            data = self._fs.cat_file(name, start=offset, end=offset + length)
            if len(data) != length:
                self._sizes.pop(path, None)
                raise TransientError(f"got {len(data):,} of {length:,} bytes")
            return data

        return self._call(path, read, 7)

    def _call(self, path: str, action: Callable[[str], R], attempts: int) -> R:
        def attempt() -> R:
            try:
                return action(f"{self._root}/{path}")
            except (DataError, TransientError):
                raise
            except FileNotFoundError:
                raise MissingFileError(f"{self.url(path)} does not exist.") from None
            except Exception as error:
                # Each backend has exception classes of its own, which share only these words.
                if any(
                    word in kind.__name__ for kind in type(error).__mro__ for word in ("Connect", "Timeout")
                ):
                    raise TransientError(str(error)) from error
                raise SourceError(f"Cannot read {self.url(path)}: {error}") from error

        return with_retries(attempt, self.url(path), attempts)
