"""Terms of use travel as text: whatever is derived from a dataset repeats its terms word for word."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datasets import Dataset, IterableDataset

_REFUSAL = re.compile(r"\bno redistribution|\bnot (for |to )?(be )?(redistribut|passed on)", re.IGNORECASE)


def may_be_passed_on(terms: str) -> bool:
    return not _REFUSAL.search(" ".join(terms.split()))


def join_terms(terms: Iterable[str | None]) -> str:
    """Each of them once."""
    joined = ""
    for text in (" ".join(text.split()) for text in terms if text):
        if text not in joined:
            joined = f"{joined} {text}".strip()
    return joined


def terms_of(parts: "Iterable[Dataset | IterableDataset]") -> str:
    """Rows that went through a list or pandas have lost their terms, but still know their source."""
    from synthgait_data.sources.locate import open_source
    from synthgait_data.sources.members import Member

    stated, sources = [], set()
    for part in parts:
        stated.append(part.info.license)
        if not part.info.license:
            sources |= {
                Member.parse(row["video"]).source for row in part.with_format(None) if row.get("video")
            }
    for url, revision, cache in sorted(sources):
        stated.append(open_source(url, revision=revision or None, cache_dir=cache)[1].terms)
    return join_terms(stated)
