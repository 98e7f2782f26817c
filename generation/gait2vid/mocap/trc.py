"""OpenSim's TRC files."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from gait2vid.mocap.recording import MocapError, Recording


def read_trc(path: Path) -> Recording:
    lines = [line for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
    top = next(
        (i for i, line in enumerate(lines[:-4]) if line.lstrip().casefold().startswith("datarate")), None
    )
    if top is None:
        raise MocapError("it is not a whole TRC file, which has a DataRate header and then frames")
    # The format is tab-separated, which is what lets names hold spaces and gaps be empty cells.
    if "\t" not in lines[top + 2]:
        raise MocapError("its columns are not separated by tabs, as a TRC file's are")
    header = dict(zip(lines[top].casefold().split(), lines[top + 1].strip().split("\t"), strict=False))
    names = [name.strip() for name in lines[top + 2].split("\t")[2:] if name.strip()]
    try:
        rate_hz, frames = float(header["datarate"]), int(float(header["numframes"]))
        values = read_numbers(lines[top + 4 :], 2 + 3 * len(names))
    except KeyError as error:
        raise MocapError(f"its TRC header lacks {error}") from error
    except (ValueError, OverflowError) as error:
        raise MocapError(f"the TRC file is damaged: {error}") from error
    if len(values) < frames:
        raise MocapError(f"the TRC file is cut short: it holds {len(values)} of its {frames} frames")
    if (np.diff(values[:, 0]) != 1).any():
        raise MocapError("its frame numbers do not count up by one, so rows are missing or repeated")
    unit = header.get("units", "").strip()
    return Recording(names, values[:, 2:].reshape(len(values), len(names), 3), rate_hz, unit or None)


def read_numbers(lines: list[str], width: int) -> np.ndarray:
    """(len(lines), width) from tab-separated lines. Empty and absent cells are NaN."""
    if any(line.rstrip().count("\t") >= width for line in lines):
        raise ValueError(f"a row has more than its {width} columns")
    text = io.StringIO("\n".join(line.rstrip() for line in lines))
    return pd.read_csv(text, sep="\t", names=range(width), dtype=float, skip_blank_lines=False).to_numpy()
