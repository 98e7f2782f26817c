"""The formats that are read, and finding their files."""

import glob
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from gait2vid.body import Body
from gait2vid.mocap.amass import read_amass
from gait2vid.mocap.bvh import read_bvh
from gait2vid.mocap.c3d import read_c3d
from gait2vid.mocap.kiel import read_bids_motion
from gait2vid.mocap.kiel_mat import read_kiel_mat
from gait2vid.mocap.recording import MAX_FILE_BYTES, MocapError, Recording
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.mocap.trc import read_trc
from gait2vid.motion import Motion
from synthgait_data.errors import SynthGaitError

READERS: dict[str, Callable[[Path], Recording]] = {
    ".c3d": read_c3d,
    ".bvh": read_bvh,
    ".trc": read_trc,
    ".tsv": read_bids_motion,
    ".mat": read_kiel_mat,
}
# In a folder, tables and MATLAB files are mostly something else, so only these names count.
PATTERNS = ("*.c3d", "*.bvh", "*.trc", "*.npz", "*_tracksys-omc_*motion.tsv", "omc_*.mat")


@np.errstate(all="ignore")  # a damaged number overflows, and then counts as unseen
def read_file(path: Path, body: Body, options: ReadOptions) -> Recording | Motion:
    """The file's points; or its motion, if that was already fitted on `body`."""
    suffix = path.suffix.lower()
    try:
        size = path.stat().st_size
        if not size:
            raise MocapError("the file is empty")
        if suffix not in (*READERS, ".npz"):
            raise MocapError(f"it is not a motion-capture file ({', '.join(READERS)} or .npz)")
        if size > MAX_FILE_BYTES:
            raise MocapError(f"it is {size / 2**30:.1f} GiB; the limit is {MAX_FILE_BYTES / 2**30:g} GiB")
        return read_amass(path, body, options) if suffix == ".npz" else READERS[suffix](path)
    except OSError as error:
        raise MocapError((error.strerror or str(error)).lower()) from error


def find_files(inputs: Iterable[str | Path]) -> list[Path]:
    """Each input once, with folders replaced by the recordings below them. Hidden files are passed over."""
    found: dict[Path, Path] = {}
    for given in map(Path, inputs):
        paths = [given]
        if given.is_dir():
            below = glob.glob("**/*", root_dir=given, recursive=True)  # noqa: PTH207 (rglob skips linked folders)
            paths = [
                path
                for path in sorted(given / name for name in below)
                if any(Path(path.name.lower()).match(pattern) for pattern in PATTERNS) and not path.is_dir()
            ]
            if not paths:
                raise SynthGaitError(f"{given}: no recordings in this folder ({', '.join(PATTERNS)}).")
        for path in paths:
            found.setdefault(path.resolve(), path)
    return list(found.values())
