"""The first half of a job: every source is fitted, and its walks are named and labelled."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from gait2vid.body import load_body
from gait2vid.jobs import Workers
from gait2vid.motion import Motion
from gait2vid.sources import Source, Sources, note_assumed_subjects
from gait2vid.walks import Walk, report_skipped
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.labels import Gait


@dataclass(frozen=True)
class Fitted:
    name: str
    source: Source
    gait: Gait
    motion_path: Path


def _fit(source: Source, body_path: Path | None) -> list[Walk]:
    body = load_body(body_path)
    # Labelled from the motion as it is stored, in single precision, so that anyone can get the same again.
    stored = (Motion.from_arrays(walk.motion.to_arrays()) for walk in source.read(body))
    return [Walk.of(replace(motion, terms=source.terms), body) for motion in stored]


def fit_all(sources: Sources, pool: Workers, scratch: Path, body_path: Path | None) -> list[Fitted]:
    """Every walk, in the order of `sources`. The motions wait in `scratch`, so that memory stays flat."""
    results, skipped = pool.run(partial(_fit, body_path=body_path), sources.usable), list(sources.skipped)
    fitted: dict[Source, list[Fitted]] = {source: [] for source in sources.usable}
    for source, walks in tqdm(results, "Fitting", len(fitted), unit="file", delay=1, disable=None):
        if isinstance(walks, SynthGaitError):
            named = str(walks).startswith(source.label)
            skipped.append(walks if named else SynthGaitError(f"{source.label}: {walks}"))
            continue
        stem = re.sub(r"[^\w-]+", "_", Path(source.name).stem)[:40].lstrip("-") or "walk"
        for number, walk in enumerate(walks, 1):
            name = f"{stem}-{source.digest[:8]}" + (f"-{number}" if len(walks) > 1 else "")
            fitted[source].append(Fitted(name, source, walk.gait, scratch / f"{name}.npz"))
            walk.motion.save(fitted[source][-1].motion_path)
    in_order = [walk for walks in fitted.values() for walk in walks]
    report_skipped(sorted(skipped, key=str), any_kept=bool(in_order))
    note_assumed_subjects(walk.source for walk in in_order)
    return in_order
