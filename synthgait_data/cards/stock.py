"""The part of a card's header that lets stock `datasets` read the shards: configs and features."""

import json
from typing import Any

import pyarrow as pa

from synthgait_data.gait import LABELS
from synthgait_data.shards.manifest import Manifest, shard_prefix
from synthgait_data.shards.rows import CLIP_COLUMNS, MEMBER_KINDS, SCHEMA, ArrayTypes
from synthgait_data.views import VIEWS, stored_views


def stock_header(manifest: Manifest, index: pa.Table, arrays: ArrayTypes) -> dict[str, Any]:
    have = manifest.views()
    configs: dict[str, list[Any]] = {"default": [*have, None]}
    configs |= {view: views for view in VIEWS if (views := stored_views(view, have))}
    features = _stock_features(index, arrays)
    header = {
        "configs": [
            {"config_name": name, "data_files": _data_files(manifest, views)}
            for name, views in configs.items()
        ],
        "dataset_info": [{"config_name": name, "features": features} for name in configs],
    }
    # Through JSON, so that the shared features are written out in full and not as YAML anchors.
    return json.loads(json.dumps(header))


def _data_files(manifest: Manifest, views: list[str | None]) -> list[dict[str, Any]]:
    patterns: dict[str, dict[str, None]] = {}
    for shard in manifest.shards:
        if shard.view in views:
            patterns.setdefault(shard.split, {})[f"{shard_prefix(shard.split, shard.view)}*.tar"] = None
    return [{"split": split, "path": list(paths)} for split, paths in patterns.items()]


def _stock_features(index: pa.Table, arrays: ArrayTypes) -> list[dict[str, Any]]:
    """Declared, because `datasets` would guess from five samples and fail on a later one's null."""
    from datasets import Features

    metadata = [field for field in index.schema if field.name == "prompt" or field.name not in SCHEMA.names]
    record = {
        **dict.fromkeys(("sample_id", "split", "view", "walk", "subject"), pa.string()),
        "gait_features": pa.struct(dict.fromkeys(LABELS, pa.float64())),
        **dict.fromkeys(("left_heel_strikes", "right_heel_strikes"), pa.list_(pa.int64())),
        **dict.fromkeys(("left_heel_strikes_s", "right_heel_strikes_s"), pa.list_(pa.float64())),
        "clip": pa.struct(CLIP_COLUMNS),
        "columns": pa.struct(metadata),
    }
    # Plain bytes: the Video feature would need torchcodec and a system FFmpeg to show a row.
    payloads = {"video": pa.binary(), "joints": _nested("float32", 3)}
    schema = {
        **{
            MEMBER_KINDS[name]: kind for name, kind in payloads.items() if index[name].null_count < len(index)
        },
        "json": pa.struct(record),
        **{
            kind: pa.struct({name: _nested(*described) for name, described in types.items()})
            for kind, types in arrays.items()
        },
        "__key__": pa.string(),
        "__url__": pa.string(),
    }
    return Features.from_arrow_schema(pa.schema(schema))._to_yaml_list()


def _nested(dtype: str, axes: int) -> pa.DataType:
    return pa.list_(_nested(dtype, axes - 1)) if axes else pa.from_numpy_dtype(dtype)
