"""GPJATK (Kwolek et al. 2019): four calibrated cameras, labelled from synchronised motion capture."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from gait2vid.body import Body, load_body
from gait2vid.fitting import fit_markers
from gait2vid.fitting.fit import Fit
from gait2vid.jobs import start_workers
from gait2vid.mocap.formats import read_file
from gait2vid.mocap.recording import MocapError, Recording
from gait2vid.mocap.standardize import ReadOptions, standardize
from gait2vid.motion import Motion
from gait2vid.walks import Walk
from synthgait_builders.build import Built, Note, Out, Outcome, Skipped, building, destination
from synthgait_builders.gpjatk_layout import (
    CAMERAS,
    FILE_PATTERN,
    Sequence,
    find_sequences,
    input_digests,
    why_unusable,
)
from synthgait_builders.raw import RawFile, raw_files, read_bytes, read_video
from synthgait_builders.tsai import TsaiCamera
from synthgait_data.cards import facts_of
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.gait.bouts import find_walks
from synthgait_data.gait.skeleton import Joint
from synthgait_data.shards import Sample
from synthgait_data.views import view_at

NAME = "gpjatk"
VIDEO_FPS, MOCAP_HZ = 25, 100
_SAMPLES_A_FRAME = MOCAP_HZ // VIDEO_FPS
BENCHMARK_VIDEOS = 608
# The diagonal walks run about 30° off the cameras' axes.
_HEAD_ON_DEG = 15
_LISTED_VIEWS = {1: ("side", "back", "side", "front"), 3: ("side", "front", "side", "back")}


@dataclass(frozen=True)
class _Take:
    camera_name: str
    file: RawFile
    video: bytes
    camera: TsaiCamera
    samples: np.ndarray
    """int (T,): the MoCap sample of each video frame."""


@dataclass(frozen=True)
class _Posed:
    """The body at the videos' frames, which the cameras share. It is NaN where there is no MoCap."""

    motion: Motion
    samples: np.ndarray  # int (T,)
    joints: np.ndarray  # (T, 24, 3), world
    vertices: np.ndarray  # (T, V, 3), world

    @classmethod
    def of(cls, motion: Motion, body: Body, samples: np.ndarray) -> "_Posed":
        times_s = samples / MOCAP_HZ - motion.start_s
        filmed = motion.resampled(times_s[0], len(times_s), VIDEO_FPS)
        joints, vertices = body.joints(filmed), body.vertices(filmed)
        without_mocap = (times_s < -1e-3) | (times_s > motion.duration_s + 1e-3)
        joints[without_mocap] = vertices[without_mocap] = np.nan
        return cls(motion, samples, joints, vertices)


def build_gpjatk(
    raw: str | Path, out: Out = None, *, workers: int | None = None, body_path: Path | None = None
) -> Built:
    """`workers` are processes, by default one. `body_path` is a SMPL model in place of the built-in body."""
    target = destination(NAME, out, raw)
    with raw_files(raw, FILE_PATTERN, "GPJATK files such as Sequences/p1s1/Images/c1_0100.avi") as files:
        sequences = find_sequences(files, raw)
        with building(NAME, target, {"body": load_body(body_path).name}) as build:
            build.check_inputs(dict(pair for sequence in sequences for pair in input_digests(sequence)))
            to_do = []
            for sequence in sequences:
                sequence.wanted = tuple(
                    name for name in CAMERAS if f"{sequence.name}_{name}" not in build.writer
                )
                if cause := why_unusable(sequence):
                    build.add([Skipped(sequence.name, cause)])
                elif sequence.wanted:
                    to_do.append(sequence)
            with start_workers(min(workers or 1, len(to_do) or 1)) as pool:
                results = (
                    [Skipped(sequence.name, str(result))] if isinstance(result, SynthGaitError) else result
                    for sequence, result in pool.run(partial(_read, body_path=body_path), to_do)
                )
                build.add_all(results, len(to_do), "sequence")
            if (count := len(build.writer)) != BENCHMARK_VIDEOS:
                build.add([Note(f"this copy gives {count} videos; the benchmark has {BENCHMARK_VIDEOS}.")])
    return build.report


def _read(sequence: Sequence, body_path: Path | None) -> list[Outcome]:
    found = [_take(sequence, name) for name in sequence.wanted]
    takes = [take for take in found if isinstance(take, _Take)]
    outcomes: list[Outcome] = [skipped for skipped in found if isinstance(skipped, Skipped)]
    if takes and sequence.mocap:
        body = load_body(body_path)
        first, last = min(take.samples[0] for take in takes), max(take.samples[-1] for take in takes)
        try:
            fit = _fit(sequence.mocap.path, int(first), int(last), body)
            walk = _labelled(fit, body)
        except SynthGaitError as error:
            return [*outcomes, Skipped(sequence.mocap.name, str(error))]
        if (seen_s := walk.motion.duration_s) < (span_s := (last - first) / MOCAP_HZ) - 0.5:
            outcomes.append(
                Note(f"{sequence.name} is labelled from {seen_s:.1f} s of its video's {span_s:.1f} s.")
            )
        posed = _Posed.of(_stored(fit), body, np.arange(first, last + 1, _SAMPLES_A_FRAME))
        for take in takes:
            lowered = replace(take, camera=take.camera.above(fit.floor_m))  # as the motion was
            outcomes += _sample(sequence, lowered, posed, walk, body)
    return outcomes


