"""The decision to keep a clip or to try again."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from gait2vid.curation.drift import measure_drift
from gait2vid.curation.fidelity import measure_fidelity
from gait2vid.curation.pose import PoseEstimator, VitPose
from synthgait_data.errors import SynthGaitError

Scores = dict[str, float | None]

FLOORS = ("step_agreement", "pose_confidence")


@dataclass(frozen=True)
class Limits:
    """The worst scores that are kept. Those in `FLOORS` are least values, and the others greatest.

    The first four lie well beyond the paper's means for real video: 3.41, 2.90, 0.74 and 8.71.
    """

    pose_error: float = 7.0  # percent of the person's box
    lower_body_error: float = 6.0
    velocity_error: float = 2.5  # percent of the box, for each frame
    knee_angle_error: float = 18.0  # degrees
    step_agreement: float = 0.5  # a correlation
    pose_confidence: float = 0.3
    camera_drift: float = 2.0  # percent of the picture's width

    @classmethod
    def parse(cls, changes: Iterable[str]) -> Self:
        """The defaults, changed by texts such as `pose_error=9`."""
        limits = {}
        for change in changes:
            if not (match := re.fullmatch(rf"({'|'.join(SCORES)}) *= *(-?\d*\.?\d+)", change.strip())):
                raise SynthGaitError(
                    f"--accept takes SCORE=NUMBER, not {change!r}. The scores are {', '.join(SCORES)}."
                )
            limits[match[1]] = float(match[2])
        return cls(**limits)

    def broken_by(self, scores: Mapping[str, float | None]) -> list[str]:
        """A phrase for each limit that is broken. A score that is None could not be taken, and passes."""
        faults = []
        for name, limit in asdict(self).items():
            score = scores[name]
            if score is not None and not (score >= limit if name in FLOORS else score <= limit):
                faults.append(f"{name} {score:.2f} is {'under' if name in FLOORS else 'over'} {limit:g}")
        return faults


SCORES = tuple(asdict(Limits()))


@dataclass(frozen=True)
class Curator:
    estimator: PoseEstimator = field(default_factory=VitPose)
    limits: Limits = field(default_factory=Limits)
    attempts: int = 3
    """For each sample, each with its own seed. A sample that fails them all is left out."""

    def __post_init__(self) -> None:
        if self.attempts < 1:
            raise SynthGaitError(f"--attempts must be at least 1, not {self.attempts}.")

    def settings(self) -> dict[str, Any]:
        # Without `attempts`: more of them change no kept sample, so a job can be resumed with more.
        return {"pose_model": self.estimator.name, "limits": asdict(self.limits)}

    def score(self, frames: np.ndarray, joints: np.ndarray, boxes: np.ndarray) -> Scores:
        """Of uint8 RGB (T, H, W, 3) that should show `joints` (T, 12, 2) inside `boxes` (T, 4), in pixels."""
        found = self.estimator.joints(frames, boxes)
        return {
            **measure_fidelity(found[..., :2], joints, boxes),
            "pose_confidence": float(found[..., 2].mean()),
            "camera_drift": measure_drift(frames, boxes),
        }
