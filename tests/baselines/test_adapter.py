import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import procrustes

from gait2vid.parametric import Walker
from synthgait_baselines import Adapter
from synthgait_baselines.adapter.cohorts import BalancedBatches, pcgrad, reconciled
from synthgait_baselines.adapter.corruption import corrupt, write_corrupted
from synthgait_baselines.adapter.model import AdapterConfig, Motions
from synthgait_baselines.adapter.objective import reconstruction_errors
from synthgait_baselines.adapter.training import SCHEDULE, train_adapter
from synthgait_baselines.evaluation.meshes import MeshFolder
from synthgait_baselines.training.settings import Machine
from tests.baselines.interruption import assert_same_weights, interrupted


@pytest.fixture(scope="module")
def corrupted(rows, tmp_path_factory):
    write_corrupted(rows, folder := tmp_path_factory.mktemp("corrupted"))
    return folder


def test_it_lowers_the_error_of_held_out_subjects(synthgait, rendered, corrupted, tmp_path):
    options = [
        "--estimates",
        corrupted,
        "--out",
        tmp_path,
        "--epochs",
        10,
        "--batch-size",
        4,
        "--up",
        "z",
        "--cpu",
    ]
    figures = json.loads(synthgait("train", "adapter", "--data", rendered, *options))["validation"]
    results = json.loads(
        synthgait("evaluate", corrupted, "--adapter", tmp_path, "--data", rendered, "--up", "z", "--json")
    )
    after, before = (method["reconstruction"] for method in results["methods"])
    for name in ("pose_error_deg", "mpjpe_mm", "pa_mpjpe_mm"):
        assert figures[name] < 0.95 * figures[f"before_{name}"]
        assert (after[name], before[name]) == pytest.approx(
            (figures[name], figures[f"before_{name}"]), rel=1e-3
        )


def test_it_resumes_exactly_with_cohorts_and_says_what_it_left_out(splits, corrupted, tmp_path, caplog):
    rows = splits[0].select(range(12)).map(lambda _, n: {"cohort": "abccccdddddd"[n]}, with_indices=True)
    folder = MeshFolder(corrupted)
    del folder.files[rows[11]["key"]]
    options = {
        "estimates": folder,
        "schedule": replace(SCHEDULE, epochs=1, batch_size=4),
        "machine": Machine(True, "no", save_every=1),
    }
    with interrupted(2):
        train_adapter(rows, None, tmp_path / "resumed", **options)
    for name in ("resumed", "whole"):
        train_adapter(rows, None, tmp_path / name, **options)
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")
    provenance = Adapter.from_pretrained(tmp_path / "whole").provenance
    assert (
        provenance["cohorts"] == {"a": 1, "b": 1, "c": 4, "d": 5}
        and provenance["training_videos_left_out"] == 1
    )
    assert f"skipped {rows[11]['key']}: there is no file" in caplog.text


def test_it_starts_as_the_identity_and_its_scale_is_bounded(body):
    adapter, long, short = (
        Adapter(AdapterConfig(body.name)),
        Walker(steps=5).motion(body),
        Walker(steps=3).motion(body),
    )
    assert sum(weight.numel() for weight in adapter.parameters()) == pytest.approx(1.08e6, rel=0.03)
    same = adapter.refine(short)
    np.testing.assert_allclose(body.joints(same), body.joints(short)[: len(same.poses)], atol=1e-4)

    torch.nn.init.normal_(adapter.head.weight, std=0.1)
    together, alone = (adapter(Motions.of(motions, "cpu")) for motions in ([short, long], [short]))
    torch.testing.assert_close(together.rotations[:1, : len(short.poses)], alone.rotations, atol=1e-4, rtol=0)
    torch.testing.assert_close(together.betas[:1], alone.betas, atol=1e-4, rtol=0)
    torch.nn.init.constant_(adapter.head.bias, 1e3)
    assert np.ptp(adapter.refine(short).trans[:, 0]) == pytest.approx(1.5 * np.ptp(same.trans[:, 0]))


def test_errors_have_known_answers(body):
    truth = Walker(steps=3).motion(body)
    poses = truth.poses.copy()
    poses[:, 20] = [0.21, 0, 0]  # a wrist, which moves only the hand
    errors = reconstruction_errors(replace(truth, poses=poses, trans=truth.trans + 1), truth, body)
    assert errors == pytest.approx(
        {"pose_error_deg": np.degrees(0.01), "mpjpe_mm": 0, "pa_mpjpe_mm": 0}, abs=1e-6
    )

    spoiled, distances = corrupt(truth, np.random.default_rng(0)), []
    for true, found in zip(body.joints(truth)[:, :22], body.joints(spoiled)[:, :22], strict=True):
        standard, aligned, _ = procrustes(true, found)
        distances.append(
            np.linalg.norm(standard - aligned, axis=1).mean() * np.linalg.norm(true - true.mean(0))
        )
    assert reconstruction_errors(spoiled, truth, body)["pa_mpjpe_mm"] == pytest.approx(
        1000 * np.mean(distances)
    )


def test_pcgrad_removes_only_conflict():
    assert pcgrad(torch.tensor([[1.0, 0], [1, 1]])).tolist() == [2, 1]
    weights = torch.zeros(2, requires_grad=True)
    loss = reconciled([weights[0] + 1, weights[1] - weights[0] + 2], [weights])
    loss.backward()
    assert loss == 3 and weights.grad.tolist() == [0.5, 1.5]


def test_cohorts_have_equal_shares_and_each_is_used_evenly():
    batches = BalancedBatches([["a0", "a1"], [f"b{n}" for n in range(18)]], 4, seed=0)
    drawn = [batch["cohorts"] for _ in range(2) for batch in batches][:9]
    assert batches.epoch == 2
    assert Counter(key for cohorts in drawn for keys in cohorts for key in keys) == {"a0": 9, "a1": 9} | {
        f"b{n}": 1 for n in range(18)
    }
