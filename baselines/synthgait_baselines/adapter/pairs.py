"""A method's motion beside the dataset's own, frame for frame, and how far apart the two are."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from gait2vid.body import Body
from gait2vid.motion import FPS, Motion
from synthgait_baselines.adapter.objective import reconstruction_errors
from synthgait_baselines.evaluation.meshes import MeshFolder, levelled, motion_labels
from synthgait_baselines.evaluation.protocol import preferred_scores
from synthgait_baselines.rows import Rows, column
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.gait.labels import NotAWalkError
from synthgait_data.torch import loader

_ARRAYS = ("smpl.poses", "smpl.trans", "smpl.betas", "smpl.mocap_framerate")
_COLUMNS = ("fps", "num_frames", "video_start_s")


class Pair(NamedTuple):
    estimate: Motion
    truth: Motion


def read_pairs(rows: Rows, folder: MeshFolder) -> tuple[dict[str, Pair], dict[str, str]]:
    """By key: both motions at 30 Hz for each row that has them, and for each other the cause."""
    body, pairs, causes = folder.body, {}, {}
    if None in column(rows, "smpl") or None in column(rows, "video_start_s"):
        raise SynthGaitError(
            "These rows store no motion to compare with. `synthgait generate` makes some that do."
        )
    if others := set(column(rows, "body_model")) - {body.name}:
        raise SynthGaitError(f"These walks were fitted on the body {others.pop()}. Choose it with --body.")
    batches = loader(rows, batch_size=1, world_size=1, video=False, arrays=_ARRAYS, columns=_COLUMNS)
    for batch in tqdm(batches, "Reading motion", delay=2, disable=None):
        (key,), (start_s,) = batch["key"], batch["video_start_s"]
        poses, trans, betas, fps = (batch[name][0].double().numpy() for name in _ARRAYS)
        stored = Motion(
            poses.reshape(-1, 24, 3), trans, betas, body.name, (len(poses) - 1) / fps, fps=float(fps)
        )
        try:
            estimate = folder.motion(key, batch["fps"][0], batch["num_frames"][0])
            pairs[key] = _overlap(estimate, stored, start_s, body)
        except DataError as error:
            causes[key] = str(error)
    return pairs, causes


def _overlap(estimate: Motion, stored: Motion, start_s: float, body: Body) -> Pair:
    """The time that both cover. The video starts at `start_s` of the stored motion, or even before it."""
    first_s, last_s = max(0, -start_s), min(estimate.duration_s, stored.duration_s - start_s)
    if (frames := int((last_s - first_s) * FPS + 1e-6) + 1) < 4:
        raise DataError("its file ends before the stored motion begins")
    truth = stored.resampled(start_s + first_s, frames, FPS)
    return Pair(estimate.resampled(first_s, frames, FPS), levelled(truth, body, "z"))


def mean_errors(pairs: Mapping[str, Pair], body: Body) -> dict[str, float]:
    errors = [reconstruction_errors(*pair, body) for pair in pairs.values()]
    return {name: float(np.mean([error[name] for error in errors])) for name in errors[0]}


def judge(rows: Rows, pairs: Mapping[str, Pair], body: Body) -> dict[str, float | None]:
    """Reconstruction errors, gait correlations, and how many motions the label code refused."""
    labels = np.full((len(rows), len(LABELS)), np.nan)
    for number, key in enumerate(column(rows, "key")):
        with suppress(NotAWalkError):
            labels[number] = motion_labels(pairs[key].estimate, body)
    refused = int(np.isnan(labels).all(1).sum())
    return {**mean_errors(pairs, body), **preferred_scores(rows, labels), "not_a_walk": refused}
