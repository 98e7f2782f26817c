"""Reading a user's `.npz` file."""

from collections.abc import Iterable
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from gait2vid.mocap.recording import MAX_FILE_BYTES, MocapError


def read_npz(path: Path, keys: Iterable[str]) -> dict[str, np.ndarray]:
    """Those of `keys` that it holds. Its other entries are not read, as AMASS's can be pickles."""
    with path.open("rb") as file:
        try:
            if sum(member.file_size for member in ZipFile(file).infolist()) <= MAX_FILE_BYTES:
                stored = NpzFile(file)
                return {key: np.asarray(stored[key]) for key in keys if key in stored}
        except Exception as error:  # the readers of ZIP, deflate and NumPy's headers raise many kinds
            raise MocapError(f"it is not a readable .npz file: {error}") from error
    raise MocapError(f"it unpacks to more than the limit of {MAX_FILE_BYTES / 2**30:g} GiB")
