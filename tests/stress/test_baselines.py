"""Each baseline command that writes meets kills, a full disk and a twin, and each reader spoiled files."""

# ruff: noqa: F811 (fixtures)

import json
import multiprocessing
import os
import random
from dataclasses import replace

import pytest

from synthgait_baselines import GaitXFormer
from synthgait_baselines.adapter.corruption import write_corrupted
from synthgait_baselines.evaluation.predictions import read_predictions
from tests.baselines import fuzzing
from tests.baselines.conftest import built_bodies, rendered, rows, smoke_run, splits  # noqa: F401
from tests.baselines.stand_ins import WithBrightThings, film, tiny_vjepa2
from tests.data.standins.samples import make_sample, write_dataset
from tests.stress.mishaps import Run, digests, small_disk, survives_mishaps

multiprocessing.set_forkserver_preload(
    [
        "pytest",
        "torch._dynamo",
        "synthgait_baselines.adapter.training",
        "synthgait_baselines.evaluation.benchmark",
    ]
)
FEW = ["--split", "train[:6]", "--validation", "validation[:3]", "--batch-size", 3, "--epochs", 2]
FEW += ["--save-every", 1, "--cpu"]
SMOKE = ["train", "gaitxformer", "--preset", "smoke", *FEW]


def without_logs(folder):
    """Their names and contents hold the time."""
    return {name: digest for name, digest in digests(folder).items() if not name.startswith("logs")}


def test_gaitxformer(rendered, tmp_path):
    survives_mishaps(lambda out: [*SMOKE, "--data", rendered, "--out", out], tmp_path, without_logs, 2)


def test_frozen_gaitxformer_and_its_features(rendered, tmp_path):
    tiny_vjepa2(encoder := tmp_path / "encoder")
    command = ["train", "gaitxformer", "--preset", "frozen", "--encoder", encoder, "--data", rendered, *FEW]
    command += ["--split", "train[:2]", "--validation", "none"]
    survives_mishaps(lambda out: [*command, "--out", out], tmp_path, without_logs, 1)


def test_stt(rendered, tmp_path):
    survives_mishaps(
        lambda out: ["train", "stt", "--data", rendered, *FEW, "--out", out], tmp_path, without_logs, 1
    )


def test_adapter(rendered, rows, tmp_path):
    write_corrupted(rows, estimates := tmp_path / "their ésts")
    command = ["train", "adapter", "--data", rendered, "--estimates", estimates, *FEW]
    survives_mishaps(lambda out: [*command, "--out", out], tmp_path, without_logs, 1)


def test_two_unlike_trainers_leave_one_whole_run(rendered, tmp_path):
    command = [*SMOKE, "--data", rendered, "--out", tmp_path / "run"]
    runs = [Run([*command, "--seed", seed], tmp_path / "cache") for seed in (0, 1)]
    (winner,) = [seed for seed, run in enumerate(runs) if run.succeeds_or_says_why()]
    assert GaitXFormer.from_pretrained(tmp_path / "run").provenance["schedule"]["seed"] == winner
    assert json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["schedule"]["seed"] == winner


@pytest.mark.parametrize("free_kb", [8, 40, 700, 2000])
def test_a_disk_that_fills_at_the_log_the_state_or_the_model(rendered, tmp_path, free_kb):
    with small_disk(tmp_path / "disk") as leave_free:
        leave_free(free_kb << 10)
        run = Run([*SMOKE, "--data", rendered, "--out", tmp_path / "disk" / "run"], tmp_path / "cache")
        assert not run.succeeds_or_says_why() and "No space left" in run.output


def test_evaluate(rendered, smoke_run, tmp_path):
    command = ["evaluate", smoke_run, "--data", rendered, "--draws", 20]
    survives_mishaps(lambda out: [*command, "--out", out], tmp_path, rounds=2)
    assert len(read_predictions(tmp_path / "calm" / "my résults" / "predictions-1.csv")) == 6


def test_predict(smoke_run, tmp_path):
    video = WithBrightThings(film(tmp_path / "my wälk.mp4", 3, lambda t: 50 * t))
    survives_mishaps(lambda out: ["predict", video, "--model", smoke_run, "--out", out], tmp_path, rounds=1)


@pytest.mark.parametrize("command", ["classify", "anchors"])
def test_pd4t_prints_the_same_whatever_befell_its_cache(command, smoke_run, tmp_path):
    samples = [replace(make_sample(n, metadata={"score": n % 3}), subject=f"p{n // 3}") for n in range(12)]
    arguments = ["pd4t", command, smoke_run, "--data", write_dataset(tmp_path / "walks", samples), "--json"]

    def printed(run):
        run.succeeds()
        return run.output[run.output.index("{") :]

    wanted = printed(Run(arguments, tmp_path / "calm"))
    killed = Run(arguments, cache := tmp_path / "my caché")
    while killed.process.is_alive() and not any(cache.glob("[ef]*/*/[!.]*")):
        killed.process.join(0.002)
    killed.wait(0)
    assert [printed(run) for run in [Run(arguments, cache), Run(arguments, cache)]] == [wanted] * 2
    with small_disk(tmp_path / "full") as leave_free:
        leave_free(20 << 10)
        Run(arguments, tmp_path / "full").succeeds_or_says_why()
        leave_free(1 << 30)
        assert printed(Run(arguments, tmp_path / "full")) == wanted


def test_spoiled_files(rows, smoke_run, tmp_path):
    chance = random.Random(os.environ.get("STRESS_SEED", "1"))
    assert fuzzing.fuzz_tables(rows, tmp_path, chance, 500)
    assert fuzzing.fuzz_meshes(rows, tmp_path, chance, 1500)
    assert fuzzing.fuzz_checkpoints(rows, smoke_run, tmp_path, chance, 600)
