"""Which sequences a GPJATK download holds, and the files of each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from synthgait_builders.raw import RawFile, digest_of, without_copies
from synthgait_data.errors import SynthGaitError
from synthgait_data.tables import decode_text

CAMERAS = ("c1", "c2", "c3", "c4")
_LIST = "ListOfSequences.txt"
FILE_PATTERN = (
    r"(?P<list>ListOfSequences\.txt)|(?P<sequence>p\d+s\d+)/(Images/(?P<video>c[1-4])_(?P<start>\d+)\.avi"
    r"|Calibration/(?P<calibration>c[1-4])\.xml|MoCap/p\d+s\d+\.c3d)"
)
_ENTRY = re.compile(
    r"\*\s*(p\d{1,9}s\d{1,9})\b[^*]*?start frame:\s*(\d{1,9})\b[^*]*?frames offset:\s*([-+]?\d{1,9})\b",
    re.IGNORECASE,
)


@dataclass
class Sequence:
    name: str
    videos: dict[str, RawFile] = field(default_factory=dict)
    calibrations: dict[str, RawFile] = field(default_factory=dict)
    mocap: RawFile | None = None
    listed_start: int = 0
    offset: int | None = None
    """In MoCap samples. None if the list has no entry."""
    wanted: tuple[str, ...] = CAMERAS

    @property
    def number(self) -> int:
        return int(self.name.partition("s")[2])


def find_sequences(files: list[RawFile], raw: str | Path) -> list[Sequence]:
    lists = [file for file in files if file.match["list"]]
    if len(lists) != 1:
        cause = f"{len(lists)} copies of {_LIST}" if lists else f"no {_LIST}, which has the MoCap offsets"
        raise SynthGaitError(f"{os.fspath(raw)} holds {cause}. Give the folder with that file and Sequences.")
    entries = _ENTRY.findall(decode_text(lists[0].path.read_bytes(), "replace"))
    if not entries:
        raise SynthGaitError(
            f"{lists[0].name} has no entry such as '* p1s1 start frame: 100, … frames offset: 0'."
        )
    found: dict[str, Sequence] = {}
    for text, start, offset in entries:
        name = text.lower()
        listed = Sequence(name, listed_start=int(start), offset=int(offset))
        if found.setdefault(name, listed).offset != listed.offset:
            raise SynthGaitError(f"{lists[0].name} gives {name} two offsets. Remove the wrong entry.")
    role = ("list", "sequence", "video", "calibration")
    for file in without_copies(files, lambda file: tuple(file.match[part].lower() for part in role)):
        if name := file.match["sequence"].lower():
            sequence = found.setdefault(name, Sequence(name))
            if file.match["video"]:
                sequence.videos[file.match["video"].lower()] = file
            elif file.match["calibration"]:
                sequence.calibrations[file.match["calibration"].lower()] = file
            else:
                sequence.mocap = file
    return list(found.values())


def input_digests(sequence: Sequence) -> Iterator[tuple[str, dict[str, str]]]:
    """Each video's key, and digests of all that its sample is made from."""
    name = sequence.name
    shared = {f"The offset of {name} in {_LIST}": str(sequence.offset)}
    if sequence.mocap:
        shared[f"{name}/MoCap/{name}.c3d"] = digest_of(sequence.mocap)
    for camera, video in sequence.videos.items():
        own = {f"{name}/Images/{camera}_SSSS.avi": f"{video.match['start']} {digest_of(video)}"}
        if calibration := sequence.calibrations.get(camera):
            own[f"{name}/Calibration/{camera}.xml"] = digest_of(calibration)
        yield f"{name}_{camera}", shared | own


def why_unusable(sequence: Sequence) -> str | None:
    if not sequence.videos:
        return "it has no videos in Images"
    if sequence.mocap is None:
        return "it has no MoCap (MoCap/pXsY.c3d)"
    return f"it has no readable entry in {_LIST}" if sequence.offset is None else None
