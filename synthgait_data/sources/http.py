"""Byte ranges over HTTP. The server needs no listing, and every reply is checked."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import quote

import httpx2
from huggingface_hub.utils import parse_ratelimit_headers

from synthgait_data.errors import DataError, SourceError
from synthgait_data.sources.retry import TransientError, with_retries
from synthgait_data.sources.store import (
    MAX_MANIFEST_BYTES,
    OPENING_ATTEMPTS,
    Credentials,
    MissingFileError,
    Source,
    Store,
)

TIMEOUT_S = 30.0
_OPTIONS = ("headers", "auth", "params")
_TRANSIENT_STATUS = (408, 429, 500, 502, 503, 504)


class RefusedError(SourceError):
    """The server answered 401 or 403."""


def raise_if_transient(response: httpx2.Response) -> None:
    if response.status_code not in _TRANSIENT_STATUS:
        return
    wait_s = None
    limit = parse_ratelimit_headers(response.headers)
    if limit is not None and limit.remaining == 0:
        wait_s = limit.reset_in_seconds + 1
    elif response.headers.get("Retry-After", "").isdigit():
        wait_s = int(response.headers["Retry-After"])
    raise TransientError(f"HTTP {response.status_code}", wait_s)


class HttpStore(Store):
    def __init__(self, source: Source, credentials: Credentials) -> None:
        super().__init__(source, credentials)
        if unknown := set(credentials.storage_options) - set(_OPTIONS):
            raise SourceError(
                f"storage_options for HTTP are {', '.join(_OPTIONS)}, not {', '.join(unknown)}."
            )
        self._client = httpx2.Client(
            **credentials.storage_options,
            follow_redirects=True,
            timeout=TIMEOUT_S,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64),
        )

    def url(self, path: str) -> str:
        return f"{self.source.url}/{quote(path)}"

    def read_small(self, path: str) -> bytes:
        def attempt() -> bytes:
            with self._get(self.url(path), path, {}) as response:
                return _body(response, MAX_MANIFEST_BYTES)

        return with_retries(attempt, self.url(path), OPENING_ATTEMPTS)

    def read_range(self, path: str, file_size: int, offset: int, length: int) -> bytes:
        return with_retries(lambda: self._attempt_range(path, file_size, offset, length), self.url(path))

    def _attempt_range(self, path: str, file_size: int, offset: int, length: int) -> bytes:
        return self._get_range(self.url(path), {}, path, file_size, offset, length)

    def _get_range(
        self, address: str, headers: Mapping[str, str], path: str, file_size: int, offset: int, length: int
    ) -> bytes:
        if not length:
            return b""
        span = f"{offset}-{offset + length - 1}"
        with self._get(address, path, {**headers, "Range": f"bytes={span}"}) as response:
            stated = re.fullmatch(r"bytes (\S+)/(\d+|\*)", response.headers.get("Content-Range", ""))
            if stated and stated[2] != "*":
                self.check_size(path, int(stated[2]), file_size)
            if response.status_code == 416:
                raise DataError(f"{self.url(path)} ends before byte {offset:,}: it is cut short.")
            if response.status_code != 206 and length != file_size:
                raise SourceError(
                    f"The server of {self.url(path)} ignores range requests. "
                    "Use one that honours them, such as nginx, or copy the dataset to a folder."
                )
            if response.status_code == 206 and not (stated and stated[1] == span):
                raise TransientError(f"asked for bytes {span} and got {stated[1] if stated else 'others'}")
            data = _body(response, length)
        if len(data) != length:
            raise TransientError(f"got {len(data):,} bytes for a range of {length:,}")
        return data

    @contextmanager
    def _get(self, address: str, path: str, headers: Mapping[str, str]) -> Iterator[httpx2.Response]:
        """Errors name the file and never `address`, which may be signed."""
        try:
            with self._client.stream(
                "GET", address, headers={**headers, "Accept-Encoding": "identity"}
            ) as reply:
                raise_if_transient(reply)
                if reply.status_code == 404:
                    raise MissingFileError(f"{self.url(path)} does not exist (HTTP 404).")
                if reply.status_code not in (200, 206, 416):
                    kind = RefusedError if reply.status_code in (401, 403) else SourceError
                    raise kind(
                        f"{self.url(path)} was refused: HTTP {reply.status_code} {reply.reason_phrase}."
                    )
                yield reply
        except httpx2.TransportError as error:
            raise TransientError(str(error) or type(error).__name__) from error
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise SourceError(f"Cannot read {self.url(path)}: {error}") from error


def _body(response: httpx2.Response, limit: int) -> bytes:
    """The reply's body, read no further than just past `limit` bytes."""
    chunks, size = [], 0
    for chunk in response.iter_bytes():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            break
    return b"".join(chunks)
