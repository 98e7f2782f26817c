"""From a file to its labelled walks."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gait2vid.body import Body
from gait2vid.fitting import fit_markers
from gait2vid.mocap.formats import read_file
from gait2vid.mocap.markers import Markers
from gait2vid.mocap.recording import MocapError
from gait2vid.mocap.standardize import ReadOptions, standardize
from gait2vid.motion import FPS, Motion
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.bouts import find_walks
from synthgait_data.gait.labels import Gait, NotAWalkError, measure_gait

logger = logging.getLogger(__name__)

WORST_MARKER_M = 0.03  # on average over a walk; in good recordings, none is over half of this
USUAL_CADENCE, USUAL_TOP_SPEED = (35, 180), 2.6


@dataclass(frozen=True)
class Walk:
    motion: Motion
    gait: Gait  # its strike times are on the motion's timeline; add `motion.start_s` for the file's

    @classmethod
    def of(cls, motion: Motion, body: Body) -> "Walk":
        gait = measure_gait(
            body.joints(motion),
            motion.fps,
            has_trunk=motion.has_trunk,
            has_arms=motion.has_arms,
            end_s=motion.duration_s,
        )
        return cls(motion, gait)


def read_walks(path: str | Path, body: Body, options: ReadOptions | None = None) -> list[Walk]:
    """Fit, cut and label one recording. If it gives no walk, the error names the file and the cause."""
    path, options = Path(path), options or ReadOptions()
    try:
        content = read_file(path, body, options)
        if isinstance(content, Motion):
            outcomes: list[Walk | SynthGaitError] = [Walk.of(content, body)]
        else:
            stretches = standardize(content, path, options).stretches()
            if not stretches:
                raise MocapError(
                    "it is too short, or never shows the pelvis and both feet for a whole stride"
                )
            outcomes = [outcome for stretch in stretches for outcome in _walks_in(stretch, body)]
        walks = [outcome for outcome in outcomes if isinstance(outcome, Walk)]
        refusals = [outcome for outcome in outcomes if isinstance(outcome, SynthGaitError)]
        if not walks:
            raise refusals[0]
    except SynthGaitError as error:
        raise MocapError(f"{path}: {error}.") from error
    for cause in dict.fromkeys(map(str, refusals)):
        logger.warning("%s: a part is left out, as %s", path, cause)
    for walk in walks:
        _flag_unusual(path, walk.gait)
    return walks


def _walks_in(markers: Markers, body: Body) -> Iterator[Walk | SynthGaitError]:
    """Each walk of an unbroken stretch, or in its place the reason that it is none."""
    fit = fit_markers(markers, body)
    errors_m = np.nanmean(fit.errors_m, axis=0)
    if misplaced := [column for column in np.argsort(-errors_m) if not errors_m[column] < WORST_MARKER_M]:
        worst = (f"{fit.markers.landmarks[c].name} by {errors_m[c] * 100:.0f} cm" for c in misplaced[:4])
        yield MocapError(
            f"its markers do not fit a human body: they miss {', '.join(worst)}. "
            "Check that each name is on the right marker, and that none fell off"
        )
        return
    try:
        spans = find_walks(body.joints(fit.motion), FPS)
    except NotAWalkError as error:
        yield error
        return
    for first, last in spans:
        try:
            yield Walk.of(fit.cut(first, last), body)
        except NotAWalkError as error:
            yield error


def _flag_unusual(path: Path, gait: Gait) -> None:
    cadence, speed = gait.labels["cadence"] or 0, gait.labels["walking_speed"] or 0
    if not USUAL_CADENCE[0] <= cadence <= USUAL_CADENCE[1] or speed > USUAL_TOP_SPEED:
        logger.warning(
            "%s: %.0f steps/min at %.2f m/s is outside the usual range of walking. "
            "If the file's frame rate is wrong, correct it with --rate",
            *(path, cadence, speed),
        )


def report_skipped(refusals: Sequence[SynthGaitError], any_kept: bool) -> None:
    """Name each input of a batch that gave nothing, and stop if none gave anything."""
    if not any_kept and len(refusals) == 1:
        raise refusals[0]
    for refusal in refusals:
        logger.warning("skipped %s", refusal)
    if not any_kept:
        raise SynthGaitError(f"None of the {len(refusals)} files could be used.")
