"""From a file's points to `Markers`: which points count, how large they are, and which way is up."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gait2vid.mocap.landmarks import Landmark
from gait2vid.mocap.marker_table import MarkerTable, built_in_tables, plain_name
from gait2vid.mocap.markers import Markers
from gait2vid.mocap.recording import MAX_DURATION_S, METRES_PER_UNIT, RATE_RANGE_HZ, MocapError, Recording
from synthgait_data.gait.skeleton import FEET

logger = logging.getLogger(__name__)

# How far the pelvis markers are from the foot markers: from a small child to a very tall adult.
HUMAN_REACH_M = (0.3, 1.4)
ADULT_REACH_M = (0.62, 1.05)
MOVING_M_S = 0.1
STRAY_M = 3.0  # from the middle of the body
SKELETON_UNITS = {**METRES_PER_UNIT, "inches": 0.0254, "CMU units": 0.0254 / 0.45, "dm": 0.1}


@dataclass(frozen=True)
class ReadOptions:
    """What a file does not say, or says wrongly."""

    marker_table: MarkerTable | None = None
    unit: str | None = None
    rate_hz: float | None = None


def checked_rate(frames: int, stored_hz: float | None, options: ReadOptions) -> float:
    rate_hz = stored_hz if options.rate_hz is None else options.rate_hz
    if rate_hz is None:
        raise MocapError("it states no frame rate, or two that disagree. Give it with --rate")
    if frames < 2:
        raise MocapError("it is a static pose of one frame, not a walk" if frames else "it holds no frames")
    if not RATE_RANGE_HZ[0] <= rate_hz <= RATE_RANGE_HZ[1]:
        low, high = RATE_RANGE_HZ
        raise MocapError(
            f"its frame rate, {rate_hz:g} Hz, is outside {low}–{high} Hz. Correct it with --rate"
        )
    if frames / rate_hz > MAX_DURATION_S:
        raise MocapError(f"it lasts {frames / rate_hz / 60:.0f} minutes; the limit is {MAX_DURATION_S // 60}")
    return rate_hz


def standardize(recording: Recording, path: Path, options: ReadOptions) -> Markers:
    rate_hz = checked_rate(len(recording.positions), recording.rate_hz, options)
    markers = _named(recording, rate_hz, options.marker_table)
    legs = markers.centre("pelvis") - np.stack([markers.centre("foot", side) for side in (1, -1)])
    legs = legs[:, markers.seen_walking()]
    reach = float(np.median(np.linalg.norm(legs, axis=-1)))
    scale = _metres_per_unit(recording, reach, path, options)
    to_world = scale * _to_z_up(np.median(legs.mean(0), axis=0))
    markers = replace(markers, positions=markers.positions @ to_world.T)
    _blank_strays(markers)
    _check_handedness(_complete(markers))
    _blank_frozen(markers)
    return markers


def _named(recording: Recording, rate_hz: float, own_table: MarkerTable | None) -> Markers:
    """The points that the best-matching table knows. Model outputs and unlabelled points drop out here."""
    x, y, z = np.moveaxis(recording.positions, -1, 0)
    # For a lost marker, exporters write NaN, or 0 or 9999999 three times.
    seen = (np.abs(x) < 1e9) & (np.abs(y) < 1e9) & (np.abs(z) < 1e9) & ((x != y) | (y != z))
    names, counts = [plain_name(name) for name in recording.names], seen.sum(0)

    def match(table: MarkerTable) -> dict[Landmark, int]:
        columns: dict[Landmark, int] = {}
        # Of points that share a landmark, the fullest counts, and of equals the first.
        for column in np.argsort(-counts, kind="stable"):
            if counts[column] and names[column] in table:
                columns.setdefault(table[names[column]], column)
        return columns

    columns = max(map(match, built_in_tables() if own_table is None else [own_table]), key=len)
    landmarks = tuple(sorted(columns, key=lambda landmark: landmark.name))
    chosen = [columns[landmark] for landmark in landmarks]
    markers = Markers(landmarks, recording.positions[:, chosen].astype(float, copy=False), rate_hz)
    markers.positions[~seen[:, chosen]] = np.nan
    needs = {
        "both sides of the pelvis": np.isfinite(markers.across("pelvis")).any(),
        "two points on the left foot": len(markers.columns("foot", 1)) >= 2,
        "two points on the right foot": len(markers.columns("foot", -1)) >= 2,
    }
    if missing := [need for need, met in needs.items() if not met]:
        # A prefix can be the participant's name.
        shown = [
            name.rpartition(":")[2] for name, count in zip(recording.names, counts, strict=True) if count
        ]
        raise MocapError(
            f"no marker table finds {' and '.join(missing)} among its points with data "
            f"({', '.join(shown[:150]) or 'there are none'}). Map them in a CSV file with the header "
            "'marker,landmark' and rows such as '*_HIP_FRONT,asis' or 'LeftHeel,left_heel' (* is the side), "
            "and pass it with --markers. docs/mocap.md lists the landmarks"
        )
    _check_one_person(recording, names, markers)
    return _complete(markers)


def _complete(markers: Markers) -> Markers:
    if not markers.seen_walking().any():
        raise MocapError("the pelvis and both feet are never seen at the same time")
    return markers


def _blank_strays(markers: Markers) -> None:
    """A reflection that took a marker's name, or a damaged number, would drag the whole fit along."""
    # In place and a piece at a time: for a long recording, fresh memory is most of the cost.
    for start in range(0, len(markers.positions), 1000):
        positions = markers.positions[start : start + 1000]
        ordered, seen = np.sort(positions, axis=1), np.isfinite(positions[..., 0]).sum(1)
        middle = ordered[np.arange(len(ordered)), seen // 2, None]
        positions[(np.abs(positions - middle) > STRAY_M).any(-1)] = np.nan


def _check_one_person(recording: Recording, names: list[str], markers: Markers) -> None:
    owners: dict[str, set[str]] = {}
    for full, name in zip(recording.names, names, strict=True):
        if ":" in full:
            owners.setdefault(name, set()).add(full.rpartition(":")[0])
    if sum(len(prefixes) > 1 for prefixes in owners.values()) > len(markers.landmarks) / 2:
        raise MocapError("it holds the markers of more than one person. Export one person to a file")


def _metres_per_unit(recording: Recording, reach: float, path: Path, options: ReadOptions) -> float:
    unit = recording.unit if options.unit in (None, "adult") else options.unit
    if not reach > 0:
        raise MocapError("its pelvis and feet are in the same place")
    if unit is None and recording.is_skeleton:
        for name, scale in SKELETON_UNITS.items():
            if ADULT_REACH_M[0] <= reach * scale <= ADULT_REACH_M[1]:
                logger.warning(
                    "%s: it states no unit; its skeleton's size suggests %s (--unit overrides it)", path, name
                )
                return scale
        if options.unit == "adult":
            return float(np.mean(ADULT_REACH_M)) / reach
        raise MocapError(
            f"it states no unit, and legs of {reach:.3g} are an adult's in none that is usual. Give the unit "
            "with --unit, or take an average adult's size with --unit adult"
        )
    if unit is None or unit.casefold() not in METRES_PER_UNIT:
        stated = "it states no unit" if unit is None else f"its unit, {unit[:12]!r}, is not known"
        raise MocapError(f"{stated}. Give one of {', '.join(METRES_PER_UNIT)} with --unit")
    scale = METRES_PER_UNIT[unit.casefold()]
    if not HUMAN_REACH_M[0] <= reach * scale <= HUMAN_REACH_M[1]:
        raise MocapError(
            f"in {unit} its legs would be {reach * scale:.3g} m long. Give the right unit with --unit"
        )
    return scale


def _to_z_up(feet_to_pelvis: np.ndarray) -> np.ndarray:
    """The rotation that turns the lab's up axis into z."""
    axis = int(np.abs(feet_to_pelvis).argmax())
    sign = np.sign(feet_to_pelvis[axis])
    return np.roll(np.eye(3), 2 - axis, axis=0) * np.array([[1], [sign], [sign]])


def _blank_frozen(markers: Markers) -> None:
    """Some exporters repeat a lost marker's last position. Only a foot stays put while the pelvis goes on."""
    still = (markers.positions[1:] == markers.positions[:-1]).all(-1)
    pelvis_m_s = np.linalg.norm(np.diff(markers.centre("pelvis"), axis=0), axis=-1) * markers.rate_hz
    frozen = still & (pelvis_m_s > MOVING_M_S)[:, None]
    frozen[:, markers.columns("foot")] = False
    markers.positions[1:][frozen] = np.nan


def _check_handedness(markers: Markers) -> None:
    """Toes point the way that the pelvis faces. If not, the recording is a person's mirror image."""
    forward = np.cross(markers.across("pelvis"), [0, 0, 1])
    for side in (1, -1):
        foot = markers.columns("foot", side)
        at_ball = [column for column in foot if markers.landmarks[column].anchor in FEET]
        behind = [column for column in foot if column not in at_ball]
        toeward = markers.positions[:, at_ball, None] - markers.positions[:, None, behind]
        if np.nansum(toeward * forward[:, None, None]) < 0:
            raise MocapError(
                "its toes point backwards: left and right are swapped, or its axes are not right-handed"
            )
