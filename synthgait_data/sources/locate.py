"""From what a user calls a dataset to its source, manifest and store."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import SourceError
from synthgait_data.files import local_path, write_to_cache
from synthgait_data.known import find_dataset, known_datasets
from synthgait_data.shards.manifest import MANIFEST_NAME, Manifest
from synthgait_data.sources.http import HttpStore
from synthgait_data.sources.hub import HubStore, download_small
from synthgait_data.sources.retry import UnreachableError
from synthgait_data.sources.store import (
    HUB_PREFIX,
    Credentials,
    FolderStore,
    FsspecStore,
    MissingFileError,
    Source,
    Store,
)

logger = logging.getLogger(__name__)

HUB_DATASETS = {"synthgait-19k": "SoroushMehraban/SynthGait-19K"}

CREDENTIALS: dict[str, Credentials] = {}
"""By source URL. They stay in memory: forked workers inherit them, and the loader hands them to others."""

_stores: dict[tuple[int, Source], Store] = {}


def store_of(source: Source) -> Store:
    """This process's store for `source`. A forked worker never touches its parent's connections."""
    credentials = CREDENTIALS.get(source.url, Credentials())
    store = _stores.get((os.getpid(), source))
    if store is None or store.credentials != credentials:
        kind: type[Store] = FsspecStore if source.is_remote else FolderStore
        if source.url.startswith(("http://", "https://", HUB_PREFIX)):
            kind = HubStore if source.is_hub else HttpStore
        store = _stores[os.getpid(), source] = kind(source, credentials)
    return store


def open_source(
    name: str | os.PathLike[str],
    *,
    revision: str | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> tuple[Source, Manifest]:
    """Find a finished dataset, and pin it to a commit if it is on the Hub."""
    url, options = _without_secrets(_url_of(name, cache_dir))
    if url.startswith(HUB_PREFIX) and "@" in url:
        url, _, stated = url.partition("@")
        revision = revision or unquote(stated)
    source = Source(url, revision or "", str(cache_root(cache_dir)))
    for path in (source.url, source.cache):
        if re.search("[\ud800-\udfff]", path):
            raise SourceError(f"The name of {path!r} is not UTF-8, so rows cannot hold it. Rename it.")
    if revision and not source.is_hub:
        raise SourceError(f"Only datasets on the Hub have revisions, and {url} is not one.")
    if token is not None or storage_options or options:
        CREDENTIALS[url] = Credentials(token, {**options, **(storage_options or {})})

    try:
        if source.is_hub:
            data, commit = download_small(source, CREDENTIALS.get(url, Credentials()), MANIFEST_NAME)
            source = source._replace(revision=commit)
        else:
            data = _read_manifest(source)
    except MissingFileError:
        raise SourceError(f"{url} is not a dataset: it has no {MANIFEST_NAME}.") from None
    manifest = Manifest.parse(data, url)
    if not manifest.complete:
        raise SourceError(
            f"{url} is unfinished. Run the command that was making it again, and it will resume."
        )
    if not manifest.shards:
        raise SourceError(f"The manifest of {url} lists no shards.")
    return source, manifest


def _url_of(name: str | os.PathLike[str], cache_dir: str | os.PathLike[str] | None) -> str:
    text = os.fspath(name)
    if (folder := local_path(text)) is None:
        return text.rstrip("/")
    if isinstance(name, str) and not (folder / MANIFEST_NAME).is_file():
        if text.lower() in HUB_DATASETS:
            return HUB_PREFIX + HUB_DATASETS[text.lower()]
        if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text) and not folder.parent.is_dir():
            return HUB_PREFIX + text
        folder = find_dataset(text, cache_dir) or folder
    if not folder.is_dir():
        names = ", ".join([*HUB_DATASETS, *known_datasets()])
        raise SourceError(f"{text} is not a folder, a URL, a Hub dataset (owner/name) or one of: {names}.")
    return str(folder.resolve())


def _without_secrets(url: str) -> tuple[str, dict[str, Any]]:
    """Move an HTTP address's password and query into options, so that rows and errors never hold them."""
    if not url.startswith(("http://", "https://")):
        return url, {}
    parts = urlsplit(url)
    options: dict[str, Any] = {"params": parse_qsl(parts.query)} if parts.query else {}
    if parts.username:
        options["auth"] = (unquote(parts.username), unquote(parts.password or ""))
    # Escaped for other tools: curl takes brackets for a range, and refuses blanks.
    path = quote(parts.path.rstrip("/"), safe="/%:@!$&'()*+,;=")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}", options


def _read_manifest(source: Source) -> bytes:
    if not source.is_remote:
        return store_of(source).read_small(MANIFEST_NAME)
    kept = Path(source.cache, "manifests", cache_key(source.url))
    try:
        data = store_of(source).read_small(MANIFEST_NAME)
    except UnreachableError:
        if not kept.is_file():
            raise
        logger.warning("Cannot reach %s, so only what is in the cache can be read.", source.url)
        return kept.read_bytes()
    write_to_cache(kept, data)
    return data
