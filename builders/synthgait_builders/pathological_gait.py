"""The Kinect skeletons of Jun et al. (2020): ten people who act six gaits, seen by six sensors."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import httpx2
import numpy as np
from huggingface_hub import constants
from tqdm import tqdm

from synthgait_builders.build import Built, Note, Out, Outcome, Skipped, building, destination, or_skipped
from synthgait_builders.raw import RawFile, raw_files, read_bytes
from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import DataError, SourceError
from synthgait_data.files import atomic_write
from synthgait_data.gait.kinect import JOINTS
from synthgait_data.known import CacheDir
from synthgait_data.shards import Sample, Skeleton
from synthgait_data.sources.http import TIMEOUT_S, raise_if_transient
from synthgait_data.sources.retry import TransientError, with_retries

logger = logging.getLogger(__name__)

NAME = "pathological-gait"
COMMIT = "1244ccefe01b64e8d32dd0065e54fa445637d78e"
URL = f"https://github.com/kooksung/pathological_gait_datasets/archive/{COMMIT}.zip"
MIRROR_VARIABLE = "SYNTHGAIT_PATHOLOGICAL_GAIT_URL"
GAITS = ("normal", "antalgic", "stiff_legged", "lurch", "steppage", "trendelenburg")
VALIDATION = ("human9", "human10")
FEWEST_ROWS, PAPER_SEQUENCES, FPS = 60, 7157, 30

_WALK = rf"(?P<subject>human\d+)_(?P<gait>{'|'.join(GAITS)})(?P<trial>\d+)"
_FILE = rf"(?P<walk>{_WALK})_SkeletonData(?P<sensor>\d)\.csv"
_COLUMNS = 1 + 4 * len(JOINTS)
_TO_BLANKS = bytes.maketrans(b",;", b"  ")
_FILES_AT_ONCE, _MAX_FILE_BYTES = 60, 50 << 20
# Junk is memory that was never written: huge numbers, or nearly zero in a joint or along a whole axis.
_FARTHEST_M, _REACH_M, _THINNEST_M, _ZERO_M = 15.0, 1.4, 0.02, 0.0005


def build_pathological_gait(
    raw: str | Path | None = None, out: Out = None, *, workers: int | None = None, cache_dir: CacheDir = None
) -> Built:
    """Build from a copy of the repository, or without `raw` from its pinned commit on GitHub."""
    target, what = destination(NAME, out, raw, cache_dir), "files such as human1_normal1_SkeletonData1.csv"
    with (
        nullcontext(raw) if raw else _downloaded(cache_dir) as source,
        raw_files(source, _FILE, what, cache_dir) as files,
        building(NAME, target, {}, classes={"gait": GAITS}, cache_dir=cache_dir) as build,
    ):
        distinct: dict[str, RawFile] = {}
        for file in files:
            if (first := distinct.setdefault(_key(file), file)) is not file:
                build.add([Skipped(file.name, f"it has the name of {first.name}")])
        to_do = [file for key, file in distinct.items() if key not in build.writer]
        groups = [to_do[start : start + _FILES_AT_ONCE] for start in range(0, len(to_do), _FILES_AT_ONCE)]
        build.run(_read_group, groups, "batch", workers)
        if len(build.writer) != PAPER_SEQUENCES:
            build.add(
                [Note(f"this copy gives {len(build.writer):,} sequences; the paper has {PAPER_SEQUENCES:,}.")]
            )
    return build.report


def _key(file: RawFile) -> str:
    return f"{file.match['walk'].lower()}_sensor{file.match['sensor']}"


def _read_group(files: list[RawFile]) -> list[Outcome]:
    return [outcome for file in files for outcome in or_skipped(file.path.name, _read, file)]


def _read(file: RawFile) -> list[Outcome]:
    clock_s, joints = _parse(read_bytes(file.path, _MAX_FILE_BYTES))
    junk = find_junk(joints) | ~(np.abs(clock_s) < 1e12)
    good = np.flatnonzero(~junk)
    if len(good) < len(junk) / 2:
        raise DataError("most of its frames are junk")
    # The clock shows seconds within the minute, and two frames may be a millisecond out of order.
    steps_s = np.maximum((np.diff(clock_s[good]) + 1) % 60 - 1, 0.001)
    frames = np.arange(good[0], good[-1] + 1)
    times_s = np.interp(frames, good, np.concatenate([[0], np.cumsum(steps_s)]))
    kept, repaired = joints[frames], junk[frames]
    if repaired.any():
        paths = joints[good].reshape(len(good), -1).T
        filled = np.stack([np.interp(frames[repaired], good, path) for path in paths], axis=1)
        kept[repaired] = filled.reshape(-1, len(JOINTS), 3)

    subject = file.match["subject"].lower()
    sample = Sample(
        key=_key(file),
        split="validation" if subject in VALIDATION else "train",
        view=None,
        walk=file.match["walk"].lower(),
        subject=subject,
        skeleton=Skeleton(kept, FPS, synthetic=False),
        metadata={
            "gait": file.match["gait"].lower(),
            "trial": int(file.match["trial"]),
            "sensor": int(file.match["sensor"]),
            "junk_frames": int(junk.sum()),
            "repaired_frames": int(repaired.sum()),
        },
        arrays={"times_s": times_s.astype(np.float32), "repaired": repaired},
    )
    return [sample]


def _parse(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The clock (T,) and the joints (T, 25, 3). A row is a time, then each joint's number, x, y and z."""
    rows = [row for row in data.translate(_TO_BLANKS).splitlines() if row.strip()]
    if len(rows) < FEWEST_ROWS:
        raise DataError(f"it has fewer than {FEWEST_ROWS} rows")
    try:
        table = np.loadtxt(rows, encoding="utf-8-sig")
    except ValueError as error:
        raise DataError(f"it is not a table of numbers: {str(error).partition(';')[0]}") from error
    if table.shape[1:] != (_COLUMNS,):
        raise DataError(f"its rows do not have {_COLUMNS} numbers")
    return table[:, 0], table[:, 1:].reshape(len(table), len(JOINTS), 4)[..., 1:]


