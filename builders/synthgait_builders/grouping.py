"""The subjects, walks and splits of a user's rows, such that no slip in the table mixes people up."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from synthgait_builders.build import Note
from synthgait_builders.label_table import LabelRow
from synthgait_data.errors import SynthGaitError
from synthgait_data.splits import split_subjects, subjects_in_several_splits

_MERGED = "A merged cell leaves such gaps when it is saved as CSV."


def group_rows(rows: list[LabelRow], table: Path) -> Iterator[Note]:
    """Give each row a split: the table's, else its subject's. Without either in any row, none is given."""
    if any(row.values.get("subject") for row in rows):
        _check_subjects(rows, table)
    walks = [(row.values.get("walk"), row.values.get("subject", "")) for row in rows]
    if len({pair for pair in walks if pair[0]}) > len({walk for walk, _ in walks if walk}):
        yield Note("subjects share the names of walks, so each walk is stored as SUBJECT/WALK.")
        for row, (walk, subject) in zip(rows, walks, strict=True):
            row.values["walk"] = walk and f"{subject}/{walk}"

    subjects = {row.values["subject"] for row in rows if row.values.get("subject")}
    stated = [(row.values.get("subject"), row.values["split"]) for row in rows if row.values.get("split")]
    if not (stated or subjects):
        return
    splits = {subject: split for subject, split in stated if subject} if stated else split_subjects(subjects)
    for subject in subjects_in_several_splits(stated):
        del splits[subject]
        yield Note(f"the table puts subject {subject} in more than one split.")
    for row in rows:
        row.values["split"] = row.values.get("split") or splits.get(row.values.get("subject", ""))
        if not row.values["split"]:
            raise SynthGaitError(f"Line {row.line} of {table} has no split. Fill it in. {_MERGED}")


def _check_subjects(rows: list[LabelRow], table: Path) -> None:
    seen: dict[tuple[str, ...], LabelRow] = {}
    for row in rows:
        if not (subject := row.values["subject"]):
            raise SynthGaitError(f"Line {row.line} of {table} has no subject. Fill it in. {_MERGED}")
        # Letter case, punctuation and padding are what typing and spreadsheet programs change.
        text = unicodedata.normalize("NFKC", subject).casefold().removesuffix(".0")
        first = seen.setdefault(tuple(part.lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", text)), row)
        if first.values["subject"] != subject:
            raise SynthGaitError(
                f"Lines {first.line} and {row.line} of {table} have the subjects {first.values['subject']!r} "
                f"and {subject!r}. Spell them alike if they are one person, and otherwise rename one."
            )
