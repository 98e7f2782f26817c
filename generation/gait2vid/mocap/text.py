"""Recordings that are text, as exporters and spreadsheets save them."""

import io
from pathlib import Path

import numpy as np

from gait2vid.mocap.recording import check_size
from synthgait_data.tables import decode_text


def read_lines(path: Path) -> list[str]:
    """Those that are not empty, without quotes, and with decimal points where the file has decimal commas."""
    text = decode_text(path.read_bytes(), "replace").replace('"', "")
    if text.count(",") > text.count("."):
        text = text.replace(",", ".")
    return [line for line in text.split("\n") if line]


def read_numbers(lines: list[str], width: int) -> np.ndarray:
    """(len(lines), width) from tab-separated lines. Empty and absent cells are NaN."""
    import pandas as pd  # slow to import, and other formats do without it

    check_size(len(lines), width // 3)
    if any(line.rstrip().count("\t") >= width or "\0" in line for line in lines):
        raise ValueError(f"a row is not {width} numbers or fewer")
    data = io.BytesIO(b"".join(f"{line.rstrip()}\n".encode() for line in lines))
    return pd.read_csv(data, sep="\t", names=range(width), dtype=float, skip_blank_lines=False).to_numpy()
