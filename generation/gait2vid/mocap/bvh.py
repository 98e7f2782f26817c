"""BVH files: the skeleton is posed, and its joints become the points."""

from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import numpy as np

from gait2vid.mocap.recording import MocapError, Recording, check_size
from gait2vid.mocap.text import read_lines

MAX_JOINTS = 500
BLOCK_FRAMES = 4096  # posed at a time, which keeps the rotations small
CHANNELS = [f"{axis}{kind}" for kind in ("position", "rotation") for axis in "xyz"]


@dataclass
class _Joint:
    name: str
    parent: int | None
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channels: list[int] = field(default_factory=list)  # places in CHANNELS


def read_bvh(path: Path) -> Recording:
    lines = [line for line in read_lines(path) if line.strip()]
    start = next((i for i, line in enumerate(lines) if line.strip().upper() == "MOTION"), None)
    if start is None or not lines[0].strip().upper().startswith("HIERARCHY"):
        raise MocapError("it is not a whole BVH file, which has a HIERARCHY and then a MOTION")
    try:
        joints = _parse_hierarchy(lines[1:start])
        frames, frame_s = (float(line.partition(":")[2]) for line in lines[start + 1 : start + 3])
    except (ValueError, IndexError) as error:
        raise MocapError(f"the BVH header is damaged: {error}") from error
    rows, width = lines[start + 3 :], sum(len(joint.channels) for joint in joints)
    if len(rows) < frames or not rows or len(rows[-1].split()) < width:
        raise MocapError(f"the BVH file is cut short: it ends in frame {len(rows)} of {frames:g}")
    check_size(len(rows), len(joints))
    try:
        values = np.loadtxt(rows, comments=None, ndmin=2)
    except ValueError as error:
        raise MocapError(f"the BVH frames are damaged: {error}") from error
    if values.shape[1] != width:
        raise MocapError(f"its frames hold {values.shape[1]} numbers, but its joints have {width} channels")
    blocks = np.split(values, range(BLOCK_FRAMES, len(values), BLOCK_FRAMES))
    positions = np.concatenate([_pose(joints, block) for block in blocks])
    return Recording([joint.name for joint in joints], positions, _rate(frame_s), None, is_skeleton=True)


def _rate(frame_s: float) -> float | None:
    """Files round the frame time (0.0333 for 30 fps), which would shift every time in a long take."""
    if not 1e-6 < frame_s < 1e6:
        return None
    whole = round(1 / frame_s)
    if abs(whole * frame_s - 1) < 5e-4:
        return whole
    last_digit = 10.0 ** int(Decimal(repr(frame_s)).as_tuple().exponent)
    return next(
        (rate for rate in (24, 30, 60, 120, 240) if abs(1 / rate - frame_s) < last_digit), 1 / frame_s
    )


def _parse_hierarchy(lines: list[str]) -> list[_Joint]:
    joints: list[_Joint] = []
    open_joints: list[int] = []
    for line in "\n".join(lines).replace("{", "\n{\n").replace("}", "\n}\n").splitlines():
        keyword, *words = line.split() or [""]
        match keyword.upper():
            case "ROOT" | "JOINT" | "END":
                parent = open_joints[-1] if open_joints else None
                if parent is None and joints:
                    raise MocapError("it holds more than one skeleton. Export one person to a file")
                if len(joints) == MAX_JOINTS:
                    raise MocapError(f"it has more than {MAX_JOINTS} joints, which is the limit")
                name = f"{joints[open_joints[-1]].name} End" if keyword.upper() == "END" else " ".join(words)
                joints.append(_Joint(name, parent))
            case "{":
                open_joints.append(len(joints) - 1)
            case "}":
                open_joints.pop()
            case "OFFSET":
                x, y, z = map(float, words)
                joints[-1].offset = [x, y, z]
            case "CHANNELS":
                joints[-1].channels = [CHANNELS.index(word.lower()) for word in words[1:]]
    if open_joints or not joints:
        raise ValueError("its braces do not close")
    return joints


def _pose(joints: list[_Joint], values: np.ndarray) -> np.ndarray:
    """World positions (T, J, 3)."""
    columns = iter(values.T)
    frames: list[list[np.ndarray]] = []  # each joint's x, y and z axes in the world, each (3, T)
    positions = np.zeros((len(joints), 3, len(values)))
    for joint, position in zip(joints, positions, strict=True):
        parent_axes = list(np.eye(3)[..., None]) if joint.parent is None else frames[joint.parent]
        axes, offset = parent_axes.copy(), joint.offset.copy()
        for channel in joint.channels:
            if channel < 3:
                offset[channel] = next(columns)  # a position channel replaces the offset
            else:
                angle, first, second = np.radians(next(columns)), (channel + 1) % 3, (channel + 2) % 3
                cos, sin, a, b = np.cos(angle), np.sin(angle), axes[first], axes[second]
                axes[first], axes[second] = cos * a + sin * b, cos * b - sin * a
        frames.append(axes)
        position += sum(axis * length for axis, length in zip(parent_axes, offset, strict=True))
        if joint.parent is not None:
            position += positions[joint.parent]
    return positions.transpose(2, 0, 1)
