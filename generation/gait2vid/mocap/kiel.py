"""The two forms of the Warmerdam (Kiel) recordings: BIDS motion tables, and MATLAB files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

from gait2vid.mocap.recording import MocapError, Recording
from gait2vid.mocap.trc import read_numbers


def read_bids_motion(path: Path) -> Recording:
    """A `*_motion.tsv`, whose columns (`l_heel_POS_x`, ...) are listed in the `*_channels.tsv` beside it."""
    channels_path = path.with_name(path.name.replace("_motion.", "_channels."))
    if channels_path == path or not channels_path.exists():
        raise MocapError("it is not a BIDS motion table (*_motion.tsv with its *_channels.tsv beside it)")
    try:
        channels = pd.read_csv(channels_path, sep="\t", dtype=str).rename(columns=str.casefold)
        lines = path.read_text("utf-8-sig").rstrip("\r\n").splitlines()
        # BIDS has no header row, but the Kiel files do.
        header = lines[0].rstrip().split("\t")
        has_header = set(header) == set(channels["name"])
        columns = header if has_header else list(channels["name"])
        values = pd.DataFrame(read_numbers(lines[has_header:], len(columns)), columns=columns)
        channels = channels[channels["name"].str.endswith("_POS_x")]
        names = [name.removesuffix("_POS_x") for name in channels["name"]]
        positions = np.stack([values[[f"{name}_POS_{axis}" for axis in "xyz"]] for name in names], axis=1)
        unit = channels["units"].dropna().iloc[:1].str.cat() if "units" in channels else None
        return Recording(names, positions, _bids_rate(path, channels), unit or None)
    except KeyError as error:
        raise MocapError(f"{channels_path.name} lacks {error}") from error
    except (ValueError, IndexError) as error:
        raise MocapError(f"it does not match {channels_path.name}: {error}") from error


def _bids_rate(path: Path, channels: pd.DataFrame) -> float | None:
    if "sampling_frequency" in channels and channels["sampling_frequency"].notna().all():
        return float(channels["sampling_frequency"].iloc[0])
    sidecar = path.with_suffix(".json")
    return float(json.loads(sidecar.read_bytes())["SamplingFrequency"]) if sidecar.exists() else None


def read_kiel_mat(path: Path) -> Recording:
    """A struct `data` with `pos` (frames, 4, markers) in millimetres, `fs` and `marker_location`."""
    try:
        data = scipy.io.loadmat(path, simplify_cells=True, variable_names=["data"])["data"]
        names = [str(name).strip() for name in data["marker_location"]]
        positions = np.asarray(data["pos"], float)[:, :3].swapaxes(1, 2).reshape(-1, len(names), 3)
        return Recording(names, positions, float(data["fs"]), "mm")
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise MocapError(
            "it is not a Warmerdam MATLAB file, which holds a struct `data` with pos, fs and marker_location"
        ) from error
