"""OpenSim's TRC files."""

from pathlib import Path

import numpy as np

from gait2vid.mocap.recording import MocapError, Recording
from gait2vid.mocap.text import read_lines, read_numbers


def read_trc(path: Path) -> Recording:
    lines = [line for line in read_lines(path) if line.strip()]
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
    # A file that was resampled can keep its old DataRate. Times may be rounded to hundredths.
    span_s = values[-1, 1] - values[0, 1]
    disagrees = span_s > 0 and abs(span_s * rate_hz - (len(values) - 1)) > 0.01 * (rate_hz + len(values))
    positions, unit = values[:, 2:].reshape(len(values), len(names), 3), header.get("units", "").strip()
    return Recording(names, positions, None if disagrees else rate_hz, unit or None)
