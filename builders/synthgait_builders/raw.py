"""A download as it comes: a folder, an archive, or a folder that holds one. It is only ever read."""

import hashlib
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

import xxhash
from filelock import FileLock
from tqdm import tqdm

from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.files import FULL_DISK
from synthgait_data.known import CacheDir
from synthgait_data.video import VideoReader

MAX_VIDEO_BYTES = 2 << 30
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_UTF8_FLAG = 0x800
_OTHER_ARCHIVES = (".7z", ".rar")


@dataclass(frozen=True)
class RawFile:
    path: Path
    name: str
    """Within the download, with forward slashes."""
    match: dict[str, str] = field(compare=False)
    """The pattern's named groups, empty where one took no part."""


@contextmanager
def raw_files(
    raw: str | Path, pattern: str, what: str, cache_dir: CacheDir = None, unused: list[str] | None = None
) -> Iterator[list[RawFile]]:
    """The files whose path ends in the regular expression `pattern`, in any letter case, at any depth.

    Those in an archive are unpacked into the cache for the time of the block. `what` describes them.
    The names of all other files are added to `unused`.
    """
    raw, wanted = Path(raw).expanduser().absolute(), re.compile(f"(?:^|/)(?:{pattern})$", re.IGNORECASE)
    unused = [] if unused is None else unused
    if not raw.exists():
        raise SynthGaitError(f"{raw} does not exist.")
    paths = list(_files_in(raw)) if raw.is_dir() else [raw]
    if raw.is_dir() and (found := _matching(paths, raw, wanted)):
        unused += [path.relative_to(raw).as_posix() for path in paths if not wanted.search(path.as_posix())]
        yield found
        return
    archives = [path for path in paths if path.name.lower().endswith(_ARCHIVES)]
    if not archives and (others := [path for path in paths if path.suffix.lower() in _OTHER_ARCHIVES]):
        raise SynthGaitError(
            f"{others[0]} is neither a ZIP nor a tar archive. Unpack it, and give the folder."
        )
    if not archives and raw.is_file():
        raise SynthGaitError(f"{raw} is neither a folder nor a ZIP or tar archive.")
    unused += [path.relative_to(raw).as_posix() for path in paths if path not in archives]
    # One place for each download, so that what a killed run left is found and removed.
    scratch = cache_root(cache_dir) / "unpacking" / cache_key(raw)
    with FileLock(scratch.with_suffix(".lock")):
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            for archive in archives:
                folder = scratch / archive.relative_to(raw) if len(archives) > 1 else scratch
                unused += _unpack(archive, folder, wanted)
            if not (found := _matching(list(_files_in(scratch)), scratch, wanted)):
                raise DataError(f"{raw} holds no {what}. Is it the right one?")
            yield found
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in (
        "__MACOSX",
        "$RECYCLE.BIN",
        "@eaDir",
        "System Volume Information",
        "lost+found",
    )


def _files_in(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise SynthGaitError(f"Cannot look into {error.filename}: {error.strerror}.") from error

    seen = set()
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = sorted(name for name in folders if not _is_clutter(name) and real not in seen)
        if real not in seen:
            yield from (Path(folder, name) for name in sorted(names) if not _is_clutter(name))
        seen.add(real)


def _matching(paths: list[Path], root: Path, wanted: re.Pattern[str]) -> list[RawFile]:
    # In the whole path, as the folder that was given may itself be part of the layout.
    matches = ((path, wanted.search(path.as_posix())) for path in paths)
    return [
        RawFile(path, path.relative_to(root).as_posix(), match.groupdict(""))
        for path, match in matches
        if match
    ]


def _unpack(archive: Path, folder: Path, wanted: re.Pattern[str]) -> list[str]:
    """Returns the members that were left in it."""
    unused = []
    try:
        members = tqdm(_members(archive), f"Unpacking {archive.name}", unit="file", delay=1, disable=None)
        for name, source in members:
            parts = PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
            # This also keeps out "..", so nothing lands outside the folder.
            if any(map(_is_clutter, parts)):
                continue
            if not wanted.search("/".join(parts)) or (os.name == "nt" and ":" in name):
                unused.append("/".join((archive.name, *parts)))
            else:
                (target := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(source, file)
    except Exception as error:  # each format and compression meets damage with errors of its own
        if isinstance(error, OSError) and error.errno in FULL_DISK:
            raise SynthGaitError(
                f"There is no room to unpack {archive} in {folder}. Free some, or set SYNTHGAIT_CACHE."
            ) from error
        cause = str(error).partition("\n")[0].rstrip(":") or "it is cut short"
        raise DataError(f"{archive} cannot be unpacked: {cause}.") from error
    return unused


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as source:
                        yield _name_in_zip(entry), source
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield member.name, stream


def _name_in_zip(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and zipfile then takes them for code page 437."""
    with suppress(UnicodeError):
        if not entry.flag_bits & _UTF8_FLAG:
            return entry.filename.encode("cp437").decode()
    return entry.filename


def is_archive(name: str) -> bool:
    return name.lower().endswith(_ARCHIVES + _OTHER_ARCHIVES)


def digest_of(file: RawFile) -> str:
    """Empty for one that cannot be read, which is reported when its turn comes."""
    try:
        with file.path.open("rb") as source:
            return hashlib.file_digest(source, xxhash.xxh3_128).hexdigest()
    except OSError:
        return ""


def without_copies(files: list[RawFile], role: Callable[[RawFile], Hashable]) -> list[RawFile]:
    """One file for each role. Two that differ are an error, as nothing tells which is right."""
    found: dict[Hashable, RawFile] = {}
    for file in files:
        first = found.setdefault(role(file), file)
        if first is not file and len({(one.path.name.lower(), digest_of(one)) for one in (first, file)}) > 1:
            raise SynthGaitError(
                f"{first.name} and {file.name} stand for the same file, but differ. "
                "Move one out of the download."
            )
    return list(found.values())


def read_bytes(path: Path, limit: int = MAX_VIDEO_BYTES) -> bytes:
    """Errors give the cause, for a report that names the file."""
    try:
        if (size := path.stat().st_size) > limit:
            raise DataError(f"it is {size / 2**20:,.0f} MiB, and the limit is {limit >> 20:,} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"it cannot be read: {error.strerror}.") from error


def read_video(path: Path) -> tuple[bytes, int, tuple[int, int]]:
    """The bytes, number of frames and size of a video of which every frame decodes."""
    data = read_bytes(path)
    with VideoReader(data, "it") as reader:
        return data, sum(1 for _ in reader.iter_frames(range(len(reader)))), reader.size
