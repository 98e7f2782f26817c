"""Warmerdam's MATLAB files. SciPy's reader can crash on a damaged one, so it runs in a process of its own."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np

from gait2vid.mocap.recording import MocapError, Recording

TIME_LIMIT_S = 120


def read_kiel_mat(path: Path) -> Recording:
    """A struct `data` with `pos` (frames, 4, markers) in millimetres, `fs` and `marker_location`."""
    try:
        with path.open("rb") as file:
            command = [sys.executable, "-P", "-m", __name__]
            done = subprocess.run(command, stdin=file, capture_output=True, check=True, timeout=TIME_LIMIT_S)
    except subprocess.SubprocessError as error:
        raise MocapError(
            "it is not a Warmerdam MATLAB file, which holds a struct `data` with pos, fs and marker_location"
        ) from error
    arrays = np.load(io.BytesIO(done.stdout))
    return Recording(arrays["names"].tolist(), arrays["positions"], float(arrays["rate_hz"]), "mm")


def _convert() -> None:
    """From the file on standard input to an npz on standard output."""
    from scipy.io import loadmat

    data = loadmat(sys.stdin.buffer, simplify_cells=True, variable_names=["data"])["data"]
    names = [str(name).strip() for name in data["marker_location"]]
    positions = np.asarray(data["pos"], float)[:, :3].swapaxes(1, 2)
    if positions.shape[1:] != (len(names), 3):
        sys.exit(1)
    np.savez(sys.stdout.buffer, names=names, positions=positions, rate_hz=float(data["fs"]))


if __name__ == "__main__":
    _convert()
