"""Your own clips, and a spreadsheet about them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from synthgait_builders.build import Built, Note, Out, Outcome, Skipped, building, destination, or_skipped
from synthgait_builders.grouping import group_rows
from synthgait_builders.label_table import LabelRow
from synthgait_builders.pairing import pair_rows
from synthgait_builders.raw import RawFile, digest_of, is_archive, raw_files, read_video
from synthgait_data.cache import cache_key
from synthgait_data.cards import facts_of
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.known import is_taken
from synthgait_data.shards import Sample
from synthgait_data.terms import UNSTATED_OF_VIDEOS, join_terms

_ENDINGS = "mp4|m4v|mov|qt|3gp|3g2|avi|mkv|webm|ts|mts|m2ts|m2t|mpg|mpeg|mod|tod|vob|mxf|wmv|asf|flv|f4v|ogv"
_NO_VIDEO = re.compile(
    r".*\.(csv|tsv|xls[xm]?|ods|txt|md|pdf|docx?|json|xml|ya?ml|ini|db|log|jpe?g|png|heic|thm|moi|srt|wav|c3d|np[yz])",
    re.IGNORECASE,
)
_LAYOUTS = {
    "gpjatk": re.compile(r"/p\d+s\d+/Images/c[1-4]_\d+\.\w+$", re.IGNORECASE),
    "pd4t": re.compile(r"/Videos/[^/]+/\d+/\d\d-\d{6}\w*\.\w+$", re.IGNORECASE),
}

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
    unused: list[str] = []
    what = f"videos ({_ENDINGS.replace('|', ', ')})"
    with raw_files(folder, rf"[^/]+\.({_ENDINGS})", what, unused=unused) as files:
        rows: dict[RawFile, Values] = {file: {} for file in files}
        remarks: list[Outcome] = [*_passed_over(unused)]
        if labels:
            table, paired = Path(labels).expanduser(), dict[RawFile, LabelRow]()
            remarks += pair_rows(table, Path(folder).expanduser(), files, paired)
            remarks += group_rows(list(paired.values()), table)
            rows = {file: row.values for file, row in paired.items()}
        if unplaced := sum(not row.get("split") for row in rows.values()):
            remarks.append(Note(f"{unplaced} videos are in train, as no split or subject places them."))
        for card, layout in _LAYOUTS.items():
            if any(
                layout.search(path.as_posix()) for file in rows for path in (file.path, file.path.resolve())
            ):
                terms = join_terms([terms, facts_of(card).terms])
                remarks.append(Note(f"videos lie in the layout of {card}, so its terms apply."))
        keys = _keys(files)
        job = {
            "videos": cache_key([file.name for file in rows]),
            "labels": cache_key(list(rows.values())),
            "terms": terms,
        }

        def read(file: RawFile) -> list[Outcome]:
            return or_skipped(file.name, _sample, file, keys[file], rows[file])

        with building("videos", target, job, name=name, terms=terms or UNSTATED_OF_VIDEOS) as build:
            build.check_inputs({keys[file]: {file.name: digest_of(file)} for file in rows})
            build.add(remarks)
            build.run(read, [file for file in rows if keys[file] not in build.writer], "video", workers)
    return build.report


def _passed_over(names: list[str]) -> Iterator[Skipped]:
    """Whatever might be or hold a video."""
    for name in names:
        if is_archive(name):
            yield Skipped(name, "it was not opened. Unpack it, if it holds further videos")
        elif not _NO_VIDEO.fullmatch(name):
            yield Skipped(name, "it is not named as a video. If it is one, convert it to MP4")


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
    metadata = {**own, "source": source}
    return [Sample(key, split or "train", view, walk or key, subject, video, labels, metadata=metadata)]