def _take(sequence: Sequence, camera_name: str) -> _Take | Skipped:
    file, calibration = sequence.videos.get(camera_name), sequence.calibrations.get(camera_name)
    if file is None:
        return Skipped(f"{sequence.name}/Images/{camera_name}_SSSS.avi", "it is missing")
    if calibration is None:
        return Skipped(file.name, f"its camera file {sequence.name}/Calibration/{camera_name}.xml is missing")
    try:
        camera = TsaiCamera.parse(read_bytes(calibration.path))
    except DataError as error:
        return Skipped(calibration.name, str(error))
    try:
        video, count, (width, height) = read_video(file.path)
    except DataError as error:
        return Skipped(file.name, str(error))
    if (width, height) != (camera.pinhole.width, camera.pinhole.height):
        return Skipped(file.name, f"it is {width}×{height}, which is not the size in {calibration.name}")
    frames = int(file.match["start"]) + np.arange(count)
    return _Take(camera_name, file, video, camera, _SAMPLES_A_FRAME * frames + (sequence.offset or 0))


def _fit(path: Path, first: int, last: int, body: Body) -> Fit:
    """The longest stretch between two samples in which the pelvis and feet are seen."""
    recording = read_file(path, body, ReadOptions())
    assert isinstance(recording, Recording)  # only .npz files hold a motion
    if round(recording.rate_hz or 0) != MOCAP_HZ:
        raise MocapError(f"its rate is {recording.rate_hz} Hz, not {MOCAP_HZ}")
    first = max(first, 0)
    if min(last, len(recording.positions)) - first < MOCAP_HZ:
        raise MocapError(f"it has {len(recording.positions)} samples, and the video spans {first} to {last}")
    # Cut first, as the calibration pose before the walk belongs to no video.
    markers = standardize(
        replace(recording, positions=recording.positions[first : last + 1]), path, ReadOptions()
    )
    stretches = replace(markers, start_s=first / MOCAP_HZ).stretches()
    if not stretches:
        raise MocapError("it never shows the pelvis and both feet for a whole stride of the video")
    fit = fit_markers(max(stretches, key=lambda stretch: stretch.duration_s), body)
    fit.check_markers()
    return fit


def _stored(fit: Fit, first: int = 0, last: int | None = None) -> Motion:
    """In single precision, so that the stored motion gives the stored labels."""
    return Motion.from_arrays(fit.cut(first, last or len(fit.motion.poses) - 1).to_arrays())


def _labelled(fit: Fit, body: Body) -> Walk:
    """The whole span or, if the walker turns in it, its longest straight part."""
    walk = Walk.of(_stored(fit), body)
    if walk.gait.path == "turning":
        spans = find_walks(body.joints(walk.motion), walk.motion.fps)
        return Walk.of(_stored(fit, *max(spans, key=lambda span: span[1] - span[0])), body)
    return walk


def _sample(sequence: Sequence, take: _Take, posed: _Posed, walk: Walk, body: Body) -> Iterator[Outcome]:
    motion, frames = posed.motion, np.searchsorted(posed.samples, take.samples)
    joints_2d, outline = (
        take.camera.project(posed.joints[frames]),
        take.camera.project(posed.vertices[frames]),
    )
    boxes = np.stack([end(outline[..., axis], axis=1) for end in (np.min, np.max) for axis in (0, 1)], axis=1)

    # Against the camera's axis: the line to the walker swings by 70° in the course of one side-on walk.
    pelvis = body.joints(walk.motion)[[0, -1], Joint.PELVIS, :2]
    travel, ahead = pelvis[1] - pelvis[0], take.camera.pinhole.rotation[2, :2]
    angle_deg = abs(float(np.angle(-complex(*travel) * complex(*ahead).conjugate(), deg=True)))
    view = view_at(angle_deg, _HEAD_ON_DEG)
    listed = _LISTED_VIEWS.get(sequence.number % 4, ["oblique"] * 4)[CAMERAS.index(take.camera_name)]
    if view != listed:
        yield Note(
            f"{take.file.name} is {view} by its geometry ({angle_deg:.0f}°), but {listed} by its number."
        )
    if int(take.file.match["start"]) != sequence.listed_start:
        yield Note(f"{take.file.name} starts at its name's frame, not at {sequence.listed_start} as listed.")

    later_s = walk.motion.start_s - motion.start_s
    yield Sample(
        key=f"{sequence.name}_{take.camera_name}",
        split="test",
        view=view,
        walk=sequence.name,
        subject=sequence.name.partition("s")[0],
        video=take.video,
        labels=walk.gait.labels,
        left_heel_strikes_s=(walk.gait.strikes.left_s + later_s).tolist(),
        right_heel_strikes_s=(walk.gait.strikes.right_s + later_s).tolist(),
        metadata={
            "source": f"Sequences/{sequence.name}/Images/{take.file.path.name}",
            "sequence": sequence.number,
            "clothes": "changed" if 5 <= sequence.number <= 8 else "own",
            "camera_name": take.camera_name,
            "camera": take.camera.to_json(),
            "view_angle_deg": round(angle_deg, 2),
            "listed_view": listed,
            "mocap_offset": sequence.offset,
            "video_start_s": float(take.samples[0] / MOCAP_HZ - motion.start_s),
            "path": walk.gait.path,
            "body_model": body.name,
            "fit_error_m": motion.fit_error_m,
        },
        arrays={"boxes": boxes.astype(np.float32), "joints_2d": joints_2d.astype(np.float32)},
        smpl=replace(motion, terms=facts_of(NAME).terms).to_arrays(),
    )
