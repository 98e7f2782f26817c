"""Which recording a file is, or was fitted from, and on what terms it may be used."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from gait2vid.mocap.c3d_file import C3dFile
from gait2vid.mocap.kiel import sidecars
from gait2vid.mocap.npz import read_npz
from gait2vid.mocap.recording import MocapError
from synthgait_data.cards import facts_of


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sidecar_digests(path: Path) -> list[str]:
    """Of the files beside a recording that say how it is read."""
    return [digest_of(sidecar) for sidecar in sidecars(path) if sidecar.is_file()]


def terms_of_recording(path: Path) -> str:
    """Those that a fitted motion carries, or GPJATK's for one of its files. Otherwise none are known."""
    return facts_of("gpjatk").terms if is_gpjatk(path) else stored_text(path, "terms")


def is_gpjatk(path: Path) -> bool:
    """Anyone may call a file `p1s1.c3d`, so it must also have GPJATK's folders or its kind of content."""
    if not re.fullmatch(r"p\d\d?s\d\d?\.c3d", path.name.lower()):
        return False
    if path.absolute().as_posix().lower().endswith(f"/{path.stem}/mocap/{path.name}".lower()):
        return True
    with suppress(OSError, MocapError):
        file = C3dFile(path)
        # Its 39 markers come with over a hundred model outputs.
        return file.rate_hz == 100 and not file.analog_words and file.point_count > 100
    return False


def stored_text(path: Path, key: str) -> str:
    """A text entry of a fitted motion. It is empty for any other file."""
    if path.suffix.lower() == ".npz":
        with suppress(OSError, MocapError):  # a file that cannot be read is reported when its motion is
            arrays = read_npz(path, ["body_model", key])
            if len(arrays) == 2:
                return str(arrays[key])
    return ""
