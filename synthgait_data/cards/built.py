"""The files that describe a built dataset: its card, the card's plot, and Croissant metadata."""

import json
from collections import Counter
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.compute as pc

from synthgait_data.audit import FAULTS
from synthgait_data.cards.croissant import croissant
from synthgait_data.cards.facts import facts_of
from synthgait_data.cards.stock import stock_header
from synthgait_data.cards.text import as_text, render_card, template
from synthgait_data.facets import categories, distribution, measures, with_unit
from synthgait_data.shards.manifest import CARD_NAME, CROISSANT_NAME, PLOT_NAME, Manifest
from synthgait_data.shards.rows import ArrayTypes
from synthgait_data.splits import subjects_in_several_splits

_MOST_PANELS, _MOST_BARS = 12, 12
_STRIKES = ("left_heel_strikes_s", "right_heel_strikes_s")
_STATISTICS = ("mean", "sd", "min", "median", "max")


def card_files(manifest: Manifest, index: pa.Table, arrays: ArrayTypes) -> dict[str, bytes]:
    """By file name. Equal datasets give equal bytes."""
    facts, header = facts_of(manifest.card), stock_header(manifest, index, arrays)
    filled = [name for name in index.column_names if index[name].null_count < len(index) and name != "shard"]
    if not any(pc.any(pc.list_value_length(index[name]).cast(pa.bool_())).as_py() for name in _STRIKES):
        filled = [name for name in filled if name not in _STRIKES]
    spreads = {with_unit(name): distribution(values, 24) for name, values in measures(index).items()}
    # The text in a user's own column may be people's names, which the card must not show.
    groups = {
        name: counts
        for name, counts in categories(index).items()
        if facts.knows(name) or name in manifest.classes or not pa.types.is_string(index[name].type)
    }
    plot = _plot(spreads, groups)
    statistics = {
        "samples": f"{len(index):,}",
        "counts": _counts(index),
        "measures": [
            [as_text(name), *(f"{spread[statistic]:.4g}" for statistic in _STATISTICS), spread["missing"]]
            for name, spread in spreads.items()
        ],
        "plot": plot and PLOT_NAME,
    }
    card = render_card(
        manifest.name,
        facts,
        filled,
        {"tags": ["gait", "video" if "video" in filled else "skeleton", "webdataset"], **header},
        description=as_text(manifest.description) or facts.summary,
        terms=as_text(manifest.terms),
        faults=[*facts.faults, *_measured_faults(index)],
        statistics=statistics,
        config_names=", ".join(f"`{config['config_name']}`" for config in header["configs"]),
    )
    metadata = json.dumps(
        croissant(manifest, facts, index.select(filled).schema), indent=2, ensure_ascii=False
    )
    texts = {CARD_NAME: str(card), PLOT_NAME: plot, CROISSANT_NAME: metadata}
    return {name: f"{text.rstrip()}\n".encode() for name, text in texts.items() if text}


def _counts(index: pa.Table) -> list[list[Any]]:
    groups: dict[tuple[str, str], list[str | None]] = {}
    for row in index.select(["split", "view", "subject"]).to_pylist():
        groups.setdefault((row["split"], row["view"] or "-"), []).append(row["subject"])
    return [
        [as_text(split), view, f"{len(subjects):,}", len(set(subjects) - {None}) or "-"]
        for (split, view), subjects in sorted(groups.items())
    ]


def _measured_faults(index: pa.Table) -> list[str]:
    verdicts = Counter(name for verdict in index["label_audit"].to_pylist() for name in verdict.split(","))
    faults = [
        f"In {verdicts[name]:,} samples here, {cause}." for name, cause in FAULTS.items() if verdicts[name]
    ]
    if leaking := subjects_in_several_splits(
        zip(*index.select(["subject", "split"]).to_pydict().values(), strict=True)
    ):
        faults.append(f"These subjects are in more than one split here: {as_text(', '.join(leaking))}.")
    return faults


def _plot(spreads: dict[str, dict[str, Any]], groups: dict[str, Counter[Any]]) -> str:
    """Bars need no plotting library, whose import alone would double the time of a small job."""
    panels = [
        {
            "title": name,
            "counts": spread["histogram"],
            "ends": [f"{spread[end]:.4g}" for end in ("min", "max")],
        }
        for name, spread in spreads.items()
    ] + [
        {"title": name, "counts": list(counts.values()), "names": list(map(str, counts))}
        for name, counts in groups.items()
        if name not in ("split", "subject") and len(counts) <= _MOST_BARS
    ]
    if not panels:
        return ""
    svg = jinja2.Template(template("plot.svg.jinja"), autoescape=True).render(panels=panels[:_MOST_PANELS])
    return "".join(filter(lambda character: character >= " " or character == "\n", svg))
