"""A card as Markdown."""

import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

from huggingface_hub import DatasetCard, DatasetCardData

from synthgait_data.cards.facts import Facts, facts_of


def as_text(text: str) -> str:
    """One line that Markdown shows as it was typed."""
    return re.sub(r"([\\`*_\[\]<>&#|~$]|^[-+=]|(?<=^\d)[.)])", r"\\\1", " ".join(text.split()))


def template(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def render_card(
    name: str, facts: Facts, columns: Iterable[str], header: Mapping[str, Any], **texts: Any
) -> DatasetCard:
    """`header` goes into the YAML block, and `texts`, which are Markdown, replace what `facts` says."""
    fields = [(as_text(column), *facts.meaning(column)) for column in columns]
    stated = {"description": facts.summary, "terms": facts.terms, "faults": facts.faults, **texts}
    card = DatasetCard.from_template(
        DatasetCardData(),
        template_str=template("card.md.jinja"),
        **{"name": as_text(name), "facts": facts, "fields": fields, **stated},
    )
    # Set afterwards, which saves writing and parsing a long header a second time.
    card.data = DatasetCardData(pretty_name=name, **{"tags": ["gait"], **header})
    return card


def card_without_data(name: str) -> DatasetCard:
    """What can be said of one of `card_names` before it is built."""
    facts = facts_of(name)
    return render_card(name, facts, ["key", "split", "subject", *facts.columns], {})
