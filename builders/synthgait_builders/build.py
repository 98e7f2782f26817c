"""What all builders share: where a dataset goes, parallel work, and the account of what was left out."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm

from synthgait_data.cache import built_dataset_path
from synthgait_data.cards import facts_of
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.files import local_path
from synthgait_data.known import CacheDir, remember_dataset
from synthgait_data.parallel import ordered_map
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.splits import natural_order

logger = logging.getLogger(__name__)

_INPUTS_NAME = "inputs.json"

Item = TypeVar("Item")
Out = str | os.PathLike[str] | None


class Skipped(NamedTuple):
    name: str
    cause: str


class Note(NamedTuple):
    """Something odd about an input that was kept."""

    text: str


Outcome = Sample | Skipped | Note


@dataclass
class Built:
    """Printing it gives a summary."""

    name: str
    out: str
    samples: int = 0
    """In the finished dataset, counting those of earlier runs."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why, by input."""
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"{self.name}: kept {self.samples:,} samples, skipped {len(self.skipped):,} inputs, in {self.out}"
        )


@dataclass
class Build:
    writer: ShardWriter
    report: Built

    def check_inputs(self, inputs: Mapping[str, Mapping[str, str]]) -> None:
        """Refuse to keep a sample whose inputs have changed. `inputs` are digests, by key and by name."""
        before = json.loads(self.writer.read_file(_INPUTS_NAME) or "{}")
        kept = {key: digests for key, digests in before.items() if key in self.writer}
        for key, digests in kept.items():
            for name, digest in inputs.get(key, {}).items():
                if digests.get(name, digest) != digest:
                    raise SynthGaitError(
                        f"{name} has changed since {self.report.out} was built from it. "
                        "Delete that folder, or choose another with --out."
                    )
        if (now := {**inputs, **kept}) != before:
            self.writer.write_file(_INPUTS_NAME, json.dumps(now, sort_keys=True).encode())

    def add(self, outcomes: Iterable[Outcome]) -> None:
        """The samples among them are stored together or not at all."""
        samples = []
        for outcome in outcomes:
            if isinstance(outcome, Skipped):
                self.report.skipped[outcome.name] = outcome.cause.rstrip(".")
            elif isinstance(outcome, Note):
                self.report.notes.append(outcome.text)
            else:
                samples.append(outcome)
        self.writer.write(*samples)

    def add_all(self, results: Iterable[Iterable[Outcome]], total: int, unit: str) -> None:
        for outcomes in tqdm(
            results, f"Building {self.report.name}", total, unit=unit, delay=1, disable=None
        ):
            self.add(outcomes)

    def run(
        self, work: Callable[[Item], list[Outcome]], items: Sequence[Item], unit: str, workers: int | None
    ) -> None:
        """On threads: by default one for each core, up to eight."""
        if workers is not None and workers < 1:
            raise SynthGaitError(f"workers must be at least 1, not {workers}.")
        self.add_all(ordered_map(work, items, workers or min(8, os.cpu_count() or 1)), len(items), unit)


def or_skipped(name: str, work: Callable[..., list[Outcome]], *arguments: Any) -> list[Outcome]:
    """A fault in one input costs only that input."""
    try:
        return work(*arguments)
    except DataError as error:
        return [Skipped(name, str(error))]


def destination(name: str, out: Out, raw: Out = None, cache_dir: CacheDir = None) -> str:
    """`out`, by default in the cache. It may not lie within the download."""
    target = os.fspath(out or built_dataset_path(name, cache_dir))
    if out and raw and Path(target).expanduser().resolve().is_relative_to(Path(raw).expanduser().resolve()):
        raise SynthGaitError(
            f"{target} lies in {os.fspath(raw)}, which is never changed. Choose a folder outside."
        )
    return target


def remember(name: str, out: str, cache_dir: CacheDir = None) -> None:
    if folder := local_path(out):
        remember_dataset(name, folder, cache_dir)


@contextmanager
def building(
    card: str,
    out: str,
    job: Mapping[str, Any],
    *,
    name: str | None = None,
    terms: str | None = None,
    classes: Mapping[str, Sequence[str]] | None = None,
    cache_dir: CacheDir = None,
) -> Iterator[Build]:
    """Write the dataset that `card` describes, say what was left out, and make it load by its name."""
    facts, report = facts_of(card), Built(name or card, out)
    with ShardWriter(
        out,
        name=report.name,
        job={"builder": card, **job, **({"name": name} if name else {})},
        terms=terms or facts.terms,
        description="" if name else facts.summary,
        card=card,
        classes=classes,
    ) as writer:
        yield Build(writer, report)
        report.samples = len(writer)
        _log(report)
        if not report.samples:
            raise SynthGaitError("Nothing could be kept, for the reasons above, so nothing was written.")
    remember(report.name, out, cache_dir)


def _log(report: Built) -> None:
    by_cause: dict[str, list[str]] = {}
    for name in sorted(report.skipped, key=natural_order):
        by_cause.setdefault(report.skipped[name], []).append(name)
    for cause, names in by_cause.items():
        logger.warning("skipped %s: %s.", ", ".join(names), cause)
    for note in sorted(report.notes, key=natural_order):
        logger.warning("note: %s", note)
