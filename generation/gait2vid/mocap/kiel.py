"""The Warmerdam (Kiel) recordings as BIDS motion tables."""

import json
from pathlib import Path

from gait2vid.mocap.recording import MocapError, Recording
from gait2vid.mocap.text import read_lines, read_numbers


def sidecars(path: Path) -> list[Path]:
    """For a BIDS motion table, where its channels and its JSON would be. Other recordings have none."""
    if not path.name.lower().endswith("_motion.tsv"):
        return []
    return [path.with_name(f"{path.name[: -len('motion.tsv')]}channels.tsv"), path.with_suffix(".json")]


def read_bids_motion(path: Path) -> Recording:
    """A `*_motion.tsv`, whose columns (`l_heel_POS_x`, ...) are listed in the `*_channels.tsv` beside it."""
    channels_path, json_path = sidecars(path) or (None, path)
    if not channels_path or not channels_path.exists():
        raise MocapError("it is not a BIDS motion table (*_motion.tsv with its *_channels.tsv beside it)")
    try:
        titles, *rows = (line.rstrip().split("\t") for line in read_lines(channels_path) if line.strip())
        channels = [dict(zip(map(str.casefold, titles), row, strict=False)) for row in rows]
        columns, lines = [channel["name"] for channel in channels], read_lines(path)
        # BIDS has no header row, but the Kiel files do.
        if set(header := lines[0].rstrip().split("\t")) == set(columns):
            columns, lines = header, lines[1:]
        places = {name: place for place, name in enumerate(columns)}
        points = [channel for channel in channels if channel["name"].endswith("_POS_x")]
        names = [channel["name"].removesuffix("_POS_x") for channel in points]
        unit, rate = (points[0].get(title, "n/a") for title in ("units", "sampling_frequency"))
        chosen = [[places[f"{name}_POS_{axis}"] for axis in "xyz"] for name in names]
        positions = read_numbers(lines, len(columns))[:, chosen]
        rate_hz = _sidecar_rate(json_path) if rate in ("", "n/a") else float(rate)
        return Recording(names, positions, rate_hz, None if unit in ("", "n/a") else unit)
    except KeyError as error:
        raise MocapError(f"{channels_path.name} lacks {error}") from error
    except (ValueError, IndexError) as error:
        raise MocapError(f"it does not match {channels_path.name}: {error}") from error


def _sidecar_rate(sidecar: Path) -> float | None:
    try:
        return float(json.loads(sidecar.read_bytes())["SamplingFrequency"]) if sidecar.exists() else None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise MocapError(f"{sidecar.name} is not JSON with a SamplingFrequency") from error
