"""`dataset_manifest.json`: ours, and the official release's, which is a subset of it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from synthgait_data.cards import facts_of
from synthgait_data.errors import DataError, SynthGaitError

MANIFEST_NAME = "dataset_manifest.json"
INDEX_NAME = "index.parquet"
CHECKSUMS_NAME = "SHA256SUMS"
CARD_NAME, PLOT_NAME, CROISSANT_NAME = "README.md", "statistics.svg", "croissant.json"
FORMAT_VERSION = 1

RELEASE_VIEWS = ("side", "frontal", "random")
RELEASE_NAME = "synthgait-19k"
_STATED = {
    "name": str,
    "terms": str,
    "description": str,
    "job": dict,
    "complete": bool,
    "card": str | None,
    "classes": dict,
}


@dataclass(frozen=True)
class StoredFile:
    path: str
    size_bytes: int
    sha256: str

    def __post_init__(self) -> None:
        if self.path.startswith("/") or ".." in self.path.replace("\\", "/").split("/") or ":" in self.path:
            raise ValueError(f"the path {self.path!r} leaves the dataset's folder")


@dataclass(frozen=True)
class Shard(StoredFile):
    split: str
    view: str | None = None
    """None where views are mixed or not known."""
    num_samples: int | None = None
    """None in the official release."""

    @property
    def views(self) -> tuple[str, ...]:
        """Those that it may hold."""
        if self.view:
            return (self.view,)
        return RELEASE_VIEWS if self.num_samples is None else ()


@dataclass(frozen=True)
class Manifest:
    name: str
    terms: str
    description: str = ""
    job: Mapping[str, Any] = field(default_factory=dict)
    """What the dataset was made from and how. Empty for the official release."""
    complete: bool = True
    shards: tuple[Shard, ...] = ()
    index: StoredFile | None = None
    card: str | None = None
    """Which of `cards.facts.card_names` tells the data's source, citation and known faults."""
    classes: Mapping[str, list[str]] = field(default_factory=dict)
    """The columns that load as a `ClassLabel`, and their names in order."""

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(shard.split for shard in self.shards))

    def shards_of(self, split: str) -> list[Shard]:
        return [shard for shard in self.shards if shard.split == split]

    def views(self, split: str | None = None) -> list[str]:
        """The views in one split, or in all."""
        shards = self.shards if split is None else self.shards_of(split)
        return sorted({view for shard in shards for view in shard.views})

    def to_bytes(self) -> bytes:
        document = {"synthgait_format": FORMAT_VERSION, **asdict(self)}
        return json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n"

    @classmethod
    def parse(cls, data: bytes, where: str) -> Self:
        """`where` names the dataset in errors."""
        try:
            document = json.loads(data)
            json.dumps(document, ensure_ascii=False).encode()  # refuses halves of characters
            version = document.get("synthgait_format")
            check_version(version or 0, where)
            shards = tuple(
                Shard(
                    *_file_fields(entry),
                    str(entry["split"]),
                    *(
                        (_typed(entry, "view", str | None), _typed(entry, "num_samples", int))
                        if version
                        else ()
                    ),
                )
                for entry in document["shards"]
            )
            if len({shard.path for shard in shards}) < len(shards):
                raise ValueError("it lists a shard twice")
            if version is None:
                return cls(RELEASE_NAME, facts_of(RELEASE_NAME).terms, shards=shards, card=RELEASE_NAME)
            index = document["index"] and StoredFile(*_file_fields(document["index"]))
            document = {"card": None, "classes": {}, **document}
            stated = {name: _typed(document, name, kind) for name, kind in _STATED.items()}
            return cls(**stated, shards=shards, index=index or None)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise DataError(f"{where}/{MANIFEST_NAME} is not a dataset manifest: {cause}.") from error


def _typed(fields: Mapping[str, Any], name: str, kind: Any) -> Any:
    if not isinstance(fields[name], kind):
        raise TypeError(f"its {name} is of the wrong type")
    return fields[name]


def _file_fields(entry: Mapping[str, Any]) -> tuple[str, int, str]:
    return str(entry["path"]), int(entry["size_bytes"]), str(entry["sha256"])


def shard_prefix(split: str, view: str | None) -> str:
    """What the paths of a split's shards of one view start with."""
    return f"data/{split}-{view or 'unknown'}-"


def check_version(version: int, where: str) -> None:
    if version > FORMAT_VERSION:
        raise SynthGaitError(
            f"{where} is in format {version}, newer than {FORMAT_VERSION}. Upgrade synthgait-data to read it."
        )
