"""Classifiers of one sequence's gait: the paper's three, and ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from synthgait_baselines.checkpoint import Baseline
from synthgait_baselines.pathology.cycles import ANKLES, bones
from synthgait_baselines.pathology.generator import PGcGAN, Scale
from synthgait_baselines.pathology.sequences import FEWEST_FRAMES, Windows, body_centred
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.kinect import JOINTS

Design = Literal["default", "gru", "lstm", "cnn"]
FRAMES, STRIDE = 30, 2.0  # two seconds, at 15 fps
WINDOWS_PER_SEQUENCE = 6
WIDTH = 64
LEAST_TRAVEL_M, HEIGHTS_M = 0.2, (0.7, 2.5)

_LEGS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("hip", "knee", "ankle")]
_LEG_BONES = [JOINTS.index(name) - 1 for name in _LEGS if "hip" not in name]
# Not the arms, which say more of the person than of the gait, nor the feet, which the sensor guesses.
_LEGS_AND_TRUNK = [
    JOINTS.index(name)
    for name in ("spine_base", *_LEGS, "spine_shoulder", "head", "left_shoulder", "right_shoulder")
]


@dataclass(frozen=True)
class ClassifierConfig:
    design: Design
    gaits: tuple[str, ...]


class _Convolutions(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, size, stride in ((channels, 3, 1), (WIDTH, 5, 2), (WIDTH, 3, 2), (WIDTH, 3, 1)):
            convolution = nn.Conv1d(inputs, WIDTH, size, stride, size // 2, bias=False)
            self.layers.extend([convolution, nn.BatchNorm1d(WIDTH), nn.ReLU()])

    def forward(self, sequence: Tensor) -> Tensor:
        return self.layers(sequence.mT).mT


class GaitClassifier(Baseline):
    """Ours sees how the legs and trunk move about their mean pose, in leg lengths: posture and size
    differ more between people than between gaits. The paper's three see every joint, in metres."""

    kind = "classifier"
    config_type = ClassifierConfig
    paper = PGcGAN.paper

    def __init__(self, config: ClassifierConfig) -> None:
        super().__init__(config)
        self.joints = _LEGS_AND_TRUNK if config.design == "default" else list(range(len(JOINTS)))
        channels, recurrent = 3 * len(self.joints), {"gru": nn.GRU, "lstm": nn.LSTM}.get(config.design)
        self.standard = Scale(len(self.joints), 3)
        self.body = recurrent(channels, WIDTH, batch_first=True) if recurrent else _Convolutions(channels)
        self.head = nn.Linear(2 * WIDTH, len(config.gaits))

    def windows(self, poses: Sequence[np.ndarray]) -> Windows:
        def prepared(pose: np.ndarray) -> np.ndarray:
            chosen = (pose[1:, self.joints] + pose[:-1, self.joints]) / 2  # as every other frame is dropped
            if self.config.design != "default":
                return chosen
            leg_m = np.median(np.linalg.norm(bones(pose)[:, _LEG_BONES], axis=-1), axis=0).sum() / 2
            return chosen / max(leg_m, 0.1)

        return Windows([prepared(pose) for pose in poses], FRAMES)

    def forward(self, windows: Tensor) -> Tensor:
        """Logits (B, gaits) from (B, FRAMES, J, 3)."""
        sequence = self.standard(windows).flatten(2)
        if self.config.design == "default":
            sequence = sequence - sequence.mean(1, keepdim=True)
        features = self.body(sequence)
        features = features[0] if isinstance(features, tuple) else features
        return self.head(torch.cat([features.mean(1), features.amax(1)], 1))

    @torch.no_grad()
    def classify_poses(self, poses: Sequence[np.ndarray]) -> list[str]:
        windows, places = self.eval().windows(poses), torch.linspace(0, 1, WINDOWS_PER_SEQUENCE)
        gaits = []
        for numbers in torch.arange(len(poses)).split(64):
            cut = windows.cut(numbers.repeat_interleave(len(places)), places.repeat(len(numbers)), STRIDE)
            gaits += self(cut).log_softmax(1).unflatten(0, (len(numbers), -1)).sum(1).argmax(1).tolist()
        return [self.config.gaits[gait] for gait in gaits]

    def classify(self, joints: np.ndarray) -> str:
        """The gait of Kinect's world joints (T, 25, 3), in metres at 30 fps, z up."""
        joints = np.asarray(joints, float)
        if joints.shape[1:] != (len(JOINTS), 3) or len(joints) < FEWEST_FRAMES:
            raise SynthGaitError(
                f"Expected joints of shape ({FEWEST_FRAMES} or more, {len(JOINTS)}, 3), not {joints.shape}."
            )
        if not np.isfinite(joints).all():
            raise SynthGaitError("Some joints are not finite numbers. Fill those frames, or cut them off.")
        travel_m = np.linalg.norm(joints[-1, 0, :2] - joints[0, 0, :2])
        height_m = np.median(joints[:, JOINTS.index("head"), 2] - joints[:, ANKLES, 2].min(1))
        if travel_m < LEAST_TRAVEL_M or not HEIGHTS_M[0] < height_m < HEIGHTS_M[1]:
            raise SynthGaitError(
                f"The pelvis travels {travel_m:.2f} and the head is {height_m:.2f} above the ankles. "
                "Expected a walk across the floor, in metres, with z up."
            )
        return self.classify_poses([body_centred(joints)])[0]
