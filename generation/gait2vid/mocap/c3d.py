"""A C3D file's markers and force plates."""

from itertools import count, takewhile
from pathlib import Path

import numpy as np

from gait2vid.mocap.c3d_file import DAMAGED, C3dFile
from gait2vid.mocap.recording import MocapError, Recording

# By a plate's type: its number of channels, and those that add up to the force square to it.
PLATES = {1: (6, [2]), 2: (6, [2]), 3: (8, [4, 5, 6, 7]), 4: (6, [2])}
CALIBRATED = 4  # its channels pass through a matrix first


def read_c3d(path: Path) -> Recording:
    file = C3dFile(path)
    # Past 255 points, the names go on in LABELS2, LABELS3 and so on.
    parts = (file.texts(f"POINT:LABELS{number if number > 1 else ''}") for number in count(1))
    names = [name for part in takewhile(bool, parts) for name in part][: file.point_count]
    unit = "".join(file.texts("POINT:UNITS")[:1])
    return Recording(names, file.points()[:, : len(names)], file.rate_hz, unit or None)


@np.errstate(all="ignore")  # any bytes can stand in a damaged file's floats
def read_vertical_forces(path: Path) -> tuple[np.ndarray, float]:
    """The force square to each plate (plates, samples) in newtons, of either sign, and its rate in hertz."""
    file = C3dFile(path)
    kinds, channels, matrices = (
        file.numbers(f"FORCE_PLATFORM:{name}") for name in ("TYPE", "CHANNEL", "CAL_MATRIX")
    )
    if not (file.number("FORCE_PLATFORM:USED") >= 1 and len(kinds)):
        raise MocapError("it has no force plates")
    if len(channels) % len(kinds) or len(matrices) % len(kinds) or not file.rate_hz:
        raise MocapError(f"{DAMAGED}: its force plates are not as it states")
    forces = []
    for number, kind in enumerate(kinds[np.arange(len(kinds)) < file.number("FORCE_PLATFORM:USED")]):
        if kind not in PLATES:
            raise MocapError(f"it has a force plate of type {kind:g}, and types 1 to 4 are read")
        width, vertical = PLATES[kind]
        own, matrix = (values.reshape(len(kinds), -1)[number] for values in (channels, matrices))
        if len(own) < width or (kind == CALIBRATED and len(matrix) != width**2):
            raise MocapError(f"{DAMAGED}: its force plates are not as it states")
        samples, in_a_frame = file.analogs(own[:width] - 1)
        mixing = matrix.reshape(width, width).T if kind == CALIBRATED else np.eye(width)
        forces.append(mixing[vertical].sum(0) @ samples)
    return np.array(forces), file.rate_hz * in_a_frame
