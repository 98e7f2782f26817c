"""Choosing rows by split, view and column values. It reads only the index."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from datasets import ReadInstruction

from synthgait_data.audit import FAULTS, OK
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS

_NUMBER = r"-?\d*\.?\d+"
_NUMBERED_THINGS = ("sensor", "trial")


@dataclass(frozen=True)
class SplitPart:
    """One term of a split expression such as `train[:10%]+validation`."""

    name: str
    spec: str

    @property
    def is_whole(self) -> bool:
        return self.spec == self.name

    def cut(self, table: pa.Table) -> pa.Table:
        (bounds,) = ReadInstruction.from_spec(self.spec).to_absolute({self.name: len(table)})
        start, stop, _ = slice(bounds.from_, bounds.to).indices(len(table))
        return table.slice(start, max(0, stop - start))


def parse_split(expression: str, available: list[str], owner: str) -> list[SplitPart]:
    if expression == "all":
        return [SplitPart(name, name) for name in available]
    parts = []
    for spec in re.split(r"\s*\+\s*", expression.strip()):
        name = spec.partition("[")[0]
        if name not in available:
            raise SynthGaitError(f"{owner} has no split {name!r}. Its splits are: {', '.join(available)}.")
        try:
            ReadInstruction.from_spec(spec)
        except (ValueError, AssertionError):
            raise SynthGaitError(
                f"{spec!r} is not a slice such as {name}[:10%] or {name}[100:200]."
            ) from None
        parts.append(SplitPart(name, spec))
    return parts


def whole_splits(expression: str, available: list[str], owner: str) -> list[str]:
    """The splits that an expression names, for work that goes shard by shard."""
    parts = parse_split(expression, available, owner)
    if not all(part.is_whole for part in parts):
        raise SynthGaitError(f"This works on whole splits, not on the slice {expression!r}.")
    return list(dict.fromkeys(part.name for part in parts))


def parse_conditions(conditions: list[str]) -> dict[str, Any]:
    """Filters from the command line's `COLUMN=A,B` and `COLUMN=LOW..HIGH`, where an end may be left out."""
    filters: dict[str, Any] = {}
    for condition in conditions:
        name, _, text = condition.partition("=")
        if not text or name in filters:
            raise SynthGaitError(
                f"--where takes COLUMN=A,B or COLUMN=LOW..HIGH once a column, not {condition!r}."
            )
        bounds = re.fullmatch(rf"({_NUMBER})?\.\.({_NUMBER})?", text)
        filters[name] = tuple(end and float(end) for end in bounds.groups()) if bounds else text.split(",")
    return filters


def _is_range(wanted: Any) -> bool:
    return isinstance(wanted, tuple) and len(wanted) == 2 and not any(isinstance(end, str) for end in wanted)


def _values(wanted: Any) -> list[Any]:
    return list(wanted) if isinstance(wanted, Collection) and not isinstance(wanted, str) else [wanted]


def by_class_names(filters: Mapping[str, Any], classes: Mapping[str, list[str]]) -> dict[str, Any]:
    """The filters, with classes that are given by number named as the index names them."""
    named = dict(filters)
    for column in filters.keys() & classes.keys():
        by_number = {str(number): name for number, name in enumerate(classes[column])}
        named[column] = [by_number.get(str(value), value) for value in _values(filters[column])]
    return named


def keep_matching(table: pa.Table, filters: Mapping[str, Any]) -> pa.Table:
    """Rows that pass every filter: a value, a collection of values, or an inclusive (low, high) range."""
    masks = []
    for name, wanted in filters.items():
        if name not in table.column_names:
            raise SynthGaitError(
                f"There is no column {name!r}. The columns are: {', '.join(table.column_names)}."
            )
        try:
            masks += _masks(name, table[name], wanted)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise SynthGaitError(
                f"Cannot filter {name}, which holds {table[name].type}, by {wanted!r}."
            ) from error
    # At most one copy: fresh memory is most of what a large index costs.
    if all(pc.all(mask, skip_nulls=False).as_py() for mask in masks):
        return table
    return table.filter(reduce(pc.and_, masks))


def _masks(name: str, column: pa.ChunkedArray, wanted: Any) -> list[pa.ChunkedArray]:
    if _is_range(wanted):
        low, high = wanted
        if low is not None and high is not None and low > high:
            raise SynthGaitError(f"The range {name}={wanted} is empty. Give (low, high).")
        ends = ((pc.greater_equal, low), (pc.less_equal, high))
        return [compare(column, bound) for compare, bound in ends if bound is not None]
    values = _values(wanted)
    if name == "label_audit":
        values = [found for found in pc.unique(column).to_pylist() if {found, *found.split(",")} & {*values}]
    elif name in LABELS and len(values) == 2:
        raise SynthGaitError(f"Give a range of {name} as a tuple, (low, high), or with --where as LOW..HIGH.")
    return [pc.is_in(column, pa.array(values).cast(column.type))]


def check_names_occur(tables: list[pa.Table], filters: Mapping[str, Any]) -> None:
    """A subject, key or other name that no row has is taken for a typing mistake."""
    for name, wanted in filters.items():
        if _is_range(wanted) or not (pa.types.is_string(tables[0][name].type) or name in _NUMBERED_THINGS):
            continue
        have = {value for table in tables for value in pc.unique(table[name]).cast(pa.string()).to_pylist()}
        have |= {OK, *FAULTS} if name == "label_audit" else set()
        asked = pa.array(_values(wanted)).cast(pa.string()).to_pylist()
        if absent := [value for value in asked if value not in have]:
            examples = sorted(value for value in have if value is not None)
            listed = ", ".join(examples[:10]) + (", …" if len(examples) > 10 else "")
            known = f"Its values are: {listed}." if examples else f"This dataset records no {name}."
            raise SynthGaitError(f"No row has {name}={absent[0]!r}. {known}")
