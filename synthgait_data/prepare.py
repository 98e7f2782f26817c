"""Cropping every clip once, into a small dataset that trains without decoding the large one again."""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from datasets import Dataset
from tqdm import tqdm

from synthgait_data.cache import cache_key
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.parallel import ordered_map
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.shards.rows import MEMBER_KINDS, RESERVED_COLUMNS, Row
from synthgait_data.shards.scan import load_npz
from synthgait_data.sources.members import fetch_run, unwrap
from synthgait_data.terms import terms_of
from synthgait_data.video import Clip, Detector, Detr, Recipe, VideoReader, crop_clip, encode_video
from synthgait_data.video.crop import CLOCK_HZ, crop_transforms
from synthgait_data.video.encode import check_video_size

logger = logging.getLogger(__name__)

MIN_PSNR_DB = 40.0
# Tried in turn until one reaches MIN_PSNR_DB. Sharp colour edges need chroma at full size.
_SETTINGS: tuple[tuple[int, Literal["yuv420p", "yuv444p"]], ...] = (
    (23, "yuv420p"),
    (20, "yuv420p"),
    (21, "yuv444p"),
    (19, "yuv444p"),
    (17, "yuv444p"),
    (14, "yuv444p"),
    (10, "yuv444p"),
    (4, "yuv444p"),
)
SAMPLE_COLUMNS = ("key", "split", "view", "walk", "subject", "left_heel_strikes_s", "right_heel_strikes_s")


@dataclass(frozen=True)
class Prepared:
    clips: int
    """In the finished dataset, counting those of earlier runs."""
    skipped: dict[str, str]
    """Why each was left out, by key."""


def prepare_dataset(
    dataset: Dataset | Mapping[str, Dataset],
    out: str | os.PathLike[str],
    *,
    recipe: Recipe | None = None,
    detector: Detector | None = None,
    workers: int | None = None,
    skip_errors: bool = False,
) -> Prepared:
    """Write the frames that `loader` would give for these rows, as a dataset that `load_dataset` opens.

    Source clips pass through memory only. A second run with the same rows resumes the first.
    """
    recipe, detector = recipe or Recipe(), detector or Detr()
    splits = list(dataset.values()) if isinstance(dataset, Mapping) else [dataset]
    _check(splits, recipe, workers)
    splits = [split.with_format(None) for split in splits]
    source = splits[0].info.dataset_name or "rows"
    rows = cache_key([cache_key(row_content(row)) for split in splits for row in split])
    job = {"command": "prepare", "rows": rows, "detector": detector.name, **asdict(recipe)}

    def attempt(row: Row) -> Sample | tuple[str, str]:
        try:
            return _prepare_row(row, recipe, detector)
        except DataError as error:
            if not skip_errors:
                raise
            return row["key"], str(error)

    skipped: dict[str, str] = {}
    description = f"Training clips from {source}, with {recipe}. The source's terms apply."
    name = f"{source}-prepared"
    terms = terms_of(splits)
    with ShardWriter(
        out, name=name, job=job, terms=terms, description=description, card="prepared"
    ) as writer:
        to_do = (row for split in splits for row in split if row["key"] not in writer)
        results = ordered_map(attempt, to_do, workers or os.cpu_count() or 1)
        total = sum(map(len, splits))
        for result in tqdm(results, "Preparing", total, initial=len(writer), unit="clip", disable=None):
            if isinstance(result, Sample):
                writer.write(result)
            else:
                skipped[result[0]] = result[1]
                logger.warning("Skipped a clip (%d so far): %s", len(skipped), result[1])
        if not len(writer):
            raise SynthGaitError("No clip could be prepared, so nothing was written.")
    return Prepared(len(writer), skipped)


def _check(splits: list[Dataset], recipe: Recipe, workers: int | None) -> None:
    check_video_size(recipe.width, recipe.height)
    if workers is not None and workers < 1:
        raise SynthGaitError(f"workers must be at least 1, not {workers}.")
    if not all(isinstance(split, Dataset) for split in splits):
        raise SynthGaitError(
            "prepare needs rows from load_dataset without streaming=True; it streams by itself."
        )
    if not sum(map(len, splits)):
        raise SynthGaitError("The selection has no rows.")
    for split in splits:
        if missing := {*SAMPLE_COLUMNS, *LABELS, "video", "arrays"} - set(split.column_names):
            raise SynthGaitError(f"The dataset lacks the columns {', '.join(sorted(missing))}.")
        if len(split) and not split[0]["video"]:
            raise SynthGaitError("These rows have no video. loader takes skeletons as they are.")
        if "prepared" in split.column_names:
            raise SynthGaitError("These clips are prepared already. Prepare their source instead.")
    ((key, count),) = Counter(
        key for split in splits for key in split.with_format(None)["key"][:]
    ).most_common(1)
    if count > 1:
        raise SynthGaitError(
            f"{count} rows have the key {key!r}. Give each its own with map, or leave some out."
        )


