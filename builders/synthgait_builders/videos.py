"""Your own clips, and a spreadsheet about them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from synthgait_builders.build import Built, Note, Out, Outcome, Skipped, building, destination, or_skipped
from synthgait_builders.label_table import read_labels
from synthgait_builders.raw import RawFile, raw_files, read_video
from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.known import is_taken
from synthgait_data.shards import Sample
from synthgait_data.splits import split_subjects, subjects_in_several_splits

SUFFIXES = (
    "mp4",
    "m4v",
    "mov",
    "avi",
    "mkv",
    "webm",
    "mts",
    "m2ts",
    "mpg",
    "mpeg",
    "wmv",
    "flv",
    "ogv",
    "3gp",
)
DEFAULT_TERMS = "Not stated. It shows real people, whose consent limits its use."

Values = dict[str, Any]


def build_videos(
    folder: str | Path,
    out: Out = None,
    *,
    labels: str | Path | None = None,
    name: str | None = None,
    terms: str | None = None,
    workers: int | None = None,
) -> Built:
    """Store each video as it is, with its row of the table `labels`. `name` is by default that of `out`."""
    name = name or Path(out or folder).expanduser().resolve().name
    if is_taken(name) or not re.fullmatch(r"[^./\\][^/\\]*", name):
        raise SynthGaitError(f"{name!r} is taken or cannot name a dataset. Choose another with --name.")
    target = destination(name.lower(), out, folder)
    with raw_files(folder, rf"[^/]+\.({'|'.join(SUFFIXES)})", f"videos ({', '.join(SUFFIXES)})") as files:
        rows: dict[RawFile, Values] = {file: {} for file in files}
        remarks: list[Outcome] = []
        if labels:
            rows = {}
            remarks += _match_rows(Path(labels).expanduser(), files, rows)
        remarks += _assign_splits(list(rows.values()))
        keys = _keys(files)
        job = {
            "videos": cache_key([(file.name, _stamp(file.path)) for file in rows]),
            "labels": cache_key(list(rows.values())),
            "terms": terms,
        }

        def read(file: RawFile) -> list[Outcome]:
            return or_skipped(file.name, _sample, file, keys[file], rows[file])

        with building("videos", target, job, name=name, terms=terms or DEFAULT_TERMS) as build:
            build.add(remarks)
            build.run(read, [file for file in rows if keys[file] not in build.writer], "video", workers)
    return build.report


def _stamp(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None


def _comparable(name: str) -> PurePosixPath:
    """Without what differs between systems: slashes, letter case and how accents are encoded."""
    return PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))


def _match_rows(table: Path, files: list[RawFile], rows: dict[RawFile, Values]) -> Iterator[Outcome]:
    """Fill `rows`, and name the rows without a video and the videos without a row."""
    by_name: dict[str, dict[RawFile, PurePosixPath]] = {}
    for file in files:
        path = _comparable(file.name)
        for spelling in (path, path.with_suffix("")):
            by_name.setdefault(spelling.name, {})[file] = spelling

    def videos_of(cell: str) -> list[RawFile]:
        """A cell may give less of the path than the folder has, or more."""
        typed = _comparable(cell)
        named = by_name.get(typed.name, {})
        fitting = {
            file: min(len(path.parts), len(typed.parts))
            for file, path in named.items()
            if all(a == b for a, b in zip(path.parts[::-1], typed.parts[::-1], strict=False))
        }
        exact = [file for file in fitting if named[file] == typed]
        return exact or [file for file, shared in fitting.items() if shared == max(fitting.values())]

    found, taken_for = read_labels(table, lambda cell: bool(videos_of(cell)))
    if renamed := [
        f"{heading!r} as {name}" for heading, name in taken_for.items() if heading.lower() != name
    ]:
        yield Note(f"{table.name}: stored {', '.join(renamed)}.")
    lines: dict[RawFile, int] = {}
    for row in found:
        where, matches = f"line {row.line} of {table.name} ({row.video or 'no name'})", videos_of(row.video)
        if len(matches) > 1:
            yield Skipped(where, f"it fits {' and '.join(file.name for file in matches[:2])}. Give its path")
        elif not matches:
            yield Skipped(where, "there is no such video")
        elif rows.setdefault(matches[0], row.values) != row.values:
            raise SynthGaitError(
                f"Lines {lines[matches[0]]} and {row.line} of {table} differ about {row.video}."
            )
        else:
            lines[matches[0]] = row.line
    yield from (Skipped(file.name, f"it has no row in {table.name}") for file in files if file not in rows)


def _assign_splits(rows: list[Values]) -> Iterator[Note]:
    """Give each row a split: the table's, else its subject's."""
    subjects = {row["subject"] for row in rows if row.get("subject")}
    stated = [(row.get("subject"), row["split"]) for row in rows if row.get("split")]
    splits = {subject: split for subject, split in stated if subject}
    if not stated and subjects:
        splits = split_subjects(subjects)
    for subject in subjects_in_several_splits(stated):
        yield Note(f"the table puts subject {subject} in more than one split.")
    if unplaced := sum(not row.get("split") and row.get("subject") not in splits for row in rows):
        yield Note(f"{unplaced} videos are in train, as neither a split nor their subject places them.")
    for row in rows:
        row["split"] = row.get("split") or splits.get(row.get("subject"), "train")


def _keys(files: list[RawFile]) -> dict[RawFile, str]:
    stems = {file: unicodedata.normalize("NFC", file.name).rpartition(".")[0] for file in files}
    plain = {
        file: re.sub(r"[^\w-]+", "_", stem).encode()[-150:].decode(errors="ignore")
        for file, stem in stems.items()
    }
    plain = {file: key.strip("_-") or "video" for file, key in plain.items()}
    counts = Counter(plain.values())
    return {
        file: f"{key}-{cache_key(file.name)[:6]}" if counts[key] > 1 else key for file, key in plain.items()
    }


def _sample(file: RawFile, key: str, values: Values) -> list[Outcome]:
    own = dict(values)
    labels = {name: own.pop(name, None) for name in LABELS}
    split, view, subject, walk = (own.pop(name, None) for name in ("split", "view", "subject", "walk"))
    source = file.name.encode(errors="replace").decode()
    video = read_video(file.path)[0]
    return [Sample(key, split, view, walk or key, subject, video, labels, metadata={**own, "source": source})]
