"""Who walked, and on what terms, from the names of files and folders.

Splits go by subject, so in doubt people are merged.
"""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from numpy.lib.npyio import NpzFile

from synthgait_data.cards import facts_of
from synthgait_data.errors import SynthGaitError

# Searched in the whole path, with forward slashes and in any letter case.
LAYOUTS = {
    "schreiber": r"/(?P<subject>\d{7})_(?P<task>C[1-5]|ST)(_[^/]*)?\.\w+$",
    "santos": r"/capture_(?P<subject>user\d+)_(?P<visit>day\d+)_[^/]*$",
    "bertaux": r"/(?P<subject>(HOA|HEA)\d+)/((?P<visit>M\d+)/)?((?P<task>[^/]+)/)?[^/]+$",
    "grouvel": r"/(?P<subject>P\d+)_(?P<visit>S\d+)_(?P<task>[^/_]+)_\d+[^/]*$",
    "gpjatk": r"/(?P<subject>p\d\d?)(?P<task>s\d\d?)(\.c3d|(_walk\d+)?\.npz)$",
    "warmerdam": (
        r"/(sub-)?(?P<subject>pp\d+)(_task-|/optical/omc_)"
        r"(?P<task>[^/.]+?)(_run-[^/]*|_tracksys[^/]*)?\.\w+$"
    ),
}
NUMBERED_PERSON = r"(?<![a-z])(s|p|pp|sub|subj|subject|participant|patient|user|id)[-_ ]?\d+"
CODED_PERSON = r"[a-z]{2,4}[-_ ]?\d{2,4}"
TASK_WORD = (
    r"(slow|fast|normal)?[-_ ]?(walk|walking|gait|trial|take|run|dynamic|test|session|ses|visit|day|week"
    r"|capture|motion|slow|fast|normal|pre|post|baseline|follow[-_ ]?up|barefoot|shod)[-_ ]?\d*"
)


@dataclass(frozen=True)
class Origin:
    subject: str | None
    subject_assumed: bool = False
    cohort: str | None = None
    task: str | None = None
    visit: str | None = None


def identify(path: Path, subject_pattern: str | None = None) -> Origin:
    """`subject_pattern` is a regular expression searched in the path; its first group is the subject."""
    path = path.absolute()
    if subject_pattern is not None:
        try:
            match = re.search(subject_pattern, path.as_posix())
        except re.error as error:
            raise SynthGaitError(f"--subject-pattern is not a regular expression: {error}.") from None
        if not match or not match[min(match.re.groups, 1)]:
            raise SynthGaitError(
                f"{path}: --subject-pattern {subject_pattern} finds no subject in this path."
            )
        return Origin(match[min(match.re.groups, 1)])
    if recording := fitted_from(path):
        return Origin(**recording["origin"])
    for cohort, layout in LAYOUTS.items():
        if match := re.search(layout, path.as_posix(), re.IGNORECASE):
            found = match.groupdict()
            subject = (
                found["subject"].upper() if cohort in ("bertaux", "grouvel") else found["subject"].lower()
            )
            return Origin(subject, False, cohort, found.get("task"), found.get("visit"))
    return Origin(_guess_subject(path), subject_assumed=True)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_recording(path: Path, subject_pattern: str | None) -> str:
    """What a fitted motion keeps of its recording, since its own path may no longer say who walked."""
    return json.dumps({"digest": digest_of(path), "origin": vars(identify(path, subject_pattern))})


def fitted_from(path: Path) -> dict[str, Any]:
    """What `describe_recording` stored in a fitted motion. It is empty for any other file."""
    return json.loads(_stored_text(path, "recording") or "{}")


def terms_of_recording(path: Path) -> str:
    """Those that a fitted motion carries, or GPJATK's for one of its files. Otherwise none are known."""
    if path.suffix.lower() != ".npz" and re.search(
        LAYOUTS["gpjatk"], path.absolute().as_posix(), re.IGNORECASE
    ):
        return facts_of("gpjatk").terms
    return _stored_text(path, "terms")


def _stored_text(path: Path, key: str) -> str:
    if path.suffix.lower() == ".npz":
        # A file that cannot be read is reported when its motion is.
        with suppress(OSError, KeyError, ValueError, BadZipFile), path.open("rb") as file:
            if "body_model" in (arrays := NpzFile(file)):
                return str(arrays[key])
    return ""


def _guess_subject(path: Path) -> str:
    stem, folders = path.stem.casefold(), [folder.name.casefold() for folder in path.parents][:3]
    if numbered := [folder for folder in folders if re.fullmatch(NUMBERED_PERSON, folder)]:
        return numbered[-1]  # the outermost, since one inside it may be a session
    if match := re.search(NUMBERED_PERSON, stem):
        return stem[: match.end()]
    coded = [folder for folder in folders if re.fullmatch(CODED_PERSON, folder)]
    for name in (*coded, re.split(r"[\W_]", stem)[0], *folders):
        if name and not re.fullmatch(TASK_WORD, name):
            return name
    return stem
