"""PD4T (Dadashzadeh et al. 2024): gait trials with UPDRS scores, cut into straight-walking clips."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synthgait_builders.build import (
    Build,
    Built,
    Note,
    Out,
    Outcome,
    Skipped,
    building,
    destination,
    or_skipped,
)
from synthgait_builders.raw import RawFile, digest_of, raw_files, read_bytes, without_copies
from synthgait_data.cache import cache_key
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.shards import Sample
from synthgait_data.splits import subjects_in_several_splits
from synthgait_data.tables import Line, read_table
from synthgait_data.video import Detector, Detr, VideoReader, encode_video
from synthgait_data.video.passes import Pass, Walker, find_walkers

NAME = "pd4t"
MAX_CLIP_BYTES = 1 << 30
"""Decoded. A longer pass is stored as several clips."""
_FILE = r"Videos/Gait/(?P<subject>\d+)/(?P<visit>[\d-]+)\.mp4|Annotations/Gait/(?P<split>train|test)\.csv"
_ROW_NAME = re.compile(r"([\d-]+)_(\d+)")


@dataclass(frozen=True)
class _Trial:
    subject: str
    visit: str
    split: str
    frames: int
    score: int

    @property
    def name(self) -> str:
        return f"{self.subject}_{self.visit}"


def build_pd4t(
    raw: str | Path, out: Out = None, *, detector: Detector | None = None, workers: int | None = None
) -> Built:
    target, finder = destination(NAME, out, raw), detector or Detr()
    with raw_files(raw, _FILE, "PD4T files such as Videos/Gait/007/14-000123.mp4") as found:
        files = without_copies(found, lambda file: tuple(map(str.lower, file.match.values())))
        trials = _trials(files, raw)
        with building(NAME, target, {"detector": finder.name}) as build:
            build.check_inputs(_inputs(trials, files))
            paired = [
                pair for pair in _paired(trials, files, build) if _key(pair[0].name, 1) not in build.writer
            ]
            build.run(lambda pair: or_skipped(pair[1].name, _cut, *pair, finder), paired, "trial", workers)
            for subject in subjects_in_several_splits((trial.subject, trial.split) for trial in trials):
                build.add([Note(f"subject {subject} is in both train and test. Use leave_one_subject_out.")])
    return build.report


def _trials(files: list[RawFile], raw: str | Path) -> list[_Trial]:
    def first_row(lines: list[Line]) -> int | None:
        return next((place for place, line in enumerate(lines) if _ROW_NAME.fullmatch(line.cells[0])), None)

    tables = {file.match["split"].lower(): file for file in files if file.match["split"]}
    trials = []
    for split in ("train", "test"):
        if split not in tables:
            raise SynthGaitError(f"{raw} holds no Annotations/Gait/{split}.csv, which has the scores.")
        example = "a row such as 14-000123_007,800,1"
        for number, cells in read_table(tables[split].path, first_row, f"it lacks {example}"):
            row = re.fullmatch(rf"{_ROW_NAME.pattern} (\d{{1,9}}) ([0-4])", " ".join(cells).strip())
            if not row:
                raise SynthGaitError(
                    f"Line {number} of {tables[split].name} is not {example}, scored 0 to 4."
                )
            trials.append(_Trial(row[2], row[1], split, int(row[3]), int(row[4])))
    return trials


def _by_name(trials: list[_Trial]) -> dict[str, set[_Trial]]:
    rows: dict[str, set[_Trial]] = {}
    for trial in trials:
        rows.setdefault(trial.name, set()).add(trial)
    return rows


def _inputs(trials: list[_Trial], files: list[RawFile]) -> dict[str, dict[str, str]]:
    """By the key of each trial's first clip."""
    inputs, by_name = {}, _by_name(trials)
    for file in (file for file in files if file.match["visit"]):
        subject, visit = file.match["subject"], file.match["visit"]
        rows = {(trial.split, trial.score) for trial in by_name.get(f"{subject}_{visit}", ())}
        inputs[_key(f"{subject}_{visit}", 1)] = {
            f"Videos/Gait/{subject}/{visit}.mp4": digest_of(file),
            f"The row {visit}_{subject} in Annotations/Gait": cache_key(sorted(rows)),
        }
    return inputs


def _paired(trials: list[_Trial], files: list[RawFile], build: Build) -> Iterator[tuple[_Trial, RawFile]]:
    rows = _by_name(trials)
    videos = {f"{file.match['subject']}_{file.match['visit']}": file for file in files if file.match["visit"]}
    for name in rows.keys() - videos.keys():
        build.add([Skipped(f"Videos/Gait/{name.replace('_', '/')}.mp4", "it has a score, but is missing")])
    for name, file in videos.items():
        if len(found := rows.get(name, ())) == 1:
            yield next(iter(found)), file
        else:
            build.add([Skipped(file.name, "its rows in Annotations differ" if found else "it has no score")])


def _key(trial: str, number: int) -> str:
    return f"{trial}_clip{number:02d}"


def patients_passes(walkers: list[Walker]) -> list[Pass]:
    """In time order. Whoever walks while a more prominent walker is in sight is taken for someone else."""
    chosen: list[Walker] = []
    for walker in walkers:
        if walker.passes and all(
            walker.end_s <= one.start_s or one.end_s <= walker.start_s for one in chosen
        ):
            chosen.append(walker)
    return sorted((one for walker in chosen for one in walker.passes), key=lambda one: one.start_s)


def _cut(trial: _Trial, file: RawFile, detector: Detector) -> list[Outcome]:
    outcomes: list[Outcome] = []
    with VideoReader(read_bytes(file.path), "it") as reader:
        passes = patients_passes(find_walkers(reader, detector))
        if not passes:
            raise DataError("nobody was seen to walk straight in it")
        for number, one in enumerate(passes, 1):
            frames = np.flatnonzero((one.start_s <= reader.times) & (reader.times <= one.end_s))
            pieces = math.ceil(len(frames) * math.prod(reader.size) * 3 / MAX_CLIP_BYTES)
            for piece in np.array_split(frames, pieces):
                sample = _clip(trial, _key(trial.name, len(outcomes) + 1), reader, piece, one)
                sample.metadata |= {"pass_number": number, "detector": detector.name}
                outcomes.append(sample)
        if abs(len(reader) - trial.frames) > 0.02 * trial.frames:
            outcomes.append(Note(f"{file.name} has {len(reader)} frames, and its row says {trial.frames}."))
    return outcomes


def _clip(trial: _Trial, key: str, reader: VideoReader, frames: np.ndarray, one: Pass) -> Sample:
    # Frames keep their times, so that a dropped one does not speed the walk up.
    fps = 1 / float(np.median(np.diff(reader.times)))
    ticks, distinct = np.unique(
        np.rint((reader.times[frames] - reader.times[frames[0]]) * fps), return_index=True
    )
    times, (width, height) = reader.times[frames[distinct]], reader.size
    pixels = reader.frames(frames[distinct])[:, : height // 2 * 2, : width // 2 * 2]
    return Sample(
        key=key,
        split=trial.split,
        view=one.view,
        walk=trial.name,
        subject=trial.subject,
        video=encode_video(pixels, fps=fps, ticks=ticks.astype(int).tolist(), preset="veryfast"),
        metadata={
            "score": trial.score,
            "visit": trial.visit,
            "source": f"Videos/Gait/{trial.subject}/{trial.visit}.mp4",
            "source_start_s": float(times[0]),
            "source_end_s": float(times[-1]),
            "heading_deg": round(one.heading_deg, 1),
        },
        arrays={"boxes": one.boxes_at(times).astype(np.float32)},
    )