def row_content(row: Row) -> Row:
    """A row without where it was read from, so that a run resumes from a mirror or another cache."""
    members = {name: row[name].member for name in MEMBER_KINDS if row.get(name)}
    return {**row, **{name: (m.xxh3 or m.shard_digest, m.size) for name, m in members.items()}}


def _prepare_row(row: Row, recipe: Recipe, detector: Detector) -> Sample:
    members = {name: row[name].member for name in MEMBER_KINDS if row.get(name)}
    fetched = fetch_run(list(members.values()), cache=False)
    video = members.pop("video")
    archives = {name: load_npz(unwrap(fetched[member]), member.label) for name, member in members.items()}
    arrays = archives.get("arrays", {})
    with VideoReader(unwrap(fetched[video]), video.label) as reader:
        cache = Path(video.source.cache, "detections")
        clip = crop_clip(reader, recipe, boxes=arrays.get("boxes"), detector=detector, detections_cache=cache)
    data, psnr_db = _encode(clip.frames, recipe)

    metadata = {name: value for name, value in row.items() if name not in RESERVED_COLUMNS}
    if metadata.get("video_start_s") is not None:
        metadata["video_start_s"] += clip.times[0]
    metadata.update(prepared=str(recipe), frame_times_s=clip.times.tolist(), psnr_db=round(psnr_db, 2))
    return Sample(
        **{name: row[name] for name in SAMPLE_COLUMNS},
        video=data,
        labels={name: row[name] for name in LABELS},
        metadata=metadata,
        arrays={**arrays, **_cropped_arrays(arrays, row.get("camera"), clip, recipe)},
        smpl=archives.get("smpl"),
        extra=row.get("extra") or {},
    )


def _cropped_arrays(
    arrays: Mapping[str, np.ndarray], camera: Mapping[str, Any] | None, clip: Clip, recipe: Recipe
) -> dict[str, np.ndarray]:
    """Everything that is in pixels, for the chosen frames and in the crop's pixels."""
    transforms = crop_transforms(clip.regions, recipe)

    def moved(points: np.ndarray) -> np.ndarray:
        return np.einsum("tij,tnj->tni", transforms[:, :2, :2], points) + transforms[:, None, :2, 2]

    cropped = {"source_regions": clip.regions}
    boxes = arrays["boxes"][clip.indices] if clip.boxes is None and "boxes" in arrays else clip.boxes
    if boxes is not None:
        cropped["boxes"] = moved(boxes.reshape(-1, 2, 2)).reshape(-1, 4)
    if "joints_2d" in arrays:
        cropped["joints_2d"] = moved(arrays["joints_2d"][clip.indices])
    if isinstance(camera, Mapping) and camera.get("intrinsics") is not None:
        cropped["intrinsics"] = transforms @ np.array(camera["intrinsics"])
    return {"source_frames": clip.indices} | {
        name: array.astype(np.float32) for name, array in cropped.items()
    }


def _encode(frames: np.ndarray, recipe: Recipe) -> tuple[bytes, float]:
    """The first encoding that is faithful enough, and its RGB PSNR. Frames keep their true times."""
    ticks = recipe.ticks[: len(frames)].tolist()
    expected = frames.transpose(3, 0, 1, 2)
    decoded = np.empty(expected.shape, np.uint8)
    for crf, pixel_format in _SETTINGS:
        data = encode_video(
            frames, fps=CLOCK_HZ, ticks=ticks, crf=crf, tune="psnr,fastdecode", pixel_format=pixel_format
        )
        with VideoReader(data) as reader:
            reader.read_planar(decoded)
        error = float(np.mean(np.square(np.subtract(decoded, expected, dtype=np.float32))))
        psnr_db = 10 * np.log10(255**2 / max(error, 1e-3))
        if psnr_db >= MIN_PSNR_DB:
            break
    return data, float(psnr_db)
