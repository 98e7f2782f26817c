"""New videos of a dataset's walks, with other prompts and seeds, and the same labels and splits."""

import hashlib
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from datasets import Dataset, IterableDataset

from gait2vid.backends import Backend
from gait2vid.backends.vace import VaceBackend, check_size
from gait2vid.body import load_body
from gait2vid.camera import HEIGHT, WIDTH
from gait2vid.curation import SCORES, Curator
from gait2vid.footage import needing_only_depth
from gait2vid.planning import Plan, PlannedVideo
from gait2vid.production import Production, Shot, choose_curator, dataset_name, key_ending, workers_for
from gait2vid.prompts import Prompts
from gait2vid.samples import Studio, derive_seed
from gait2vid.scene import MAX_FRAMES
from gait2vid.video_depth import DepthEstimator
from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.known import own_name
from synthgait_data.prepare import SAMPLE_COLUMNS, row_content
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.shards.rows import RESERVED_COLUMNS, Row
from synthgait_data.terms import terms_of
from synthgait_data.video import Detector, Detr

logger = logging.getLogger(__name__)

Rows: TypeAlias = Dataset | IterableDataset | Mapping[str, Dataset | IterableDataset]

# These describe the parent's pixels, and would be false of the new ones.
_STALE_COLUMNS = {*SCORES, "pose_model", "rejected_before", "depth_model"}


def regenerate_dataset(
    dataset: Rows,
    out: str | os.PathLike[str],
    *,
    backend: Backend | None = None,
    prompts: Prompts | str | list[str] | None = None,
    curation: Curator | bool | None = None,
    new_cameras: bool = False,
    size: tuple[int, int] | None = None,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    body_path: Path | None = None,
    depth_estimator: DepthEstimator | None = None,
    detector: Detector | None = None,
    keep_keys: bool = False,
    name: str | None = None,
    card: str = "gait2vid",
    storage_options: Mapping[str, Any] | None = None,
) -> int:
    """Write one new video for each row of `dataset` to `out`, and return how many `out` holds.

    Args:
        dataset: What `load_dataset` returns, filtered or sliced in any way.
        new_cameras: Draw a new camera of the same view. It needs stored motion.
        size: Width and height of the new cameras.
        depth_estimator: For rows without motion.
        detector: Finds the walker in rows without motion or boxes, for curation.
        keep_keys: Give each new row its parent's key, which pairs the two datasets.
        name, card: As for `ShardWriter`. The name is by default that of `out`.

    The other arguments are as for `generate_dataset`.
    """
    backend, prompts = backend or VaceBackend(), Prompts.given(prompts)
    source = _Source(dataset, backend, new_cameras, size)
    if source.bodies and (others := source.bodies - {load_body(body_path).name}):
        raise SynthGaitError(f"These walks were fitted on the body {others.pop()}. Choose it with --body.")
    estimator = (depth_estimator or DepthEstimator()) if source.without_motion else None
    curator = choose_curator(curation, backend)
    studio = Studio(backend, curator, body_path, size or (WIDTH, HEIGHT), estimator, detector or Detr())
    recipe = {"seed": seed, "prompts": prompts.fingerprint, "new_cameras": new_cameras, **studio.settings()}
    description = f"New videos of walks from {source.name}, by the `{backend.name}` backend of Gait2Vid."
    if estimator:
        note = f"{source.without_motion} rows store no motion, so their depth is estimated from their video."
        logger.info(note)
        description += f" {note}"

    # Salted, or the seed that made the source would draw the same prompts and cameras again.
    own_seed = derive_seed(seed, f"after {source.name}")

    job = {"parent": source.name, "rows": source.digest, "keep_keys": keep_keys, **recipe}

    def shots(writer: ShardWriter) -> Iterator[Shot]:
        for index, row in enumerate(source.rows()):
            stem = re.sub(r"[^\w-]+", "_", row["key"])
            # A sample that is stored under a key without the job's ending keeps that key.
            key = row["key"] if keep_keys else f"{stem}-{cache_key(row['key'], recipe)[:6]}"
            key = key if keep_keys or key in writer else stem + key_ending({**job, "key": row["key"]})
            draft = partial(_draft, row, key, source.name, new_cameras)
            yield Shot(key, prompts.choose(index, own_seed), derive_seed(own_seed, row["key"]), draft)

    with (
        workers_for(studio, workers, ray) as pool,
        ShardWriter(
            out,
            name=name or own_name(dataset_name(out), backend.name),
            card=card,
            job=job,
            terms=source.terms,
            description=description,
            storage_options=storage_options,
        ) as writer,
    ):
        Production(studio, pool, writer).run(shots(writer), len(source.videos))
        return len(writer)