def find_junk(joints: np.ndarray) -> np.ndarray:
    """bool (T,): the frames of `joints` (T, J, 3) that cannot be a body."""
    by_axis = np.ascontiguousarray(joints.transpose(2, 0, 1))
    wild = ~(np.abs(by_axis) < _FARTHEST_M)
    by_axis[wild] = 0
    ordered = np.sort(by_axis, axis=2)
    flat = (ordered[..., -1] - ordered[..., 0] < _THINNEST_M).any(axis=0)
    strayed = np.square(by_axis - ordered[..., [joints.shape[1] // 2]]).sum(axis=0) > _REACH_M**2
    at_origin = (np.abs(by_axis) < _ZERO_M).all(axis=0)
    return flat | (wild.any(axis=0) | strayed | at_origin).any(axis=1)


@contextmanager
def _downloaded(cache_dir: CacheDir) -> Iterator[Path]:
    """The archive, which stays in the cache until a build from it has succeeded."""
    url = os.environ.get(MIRROR_VARIABLE) or URL
    path = cache_root(cache_dir) / "archives" / f"{NAME}-{cache_key(url)}.zip"
    by_hand = f"Get {URL} by other means, and run `synthgait build {NAME} RAW` on it."
    if not path.is_file():
        if constants.is_offline_mode():
            raise SourceError(f"{NAME} has not been built, and HF_HUB_OFFLINE is set. {by_hand}")
        logger.warning("Fetching %s from %s. It states no licence: do not pass it on.", NAME, url)
        try:
            with_retries(lambda: _download(url, path), url, attempts=3)
        except SourceError as error:
            raise SourceError(f"{error} {by_hand}") from error
    try:
        yield path
    except DataError:
        path.unlink()
        raise
    path.unlink()


def _download(url: str, path: Path) -> None:
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=TIMEOUT_S) as response:
            raise_if_transient(response)
            if response.status_code != 200:
                raise SourceError(f"{url} answers HTTP {response.status_code}.")
            size = int(response.headers.get("Content-Length", 0)) or None
            progress = tqdm(desc="Downloading", total=size, unit="B", unit_scale=True, disable=None)
            with progress, atomic_write(path) as file:
                for chunk in response.iter_bytes():
                    progress.update(file.write(chunk))
    except httpx2.TransportError as error:
        raise TransientError(str(error) or type(error).__name__) from error
