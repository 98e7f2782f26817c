"""From a job's shots to a finished dataset: what is left to do, retries, and the log of rejections."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from typing import Any

from tqdm import tqdm

from gait2vid.backends import Backend
from gait2vid.curation import Curator
from gait2vid.jobs import Crash, Workers, start_workers
from gait2vid.samples import Order, Rejection, Studio
from synthgait_data.cache import cache_key
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.shards import Sample, ShardWriter

logger = logging.getLogger(__name__)

REJECTIONS_NAME = "rejected.jsonl"
MOST_LOSSES_IN_A_ROW = 10


@dataclass(frozen=True)
class Shot:
    """A video that is wanted. Its draft is read only when a worker is about to take it."""

    key: str
    prompt: str
    seed: int
    draft: Callable[[], Sample]


def dataset_name(out: str | os.PathLike[str]) -> str:
    return os.fspath(out).partition("?")[0].rstrip("/").rpartition("/")[2]


def key_ending(job: Mapping[str, Any]) -> str:
    """For each key of a job, so that its rows stay apart from any other job's when they are pooled."""
    return f"-{cache_key(json.dumps(job, sort_keys=True))[:6]}"


def choose_curator(curation: Curator | bool | None, backend: Backend) -> Curator | None:
    """Unless told otherwise, diffusion is curated and exact backends are not."""
    if isinstance(curation, Curator):
        return curation
    return Curator() if curation or (curation is None and backend.name == "vace") else None


def workers_for(studio: Studio, count: int | None, ray: str | None) -> AbstractContextManager[Workers]:
    """Workers that have checked the studio's models. With Ray, this machine may have no GPU of its own."""
    in_this_process = ray is None and count in (None, 1)
    if not in_this_process and not (ray and studio.needs_gpu):
        studio.backend.check()
    return start_workers(count, ray, gpu=studio.needs_gpu, prepare=studio.check)


class Production:
    """Makes the shots that `writer` lacks. Every candidate is stored or logged as soon as it is judged."""

    def __init__(self, studio: Studio, workers: Workers, writer: ShardWriter) -> None:
        self._studio, self._workers, self._writer = studio, workers, writer
        self._attempts = studio.curator.attempts if studio.curator else 1
        self._log = writer.read_file(REJECTIONS_NAME).decode().splitlines()
        self._lines_stored = len(self._log)
        self._rejections = Counter(json.loads(line)["key"] for line in self._log)
        self._left_out = self._losses_in_a_row = 0

    def run(self, shots: Iterable[Shot], total: int) -> None:
        done = len(self._writer)
        with tqdm(
            None, "Filming", total, initial=done, unit="video", delay=1, disable=None
        ) as self._progress:
            for order, result in self._workers.run(self._studio.make, self._orders(shots)):
                if isinstance(result, Sample):
                    self._writer.write(result)
                    self._losses_in_a_row = 0
                    self._progress.update()
                elif isinstance(result, Rejection):
                    self._reject(order, result)
                else:
                    self._losses_in_a_row += isinstance(result, Crash)
                    self._leave_out(order.draft.key, str(result))
                self._store_log()
                if self._losses_in_a_row >= MOST_LOSSES_IN_A_ROW:
                    raise SynthGaitError(
                        f"Stopped, because {self._losses_in_a_row} videos in a row were lost for the reasons "
                        "above. The same command resumes the job."
                    )
        if not len(self._writer):
            raise SynthGaitError(f"None of the {total} videos could be made, for the reasons above.")
        if self._log:
            logger.info("Curation rejected %d candidates, listed in %s.", len(self._log), REJECTIONS_NAME)
        if self._left_out:
            logger.warning("%d of %d videos were left out.", self._left_out, total)

    def _orders(self, shots: Iterable[Shot]) -> Iterator[Order]:
        for shot in shots:
            if shot.key in self._writer:
                continue
            if (rejected := self._rejections[shot.key]) >= self._attempts:
                self._leave_out(shot.key, f"{rejected} candidates were rejected earlier. Raise --attempts.")
                continue
            try:
                yield Order(shot.draft(), shot.prompt, shot.seed, rejected)
            except DataError as error:
                self._leave_out(shot.key, str(error))

    def _reject(self, order: Order, rejection: Rejection) -> None:
        self._log.append(json.dumps(asdict(rejection)))
        tried = order.attempt + 1
        logger.info("rejected %s, attempt %d: %s", rejection.key, tried, "; ".join(rejection.reasons))
        if tried < self._attempts:
            self._workers.add(replace(order, attempt=tried))
        else:
            self._losses_in_a_row += 1
            self._leave_out(rejection.key, f"curation rejected all {tried} of its candidates.")

    def _leave_out(self, key: str, reason: str) -> None:
        logger.warning("skipped %s: %s", key, reason)
        self._left_out += 1
        self._progress.update()

    def _store_log(self) -> None:
        # Not before the first sample: a job that makes nothing leaves no folder to get in the next one's way.
        if len(self._writer) and len(self._log) > self._lines_stored:
            self._writer.write_file(
                REJECTIONS_NAME, "".join(f"{line}\n" for line in sorted(self._log)).encode()
            )
            self._lines_stored = len(self._log)
