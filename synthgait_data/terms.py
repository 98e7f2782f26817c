"""Terms of use travel as text: whatever is derived from a dataset repeats its terms word for word."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datasets import Dataset, IterableDataset

    from synthgait_data.sources.store import Source

UNSTATED = "Not stated. The terms of the source data apply."
UNSTATED_OF_RECORDINGS = "The terms of the source recordings apply."
UNSTATED_OF_VIDEOS = "Not stated. It shows real people, whose consent limits its use."


def add_terms(stored: str, given: str) -> str:
    """A rerun that states none leaves a dataset's terms as they are."""
    for placeholder in (UNSTATED, UNSTATED_OF_RECORDINGS, UNSTATED_OF_VIDEOS):
        given = given.removeprefix(placeholder).strip()
    return stored if given in stored else join_terms([stored, given])


def join_terms(terms: Iterable[str | None]) -> str:
    """Each of them once."""
    joined = ""
    for text in (" ".join(text.split()) for text in terms if text):
        if text not in joined:
            joined = f"{joined} {text}".strip()
    return joined


def terms_of(parts: "Iterable[Dataset | IterableDataset]") -> str:
    """Rows that went through a list or pandas, or joined another dataset, still know their source."""
    parts = list(parts)
    sources = sorted({source for part in parts for source in _sources(part)})
    read = (_remote_terms(source) if source.is_remote else _terms_at(source) for source in sources)
    return join_terms([*(part.info.license for part in parts), *read])


def _terms_at(source: "Source") -> str:
    from synthgait_data.sources.locate import open_source

    return open_source(source.url, revision=source.revision or None, cache_dir=source.cache)[1].terms


_remote_terms = cache(_terms_at)


def _sources(part: "Dataset | IterableDataset") -> Iterator["Source"]:
    """The last three fields of the handles' addresses, read without decoding a row."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from datasets import Dataset

    from synthgait_data.handles import Joints
    from synthgait_data.shards.rows import MEMBER_KINDS
    from synthgait_data.sources.members import SEPARATOR, Member
    from synthgait_data.sources.store import Source

    if not isinstance(part, Dataset):
        for value in (row.get(name) for row in part.with_format(None) for name in MEMBER_KINDS):
            address = value.address if isinstance(value, Joints) else value
            if isinstance(address, str) and SEPARATOR in address:
                yield Member.parse(address).source
        return
    names = [name for name in MEMBER_KINDS if name in part.column_names]
    for column in part.select_columns(names).with_format("arrow")[:].columns if names else ():
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            ends = pc.extract_regex(column, f"(?P<end>(?:{SEPARATOR}[^{SEPARATOR}]*){{3}})$").drop_null()
            for end in pc.struct_field(ends, "end").unique().to_pylist():
                yield Source(*end.split(SEPARATOR)[1:])