def plan_regeneration(
    dataset: Rows,
    *,
    backend: Backend | None = None,
    new_cameras: bool = False,
    size: tuple[int, int] | None = None,
) -> Plan:
    """What `regenerate_dataset` would make and cost. It reads no video and needs no GPU."""
    backend = backend or VaceBackend()
    return Plan(backend, _Source(dataset, backend, new_cameras, size).videos)


class _Source:
    """The rows to regenerate. One pass over their metadata refuses a job that cannot work."""

    def __init__(
        self, dataset: Rows, backend: Backend, new_cameras: bool, size: tuple[int, int] | None
    ) -> None:
        if size and not new_cameras:
            raise SynthGaitError("--size needs --new-cameras: a stored camera keeps its size.")
        parts = list(dataset.values()) if isinstance(dataset, Mapping) else [dataset]
        if not all(isinstance(part, Dataset | IterableDataset) for part in parts):
            raise SynthGaitError("Regeneration takes what load_dataset returns, not a name or a path.")
        self._parts = [part.with_format(None) for part in parts]
        self.name = " + ".join(dict.fromkeys(part.info.dataset_name or "a dataset" for part in parts))
        self.terms = terms_of(parts) or f"The terms of {self.name} apply."
        self.videos: list[PlannedVideo] = []
        self.bodies: set[str] = set()
        self.without_motion = 0
        digest, keys = hashlib.sha256(), Counter[str]()
        for row in self.rows():
            digest.update(_as_json(row))
            keys[row["key"]] += 1
            self.without_motion += not row.get("smpl")
            if row.get("smpl") and row.get("body_model"):
                self.bodies.add(row["body_model"])
            # The official release does not state a clip's length or size under names that are known.
            width, height = row.get("width") or WIDTH, row.get("height") or HEIGHT
            frames = min(row.get("num_frames") or MAX_FRAMES, MAX_FRAMES)
            shape = (size or (WIDTH, HEIGHT)) if new_cameras else (width, height)
            self.videos.append(
                PlannedVideo(row["split"], row["view"] or "unknown", row["walk"], frames, *shape)
            )
        self.digest = digest.hexdigest()
        self._check(keys, backend, new_cameras)

    def rows(self) -> Iterator[Row]:
        return (row for part in self._parts for row in part)

    def _check(self, keys: Counter[str], backend: Backend, new_cameras: bool) -> None:
        if not keys:
            raise SynthGaitError("The selection has no rows.")
        if (repeated := keys.most_common(1)[0])[1] > 1:
            raise SynthGaitError(f"The row {repeated[0]} is selected twice. For more videos, use more seeds.")
        if self.without_motion:
            needing_only_depth(backend)
            if new_cameras:
                raise SynthGaitError(
                    f"--new-cameras needs motion, and {self.without_motion} rows store none."
                )
        if isinstance(backend, VaceBackend):
            for shape in {(video.width, video.height) for video in self.videos}:
                check_size(*shape)


def _as_json(row: Row) -> bytes:
    if missing := {*SAMPLE_COLUMNS, *LABELS, "video", "arrays"} - set(row):
        raise SynthGaitError(f"The dataset lacks the columns {', '.join(sorted(missing))}.")
    if not row["video"]:
        raise SynthGaitError("These rows have no video. Skeletons cannot be regenerated.")
    if row.get("prepared"):
        raise SynthGaitError("These are cropped training clips. Regenerate their source, then prepare that.")
    try:
        return json.dumps(row_content(row), sort_keys=True).encode()
    except TypeError as error:
        raise SynthGaitError(
            f"A column of {row['key']} cannot be stored: {error}. Remove it first."
        ) from None


def _draft(row: Row, key: str, parent_dataset: str, new_cameras: bool) -> Sample:
    dropped = RESERVED_COLUMNS | _STALE_COLUMNS | ({"camera", "ground"} if new_cameras else set())
    metadata = {name: value for name, value in row.items() if name not in dropped}
    has_motion = bool(row.get("smpl"))
    return Sample(
        key=key,
        **{name: row[name] for name in SAMPLE_COLUMNS if name != "key"},
        video=b"" if has_motion else row["video"].read(),
        labels={name: row[name] for name in LABELS},
        metadata=metadata | {"parent": row["key"], "parent_dataset": parent_dataset},
        arrays={} if has_motion else row["arrays"].load(),
        smpl=row["smpl"].load() if has_motion else None,
        extra=row.get("extra") or {},
    )
