from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from synthgait_baselines import STT, evaluate
from synthgait_baselines.evaluation.methods import MethodOptions
from synthgait_baselines.rows import label_array
from synthgait_baselines.stt import sequences, training
from synthgait_baselines.stt.model import STTConfig
from synthgait_baselines.stt.sequences import as_sequence, read_sequences
from synthgait_baselines.stt.training import SCHEDULE, STTTask, train_stt
from synthgait_baselines.training.settings import Machine
from synthgait_data import SynthGaitError
from tests.baselines.interruption import assert_same_weights, interrupted
from tests.gait2vid.tiny_models import save_pose_model

EXACT = Machine(cpu=True, precision="no")


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(training, "STTConfig", lambda pose_model: STTConfig(pose_model, joint_channels=2))


def test_the_regressors_share_nothing():
    model = STT()
    model(torch.randn(1, 81, 25, 2))[0, 2].backward()
    moved = {name.split(".")[1] for name, weight in model.named_parameters() if weight.grad.any()}
    assert moved == {"2"} and model.regressors[0].frame_positions.shape == (81, 300)


def test_a_sequence_ignores_place_size_direction_and_rate(rows):
    joints = rows.filter(lambda row: row["view"] == "side")[0]["arrays"].load()["joints_2d"]
    times = np.arange(len(joints)) / 16
    sequence = as_sequence(joints, times)
    np.testing.assert_allclose(as_sequence(3 * joints * [-1, 1] + 500, times), sequence, atol=1e-4)
    np.testing.assert_allclose(
        as_sequence(joints.repeat(2, 0)[:-1], np.arange(2 * len(joints) - 1) / 32), sequence, atol=1e-5
    )
    nose, right_ankle, left_ankle = sequence[: len(joints), [0, 11, 14]].mean(0)
    assert nose[1] < -1 and min(right_ankle[1], left_ankle[1]) > 1 and not sequence[len(joints) :].any()

    gappy = joints.copy()
    gappy[5] = np.nan
    np.testing.assert_allclose(as_sequence(gappy, times), sequence, atol=0.15)
    long = np.concatenate(
        [joints[[0] * 40], joints[np.minimum(np.arange(81), len(joints) - 1)], joints[[-1] * 40]]
    )
    assert (
        np.corrcoef(as_sequence(long, np.arange(161) / 16)[:20].ravel(), sequence[:20].ravel())[0, 1] > 0.9999
    )


def test_each_regressor_keeps_its_best_epoch_through_a_resume(splits, tmp_path, narrow, monkeypatch):
    losses, estimates = [], STTTask.held_out_estimates

    def recorded(task, network):
        losses.append(task.label_losses(found := estimates(task, network)))
        return found

    monkeypatch.setattr(STTTask, "held_out_estimates", recorded)
    schedule = replace(SCHEDULE, epochs=30, batch_size=12, learning_rate=0.01, patience=1)
    result = train_stt(*splits, tmp_path / "whole", schedule=schedule, machine=EXACT)
    assert result["epochs"] < 30 and len(set(np.argmin(losses, axis=0))) > 1
    evaluation = evaluate(tmp_path / "whole", splits[1], draws=0)
    errors = (evaluation.estimates[0] - label_array(splits[1])) / STT.from_pretrained(
        tmp_path / "whole"
    ).scale.deviation
    assert (errors**2).mean(0) == pytest.approx(np.min(losses, axis=0), rel=1e-3)
    assert "reads stored joints" in str(evaluation)

    with interrupted(5):
        train_stt(*splits, tmp_path / "resumed", schedule=schedule, machine=EXACT)
    train_stt(*splits, tmp_path / "resumed", schedule=schedule, machine=EXACT)
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")


@dataclass(frozen=True)
class BoxPose:
    """Puts the limbs at fixed places in the box, and is unsure of the wrists."""

    name = "box-pose"

    def check(self):
        pass

    def joints(self, frames, boxes):
        places = np.c_[np.tile([0.4, 0.6], 6), np.repeat([0.2, 0.35, 0.5, 0.5, 0.75, 0.95], 2)]
        points = boxes[:, None, :2] + places * (boxes[:, None, 2:] - boxes[:, None, :2])
        return np.dstack([points, np.tile(np.repeat([1, 1, 0.1, 1, 1, 1], 2), (len(frames), 1))])


def test_a_pose_models_joints_are_used_and_cached(splits, tmp_path, narrow, monkeypatch):
    train_stt(*splits, tmp_path, pose_model=BoxPose(), schedule=replace(SCHEDULE, epochs=1), machine=EXACT)
    monkeypatch.delattr(BoxPose, "joints")
    sequence = next(iter(read_sequences(splits[1], BoxPose())[0].values()))
    assert sequence[0].any(1).nonzero()[:, 0].tolist() == [1, 2, 3, 5, 6, 9, 10, 11, 12, 13, 14]
    assert "reads box-pose joints" in str(
        evaluate(tmp_path, splits[1], options=MethodOptions(pose_model=BoxPose()))
    )


def test_the_command_runs_vitpose(synthgait, rendered, tmp_path, narrow, monkeypatch):
    monkeypatch.setattr(sequences, "LEAST_CONFIDENCE", -np.inf)  # its weights are random
    save_pose_model(pose := tmp_path / "pose")
    options = ["--split", "train[:2]", "--validation", "none", "--epochs", 1, "--cpu"]
    synthgait("train", "stt", "--data", rendered, "--pose-model", pose, "--out", tmp_path / "run", *options)
    assert STT.from_pretrained(tmp_path / "run").config.pose_model == "pose"


def test_rows_without_joints_point_to_a_pose_model(splits, tmp_path):
    with pytest.raises(SynthGaitError, match=r"no array 'joints_2d'.*--pose-model"):
        train_stt(splits[0].remove_columns("arrays"), None, tmp_path)
