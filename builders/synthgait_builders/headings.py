"""What a heading in a user's spreadsheet stands for: the videos, a label in some unit, or something else."""

import re

from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS, UNITS
from synthgait_data.shards.rows import RESERVED_COLUMNS

_OTHER_NAMES = {
    "walking_speed": "speed gait_speed velocity",
    "step_length_mean": "step_length mean_step_length",
    "step_width_mean": "step_width mean_step_width",
    "stoop_posture_mean": "stoop stoop_posture stooped_posture",
    "subject": "subject_id participant participant_id patient patient_id person person_id",
    "view": "viewpoint camera_view",
    "walk": "walk_id",
}
_KNOWN = {name: name for name in (*LABELS, "split")} | {
    other: name for name, others in _OTHER_NAMES.items() for other in (name, *others.split())
}
_SCALES: dict[str, dict[str, float]] = {
    "steps/min": {
        "steps_min": 1,
        "steps_per_min": 1,
        "steps_per_minute": 1,
        "steps_minute": 1,
        "spm": 1,
        "steps_s": 60,
    },
    "m/s": {"m_s": 1, "mps": 1, "m_sec": 1, "cm_s": 0.01, "cm_sec": 0.01, "km_h": 1 / 3.6, "m_min": 1 / 60},
    "m": {"m": 1, "cm": 0.01, "mm": 0.001},
    "leg lengths": {"leg_lengths": 1},
}
# Besides the standard columns, these steer the loader, regeneration or the viewer.
_TAKEN = RESERVED_COLUMNS | {
    "source",
    "prepared",
    "frame_times_s",
    "camera",
    "ground",
    "video_start_s",
    "prompt",
}
_VIDEOS = re.compile(r"(video|file|clip|recording|movie|path)s?(_?(file|clip|name|path|id|no|nr|number))*")
# In brackets after `subject`, `walk` or `split`: what leaves it that, and what makes it something else.
_IDENTIFYING = re.compile(r"id|code|no|nr|number|name|initials|pseudonym|train\w*|")
_MEASURING = re.compile(r"s|secs?|seconds|ms|min|minutes|m|cm|mm|m_s|kg|age|y|yrs?|years|sex|gender|group")


def _plain(text: str) -> str:
    return re.sub(r"\W+", "_", text.casefold()).strip("_")


def names_videos(heading: str) -> bool:
    return bool(_VIDEOS.fullmatch(_plain(heading)))


def is_known(cell: str) -> bool:
    """Whether it reads as a heading. `Patient:` begins a title's entry."""
    word = _plain(re.split(r"[(\[]", cell)[0])
    return not cell.endswith(":") and (word in _KNOWN or names_videos(word))


def column_of(heading: str, where: str) -> tuple[str, float]:
    """The column's name, and for a label what its numbers are multiplied by."""
    plain, in_brackets = _plain(heading), re.fullmatch(r"(.[^(\[]*)[(\[](.+)[)\]]", heading)
    if plain in _KNOWN:
        return _KNOWN[plain], 1
    for other, name in _KNOWN.items():
        if name in LABELS and plain.startswith(f"{other}_"):
            scale = _SCALES[UNITS[name]].get(plain.removeprefix(f"{other}_"))
            if scale:
                return name, scale
    if in_brackets and (name := _KNOWN.get(_plain(in_brackets[1]), "")):
        if name in LABELS:
            raise SynthGaitError(
                f"The unit in {heading!r} of {where} is unknown. "
                f"Give it in {UNITS[name]}, or rename the column."
            )
        if not _MEASURING.fullmatch(remark := _plain(in_brackets[2])):
            if name == "view" or _IDENTIFYING.fullmatch(remark):
                return name, 1
            raise SynthGaitError(
                f"{heading!r} in {where} may or may not be the {name}. "
                f"Head the column {name!r} if it is, and otherwise leave out {in_brackets[1].strip()!r}."
            )
    return f"table_{plain}" if plain in _TAKEN or not plain else plain, 1
