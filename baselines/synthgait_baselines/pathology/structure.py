"""How a generator's sequences compare with real ones, beside how two groups of people compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.neighbors import NearestNeighbors

from synthgait_baselines.pathology.cycles import ANKLES, bones
from synthgait_baselines.pathology.generator import PGcGAN
from synthgait_baselines.pathology.sequences import FPS, Walk, Walks
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.kinect import JOINTS

ANGLES = ("left hip", "right hip", "left knee", "right knee")
GROUPS = ("training", "held out", "synthetic")
_THIGHS, _SHANKS = (
    [JOINTS.index(f"{side}_{end}") - 1 for side in ("left", "right")] for end in ("knee", "ankle")
)


def flexion_deg(pose: np.ndarray) -> np.ndarray:
    """(..., 4) in the order of ANGLES, seen from the side. The hip's is from the vertical."""
    limbs = bones(pose)
    thighs, shanks = (np.arctan2(limbs[..., part, 1], -limbs[..., part, 2]) for part in (_THIGHS, _SHANKS))
    return np.degrees(np.concatenate([thighs, thighs - shanks], axis=-1))


def bone_drift_percent(pose: np.ndarray) -> float:
    """The deviation of a leg bone's length within the sequence."""
    lengths = np.linalg.norm(bones(pose)[:, _THIGHS + _SHANKS], axis=-1)
    return float((lengths.std(0) / lengths.mean(0)).mean() * 100)


def foot_slide_m_s(pose: np.ndarray) -> float:
    """The median speed along the floor of whichever ankle is slower. In a walk, one always stands."""
    velocities = np.gradient(pose[:, ANKLES, :2], axis=0) * FPS + pose[:, :1, :2]
    return float(np.median(np.linalg.norm(gaussian_filter1d(velocities, 1, axis=0), axis=-1).min(1)))


@dataclass(frozen=True)
class Group:
    gaits: np.ndarray
    angles: np.ndarray
    """(N, PHASES, 4): each sequence's mean stride."""
    walks: Sequence[Walk]

    @classmethod
    def of(cls, walks: Sequence[Walk]) -> Self:
        angles = flexion_deg(np.stack([walk.cycle.pose for walk in walks]))
        return cls(np.array([walk.gait for walk in walks]), angles, walks)

    @property
    def vectors(self) -> np.ndarray:
        return self.angles.reshape(len(self.angles), -1)

    def of_gait(self, gait: int) -> np.ndarray:
        return self.angles[self.gaits == gait]


def r_squared(real: Group, other: Group, gaits: Sequence[int]) -> float:
    """Of each gait's four mean curves, each about its own mean; averaged over the gaits."""
    curves = [(real.of_gait(gait).mean(0), other.of_gait(gait).mean(0)) for gait in gaits]
    return float(np.mean([1 - ((a - b) ** 2).sum() / ((a - a.mean(0)) ** 2).sum() for a, b in curves]))


def groups_of(model: PGcGAN, data: Walks, seed: int = 0) -> dict[str, Group]:
    """The people that it was trained on, the others, and as many synthetic sequences as the first."""
    trained_on, gaits = set(model.provenance["subjects"]), model.config.gaits
    known = [
        pair for pair in zip(data.subjects, data.walks, strict=True) if data.gaits[pair[1].gait] in gaits
    ]
    training = [walk for subject, walk in known if subject in trained_on]
    held_out = [walk for subject, walk in known if subject not in trained_on]
    if not training or {walk.gait for walk in held_out} != {walk.gait for walk in training}:
        raise SynthGaitError(
            "The report needs every gait both from the people that the model was trained on "
            f"({', '.join(model.provenance['subjects'])}) and from others."
        )
    synthetic = model.imitate(training, data.gaits, seed)
    return dict(zip(GROUPS, map(Group.of, (training, held_out, synthetic)), strict=True))


def compare(groups: dict[str, Group]) -> dict[str, dict[str, Any]]:
    """Each measure of each group. Distances are root mean squares over a stride's angles, in degrees."""
    training, gaits = groups["training"], sorted(set(groups["training"].gaits))
    nearest = NearestNeighbors(n_neighbors=1).fit(training.vectors)

    def measures(group: Group) -> dict[str, Any]:
        distances = nearest.kneighbors(None if group is training else group.vectors)[0]
        return {
            "r2_against_training": r_squared(training, group, gaits),
            "r2_against_held_out": r_squared(groups["held out"], group, gaits),
            "spread_deg": float(np.mean([np.sqrt(group.of_gait(gait).var(0).mean()) for gait in gaits])),
            "nearest_training_deg": float(np.median(distances) / np.sqrt(training.vectors.shape[1])),
            "bone_drift_percent": float(np.median([bone_drift_percent(walk.pose) for walk in group.walks])),
            "foot_slide_m_s": float(np.median([foot_slide_m_s(walk.pose) for walk in group.walks])),
        }

    return {name: measures(group) for name, group in groups.items()}
