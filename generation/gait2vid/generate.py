"""Gait2Vid from end to end: recordings are fitted, split by subject, filmed and written as shards."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from gait2vid.backends import Backend
from gait2vid.backends.vace import VaceBackend
from gait2vid.body import load_body
from gait2vid.camera import HEIGHT, WIDTH, draw_views
from gait2vid.curation import Curator
from gait2vid.jobs import Workers, start_workers
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.motion import Motion
from gait2vid.planning import Plan, PlannedVideo
from gait2vid.production import Production, Shot, choose_curator, dataset_name, workers_for
from gait2vid.prompts import Prompts
from gait2vid.samples import Studio, derive_seed
from gait2vid.scene import MAX_FRAMES, frames_in
from gait2vid.sources import Inputs, Source, Sources, find_sources, note_assumed_subjects
from gait2vid.walks import Walk, report_skipped
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.labels import Gait
from synthgait_data.known import own_name
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.splits import split_subjects as by_subject
from synthgait_data.terms import join_terms

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Fitted:
    name: str
    source: Source
    gait: Gait
    motion_path: Path


def generate_dataset(
    inputs: Inputs,
    out: str | os.PathLike[str],
    *,
    backend: Backend | None = None,
    prompts: Prompts | str | list[str] | None = None,
    curation: Curator | bool | None = None,
    size: tuple[int, int] = (WIDTH, HEIGHT),
    seed: int = 0,
    split_seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    body_path: Path | None = None,
    options: ReadOptions | None = None,
    subject_pattern: str | None = None,
    name: str | None = None,
    terms: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> int:
    """Write three videos of each walk in `inputs` to `out`, and return how many the dataset holds.

    Args:
        inputs: Recordings, or folders of them; or rows of Kinect skeletons, from `load_dataset`.
        out: A folder or fsspec URL. If it holds part of the same job, the rest is made.
        backend: By default `VaceBackend()`.
        prompts: By default the built-in bank. Text of your own is used as it is written.
        curation: By default on for diffusion and off otherwise.
        size: The videos' width and height.
        split_seed: Chooses who is held out. `seed` does not, so datasets of several seeds can be pooled.
        workers: Processes. By default one, or on Ray one for each GPU (for each core, without diffusion).
        ray: The address of a running Ray cluster, whose nodes must see `inputs` at the same paths.
        terms: The terms of use to state in the dataset, besides any that the recordings carry.
        storage_options: For fsspec, to write to `out`.
    """
    backend, prompts, options = backend or VaceBackend(), Prompts.given(prompts), options or ReadOptions()
    studio = Studio(backend, choose_curator(curation, backend), body_path, size)
    sources = find_sources(inputs, options, subject_pattern)
    inherited = {source.terms: source.label for source in sources.usable if source.terms}
    for text, label in inherited.items():
        logger.warning("The dataset takes on the terms of %s: %s", label, text)
    described = [(source.digest, source.name, source.origin) for source in sources.usable]
    with (
        workers_for(studio, workers, ray) as pool,
        ShardWriter(
            out,
            name=name or own_name(dataset_name(out), backend.name),
            job={
                "inputs": hashlib.sha256(repr((described, options)).encode()).hexdigest(),
                "seed": seed,
                "split_seed": split_seed,
                "body": load_body(body_path).name,
                "prompts": prompts.fingerprint,
                **studio.settings(),
            },
            terms=join_terms([terms or "The terms of the source recordings apply.", *inherited]),
            card=name if name == "synthgait-demo" else "gait2vid",
            description=f"{sources.description}, filmed by the `{backend.name}` backend of Gait2Vid.",
            classes=sources.classes,
            storage_options=storage_options,
        ) as writer,
        TemporaryDirectory(prefix="synthgait-") as scratch,
    ):
        walks = _fit_all(sources, pool, Path(scratch), body_path)
        videos = list(_videos(walks, seed))
        # A file that failed in one run only would move the split. Nobody who is stored may change sides.
        stored = {
            walk.source.origin.subject: writer.split_of(key) for walk, _, key in videos if key in writer
        }
        splits = _splits(walks, split_seed, stored)
        shots = (
            Shot(
                key,
                prompts.choose(index, seed),
                derive_seed(seed, key),
                partial(_draft, walk, view, key, splits[walk.name]),
            )
            for index, (walk, view, key) in enumerate(videos)
        )
        Production(studio, pool, writer).run(shots, len(videos))
        return len(writer)


def plan_dataset(
    inputs: Inputs,
    *,
    backend: Backend | None = None,
    size: tuple[int, int] = (WIDTH, HEIGHT),
    seed: int = 0,
    split_seed: int = 0,
    workers: int | None = None,
    body_path: Path | None = None,
    options: ReadOptions | None = None,
    subject_pattern: str | None = None,
) -> Plan:
    """What `generate_dataset` would make and cost. It fits the recordings here, and needs no GPU."""
    studio = Studio(backend or VaceBackend(), size=size)
    load_body(body_path)
    sources = find_sources(inputs, options or ReadOptions(), subject_pattern)
    with start_workers(workers) as pool, TemporaryDirectory(prefix="synthgait-") as scratch:
        walks = _fit_all(sources, pool, Path(scratch), body_path)
        frames = {walk.name: min(frames_in(Motion.load(walk.motion_path)), MAX_FRAMES) for walk in walks}
    splits = _splits(walks, split_seed, {})
    videos = [
        PlannedVideo(splits[walk.name], view, walk.name, frames[walk.name], *size)
        for walk, view, _ in _videos(walks, seed)
    ]
    return Plan(studio.backend, videos)


def _fit(source: Source, body_path: Path | None) -> list[Walk]:
    body = load_body(body_path)
    # Labelled from the motion as it is stored, in single precision, so that anyone can get the same again.
    stored = (Motion.from_arrays(walk.motion.to_arrays()) for walk in source.read(body))
    return [Walk.of(replace(motion, terms=source.terms), body) for motion in stored]


def _fit_all(sources: Sources, pool: Workers, scratch: Path, body_path: Path | None) -> list[_Fitted]:
    """Every walk, in the order of `sources`. The motions wait in `scratch`, so that memory stays flat."""
    results, skipped = pool.run(partial(_fit, body_path=body_path), sources.usable), list(sources.skipped)
    fitted: dict[Source, list[_Fitted]] = {source: [] for source in sources.usable}
    for source, walks in tqdm(results, "Fitting", len(fitted), unit="file", delay=1, disable=None):
        if isinstance(walks, SynthGaitError):
            named = str(walks).startswith(source.label)
            skipped.append(walks if named else SynthGaitError(f"{source.label}: {walks}"))
            continue
        stem = re.sub(r"[^\w-]+", "_", Path(source.name).stem)[:40].lstrip("-") or "walk"
        for number, walk in enumerate(walks, 1):
            name = f"{stem}-{source.digest[:8]}" + (f"-{number}" if len(walks) > 1 else "")
            fitted[source].append(_Fitted(name, source, walk.gait, scratch / f"{name}.npz"))
            walk.motion.save(fitted[source][-1].motion_path)
    in_order = [walk for walks in fitted.values() for walk in walks]
    report_skipped(sorted(skipped, key=str), any_kept=bool(in_order))
    note_assumed_subjects(walk.source for walk in in_order)
    return in_order


def split_subjects(subjects: Iterable[str], seed: int) -> dict[str, str]:
    """A fifth of the subjects, chosen by `seed`, go to validation."""
    return by_subject(subjects, partial(derive_seed, seed))


def _splits(walks: Sequence[_Fitted], seed: int, stored: Mapping[str | None, str]) -> dict[str, str]:
    """By the walk's name."""
    subjects = {walk.source.origin.subject for walk in walks if not walk.source.split}
    chosen: dict[Any, str] = split_subjects(filter(None, subjects), seed) if subjects else {}
    chosen |= stored
    return {walk.name: walk.source.split or chosen[walk.source.origin.subject] for walk in walks}


def _videos(walks: Sequence[_Fitted], seed: int) -> Iterator[tuple[_Fitted, str, str]]:
    """Each video's walk, view and key."""
    for walk in walks:
        for view in draw_views(np.random.default_rng(derive_seed(seed, walk.name))):
            yield walk, view, f"{walk.name}_{view}"


def _draft(walk: _Fitted, view: str, key: str, split: str) -> Sample:
    motion, origin = Motion.load(walk.motion_path), dict(vars(walk.source.origin))
    return Sample(
        key=key,
        split=split,
        view=view,
        walk=walk.name,
        subject=origin.pop("subject"),
        video=b"",
        labels=walk.gait.labels,
        left_heel_strikes_s=walk.gait.strikes.left_s.tolist(),
        right_heel_strikes_s=walk.gait.strikes.right_s.tolist(),
        metadata={
            "source": walk.source.name,
            **origin,
            **walk.source.columns,
            "source_start_s": motion.start_s,
            "path": walk.gait.path,
            "fit_error_m": motion.fit_error_m,
        },
        smpl=motion.to_arrays(),
    )
