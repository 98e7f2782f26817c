"""Whether terms of use let a dataset be passed on. They are read as English; doubt is never leave."""

import re

_PASSING_ON = re.compile(
    r"distribut|\bshar(e|ed|e?able|ing)\b(?![- ]alike)|\bpass\w* (\w+ )?on\b"
    r"|publish|upload|\bhost(ed|ing)?\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\b(no|not|nor|never|cannot|dont|non-?(re|dist|shar)\w+)\b|n['\u2019]t\b|prohibit|forbid|disallow"
    r"|\b(requires?|needs?|only with)\b.*\b(permission|approval|consent)",
    re.IGNORECASE,
)
_PERMISSION = re.compile(r"\b(allowed|permitted|may|free|freely)\b", re.IGNORECASE)
_HARMLESS = re.compile(
    "|".join(
        [
            # Open licences.
            r"(licen[cs]ed under )?(the )?"
            r"(cc ?0|cc[ -]by([ -](nc|sa|nd))*|mit|apache|bsd|odbl|odc-by|public domain"
            r"|creative commons (zero|attribution([ -](non-?commercial|share-?alike|noderivatives))*))"
            r"([ -](v?\d(\.\d)?|clause|licen[cs]e|international|universal))*",
            r"(redistribution|sharing) (is )?(allowed|permitted)|share it with anyone",
            r"(it )?may be (freely )?(shared|redistributed)",
            # Limits on use alone, which travel in the card.
            r"no (commercial|clinical) use|non-?commercial( research| use)?( only)?|share[ -]alike",
            # What this package writes where nobody has stated any terms.
            r"not stated|it shows real people|whose consent limits its use",
            r"the terms of the (source data|source recordings|generator's training data) apply",
            r"made by synthgait-data from its own gait model and body|with no recording of a person",
        ]
    ),
    re.IGNORECASE,
)


def forbids_passing_on(terms: str) -> bool:
    """A denial covers its sentence, except for a clause that gives leave in so many words."""
    return any(
        _PASSING_ON.search(clause) and _DENIAL.search(clause if _PERMISSION.search(clause) else sentence)
        for sentence in re.split(r"[.!] (?=[A-Z])", " ".join(terms.replace("_", " ").split()))
        for clause in sentence.split(";")
    )


def doubtful_clause(terms: str) -> str | None:
    """The first that is not known to leave passing on free."""
    clauses = (clause.strip() for clause in re.split(r"[;,]|[.!](?!\d)", " ".join(terms.split())))
    return next((clause for clause in clauses if clause and not _HARMLESS.fullmatch(clause)), None)
