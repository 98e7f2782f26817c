"""Where the package keeps things between runs."""

import hashlib
import os
from pathlib import Path


def cache_root(cache_dir: str | os.PathLike[str] | None = None) -> Path:
    """`cache_dir` if given, else $SYNTHGAIT_CACHE, else `synthgait` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "synthgait"
    return Path(cache_dir or os.environ.get("SYNTHGAIT_CACHE") or default).expanduser().absolute()


def built_dataset_path(name: str, cache_dir: str | os.PathLike[str] | None = None) -> Path:
    """The folder that `load_dataset(name)` opens for a dataset built on this machine."""
    return cache_root(cache_dir) / "datasets" / name


def cache_key(*parts: object) -> str:
    """A file name for `parts`. Names from a dataset never become paths, so none can leave the cache."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
