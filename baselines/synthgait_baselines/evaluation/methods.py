"""Where estimates come from: a checkpoint, a table of predictions, or a folder of SMPL files."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from tqdm import tqdm

from gait2vid.curation.pose import PoseEstimator, VitPose
from synthgait_baselines.adapter.model import Adapter
from synthgait_baselines.checkpoint import (
    OFFICIAL_FILE,
    WEIGHTS_FILE,
    find_checkpoint,
    fingerprint,
    is_torch_file,
    read_record,
)
from synthgait_baselines.devices import NumberFormat, choose_device
from synthgait_baselines.evaluation.meshes import MeshFolder, Up, motion_labels
from synthgait_baselines.evaluation.occlusion import CLEAN, occluded
from synthgait_baselines.evaluation.predictions import TABLE_SUFFIXES, read_predictions
from synthgait_baselines.gaitxformer.clips import clip_loader
from synthgait_baselines.gaitxformer.model import GaitXFormer
from synthgait_baselines.gaitxformer.speed import FastModel
from synthgait_baselines.rows import Rows, clip_names, column
from synthgait_baselines.stt.model import STT
from synthgait_baselines.stt.sequences import read_sequences
from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.files import write_to_cache
from synthgait_data.gait import LABELS
from synthgait_data.gait.labels import NotAWalkError

BATCH_SIZE = 8


@dataclass(frozen=True)
class MethodOptions:
    device: str | None = None
    precision: NumberFormat = "auto"
    workers: int = 0
    pose_model: PoseEstimator | str | None = None
    """Where STT's pose model is, if not under the name that it recorded."""
    body: Path | None = None
    up: Up = "auto"
    adapter: str | os.PathLike[str] | None = None
    """Each folder of SMPL files is also scored through it."""
    compile: bool = False
    """On a GPU."""


class Estimates(NamedTuple):
    values: np.ndarray
    """(N, 6) in the order of the rows, NaN where missing."""
    causes: dict[str, str]
    """By key, why a video has no estimate at all."""

    @classmethod
    def of(cls, rows: Rows, found: Mapping[str, Any], causes: Mapping[str, str]) -> Self:
        keys = column(rows, "key")
        values = np.array([found.get(key, [np.nan] * len(LABELS)) for key in keys], float)
        values[~np.isfinite(values)] = np.nan
        empty = [key for key, row in zip(keys, values, strict=True) if np.isnan(row).all()]
        return cls(values, {key: causes.get(key, "no prediction was given") for key in empty})


class Method(Protocol):
    name: str
    about: dict[str, Any]
    """What it is, for the result's record."""

    def estimate(self, rows: Rows) -> Estimates: ...


def open_methods(source: str | os.PathLike[str], options: MethodOptions) -> list[Method]:
    """One method, or with an adapter two: a folder of SMPL files before and after it."""
    path, name = Path(source).expanduser(), os.fspath(source)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return [TableMethod(name, path)]
    if path.is_dir() and not any((path / file).exists() for file in (WEIGHTS_FILE, OFFICIAL_FILE)):
        folder = MeshFolder(path, options.body, options.up)
        adapted = (
            [MeshMethod(f"{name} + adapter", folder, Adapter.from_pretrained(options.adapter))]
            if options.adapter
            else []
        )
        return [*adapted, MeshMethod(name, folder)]
    if not is_torch_file(file := find_checkpoint(source)) and read_record(file).get("kind") == STT.kind:
        return [PoseMethod(name, STT.from_pretrained(file), options)]
    return [VideoMethod(name, GaitXFormer.from_pretrained(file), options)]


class TableMethod:
    def __init__(self, name: str, path: Path) -> None:
        self.name, self.predictions = name, read_predictions(path)
        self.about: dict[str, Any] = {"kind": "table", "rows": len(self.predictions)}

    def estimate(self, rows: Rows) -> Estimates:
        return Estimates.of(rows, self.predictions, {})


