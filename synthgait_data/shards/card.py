"""The README.md of a written dataset: configs and features for stock `datasets`, and a summary."""

import json
import re
from collections import Counter
from typing import Any

import pyarrow as pa
import yaml

from synthgait_data.gait import LABELS
from synthgait_data.shards.manifest import Manifest
from synthgait_data.shards.rows import CLIP_COLUMNS, MEMBER_KINDS, SCHEMA
from synthgait_data.views import VIEWS, stored_views

ArrayTypes = dict[str, dict[str, tuple[str, int]]]
"""(dtype, number of axes) by member kind and array name."""


def dataset_card(manifest: Manifest, index: pa.Table, arrays: ArrayTypes) -> bytes:
    have = manifest.views()
    configs = {"default": have} | {view: views for view in VIEWS if (views := stored_views(view, have))}
    features = _stock_features(index, arrays)
    header = {
        "pretty_name": manifest.name,
        "tags": ["gait", "video", "webdataset"],
        "configs": [
            {"config_name": name, "data_files": _data_files(manifest, views)}
            for name, views in configs.items()
        ],
        "dataset_info": [{"config_name": name, "features": features} for name in configs],
    }
    counts = Counter(zip(index["split"].to_pylist(), index["view"].to_pylist(), strict=True))
    lines = [
        "---",
        # Through JSON, so that the shared features are written out in full and not as YAML anchors.
        yaml.safe_dump(json.loads(json.dumps(header)), sort_keys=False).strip(),
        "---",
        f"# {_as_text(manifest.name)}",
        "",
        _as_text(manifest.description),
        "",
        "| split | view | samples |",
        "| --- | --- | ---: |",
        *(f"| {split} | {view} | {count} |" for (split, view), count in sorted(counts.items())),
        "",
        "Open this folder with `synthgait_data.load_dataset(path, view=...)`. It is in WebDataset layout,",
        "so `datasets.load_dataset(path, view)` and `webdataset` read it too.",
        "",
        "## Terms of use",
        _as_text(manifest.terms),
    ]
    return "\n".join(lines).encode() + b"\n"


def _as_text(text: str) -> str:
    """One line that Markdown shows as it was typed."""
    return re.sub(r"([\\`*_\[\]<>&#|~$])", r"\\\1", " ".join(text.split()))


def _data_files(manifest: Manifest, views: list[str]) -> list[dict[str, Any]]:
    patterns = {
        split: [f"data/{split}-{view}-*.tar" for view in manifest.views(split) if view in views]
        for split in manifest.splits
    }
    return [{"split": split, "path": paths} for split, paths in patterns.items() if paths]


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
    schema = {
        # Plain bytes: the Video feature would need torchcodec and a system FFmpeg to show a row.
        MEMBER_KINDS["video"]: pa.binary(),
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
