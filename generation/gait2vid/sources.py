"""What videos are generated from: files of motion capture, or the rows of a skeleton dataset."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from datasets import ClassLabel, Dataset

from gait2vid.body import Body
from gait2vid.mocap.cohorts import Origin, fitted_from, identify, spelling_free
from gait2vid.mocap.formats import find_files
from gait2vid.mocap.provenance import digest_of, sidecar_digests, terms_of_recording
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.walks import Walk, read_walks, skeleton_walks
from synthgait_data.errors import SynthGaitError
from synthgait_data.handles import holds_skeletons
from synthgait_data.terms import terms_of

logger = logging.getLogger(__name__)

Inputs: TypeAlias = (
    str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Dataset | Mapping[str, Dataset]
)
_SKELETON_COLUMNS = ("gait", "trial", "sensor", "synthetic")


@dataclass(frozen=True, eq=False)
class Source:
    label: str
    """For messages: a path or a key."""
    name: str
    """For the dataset, which holds no paths."""
    digest: str
    origin: Origin
    read: Callable[[Body], list[Walk]]
    terms: str = ""
    split: str | None = None
    """None where it is chosen by subject."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    sidecars: Sequence[str] = ()
    """Digests of the other files that it is read with."""


@dataclass(frozen=True)
class Sources:
    usable: list[Source]
    skipped: list[SynthGaitError] = field(default_factory=list)
    description: str = "Walks from motion capture"
    classes: Mapping[str, list[str]] = field(default_factory=dict)


def find_sources(inputs: Inputs, options: ReadOptions, subject_pattern: str | None) -> Sources:
    if isinstance(inputs, Dataset | Mapping):
        if options != ReadOptions() or subject_pattern:
            raise SynthGaitError(
                "--markers, --unit, --rate and --subject-pattern are for files, not skeletons."
            )
        return _skeleton_rows(list(inputs.values()) if isinstance(inputs, Mapping) else [inputs])
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return _files(find_files(map(Path, given)), options, subject_pattern)


def _files(paths: list[Path], options: ReadOptions, subject_pattern: str | None) -> Sources:
    """The distinct readable files, in an order that does not depend on how they were given."""
    sources: dict[str, Source] = {}
    spellings: dict[tuple[str, ...], str | None] = {}
    skipped = []
    # Fitted motions come last, so that one whose recording is given too counts as its copy.
    for path in sorted(paths, key=lambda path: (path.suffix.lower() == ".npz", path.name, path)):
        origin = identify(path, subject_pattern)
        subject = spellings.setdefault(spelling_free(origin.subject or ""), origin.subject)
        origin = replace(origin, subject=subject)
        try:
            digest = digest_of(path) if path.stat().st_size else str(path)
            others = sidecar_digests(path)
        except OSError as error:
            skipped.append(SynthGaitError(f"{path}: {str(error.strerror).lower()}."))
            continue
        recording = fitted_from(path)
        if original := sources.get(digest) or (recording and sources.get(recording[0])):
            skipped.append(SynthGaitError(f"{path}: it is a copy of {original.label}."))
        else:
            read, terms = partial(read_walks, path, options=options), terms_of_recording(path)
            sources[digest] = Source(str(path), path.name, digest, origin, read, terms, sidecars=others)
    return Sources(list(sources.values()), skipped)


def _skeleton_rows(parts: list[Dataset]) -> Sources:
    if not all(map(holds_skeletons, parts)):
        raise SynthGaitError(
            "These rows are not skeletons. For new videos of a dataset's walks, use regenerate."
        )
    terms, sources = terms_of(parts), {}
    classes = {name: kind.names for name, kind in parts[0].features.items() if isinstance(kind, ClassLabel)}
    for row in (row for part in parts for row in part.with_format(None)):
        columns = {name: row[name] for name in _SKELETON_COLUMNS if name in row}
        columns |= {name: names[row[name]] for name, names in classes.items()}
        digest = hashlib.sha256(np.asarray(row["joints"]).tobytes()).hexdigest()
        read = partial(skeleton_walks, row["key"], row["joints"], row["fps"])
        origin = Origin(row["subject"], cohort=parts[0].info.dataset_name)
        sources[row["key"]] = Source(
            row["key"], row["key"], digest, origin, read, terms, row["split"], columns
        )
    if not sources:
        raise SynthGaitError("The selection has no rows.")
    description = (
        "In pathological-gait, and so in what is sampled from it, healthy people acted the gaits. "
        f"Walks from the Kinect skeletons of {parts[0].info.dataset_name}"
    )
    return Sources(list(sources.values()), [], description, classes)


def note_assumed_subjects(sources: Iterable[Source]) -> None:
    assumed = {source.origin.subject: source.name for source in sources if source.origin.subject_assumed}
    if assumed:
        examples = ", ".join(f"{subject} for {name}" for subject, name in list(assumed.items())[:3])
        logger.warning(
            "The names follow no known cohort, so the subject was assumed from them (%d in all: %s). "
            "If that is wrong, one person can be in both splits: use --subject-pattern.",
            *(len(assumed), examples),
        )
