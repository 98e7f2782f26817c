"""Who walked, from the names of files and folders.

Splits go by subject, so in doubt people are merged.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gait2vid.mocap.provenance import is_gpjatk, stored_text
from synthgait_data.errors import SynthGaitError

# Searched in the whole path, with forward slashes and in any letter case.
LAYOUTS = {
    "schreiber": r"/(?P<subject>\d{7})_(?P<task>C[1-5]|ST)(_[^/]*)?\.\w+$",
    "santos": r"/capture_(?P<subject>user\d+)_(?P<visit>day\d+)_[^/]*$",
    "bertaux": r"/(?P<subject>(HOA|HEA)\d+)/((?P<visit>M\d+)/)?((?P<task>[^/]+)/)?[^/]+$",
    "grouvel": r"/(?P<subject>P\d+)_(?P<visit>S\d+)_(?P<task>[^/_]+)_\d+[^/]*$",
    "gpjatk": r"/(?P<subject>p\d\d?)(?P<task>s\d\d?)\.c3d$",
    "warmerdam": (
        r"/(sub-)?(?P<subject>pp\d+)(_task-|/optical/omc_)"
        r"(?P<task>[^/.]+?)(_run-[^/]*|_tracksys[^/]*)?\.\w+$"
    ),
}
NUMBERED_PERSON = r"(?<![^\W\d_])(s|p|pp|sub|subj|subject|participant|patient|user|id)[-_ ]?\d+"
CODED_PERSON = r"[a-z]{2,4}[-_ ]?\d{2,4}"
NAME_AND_TRIAL = r"([A-Z][a-z]+|[^\W\d_]{5,})\d+"  # `Ada01`, but not a code such as `HC01`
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
        return recording[1]
    for cohort, layout in LAYOUTS.items():
        match = re.search(layout, path.as_posix(), re.IGNORECASE)
        if match and (cohort != "gpjatk" or is_gpjatk(path)):
            found = match.groupdict()
            subject = (
                found["subject"].upper() if cohort in ("bertaux", "grouvel") else found["subject"].lower()
            )
            return Origin(subject, False, cohort, found.get("task"), found.get("visit"))
    return Origin(_guess_subject(path), subject_assumed=True)


def spelling_free(subject: str) -> tuple[str, ...]:
    """The same for `P03`, `p3` and `p_03`."""
    return tuple(part.lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", subject.casefold()))


def fitted_from(path: Path) -> tuple[str, Origin] | None:
    """The digest and origin of the recording, if this is a motion from `synthgait fit`."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        recording = json.loads(stored_text(path, "recording"))
        origin = Origin(**recording["origin"])
        if isinstance(origin.subject, str):
            return str(recording["digest"]), origin
    return None


def _guess_subject(path: Path) -> str:
    stem, folders = path.stem.casefold(), [folder.name.casefold() for folder in path.parents][:3]
    if numbered := [folder for folder in folders if re.fullmatch(NUMBERED_PERSON, folder)]:
        return numbered[-1]  # the outermost, since one inside it may be a session
    if match := re.search(NUMBERED_PERSON, stem):
        return stem[: match.end()]
    coded = [folder for folder in folders if re.fullmatch(CODED_PERSON, folder)]
    first = re.split(r"[\W_]", path.stem)[0]
    if trial := re.fullmatch(NAME_AND_TRIAL, first):
        first = trial[1]
    for name in (*coded, first.casefold(), *folders):
        if name and not re.fullmatch(TASK_WORD, name):
            return name
    return stem
