"""The Kinect skeletons of Jun et al. (2020): ten people who act six gaits, seen by six sensors."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import httpx2
import numpy as np
from filelock import FileLock
from huggingface_hub import constants
from tqdm import tqdm

from synthgait_builders.build import Built, Note, Out, Outcome, building, destination, or_skipped
from synthgait_builders.kinect_files import read_sequence
from synthgait_builders.raw import RawFile, digest_of, raw_files, read_bytes, without_copies
from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import DataError, SourceError
from synthgait_data.files import PARTIAL_SUFFIX, atomic_write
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
PAPER_SEQUENCES, FPS = 7157, 30

_WALK = rf"(?P<subject>human\d+)_(?P<gait>{'|'.join(GAITS)})(?P<trial>\d+)"
_FILE = rf"(?P<walk>{_WALK})_SkeletonData(?P<sensor>\d)\.csv"
_FILES_AT_ONCE, _MAX_FILE_BYTES = 60, 50 << 20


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
        files = without_copies(files, _key)
        build.check_inputs({_key(file): {file.path.name.lower(): digest_of(file)} for file in files})
        to_do = [file for file in files if _key(file) not in build.writer]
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
    sequence = read_sequence(read_bytes(file.path, _MAX_FILE_BYTES))
    subject = file.match["subject"].lower()
    sample = Sample(
        key=_key(file),
        split="validation" if subject in VALIDATION else "train",
        view=None,
        walk=file.match["walk"].lower(),
        subject=subject,
        skeleton=Skeleton(sequence.joints, FPS, synthetic=False),
        metadata={
            "gait": file.match["gait"].lower(),
            "trial": int(file.match["trial"]),
            "sensor": int(file.match["sensor"]),
            "junk_frames": sequence.junk_frames,
            "repaired_frames": int(sequence.repaired.sum()),
        },
        arrays={"times_s": sequence.times_s.astype(np.float32), "repaired": sequence.repaired},
    )
    return [sample]


@contextmanager
def _downloaded(cache_dir: CacheDir) -> Iterator[Path]:
    """The archive, which stays in the cache until a build from it has succeeded."""
    url = os.environ.get(MIRROR_VARIABLE) or URL
    path = cache_root(cache_dir) / "archives" / cache_key(url) / f"{NAME}.zip"
    with FileLock(path.with_suffix(".lock")):
        for left_by_a_kill in path.parent.glob(f".*{PARTIAL_SUFFIX}"):
            left_by_a_kill.unlink()
        if not path.is_file():
            _fetch(url, path)
        try:
            yield path
        except DataError:
            path.unlink()
            raise
        path.unlink()


def _fetch(url: str, path: Path) -> None:
    by_hand = f"Get {URL} by other means, and run `synthgait build {NAME} RAW` on it."
    if constants.is_offline_mode():
        raise SourceError(f"{NAME} has not been built, and HF_HUB_OFFLINE is set. {by_hand}")
    logger.warning("Fetching %s from %s. It states no licence: do not pass it on.", NAME, url)
    try:
        with_retries(lambda: _download(url, path), url, attempts=3)
    except SourceError as error:
        raise SourceError(f"{error} {by_hand}") from error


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
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise SourceError(f"Cannot read {url}: {error}.") from error
