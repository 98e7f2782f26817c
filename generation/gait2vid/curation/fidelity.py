"""How closely the person in a video follows the joints that the video was made from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synthgait_data.gait.skeleton import pair

LIMBS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
SMPL_LIMB_JOINTS = [joint for name in LIMBS for joint in pair(name)]
"""The 12 joints that SMPL and COCO share, in COCO's order: left, then right, of each of `LIMBS`."""
_HIPS, _KNEES, _ANKLES, _LOWER = slice(6, 8), slice(8, 10), slice(10, 12), slice(6, 12)


def measure_fidelity(found: np.ndarray, expected: np.ndarray, boxes: np.ndarray) -> dict[str, float]:
    """The paper's four measures, and `step_agreement`, from joints (T, 12, 2) and boxes (T, 4) in pixels.

    Errors are in percent of the box's longer side, and the velocity's is that for each frame.
    """
    percent = 100 / (boxes[:, 2:] - boxes[:, :2]).max(axis=1)[:, None]
    error = np.linalg.norm(found - expected, axis=-1) * percent
    velocity_error = np.linalg.norm(np.diff(found - expected, axis=0), axis=-1) * percent[1:]
    return {
        "pose_error": float(error.mean()),
        "lower_body_error": float(error[:, _LOWER].mean()),
        "velocity_error": float(velocity_error[:, _LOWER].mean()),
        "knee_angle_error": float(np.abs(_knee_angles(found) - _knee_angles(expected)).mean()),
        "step_agreement": _correlation(_stride(found) * percent, _stride(expected) * percent),
    }


def _knee_angles(joints: np.ndarray) -> np.ndarray:
    """(T, 2) degrees between thigh and shank in the picture: 180 for a straight leg."""
    thigh, shank = ((joints[:, end] - joints[:, _KNEES]) @ [1, 1j] for end in (_HIPS, _ANKLES))
    return np.abs(np.angle(thigh * shank.conj(), deg=True))


def _stride(joints: np.ndarray) -> np.ndarray:
    """(T, 2) from the right ankle to the left. It swings once in each gait cycle, from any view.

    Seen from the front, legs that are frozen or out of step are only a few pixels from the right place.
    The errors above miss that, and this does not.
    """
    left, right = joints[:, _ANKLES].swapaxes(0, 1)
    return left - right


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    spread = np.linalg.norm(first) * np.linalg.norm(second)
    return float((first * second).sum() / spread) if spread else 0.0


class Interval(NamedTuple):
    mean: float
    low: float | None  # of the 95 % interval, which one walk cannot give
    high: float | None


def mean_over_walks(scores: Sequence[float], walks: Sequence[str], draws: int = 10_000) -> Interval:
    """The mean over clips, with a bootstrap interval that draws each walk's clips together."""
    _, groups, counts = np.unique(walks, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return Interval(float(np.mean(scores)), None, None)
    sums = np.bincount(groups, scores)
    rng = np.random.default_rng(0)
    resamples = (rng.integers(len(counts), size=len(counts)) for _ in range(draws))
    low, high = np.percentile([sums[drawn].sum() / counts[drawn].sum() for drawn in resamples], [2.5, 97.5])
    return Interval(float(np.mean(scores)), float(low), float(high))
