"""What the page is told, in JSON values: a few columns of every row, and all about each row that it shows."""

import base64
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset

from synthgait_data.errors import SynthGaitError
from synthgait_data.facets import categories, measures, with_unit
from synthgait_data.gait import LABELS, kinect, skeleton
from synthgait_data.handles import Arrays, Joints, Video
from synthgait_data.info import named_table
from synthgait_data.shards.rows import MEMBER_KINDS, Row

_TREES = {
    len(skeleton.PARENTS): (skeleton.PARENTS, [joint.name.lower() for joint in skeleton.Joint]),
    len(kinect.PARENTS): (kinect.PARENTS, kinect.JOINTS),
}


def table_of(dataset: Dataset) -> pa.Table:
    if not isinstance(dataset, Dataset):
        raise SynthGaitError(
            "A preview takes one split from load_dataset, or split='all', without streaming."
        )
    return named_table(dataset)


def overview(dataset: Dataset, table: pa.Table) -> dict[str, Any]:
    """From the index alone."""
    groups = []
    for name, counts in categories(table).items():
        codes = {value: code for code, value in enumerate(counts)}
        values = table[name].to_pylist()
        names = [*map(str, counts), *["unknown"] * (None in values)]
        groups.append(
            {"name": name, "names": names, "codes": [codes.get(value, len(codes)) for value in values]}
        )
    return {
        "name": dataset.info.dataset_name or "dataset",
        "terms": dataset.info.license,
        "keys": table["key"].to_pylist(),
        "groups": groups,
        "measures": [
            {"name": with_unit(name), "values": _numbers(values, 6)}
            for name, values in measures(table).items()
        ],
    }


def row_content(row: Row) -> dict[str, Any]:
    """A row's text, and its clip or skeleton. A fault in those becomes `error`."""
    content: dict[str, Any] = {"fields": shown_fields(row), "prompt": row.get("prompt")}
    try:
        if row.get("joints"):
            return content | _skeleton(row)
        return content | _clip(row) if row.get("video") else content
    except SynthGaitError as error:
        return content | {"error": str(error)}


def shown_fields(row: Row) -> list[tuple[str, str]]:
    """The plain values that are known, as text, with the labels first."""
    names = dict.fromkeys([*LABELS, *row])
    return [
        (with_unit(name), f"{value:.4g}" if isinstance(value, float) else str(value))
        for name in names
        if isinstance(value := row.get(name), str | int | float)
        and name not in ("key", "prompt", *MEMBER_KINDS)
    ]


def _clip(row: Row) -> dict[str, Any]:
    from synthgait_data.preview.playable import playable
    from synthgait_data.video import VideoReader

    video = Video(row["video"])
    with VideoReader(data := video.read(), video.member.label) as reader:
        (mp4, is_copy), times, size = playable(data, reader), reader.times, reader.size
    arrays = Arrays(row["arrays"]).load() if row.get("arrays") else {}
    start_s = row.get("video_start_s") or 0
    return {
        "video": base64.b64encode(mp4).decode(),
        "is_copy": is_copy,
        "size": size,
        "times": _numbers(times, 4),
        "boxes": _numbers(arrays["boxes"], 1) if "boxes" in arrays else None,
        **(_points(arrays["joints_2d"], 1) if "joints_2d" in arrays else {}),
        "strikes": {
            side: [time - start_s for time in row.get(f"{side}_heel_strikes_s") or ()]
            for side in ("left", "right")
        },
    }


def _skeleton(row: Row) -> dict[str, Any]:
    joints = Joints(row["joints"]).load() if isinstance(row["joints"], str) else np.array(row["joints"])
    times = Arrays(row["arrays"]).load().get("times_s") if row.get("arrays") else None
    if times is None or len(times) != len(joints):
        times = np.arange(len(joints)) / (row.get("fps") or 30)
    return {"times": _numbers(times, 4), "in_space": True, **_points(joints, 3)}


def _points(joints: np.ndarray, decimals: int) -> dict[str, Any]:
    """A skeleton of another size than SMPL's or Kinect's is drawn as dots."""
    parents, names = _TREES.get(joints.shape[1], ([-1] * joints.shape[1], [""] * joints.shape[1]))
    return {"joints": _numbers(joints, decimals), "parents": parents, "names": names}


def _numbers(values: np.ndarray, decimals: int) -> list[Any]:
    """JSON has no NaN."""
    return np.where(np.isfinite(values), values.astype(float).round(decimals), np.array(None)).tolist()
