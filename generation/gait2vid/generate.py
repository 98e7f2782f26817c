"""Gait2Vid from end to end: recordings are fitted, split by subject, filmed and written as shards."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gait2vid.backends import Backend
from gait2vid.backends.vace import VaceBackend
from gait2vid.body import load_body
from gait2vid.camera import HEIGHT, WIDTH, draw_views
from gait2vid.curation import Curator
from gait2vid.fitted import Fitted, fit_all
from gait2vid.jobs import start_workers
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.motion import Motion
from gait2vid.planning import Plan, PlannedVideo
from gait2vid.production import Production, Shot, choose_curator, dataset_name, key_ending, workers_for
from gait2vid.prompts import Prompts
from gait2vid.samples import Studio, derive_seed
from gait2vid.scene import MAX_FRAMES, frames_in
from gait2vid.sources import Inputs, find_sources
from synthgait_data.known import own_name
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.splits import split_subjects as by_subject
from synthgait_data.terms import UNSTATED_OF_RECORDINGS, join_terms

logger = logging.getLogger(__name__)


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
    described = [(source.digest, source.name, source.origin, *source.sidecars) for source in sources.usable]
    job = {
        "inputs": hashlib.sha256(repr((described, options)).encode()).hexdigest(),
        "seed": seed,
        "split_seed": split_seed,
        "body": load_body(body_path).name,
        "prompts": prompts.fingerprint,
        **studio.settings(),
    }
    with (
        workers_for(studio, workers, ray) as pool,
        ShardWriter(
            out,
            name=name or own_name(dataset_name(out), backend.name),
            job=job,
            terms=join_terms([terms or UNSTATED_OF_RECORDINGS, *inherited]),
            card=name if name == "synthgait-demo" else "gait2vid",
            description=f"{sources.description}, filmed by the `{backend.name}` backend of Gait2Vid.",
            classes=sources.classes,
            storage_options=storage_options,
        ) as writer,
        TemporaryDirectory(prefix="synthgait-") as scratch,
    ):
        walks = fit_all(sources, pool, Path(scratch), body_path)
        videos, ending = list(_videos(walks, seed)), key_ending(job)
        # A sample that is stored under its bare stem keeps that key.
        keys = {stem: stem if stem in writer else stem + ending for _, _, stem in videos}
        # A file that failed in one run only would move the split. Nobody who is stored may change sides.
        stored = {
            walk.source.origin.subject: writer.split_of(keys[stem])
            for walk, _, stem in videos
            if keys[stem] in writer
        }
        splits = _splits(walks, split_seed, stored)
        shots = (
            Shot(
                keys[stem],
                prompts.choose(index, seed),
                derive_seed(seed, stem),
                partial(_draft, walk, view, keys[stem], splits[walk.name]),
            )
            for index, (walk, view, stem) in enumerate(videos)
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
        walks = fit_all(sources, pool, Path(scratch), body_path)
        frames = {walk.name: min(frames_in(Motion.load(walk.motion_path)), MAX_FRAMES) for walk in walks}
    splits = _splits(walks, split_seed, {})
    videos = [
        PlannedVideo(splits[walk.name], view, walk.name, frames[walk.name], *size)
        for walk, view, _ in _videos(walks, seed)
    ]
    return Plan(studio.backend, videos)


def split_subjects(subjects: Iterable[str], seed: int) -> dict[str, str]:
    """A fifth of the subjects, chosen by `seed`, go to validation."""
    return by_subject(subjects, partial(derive_seed, seed))


def _splits(walks: Sequence[Fitted], seed: int, stored: Mapping[str | None, str]) -> dict[str, str]:
    """By the walk's name."""
    subjects = {walk.source.origin.subject for walk in walks if not walk.source.split}
    chosen: dict[Any, str] = split_subjects(filter(None, subjects), seed) if subjects else {}
    chosen |= stored
    return {walk.name: walk.source.split or chosen[walk.source.origin.subject] for walk in walks}


def _videos(walks: Sequence[Fitted], seed: int) -> Iterator[tuple[Fitted, str, str]]:
    """Each video's walk and view, and the stem of its key."""
    for walk in walks:
        for view in draw_views(np.random.default_rng(derive_seed(seed, walk.name))):
            yield walk, view, f"{walk.name}_{view}"


def _draft(walk: Fitted, view: str, key: str, split: str) -> Sample:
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
