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
from gait2vid.mocap.cohorts import Origin, identify, terms_of_recording
from gait2vid.mocap.formats import find_files
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.motion import Motion
from gait2vid.planning import Plan, PlannedVideo
from gait2vid.production import Production, Shot, choose_curator, dataset_name, workers_for
from gait2vid.prompts import Prompts
from gait2vid.samples import Studio, derive_seed
from gait2vid.scene import MAX_FRAMES, frames_in
from gait2vid.walks import Walk, read_walks, report_skipped
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.labels import Gait
from synthgait_data.known import own_name
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.splits import split_subjects as by_subject
from synthgait_data.terms import join_terms

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Source:
    path: Path
    digest: str
    origin: Origin
    terms: str


@dataclass(frozen=True)
class _Fitted:
    name: str
    source: _Source
    gait: Gait
    motion_path: Path

    @property
    def subject(self) -> str:
        return self.source.origin.subject


def generate_dataset(
    inputs: str | Path | Iterable[str | Path],
    out: str | os.PathLike[str],
    *,
    backend: Backend | None = None,
    prompts: Prompts | str | list[str] | None = None,
    curation: Curator | bool | None = None,
    size: tuple[int, int] = (WIDTH, HEIGHT),
    seed: int = 0,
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
        inputs: Recordings, or folders of them.
        out: A folder or fsspec URL. If it holds part of the same job, the rest is made.
        backend: By default `VaceBackend()`.
        prompts: By default the built-in bank. Text of your own is used as it is written.
        curation: By default on for diffusion and off otherwise.
        size: The videos' width and height.
        workers: Processes. By default one, or on Ray one for each GPU (for each core, without diffusion).
        ray: The address of a running Ray cluster, whose nodes must see `inputs` at the same paths.
        terms: The terms of use to state in the dataset, besides any that the recordings carry.
        storage_options: For fsspec, to write to `out`.
    """
    backend, prompts, options = backend or VaceBackend(), Prompts.given(prompts), options or ReadOptions()
    studio = Studio(backend, choose_curator(curation, backend), body_path, size)
    sources, skipped = _sources(inputs, subject_pattern)
    inherited = {source.terms: source.path for source in sources if source.terms}
    for text, path in inherited.items():
        logger.warning("The dataset takes on the terms of %s: %s", path, text)
    described = [(source.digest, source.path.name, source.origin) for source in sources]
    with (
        workers_for(studio, workers, ray) as pool,
        ShardWriter(
            out,
            name=name or own_name(dataset_name(out), backend.name),
            job={
                "inputs": hashlib.sha256(repr((described, options)).encode()).hexdigest(),
                "seed": seed,
                "body": load_body(body_path).name,
                "prompts": prompts.fingerprint,
                **studio.settings(),
            },
            terms=join_terms([terms or "The terms of the source recordings apply.", *inherited]),
            card=name if name == "synthgait-demo" else "gait2vid",
            description=f"Walks from motion capture, filmed by the `{backend.name}` backend of Gait2Vid.",
            storage_options=storage_options,
        ) as writer,
        TemporaryDirectory(prefix="synthgait-") as scratch,
    ):
        walks = _fit_all(sources, skipped, pool, Path(scratch), body_path, options)
        videos = list(_videos(walks, seed))
        splits = split_subjects({walk.subject for walk in walks}, seed)
        # A file that failed in one run only would move the split. Nobody who is stored may change sides.
        splits |= {walk.subject: writer.split_of(key) for walk, _, key in videos if key in writer}
        shots = (
            Shot(
                key,
                prompts.choose(index, seed),
                derive_seed(seed, key),
                partial(_draft, walk, view, key, splits[walk.subject]),
            )
            for index, (walk, view, key) in enumerate(videos)
        )
        Production(studio, pool, writer).run(shots, len(videos))
        return len(writer)


def plan_dataset(
    inputs: str | Path | Iterable[str | Path],
    *,
    backend: Backend | None = None,
    size: tuple[int, int] = (WIDTH, HEIGHT),
    seed: int = 0,
    workers: int | None = None,
    body_path: Path | None = None,
    options: ReadOptions | None = None,
    subject_pattern: str | None = None,
) -> Plan:
    """What `generate_dataset` would make and cost. It fits the recordings here, and needs no GPU."""
    studio = Studio(backend or VaceBackend(), size=size)
    load_body(body_path)
    sources, skipped = _sources(inputs, subject_pattern)
    with start_workers(workers) as pool, TemporaryDirectory(prefix="synthgait-") as scratch:
        walks = _fit_all(sources, skipped, pool, Path(scratch), body_path, options or ReadOptions())
        frames = {walk.name: min(frames_in(Motion.load(walk.motion_path)), MAX_FRAMES) for walk in walks}
    splits = split_subjects({walk.subject for walk in walks}, seed)
    videos = [
        PlannedVideo(splits[walk.subject], view, walk.name, frames[walk.name], *size)
        for walk, view, _ in _videos(walks, seed)
    ]
    return Plan(studio.backend, videos)


def split_subjects(subjects: set[str], seed: int) -> dict[str, str]:
    """A fifth of the subjects, chosen by `seed`, go to validation."""
    return by_subject(subjects, partial(derive_seed, seed))


def _sources(
    inputs: str | Path | Iterable[str | Path], subject_pattern: str | None
) -> tuple[list[_Source], list[SynthGaitError]]:
    """The distinct readable files, in an order that does not depend on how they were given."""
    sources: dict[str, _Source] = {}
    skipped = []
    paths = find_files([inputs] if isinstance(inputs, str | Path) else inputs)
    for path in sorted(paths, key=lambda path: (path.name, path)):
        origin = identify(path, subject_pattern)
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            skipped.append(SynthGaitError(f"{path}: {str(error.strerror).lower()}."))
            continue
        if digest in sources and path.stat().st_size:  # a copy could put one walk in both splits
            skipped.append(SynthGaitError(f"{path}: it is a copy of {sources[digest].path}."))
        else:
            sources[digest if path.stat().st_size else str(path)] = _Source(
                path, digest, origin, terms_of_recording(path)
            )
    return list(sources.values()), skipped


def _fit(source: _Source, body_path: Path | None, options: ReadOptions) -> list[Walk]:
    body = load_body(body_path)
    # Labelled from the motion as it is stored, in single precision, so that anyone can get the same again.
    stored = (Motion.from_arrays(walk.motion.to_arrays()) for walk in read_walks(source.path, body, options))
    return [Walk.of(replace(motion, terms=source.terms), body) for motion in stored]


def _fit_all(
    sources: Sequence[_Source],
    skipped: list[SynthGaitError],
    pool: Workers,
    scratch: Path,
    body_path: Path | None,
    options: ReadOptions,
) -> list[_Fitted]:
    """Every walk, in the order of `sources`. The motions wait in `scratch`, so that memory stays flat."""
    results = pool.run(partial(_fit, body_path=body_path, options=options), sources)
    fitted: dict[_Source, list[_Fitted]] = {source: [] for source in sources}
    for source, walks in tqdm(results, "Fitting", len(sources), unit="file", delay=1, disable=None):
        if isinstance(walks, SynthGaitError):
            named = str(walks).startswith(str(source.path))
            skipped.append(walks if named else SynthGaitError(f"{source.path}: {walks}"))
            continue
        stem = re.sub(r"[^\w-]+", "_", source.path.stem)[:40].lstrip("-") or "walk"
        for number, walk in enumerate(walks, 1):
            name = f"{stem}-{source.digest[:8]}" + (f"-{number}" if len(walks) > 1 else "")
            fitted[source].append(_Fitted(name, source, walk.gait, scratch / f"{name}.npz"))
            walk.motion.save(fitted[source][-1].motion_path)
    in_order = [walk for walks in fitted.values() for walk in walks]
    report_skipped(sorted(skipped, key=str), any_kept=bool(in_order))
    _note_assumed_subjects([walk.source for walk in in_order])
    return in_order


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
            "source": walk.source.path.name,
            **origin,
            "source_start_s": motion.start_s,
            "path": walk.gait.path,
            "fit_error_m": motion.fit_error_m,
        },
        smpl=motion.to_arrays(),
    )


def _note_assumed_subjects(sources: Sequence[_Source]) -> None:
    assumed = {source.origin.subject: source.path.name for source in sources if source.origin.subject_assumed}
    if assumed:
        examples = ", ".join(f"{subject} for {name}" for subject, name in list(assumed.items())[:3])
        logger.warning(
            "The names follow no known cohort, so the subject was assumed from them (%d in all: %s). "
            "If that is wrong, one person can be in both splits: use --subject-pattern.",
            *(len(assumed), examples),
        )
