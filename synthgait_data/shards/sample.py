"""One sample, and the tar members that it is stored as."""

import io
import json
import math
import re
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.shards.rows import RECORD_KEYS, RESERVED_COLUMNS, STRIKE_RATE_HZ
from synthgait_data.shards.scan import checksum
from synthgait_data.views import VIEWS

# No dots: tar readers take everything after a name's first dot for the member's kind.
_KEY = re.compile(r"\w[\w+=@,-]*")
_MAX_KEY_BYTES = 200


class Skeleton(NamedTuple):
    joints: np.ndarray
    """(T, J, 3) in metres, z up."""
    fps: float
    synthetic: bool
    """Whether a model made it. It becomes a column, so that such rows never pass for recorded ones."""


@dataclass
class Sample:
    key: str
    split: str
    view: str | None
    """None where it is not known."""
    walk: str
    subject: str | None
    video: bytes = field(default=b"", repr=False)
    labels: Mapping[str, float | None] = field(default_factory=dict)
    """By the names in `LABELS`. None, NaN or absent where the recording cannot give one."""
    left_heel_strikes_s: Sequence[float] = ()
    """Seconds on the motion's timeline."""
    right_heel_strikes_s: Sequence[float] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    """JSON values. Each key becomes a column."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """Stored in KEY.npz. `boxes` (T, 4) is x0, y0, x1, y1 and `joints_2d` (T, J, 2) is x, y, in pixels."""
    smpl: dict[str, np.ndarray] | None = field(default=None, repr=False)
    extra: dict[str, Any] = field(default_factory=dict)
    """JSON values carried over from another dataset's `extra` column."""
    skeleton: Skeleton | None = field(default=None, repr=False)
    """In place of a video."""


def pack_sample(sample: Sample) -> bytes:
    """The sample's members as tar blocks with no end marker. Equal samples give equal bytes."""
    try:
        _check(sample)
        members = _members(sample)
    except (ValueError, TypeError) as error:
        raise SynthGaitError(f"Sample {sample.key!r} cannot be stored: {error}.") from error
    blocks = []
    for extension, data in members.items():
        header = tarfile.TarInfo(f"{sample.key}.{extension}")
        header.size = len(data)
        blocks += [header.tobuf(tarfile.PAX_FORMAT), data, bytes(-len(data) % tarfile.BLOCKSIZE)]
    return b"".join(blocks)


def _check(sample: Sample) -> None:
    if not _KEY.fullmatch(sample.key) or len(sample.key.encode()) > _MAX_KEY_BYTES:
        raise ValueError(f"a key is up to {_MAX_KEY_BYTES} bytes of letters, digits and _-+=@, with no dot")
    if not re.fullmatch(r"\w+", sample.split, re.ASCII) or sample.split == "all":
        raise ValueError(f"{sample.split!r} is not a split name such as train or validation")
    if sample.view not in (*VIEWS, None):
        raise ValueError(f"its view {sample.view!r} is none of {', '.join(VIEWS)}")
    texts = {"walk": sample.walk, "subject": sample.subject, "prompt": sample.metadata.get("prompt")}
    for name, text in texts.items():
        if not isinstance(text, str | None):
            raise ValueError(f"its {name} is {text!r}, which is not text")
    if unknown := set(sample.labels) - set(LABELS):
        raise ValueError(f"{', '.join(sorted(unknown))} is not among the labels {', '.join(LABELS)}")
    if taken := (RESERVED_COLUMNS & set(sample.metadata)) | (RECORD_KEYS & set(sample.extra)):
        raise ValueError(f"the name {', '.join(sorted(taken))} is reserved")


def _video_members(sample: Sample, labels: dict[str, np.ndarray]) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The payloads by kind, and what describes the clip. The release's NPZ repeats the `labels`."""
    # Imported here so that labels load without a video decoder.
    from synthgait_data.video import VideoReader

    with VideoReader(sample.video, f"The video of sample {sample.key!r}") as reader:
        width, height = reader.size
        clip = {"fps": reader.fps, "num_frames": len(reader), "width": width, "height": height}
    for name in {"boxes", "joints_2d"} & set(sample.arrays):
        if len(sample.arrays[name]) != clip["num_frames"]:
            raise ValueError(f"{name} has {len(sample.arrays[name])} frames, the video {clip['num_frames']}")
    return {"mp4": sample.video, "npz": _npz_bytes({**sample.arrays, **labels})}, clip


def _skeleton_members(sample: Sample, skeleton: Skeleton) -> tuple[dict[str, bytes], dict[str, Any]]:
    joints = np.ascontiguousarray(skeleton.joints, np.float32)
    if sample.video:
        raise ValueError("it has both a video and a skeleton")
    if joints.ndim != 3 or joints.shape[2] != 3 or not joints.size or not np.isfinite(joints).all():
        raise ValueError(f"its joints, of shape {joints.shape}, are not finite numbers of shape (T, J, 3)")
    np.save(output := io.BytesIO(), joints)
    payloads = {"joints.npy": output.getvalue()} | (
        {"npz": _npz_bytes(sample.arrays)} if sample.arrays else {}
    )
    return payloads, {"fps": skeleton.fps, "num_frames": len(joints), "width": None, "height": None}


def _members(sample: Sample) -> dict[str, bytes]:
    labels = {name: _plain(sample.labels.get(name)) for name in LABELS}
    if not all(isinstance(value, int | float | None) for value in labels.values()):
        raise ValueError("its labels are not all numbers")
    seconds = {"left": sample.left_heel_strikes_s, "right": sample.right_heel_strikes_s}
    frames = {
        f"{side}_heel_strikes": np.rint(np.asarray(times, float) * STRIKE_RATE_HZ).astype(np.int64)
        for side, times in seconds.items()
    }
    features = np.array([np.nan if value is None else value for value in labels.values()], np.float32)
    if sample.skeleton is None:
        columns = sample.metadata
        payloads, clip = _video_members(sample, {"features": features, **frames})
    else:
        columns = {**sample.metadata, "synthetic": sample.skeleton.synthetic}
        payloads, clip = _skeleton_members(sample, sample.skeleton)
    if sample.smpl is not None:
        payloads["smpl.npz"] = _npz_bytes(sample.smpl)
    record = {
        "sample_id": sample.key,
        "split": sample.split,
        "view": sample.view,
        "walk": sample.walk,
        "subject": sample.subject,
        "gait_features": labels,
        **frames,
        **{f"{side}_heel_strikes_s": [float(time) for time in times] for side, times in seconds.items()},
        "clip": clip,
        "columns": columns,
        "xxh3": {kind: checksum(data) for kind, data in payloads.items()},
        **sample.extra,
    }
    text = json.dumps(_plain(record), ensure_ascii=False, allow_nan=False).encode()
    # In the release's order, in which one read past a video brings the small members.
    return {kind: data for kind, data in payloads.items() if kind != "smpl.npz"} | {"json": text} | payloads


def _plain(value: Any) -> Any:
    """`value` as JSON can hold it: NumPy values as Python's, and NaN as None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _npz_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Like `np.savez`, but any name is allowed, and the bytes do not depend on the clock."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    return output.getvalue()
