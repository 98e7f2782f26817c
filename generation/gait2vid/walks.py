"""From a file to its labelled walks."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gait2vid.body import Body
from gait2vid.fitting import fit_markers
from gait2vid.fitting.fit import WORST_MARKER_M
from gait2vid.mocap.formats import read_file
from gait2vid.mocap.kinect import kinect_markers
from gait2vid.mocap.markers import Markers
from gait2vid.mocap.recording import MocapError
from gait2vid.mocap.standardize import ReadOptions, standardize
from gait2vid.motion import FPS, Motion
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.bouts import find_walks
from synthgait_data.gait.labels import Gait, NotAWalkError, measure_gait

logger = logging.getLogger(__name__)

WORST_KINECT_JOINT_M = 0.06
UNEVEN_STRIDES = 1.25  # the longest over the shortest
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
    return _kept(str(path), _walks_in_file(Path(path), body, options or ReadOptions()))


def skeleton_walks(name: str, joints: ArrayLike, fps: float, body: Body) -> list[Walk]:
    """Likewise for Kinect's world joints (T, 25, 3), in metres, z up."""
    return _kept(name, _walks_in_skeleton(joints, fps, body))


def _kept(name: str, attempts: Iterator[Walk | SynthGaitError]) -> list[Walk]:
    try:
        outcomes = list(attempts)
        walks = [outcome for outcome in outcomes if isinstance(outcome, Walk)]
        refusals = [outcome for outcome in outcomes if isinstance(outcome, SynthGaitError)]
        if not walks:
            raise refusals[0]
    except SynthGaitError as error:
        raise MocapError(f"{name}: {error}.") from error
    for cause in dict.fromkeys(map(str, refusals)):
        logger.warning("%s: a part is left out, as %s", name, cause)
    for walk in walks:
        _flag_unusual(name, walk.gait)
    return walks


def _walks_in_file(path: Path, body: Body, options: ReadOptions) -> Iterator[Walk | SynthGaitError]:
    content = read_file(path, body, options)
    if isinstance(content, Motion):
        yield Walk.of(content, body)
        return
    if not (stretches := standardize(content, path, options).stretches()):
        raise MocapError("it is too short, or never shows the pelvis and both feet for a whole stride")
    for stretch in stretches:
        yield from _walks_in(stretch, body, WORST_MARKER_M)


def _walks_in_skeleton(joints: ArrayLike, fps: float, body: Body) -> Iterator[Walk | SynthGaitError]:
    for outcome in _walks_in(kinect_markers(np.asarray(joints), fps), body, WORST_KINECT_JOINT_M):
        if isinstance(outcome, Walk):
            times_s = outcome.gait.strikes.times_s
            strides_s = times_s[2:] - times_s[:-2]
            if len(strides_s) < 2 or strides_s.max() > UNEVEN_STRIDES * strides_s.min():
                yield MocapError(
                    "its strides are too few or too uneven to rule out a leg that the sensor lost"
                )
                continue
        yield outcome


def _walks_in(markers: Markers, body: Body, worst_m: float) -> Iterator[Walk | SynthGaitError]:
    """Each walk of an unbroken stretch, or in its place the reason that it is none."""
    fit = fit_markers(markers, body)
    try:
        fit.check_markers(worst_m)
        spans = find_walks(body.joints(fit.motion), FPS)
    except (MocapError, NotAWalkError) as error:
        yield error
        return
    for first, last in spans:
        try:
            yield Walk.of(fit.cut(first, last), body)
        except NotAWalkError as error:
            yield error


def _flag_unusual(name: str, gait: Gait) -> None:
    cadence, speed = gait.labels["cadence"] or 0, gait.labels["walking_speed"] or 0
    if not USUAL_CADENCE[0] <= cadence <= USUAL_CADENCE[1] or speed > USUAL_TOP_SPEED:
        logger.warning(
            "%s: %.0f steps/min at %.2f m/s is outside the usual range of walking. "
            "If the file's frame rate is wrong, correct it with --rate",
            *(name, cadence, speed),
        )


def report_skipped(refusals: Sequence[SynthGaitError], any_kept: bool) -> None:
    """Name each input of a batch that gave nothing, and stop if none gave anything."""
    if not any_kept and len(refusals) == 1:
        raise refusals[0]
    for refusal in refusals:
        logger.warning("skipped %s", refusal)
    if not any_kept:
        raise SynthGaitError(f"None of the {len(refusals)} inputs could be used.")
