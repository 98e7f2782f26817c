"""Finding the samples in a tar by hopping from header to header. No video is read."""

import io
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import xxhash

from synthgait_data.errors import DataError, SynthGaitError

ReadRange = Callable[[int, int], bytes]
"""(offset, length) to exactly those bytes of a file."""

MAX_SMALL_MEMBER_BYTES = 64 << 20
_SMALL_KINDS = ("json", "npz")
# Enough for one release sample's small members and the next video's header, with pax headers too.
_FIRST_WINDOW_BYTES = 8 << 10
_MAX_WINDOW_BYTES = 64 << 10
_MAX_END_PADDING_BYTES = 1 << 20


def checksum(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def load_npz(data: bytes, name: str) -> dict[str, np.ndarray]:
    """The arrays of an NPZ member. Pickled objects are refused."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
            return {array: np.asarray(archive[array]) for array in archive}
    except Exception as error:  # zipfile and NumPy meet damage with a dozen kinds
        raise DataError(f"{name} cannot be read: {error}.") from error


def load_npy(data: bytes, name: str) -> np.ndarray:
    """The array of an NPY member, as a copy that may be changed."""
    try:
        start = 10 + int.from_bytes(data[8:10], "little")
        shape, by_columns, dtype = _npy_header(data[:start])
        return (
            np.frombuffer(data, dtype, offset=start).reshape(shape, order="F" if by_columns else "C").copy()
        )
    except Exception as error:
        raise DataError(f"{name} cannot be read: {error}.") from error


@lru_cache(1024)
def _npy_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Parsing it takes longer than reading a skeleton does, and sequences of one length share it."""
    file = io.BytesIO(header)
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)


@dataclass
class TarSample:
    """Consecutive members that share a key. A member's kind is what follows its name's first dot."""

    key: str
    start: int
    end: int = 0
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    """(offset, size) of each member's bytes, by kind."""
    contents: dict[str, bytes] = field(default_factory=dict)
    """The bytes of the JSON and NPZ members."""

    def moved(self, by: int) -> "TarSample":
        spans = {kind: (offset + by, size) for kind, (offset, size) in self.spans.items()}
        return TarSample(self.key, self.start + by, self.end + by, spans, self.contents)


class _WindowedFile(io.RawIOBase):
    """A file over range reads, which fetches a little more than asked so that a hop is one request."""

    def __init__(self, read_range: ReadRange, size: int) -> None:
        self._read_range, self._size = read_range, size
        self._position = self._start = 0
        self._held = b""
        self._window = _FIRST_WINDOW_BYTES

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset
        return offset

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size <= MAX_SMALL_MEMBER_BYTES:
            raise tarfile.ReadError(f"a header or small member is over {MAX_SMALL_MEMBER_BYTES >> 20} MiB")
        start, end = self._position, min(self._position + size, self._size)
        if start >= end:
            return b""
        held_end = self._start + len(self._held)
        if start < self._start or end > held_end:
            if self._held and self._start <= start <= held_end:
                self._window = min(2 * self._window, _MAX_WINDOW_BYTES)
            length = min(max(end - start, self._window), self._size - start)
            self._start, self._held = start, self._read_range(start, length)
        self._position = end
        return self._held[start - self._start : end - self._start]


def scan_tar(read_range: ReadRange, size: int, name: str) -> Iterator[TarSample]:
    """The samples in a tar of `size` bytes, in order. Raises unless the tar is whole."""
    file = _WindowedFile(read_range, size)
    sample = None
    try:
        with tarfile.open(fileobj=file, mode="r:", errors="replace") as archive:
            for member in archive:
                if member.issparse() or member.size < 0 or not member.offset < archive.offset <= size:
                    raise tarfile.ReadError(f"{member.name} does not fit in the file")
                folder, slash, base = member.name.removeprefix("./").rpartition("/")
                stem, _, kind = base.partition(".")
                if not (member.isfile() and stem and kind):
                    continue
                if sample is None or sample.key != folder + slash + stem:
                    if sample is not None:
                        yield sample
                    sample = TarSample(folder + slash + stem, member.offset)
                if kind in sample.spans:
                    raise tarfile.ReadError(f"{member.name} occurs twice")
                sample.spans[kind], sample.end = (member.offset_data, member.size), archive.offset
                if kind in _SMALL_KINDS:
                    file.seek(member.offset_data)
                    sample.contents[kind] = file.read(member.size)
            # tarfile takes a cut or damaged header for the archive's end, so look at what is left.
            file.seek(archive.offset)
            left = size - archive.offset
            if not tarfile.BLOCKSIZE <= left <= _MAX_END_PADDING_BYTES or any(file.read(left)):
                raise tarfile.ReadError(f"no valid header or end marker at byte {archive.offset}")
    except (SynthGaitError, OSError):
        raise
    except Exception as error:  # tarfile meets damage with more than its own errors
        place = f"at or after sample {sample.key!r}" if sample else "at its first header"
        raise DataError(f"{name} is cut or damaged {place}: {error}.") from error
    if sample is not None:
        yield sample
