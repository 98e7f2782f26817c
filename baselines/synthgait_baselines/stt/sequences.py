"""A video's 2D joints, stored or estimated, as the sequence that STT takes."""

from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy.interpolate import make_interp_spline
from torch import Tensor
from tqdm import tqdm

from gait2vid.curation.fidelity import SMPL_LIMB_JOINTS
from gait2vid.curation.pose import PoseEstimator
from gait2vid.pretrained import best_device
from synthgait_baselines.rows import Rows, clip_names, column
from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.files import write_to_cache
from synthgait_data.gait.skeleton import ANKLES, HIPS, KNEES, Joint, pair
from synthgait_data.handles import Arrays, Video
from synthgait_data.shards.rows import Row
from synthgait_data.torch import loader
from synthgait_data.video import Detr, Recipe, crop_clip
from synthgait_data.video.crop import CLOCK_HZ, SPAN_TICKS, choose_frames
from synthgait_data.video.tracking import fill_gaps

NUM_FRAMES = SPAN_TICKS + 1
LEAST_CONFIDENCE = 0.3
# OpenPose's BODY_25 by SMPL's joints. Its eyes, ears, small toes and heels have none, and stay zero.
BODY_25 = {
    0: Joint.HEAD,
    1: Joint.NECK,
    **dict(zip((5, 2, 6, 3, 7, 4), [*pair("shoulder"), *pair("elbow"), *pair("wrist")], strict=True)),
    8: Joint.PELVIS,
    **dict(zip((12, 9, 13, 10, 14, 11, 19, 22), [*HIPS, *KNEES, *ANKLES, *pair("foot")], strict=True)),
}


def as_sequence(joints: np.ndarray, times: np.ndarray) -> np.ndarray:
    """float32 (81, 25, 2), from SMPL's joints (T, 24, 2) in pixels, NaN where unseen, at `times` in seconds.

    It is the middle five seconds at 16 Hz, with gaps filled, in thigh lengths from the middle of the hips,
    and mirrored so that the walk goes right. A short clip is followed by zeros.
    """
    seen = np.isfinite(joints).all(2)
    if seen[:, [*HIPS, *KNEES]].sum(0).min() < 2:
        raise DataError("its hips and knees are not seen")
    start = max((times[0] + times[-1] - SPAN_TICKS / CLOCK_HZ) / 2, times[0])
    wanted = start + np.arange(NUM_FRAMES) / CLOCK_HZ
    wanted = wanted[wanted <= times[-1] + 1e-3]
    filled = np.full((len(wanted), 24, 2), np.nan)
    for joint in np.flatnonzero(seen.sum(0) > 1):
        at = times[seen[:, joint]]
        filled[:, joint] = make_interp_spline(at, joints[seen[:, joint], joint], 1)(
            wanted.clip(at[0], at[-1])
        )

    centres = filled[:, HIPS].mean(1, keepdims=True)
    # One scale for the whole clip: each frame's own would wobble as the thighs swing towards the camera.
    thigh = np.linalg.norm(filled[:, HIPS] - filled[:, KNEES], axis=-1).mean()
    mirror = -1 if centres[-1, 0, 0] < centres[0, 0, 0] else 1
    sequence = np.zeros((NUM_FRAMES, 25, 2), np.float32)
    scaled = (filled - centres) / max(thigh, 1) * [mirror, 1]
    sequence[: len(wanted), list(BODY_25)] = np.nan_to_num(scaled[:, list(BODY_25.values())])
    return sequence


def read_sequences(rows: Rows, estimator: PoseEstimator | None) -> tuple[dict[str, Tensor], dict[str, str]]:
    """By key: the sequence of each row that gives one, and for each other the cause."""
    if any(column(rows, "prepared")):
        raise SynthGaitError("STT needs 16 frames a second, and prepared clips have fewer. Use their source.")
    names, sequences, causes = clip_names(rows), {}, {}
    if estimator:
        estimator.check()
    options = {"columns": ["video", "arrays"]} if estimator else {"columns": ["fps"], "arrays": ["joints_2d"]}
    batches = loader(rows, batch_size=1, world_size=1, video=False, **options)  # type: ignore[arg-type]
    try:
        for batch in tqdm(batches, "Reading joints", delay=2, disable=None):
            row = {name: values[0] for name, values in batch.items()}
            try:
                found = _estimated(row, estimator, names[row["key"]]) if estimator else _stored(row)
                sequences[row["key"]] = torch.from_numpy(as_sequence(*found))
            except DataError as error:
                causes[row["key"]] = str(error)
    except DataError as error:
        raise SynthGaitError(
            f"{error} STT can train on a pose model's estimates: see --pose-model."
        ) from error
    return sequences, causes


def _stored(row: Row) -> tuple[np.ndarray, np.ndarray]:
    joints = row["joints_2d"].numpy()
    if joints.shape[1:] != (24, 2):
        raise SynthGaitError(f"The joints_2d of {row['key']} are {joints.shape}, not SMPL's (T, 24, 2).")
    return joints, np.arange(len(joints)) / row["fps"]


def _estimated(row: Row, estimator: PoseEstimator, name: str) -> tuple[np.ndarray, np.ndarray]:
    path = cache_root() / "poses" / cache_key(estimator, name)
    try:
        found = load_file(path)
    except (OSError, SafetensorError):
        found = _estimate(row, estimator)
        write_to_cache(path, save(found))
    limbs = found["limbs"]
    joints = np.full((len(limbs), 24, 2), np.nan)
    joints[:, SMPL_LIMB_JOINTS] = np.where(limbs[..., 2:] >= LEAST_CONFIDENCE, limbs[..., :2], np.nan)
    joints[:, Joint.NECK], joints[:, Joint.PELVIS] = (
        joints[:, pair("shoulder")].mean(1),
        joints[:, HIPS].mean(1),
    )
    return joints, found["times"]


def _estimate(row: Row, estimator: PoseEstimator) -> dict[str, np.ndarray]:
    video = Video(row["video"])
    stored = Arrays(row["arrays"]).load().get("boxes")
    with video.open() as reader:
        cache = Path(video.member.source.cache, "detections")
        clip = crop_clip(reader, boxes=stored, detector=Detr(best_device()), detections_cache=cache)
        indices = np.unique(choose_frames(reader.times, Recipe(num_frames=NUM_FRAMES)))
        assert clip.boxes is not None  # `crop_clip` has raised if there is nobody
        boxes = fill_gaps(clip.times, clip.boxes, reader.times[indices])
        assert boxes is not None
        limbs = estimator.joints(reader.frames(indices), boxes)
        return {"limbs": np.ascontiguousarray(limbs), "times": reader.times[indices]}
