"""Fetched members on disk: a part with a size limit, and a part that `synthgait download` fills."""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from synthgait_data.errors import SynthGaitError
from synthgait_data.files import PARTIAL_SUFFIX, advisory_lock, atomic_write, write_to_cache
from synthgait_data.shards.scan import checksum

DEFAULT_LIMIT = "20GB"
_CHECKSUM_BYTES = 16
# After this long a partial file's writer is taken for dead, and the running total for stale.
_STALE_S = 3600


def limit_bytes() -> int:
    text = os.environ.get("SYNTHGAIT_CACHE_LIMIT") or DEFAULT_LIMIT
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)B?", text.upper())
    if not match:
        raise SynthGaitError(
            f"SYNTHGAIT_CACHE_LIMIT is {text!r}. Give a size such as 50GB, or 0 for no cache."
        )
    return int(float(match[1]) * 1000 ** " KMGT".index(match[2] or " "))


class MemberCache:
    """Each file ends in a checksum of the rest, so a cut or damaged one is a miss and never a hit."""

    def __init__(self, cache: str) -> None:
        self._recent, self.downloads = Path(cache, "members"), Path(cache, "downloads")
        self._usage = Path(cache, "members.json")

    def get(self, key: str, *, downloaded_only: bool = False) -> bytes | None:
        for folder in (self.downloads,) if downloaded_only else (self.downloads, self._recent):
            with suppress(OSError), (folder / key).open("rb") as file:
                data = file.read(max(0, os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES))
                if file.read() == checksum(data).encode():
                    with suppress(OSError):
                        os.utime(folder / key)
                    return data
        return None

    def put(self, key: str, data: bytes) -> None:
        limit, size = limit_bytes(), len(data) + _CHECKSUM_BYTES
        if size <= limit and write_to_cache(self._recent / key, data, checksum(data).encode()):
            self._account(size, limit)

    def keep(self, key: str, data: bytes) -> None:
        """Store outside the size limit, or raise OSError."""
        with atomic_write(self.downloads / key) as file:
            file.writelines([data, checksum(data).encode()])

    def drop(self, key: str) -> None:
        for folder in (self.downloads, self._recent):
            with suppress(OSError):
                (folder / key).unlink()

    def _account(self, added: int, limit: int) -> None:
        """Add to a total that all processes share, so that the folder is listed only now and then."""
        with advisory_lock(self._usage.with_suffix(".lock"), timeout_s=10):
            try:
                total, counted_at = json.loads(self._usage.read_bytes())
            except (OSError, ValueError):
                total, counted_at = 0, 0
            total += added
            if total > limit or time.time() - counted_at > _STALE_S:
                total, counted_at = self._evict(limit), time.time()
            write_to_cache(self._usage, json.dumps([total, counted_at]).encode())

    def _evict(self, limit: int) -> int:
        """If over `limit`, remove the least recently read files down to 90 % of it. Returns what is left."""
        remove_stale_partials(self._recent)
        files = []
        for path in self._recent.glob("[!.]*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size, path))
        total = sum(size for _, size, _ in files)
        target = 0.9 * limit if total > limit else limit
        for _, size, path in sorted(files):
            if total <= target:
                break
            with suppress(OSError):
                path.unlink(missing_ok=True)
                total -= size
        return total


def remove_stale_partials(folder: Path) -> None:
    """Remove what killed processes left half written."""
    for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _STALE_S:
                path.unlink()
