"""A sample's small members to its index row, for our shards and the official release's alike."""

import json
import math
from typing import Any

import pyarrow as pa

from synthgait_data.audit import audit_labels
from synthgait_data.errors import DataError
from synthgait_data.gait import LABELS
from synthgait_data.shards.manifest import Shard
from synthgait_data.shards.scan import TarSample, checksum, load_npz
from synthgait_data.views import canonical_view

Row = dict[str, Any]
ArrayTypes = dict[str, dict[str, tuple[str, int]]]
"""(dtype, number of axes) by member kind and array name."""

ROW_VERSION = 2
"""Raise it when rows would come out differently, so that cached indexes are made again."""
STRIKE_RATE_HZ = 30
MEMBER_KINDS = {"video": "mp4", "arrays": "npz", "smpl": "smpl.npz", "joints": "joints.npy"}
"""The columns of lazy handles, and the member that each stands for."""

_SPAN = pa.struct({"offset": pa.int64(), "size": pa.int64(), "xxh3": pa.string()})
CLIP_COLUMNS = {"fps": pa.float64(), "num_frames": pa.int64(), "width": pa.int64(), "height": pa.int64()}
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("key", "split", "view", "walk", "subject", "prompt"), pa.string()),
        **dict.fromkeys(LABELS, pa.float64()),
        **dict.fromkeys(("left_heel_strikes_s", "right_heel_strikes_s"), pa.list_(pa.float64())),
        "label_audit": pa.string(),
        **CLIP_COLUMNS,
        "extra": pa.json_(),
        "shard": pa.string(),
        **dict.fromkeys(MEMBER_KINDS, _SPAN),
    }
)
"""The columns that every index has."""

_PLAIN_COLUMNS = pa.struct([field for field in SCHEMA if field.name != "extra"])

RESERVED_COLUMNS = frozenset(SCHEMA.names) - {"prompt"}
_RELEASE_KEYS = frozenset(
    {"sample_id", "split", "view", "gait_features", "left_heel_strikes", "right_heel_strikes"}
)
RECORD_KEYS = _RELEASE_KEYS.union(
    {"walk", "subject", "left_heel_strikes_s", "right_heel_strikes_s", "clip", "columns", "xxh3"}
)
"""The keys of KEY.json that have a meaning here. Others are kept in the `extra` column."""


def read_row(sample: TarSample, shard: Shard, where: str) -> Row:
    """The index row of `sample`. `where` names the shard in errors."""
    name = f"Sample {sample.key!r} in {where}"
    needed = ("json",) if MEMBER_KINDS["joints"] in sample.spans else ("mp4", "npz", "json")
    if missing := [kind for kind in needed if kind not in sample.spans]:
        raise DataError(f"{name} has no {' or '.join(missing)} member.")
    try:
        return _row(sample, shard, name)
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{name} has unusable metadata: {cause}.") from error


def _row(sample: TarSample, shard: Shard, name: str) -> Row:
    record = json.loads(sample.contents["json"])
    ours = "xxh3" in record
    row = _from_our_record(record) if ours else _from_release(sample, name)
    view = None if ours and record["view"] is None else canonical_view(record["view"])
    labels = {label: _number(record["gait_features"][label]) for label in LABELS}
    checksums = record["xxh3"] if ours else {"npz": checksum(sample.contents["npz"])}
    for column, kind in MEMBER_KINDS.items():
        if kind in sample.spans:
            offset, size = sample.spans[kind]
            row[column] = {"offset": offset, "size": size, "xxh3": checksums.get(kind)}
    known = RECORD_KEYS if ours else _RELEASE_KEYS
    extra = {key: value for key, value in record.items() if key not in known}
    row |= {
        "key": sample.key,
        "split": shard.split,
        "view": view,
        **labels,
        "label_audit": audit_labels(labels, row["left_heel_strikes_s"], row["right_heel_strikes_s"]),
        "extra": json.dumps(extra) if extra else None,
        "shard": shard.path,
    }
    if ours:
        # Its values are taken as they are, so raise what `index_table` would while the sample is known.
        pa.scalar(row, _PLAIN_COLUMNS)
        "".join(row).encode()
    return row


def _from_our_record(record: dict[str, Any]) -> Row:
    names = ("walk", "subject", "left_heel_strikes_s", "right_heel_strikes_s")
    return {**record["columns"], **record["clip"], **{name: record[name] for name in names}}


def _from_release(sample: TarSample, name: str) -> Row:
    # The release documents the strikes' names for its NPZ only, and its keys as WALK_VIEW.
    arrays = load_npz(sample.contents["npz"], name)
    strikes = {
        f"{side}_heel_strikes_s": [
            frame / STRIKE_RATE_HZ for frame in arrays[f"{side}_heel_strikes"].tolist()
        ]
        for side in ("left", "right")
    }
    return {"walk": sample.key.rpartition("/")[2].rsplit("_", 1)[0], **strikes}


def _number(value: Any) -> float | None:
    return None if value is None or math.isnan(value) else float(value)
