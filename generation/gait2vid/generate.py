"""Gait2Vid from end to end: recordings are fitted, split by subject, filmed and written as shards."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from gait2vid.backends import Backend
from gait2vid.body import load_body
from gait2vid.camera import draw_views
from gait2vid.jobs import run_all
from gait2vid.mocap.cohorts import Origin, identify
from gait2vid.mocap.formats import find_files
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.prompts import Prompts
from gait2vid.samples import Shot, WalkOrder, derive_seed, film
from gait2vid.walks import read_walks, report_skipped
from synthgait_data.errors import SynthGaitError
from synthgait_data.shards import ShardWriter

logger = logging.getLogger(__name__)

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class _Source:
    path: Path
    digest: str
    origin: Origin


def generate_dataset(
    inputs: Iterable[str | Path],
    out: str | os.PathLike[str],
    *,
    backend: Backend,
    seed: int = 0,
    workers: int = 1,
    body_path: Path | None = None,
    options: ReadOptions | None = None,
    subject_pattern: str | None = None,
    name: str | None = None,
    terms: str = "The terms of the source recordings apply.",
) -> int:
    """Write three videos of each walk in `inputs` to `out`, and return how many the dataset holds."""
    backend.check()
    body, prompts, options = load_body(body_path), Prompts.built_in(), options or ReadOptions()
    sources, skipped = _sources(find_files(inputs), subject_pattern)
    described = [(source.digest, source.path.name, source.origin) for source in sources]
    job = {
        "inputs": hashlib.sha256(repr((described, options)).encode()).hexdigest(),
        "seed": seed,
        "body": body.name,
        "prompts": prompts.fingerprint,
        "backend": [backend.name, backend.settings()],
    }
    description = f"Walks from motion capture, filmed by the `{backend.name}` backend of Gait2Vid."
    name = name or os.fspath(out).rstrip("/").rpartition("/")[2]
    with (
        ShardWriter(out, name=name, job=job, terms=terms, description=description) as writer,
        TemporaryDirectory(prefix="synthgait-") as scratch,
    ):
        # Motions wait on disk: the split needs to know every subject first, and memory stays flat.
        fit = partial(_fit, folder=Path(scratch), body_path=body_path, options=options)
        fitted = tqdm(
            run_all(fit, sources, workers), "Fitting", len(sources), unit="file", delay=1, disable=None
        )
        walks = []
        for source, outcome in zip(sources, fitted, strict=True):
            if isinstance(outcome, SynthGaitError):
                skipped.append(outcome)
            else:
                walks += [(source, motion_path) for motion_path in outcome]
        report_skipped(skipped, any_kept=bool(walks))
        _note_assumed_subjects([source for source, _ in walks])

        splits = split_subjects({source.origin.subject for source, _ in walks}, seed)
        orders = []
        for number, (source, motion_path) in enumerate(walks):
            walk, origin = motion_path.stem, source.origin
            views = draw_views(np.random.default_rng(derive_seed(seed, walk)))
            shots = [
                Shot(key, view, prompts.choose(len(views) * number + place, seed), derive_seed(seed, key))
                for place, view in enumerate(views)
                if (key := f"{walk}_{view}") not in writer
            ]
            metadata = {"source": source.path.name, **vars(origin)}
            subject = metadata.pop("subject")
            if shots:
                orders.append(WalkOrder(walk, subject, splits[subject], motion_path, metadata, shots))
        filmed = run_all(partial(film, backend=backend, body_path=body_path), orders, workers)
        for samples in tqdm(filmed, "Filming", len(orders), unit="walk", delay=1, disable=None):
            for sample in samples:
                writer.write(sample)
        return len(writer)


def split_subjects(subjects: set[str], seed: int) -> dict[str, str]:
    """A fifth of the subjects go to validation: at least one, as soon as there are two."""
    ranked = sorted(subjects, key=lambda subject: (derive_seed(seed, subject), subject))
    held_out = max(round(VALIDATION_SHARE * len(ranked)), 1) if len(ranked) > 1 else 0
    if not held_out:
        logger.warning("There is only one subject, so there is no validation split.")
    return {subject: "validation" if rank < held_out else "train" for rank, subject in enumerate(ranked)}


def _sources(
    paths: Sequence[Path], subject_pattern: str | None
) -> tuple[list[_Source], list[SynthGaitError]]:
    """The distinct readable files, in an order that does not depend on how they were given."""
    sources: dict[str, _Source] = {}
    skipped = []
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
            sources[digest if path.stat().st_size else str(path)] = _Source(path, digest, origin)
    return list(sources.values()), skipped


def _fit(
    source: _Source, folder: Path, body_path: Path | None, options: ReadOptions
) -> list[Path] | SynthGaitError:
    """The files of a recording's motions, each named by its walk; or why there are none."""
    try:
        walks = read_walks(source.path, load_body(body_path), options)
    except SynthGaitError as error:
        return error
    stem = re.sub(r"[^\w-]+", "_", source.path.stem)[:40].lstrip("-")
    paths = []
    for number, walk in enumerate(walks, 1):
        paths.append(
            folder / f"{stem or 'walk'}-{source.digest[:8]}{f'-{number}' if len(walks) > 1 else ''}.npz"
        )
        walk.motion.save(paths[-1])
    return paths


def _note_assumed_subjects(sources: Sequence[_Source]) -> None:
    assumed = {source.origin.subject: source.path.name for source in sources if source.origin.subject_assumed}
    if assumed:
        examples = ", ".join(f"{subject} for {name}" for subject, name in list(assumed.items())[:3])
        logger.warning(
            "The names follow no known cohort, so the subject was assumed from them (%d in all: %s). "
            "If that is wrong, one person can be in both splits: use --subject-pattern.",
            *(len(assumed), examples),
        )
