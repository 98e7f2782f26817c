"""Detected heel strikes against force plates, by the SynthGait-19K paper's protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gait2vid.mocap.c3d import read_vertical_forces
from gait2vid.mocap.recording import MocapError
from gait2vid.motion import FPS
from gait2vid.walks import Walk

CONTACT_N = 20
BRIDGED_GAP_S = 0.03
SHORTEST_CONTACT_S = 0.10
# The paper merges one foot's onsets within this time. In a walk, the two feet never land so close together.
SAME_STRIKE_S = 0.25
LEAST_PEAK_N = 50  # a plate that idles near the threshold is no contact


@dataclass(frozen=True)
class Contact:
    onset_s: float  # from the file's first frame
    strike_s: float  # the nearest detected strike of either foot
    error_ms: float  # negative where the strike comes first


def plate_onsets(forces_n: np.ndarray, rate_hz: float) -> np.ndarray:
    """When contacts begin, in seconds, from each plate's vertical force (plates, samples)."""
    onsets = []
    for force in np.abs(forces_n):
        loaded = np.flatnonzero(force >= CONTACT_N)
        for run in np.split(loaded, np.flatnonzero(np.diff(loaded) - 1 > BRIDGED_GAP_S * rate_hz) + 1):
            is_long = len(run) and run[-1] + 1 - run[0] >= SHORTEST_CONTACT_S * rate_hz
            if is_long and run[0] > 0 and force[run].max() >= LEAST_PEAK_N:
                onsets.append(run[0] / rate_hz)
    times = np.sort(onsets)
    return times[np.diff(times, prepend=-np.inf) > SAME_STRIKE_S]


def score_contacts(path: Path, walks: Sequence[Walk]) -> list[Contact]:
    """Each plate contact of a C3D file that falls within one of its walks."""
    try:
        onsets = plate_onsets(*read_vertical_forces(path))
    except MocapError as error:
        raise MocapError(f"{path}: {error}.") from error
    contacts = []
    for walk in walks:
        start_s = walk.motion.start_s
        strikes = start_s + walk.gait.strikes.times_s
        for onset in onsets[(onsets >= start_s) & (onsets <= start_s + walk.motion.duration_s)].tolist():
            strike = float(strikes[np.abs(strikes - onset).argmin()])
            contacts.append(Contact(round(onset, 4), round(strike, 4), round((strike - onset) * 1000, 1)))
    if not contacts:
        raise MocapError(f"{path}: no force plate is stepped on during its walks.")
    return contacts


def summarize(contacts: Sequence[Contact]) -> dict[str, float]:
    errors_ms = np.array([contact.error_ms for contact in contacts])
    frames = np.array(
        [abs(round(contact.strike_s * FPS) - round(contact.onset_s * FPS)) for contact in contacts]
    )
    return {
        "contacts": len(contacts),
        "mean_absolute_error_ms": round(float(np.abs(errors_ms).mean()), 1),
        "median_absolute_error_ms": round(float(np.median(np.abs(errors_ms))), 1),
        "mean_error_ms": round(float(errors_ms.mean()), 1),
        "percent_within_3_frames": round(float((frames <= 3).mean() * 100), 1),
        "percent_within_5_frames": round(float((frames <= 5).mean() * 100), 1),
    }
