"""C3D files, through ezc3d."""

import struct
from pathlib import Path
from typing import Any

import ezc3d
import numpy as np

from gait2vid.mocap.recording import MocapError, Recording

BLOCK_BYTES = 512
MAX_FRAME = 0xFFFF
C3D_KEY = 0x50  # every C3D file's second byte


def open_c3d(path: Path, **options: bool) -> Any:
    """The parsed file. ezc3d reads a cut or very long file as a shorter one, so its length is checked."""
    with path.open("rb") as file:
        header = file.read(BLOCK_BYTES)
    if header[1:2] != bytes([C3D_KEY]):
        raise MocapError("it is not a C3D file")
    cut = MocapError("the C3D file is cut short or damaged")
    if len(header) < BLOCK_BYTES:
        raise cut
    points, analogs, first, last, _, scale, data_block = struct.unpack_from("<HHHHHfH", header, 2)
    if (data_bytes := path.stat().st_size - (data_block - 1) * BLOCK_BYTES) < 0:
        raise cut
    try:
        c3d = ezc3d.c3d(str(path), **options)
    except (OSError, RuntimeError, ValueError, IndexError) as error:
        raise MocapError(f"{cut}: {error}") from error
    if (found := c3d["data"]["points"].shape[2]) < last - first + 1:
        raise MocapError(f"the C3D file is cut short: it holds {found} of its {last - first + 1} frames")
    frame_bytes = (4 * points + analogs) * (4 if scale < 0 else 2)
    if found >= MAX_FRAME - first and data_bytes > (found + 1) * frame_bytes + BLOCK_BYTES:
        raise MocapError(
            f"it holds {data_bytes // frame_bytes:,} frames, but its C3D header can count only to "
            f"{MAX_FRAME:,}. Export it in shorter parts, or as TRC"
        )
    return c3d


def read_c3d(path: Path) -> Recording:
    c3d = open_c3d(path)
    group = c3d["parameters"]["POINT"]
    positions = c3d["data"]["points"][:3].T.copy()
    positions[c3d["data"]["meta_points"]["residuals"][0].T < 0] = np.nan
    # Past 255 points, the names go on in LABELS2, LABELS3 and so on.
    names = [name for key in sorted(group) if key.startswith("LABELS") for name in group[key]["value"]]
    names = names[: positions.shape[1]]
    unit = "".join(group["UNITS"]["value"][:1]).strip()
    return Recording(names, positions[:, : len(names)], c3d["header"]["points"]["frame_rate"], unit or None)


def read_vertical_forces(path: Path) -> tuple[np.ndarray, float]:
    """The force square to each plate (plates, samples) in newtons, and its rate in hertz."""
    c3d = open_c3d(path, extract_forceplat_data=True)
    forces = []
    for plate in c3d["data"]["platform"]:
        corners = plate["corners"].T
        normal = np.cross(corners[1] - corners[0], corners[3] - corners[0])
        if normal.any():
            forces.append(normal / np.linalg.norm(normal) @ plate["force"])
    if not forces:
        raise MocapError("it has no force plates")
    return np.array(forces), c3d["header"]["analogs"]["frame_rate"]