class MeshMethod:
    def __init__(self, name: str, folder: MeshFolder, adapter: Adapter | None = None) -> None:
        self.name, self.folder, self.adapter = name, folder, adapter
        self.about: dict[str, Any] = {"kind": "smpl", "body": folder.body.name, "up": folder.up}

    def estimate(self, rows: Rows) -> Estimates:
        found, causes = {}, {}
        videos = zip(column(rows, "key"), column(rows, "fps"), column(rows, "num_frames"), strict=True)
        for key, fps, frames in tqdm(videos, "Labelling", len(rows), delay=2, disable=None):
            try:
                motion = self.folder.motion(key, fps, frames)
                found[key] = motion_labels(
                    self.adapter.refine(motion) if self.adapter else motion, self.folder.body
                )
            except (DataError, NotAWalkError) as error:
                causes[key] = str(error)
        return Estimates.of(rows, found, causes)


class PoseMethod:
    def __init__(self, name: str, model: STT, options: MethodOptions) -> None:
        if options.pose_model and not model.config.pose_model:
            raise SynthGaitError(f"{name} was trained on stored joints, and a pose model finds other ones.")
        given = options.pose_model or model.config.pose_model
        self._estimator = VitPose(given) if isinstance(given, str) else given
        self.name, self._model = name, model.to(choose_device(options.device))
        joints = self._estimator.name if self._estimator else "stored"
        self.about: dict[str, Any] = {**model.summary, "joints": joints}

    @torch.no_grad()
    def estimate(self, rows: Rows) -> Estimates:
        sequences, causes = read_sequences(rows, self._estimator)
        to_units, device = self._model.label_scale().to_units, self._model.device
        batches = torch.stack(list(sequences.values())).split(BATCH_SIZE) if sequences else ()
        values = [row for batch in batches for row in to_units(self._model(batch.to(device)))]
        return Estimates.of(rows, dict(zip(sequences, values, strict=True)), causes)


class VideoMethod:
    """Each clip's estimates are cached, so a long evaluation resumes."""

    def __init__(self, name: str, model: GaitXFormer, options: MethodOptions) -> None:
        identity = fingerprint(model), model.config, model.label_scale()
        self.name, self._workers = name, options.workers
        self._fast = FastModel(model, options.device, options.precision, compile=options.compile)
        self._cache = (
            cache_root() / "estimates" / cache_key(identity, self._fast.number_format, self._fast.device.type)
        )
        self.about: dict[str, Any] = {**model.summary, "precision": self._fast.number_format}

    def estimate(self, rows: Rows) -> Estimates:
        return self.under(rows, [CLEAN], 0)[CLEAN]

    def under(self, rows: Rows, conditions: Sequence[str], seed: int) -> dict[str, Estimates]:
        """For each of `occlusion`'s conditions, from one pass over the video."""
        paths = {
            key: self._cache / cache_key(name, conditions, seed) for key, name in clip_names(rows).items()
        }
        found, causes = {}, {}
        for key, path in paths.items():
            with suppress(OSError, ValueError):
                found[key] = json.loads(path.read_bytes())
        if lacking := [number for number, key in enumerate(column(rows, "key")) if key not in found]:
            options = {"batch_size": BATCH_SIZE, "world_size": 1, "evaluation": True, "skip_errors": True}
            batches = clip_loader(
                rows.select(lacking), self._fast.model.config, self._fast.device, self._workers, **options
            )
            for batch in tqdm(batches, "Estimating", delay=2, disable=None):
                clips = list(
                    zip(batch["video"], batch["times"].isfinite().sum(1).tolist(), batch["key"], strict=True)
                )
                videos = (
                    torch.stack([occluded(clip, shown, condition, key, seed) for clip, shown, key in clips])
                    for condition in conditions
                )
                for key, values in zip(
                    batch["key"], np.stack(list(map(self._fast.estimate, videos)), 1), strict=True
                ):
                    found[key] = values.tolist()
                    write_to_cache(paths[key], json.dumps(found[key]).encode())
            causes = batches.skipped
        return {
            condition: Estimates.of(rows, {key: values[number] for key, values in found.items()}, causes)
            for number, condition in enumerate(conditions)
        }
