"""Datasets on the Hugging Face Hub.

The Hub limits `resolve` requests, each of which answers with a signed address that serves ranges
for about an hour. So a file is resolved once, and the address is shared through the cache by
every worker and rank until it is refused.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.utils import build_hf_headers

from synthgait_data.cache import cache_key
from synthgait_data.errors import SourceError
from synthgait_data.files import advisory_lock, write_to_cache
from synthgait_data.sources.http import TIMEOUT_S, HttpStore, RefusedError, raise_if_transient
from synthgait_data.sources.retry import TransientError, with_retries
from synthgait_data.sources.store import HUB_PREFIX, Credentials, MissingFileError, Source


def download_small(source: Source, credentials: Credentials, path: str) -> tuple[bytes, str]:
    """A small file, and the commit that the source's revision stands for. Works offline once cached."""
    repo = source.url.removeprefix(HUB_PREFIX)

    def attempt() -> str:
        with _explained(repo, source.revision, path):
            return hf_hub_download(
                repo,
                path,
                repo_type="dataset",
                revision=source.revision or None,
                token=credentials.token,
                cache_dir=Path(source.cache, "hub"),
                library_name="synthgait-data",
            )

    # One attempt, as huggingface_hub retries by itself here. Its cache holds snapshots/COMMIT/PATH.
    file = Path(with_retries(attempt, f"{path} of {repo} on the Hub", attempts=1))
    return file.read_bytes(), file.parents[path.count("/")].name


@contextmanager
def _explained(repo: str, revision: str, path: str) -> Iterator[None]:
    """Turn huggingface_hub's errors into ones that say what to do."""
    try:
        yield
    except (OSError, httpx2.HTTPError, errors.HFValidationError, errors.EntryNotFoundError) as error:
        raise _explain(error, repo, revision, path) from error


def _explain(error: BaseException, repo: str, revision: str, path: str) -> Exception:
    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    if constants.is_offline_mode():
        return SourceError(
            f"HF_HUB_OFFLINE is set, and what is needed of {path} in {repo} is not in the cache. "
            "Run `synthgait download` with this selection while online."
        )
    match error:
        case errors.LocalEntryNotFoundError(__cause__=BaseException() as cause):
            return _explain(cause, repo, revision, path)
        case errors.GatedRepoError():
            return SourceError(f"{repo} is gated. Accept its terms on the Hub, then {log_in}.")
        case errors.RepositoryNotFoundError():
            return SourceError(f"There is no folder or Hub dataset {repo}. If it is private, {log_in}.")
        case errors.RevisionNotFoundError():
            return SourceError(f"{repo} has no revision {revision!r}.")
        case errors.EntryNotFoundError():
            return MissingFileError(f"{repo} has no file {path}.")
        case errors.HfHubHTTPError(response=response):
            raise_if_transient(response)
            return SourceError(
                f"The Hub refused {path} of {repo}: HTTP {response.status_code}. Check the token."
            )
        case httpx2.TransportError():
            return TransientError(str(error) or type(error).__name__)
    return SourceError(f"Cannot read {path} of {repo}: {error}")


class HubStore(HttpStore):
    def __init__(self, source: Source, credentials: Credentials) -> None:
        super().__init__(source, credentials)
        self._repo = source.url.removeprefix(HUB_PREFIX)
        self._addresses: dict[str, str] = {}

    def url(self, path: str) -> str:
        return hf_hub_url(self._repo, path, repo_type="dataset", revision=self.source.revision)

    def read_small(self, path: str) -> bytes:
        return download_small(self.source, self.credentials, path)[0]

    def _attempt_range(self, path: str, file_size: int, offset: int, length: int) -> bytes:
        def get(address: str) -> bytes:
            # Small files are served by the Hub itself. Any other host must not see the token.
            target, hub = httpx2.URL(address), httpx2.URL(self.url(path))
            on_hub = (target.scheme, target.netloc) == (hub.scheme, hub.netloc)
            headers = build_hf_headers(token=self.credentials.token) if on_hub else {}
            return self._get_range(address, headers, path, file_size, offset, length)

        if constants.is_offline_mode():
            raise _explain(errors.OfflineModeIsEnabled(), self._repo, self.source.revision, path)
        address = self._addresses.get(path) or self._address(path, refused=None)
        # An expired address is refused, and so may be the one that another process left in the cache.
        for _ in range(2):
            with suppress(RefusedError):
                return get(address)
            address = self._address(path, refused=address)
        return get(address)

    def _address(self, path: str, refused: str | None) -> str:
        """The shared address of a file, resolved anew if there is none or it was `refused`."""
        shared = Path(self.source.cache, "addresses", cache_key(self.url(path)))
        with advisory_lock(shared.with_suffix(".lock"), TIMEOUT_S):
            address = None
            with suppress(OSError):
                address = shared.read_text()
            if not address or address == refused:
                address = self._resolve(path)
                write_to_cache(shared, address.encode(), private=True)
        self._addresses[path] = address
        return address

    def _resolve(self, path: str) -> str:
        with _explained(self._repo, self.source.revision, path):
            return get_hf_file_metadata(
                self.url(path),
                token=self.credentials.token,
                timeout=TIMEOUT_S,
                library_name="synthgait-data",
                # By default it asks for a Xet description, which comes with no address for plain ranges.
                headers={"Accept": "*/*"},
            ).location
