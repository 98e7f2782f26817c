import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from synthgait_baselines import GaitXFormer
from synthgait_baselines.gaitxformer.encoder import Encoder
from synthgait_baselines.gaitxformer.presets import PRESETS
from synthgait_baselines.gaitxformer.signals import FrameTargets, frame_signals
from synthgait_baselines.gaitxformer.training import train_gaitxformer
from synthgait_baselines.labels import squared_errors
from synthgait_baselines.rows import share_of
from synthgait_baselines.stt.training import train_stt
from synthgait_baselines.training import loop
from synthgait_baselines.training.settings import Machine
from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.torch import loader
from tests.baselines.interruption import assert_same_weights, interrupted
from tests.baselines.stand_ins import tiny_vjepa2
from tests.data.standins.samples import folder_contents

SMOKE, EXACT = PRESETS["smoke"], Machine(cpu=True, precision="no")
STEADY = replace(SMOKE, model=replace(SMOKE.model, dropout=0.0))
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def smoke_command(data, out):
    return ["train", "gaitxformer", "--data", data, "--preset", "smoke", "--out", out, "--cpu"]


def with_schedule(preset, **changes):
    return replace(preset, schedule=replace(preset.schedule, **changes))


def logged(run, name):
    return {event.step: event.value for event in EventAccumulator(str(run / "logs")).Reload().Scalars(name)}


@pytest.fixture(scope="module")
def steady_run(splits, tmp_path_factory):
    """Without dropout, so that every way of dealing out a batch must give the same."""
    train_gaitxformer(*splits, out := tmp_path_factory.mktemp("steady"), preset=STEADY, machine=EXACT)
    return out


def assert_same_course(run, other):
    for name in ("train/loss", "validation/loss"):
        assert logged(run, name) == pytest.approx(logged(other, name), rel=2e-3)


def test_the_command_leaves_a_model_a_card_and_logs(synthgait, rendered, tmp_path, smoke_run):
    command = [*smoke_command(rendered, tmp_path), "--precision", "no"]
    result = json.loads(synthgait(*command))
    assert (result["epochs"], result["steps"]) == (2, 12)
    assert_same_weights(tmp_path, smoke_run)
    assert list(logged(tmp_path, "train/loss")) == list(range(1, 13))
    assert logged(tmp_path, "validation/loss")[12] == pytest.approx(result["validation"]["loss"])
    card = ModelCard.load(tmp_path / "README.md")
    assert "gaitxformer" in card.data.tags and "rendered figures" in card.text
    assert f"{result['validation']['loss']:.3f}" in card.text and str(tmp_path.parent) not in card.text

    assert json.loads(synthgait(*command)) == result
    with pytest.raises(SystemExit, match=r"another run.*schedule.seed=0, and this one 1"):
        synthgait(*command, "--seed", 1)
    assert_same_weights(tmp_path, smoke_run)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "huge"], "presets are: paper, decoder-average"),
        (["--accumulation", 3], "does not divide"),
        (["--validation", "train"], "subject s0 is in the training and the validation"),
        (["--precision", "fp16"], "needs a GPU"),
        (["--fsdp"], "needs a launcher"),
        (["--epochs", 0], "at least 1"),
        (["--learning-rate", 1e30], "not finite"),
    ],
)
def test_mistakes_get_a_message_and_leave_the_folder_usable(synthgait, rendered, tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        synthgait(*smoke_command(rendered, tmp_path), *options)
    assert not {"model.safetensors", "run.json"} & {path.name for path in tmp_path.iterdir()}


def test_other_files_are_left_alone(splits, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(SynthGaitError, match="holds other files"):
        train_gaitxformer(*splits, tmp_path, preset="smoke")
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_run_that_finishes_while_another_starts_is_kept(splits, smoke_run, tmp_path, monkeypatch):
    def finish_the_other(*_):
        shutil.copytree(smoke_run, tmp_path, dirs_exist_ok=True)
        return 4

    monkeypatch.setattr(loop, "batch_size_each", finish_the_other)
    with pytest.raises(SynthGaitError, match="holds another run"):
        train_gaitxformer(*splits, tmp_path, preset=with_schedule(SMOKE, seed=1), machine=EXACT)
    assert folder_contents(tmp_path) == folder_contents(smoke_run)


def test_a_rerun_mends_what_a_finished_folder_lacks_or_has_left_over(splits, smoke_run, tmp_path):
    shutil.copytree(smoke_run, tmp_path, dirs_exist_ok=True)
    (tmp_path / "resume.safetensors").touch()
    train_gaitxformer(*splits, tmp_path, preset=SMOKE, machine=EXACT)
    (tmp_path / "model.safetensors").rename(tmp_path / ".tmpAb3dE9")
    train_gaitxformer(*splits, tmp_path, preset=SMOKE, machine=EXACT)
    assert_same_weights(tmp_path, smoke_run)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in smoke_run.iterdir()}

    settings = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(settings | {"format_version": 2}))
    with pytest.raises(SynthGaitError, match="format version 2"):
        train_gaitxformer(*splits, tmp_path, preset=SMOKE, machine=EXACT)


def test_two_videos_under_one_key_are_not_confused(splits, tmp_path):
    train, validation = (rows.map(lambda _, n: {"key": f"clip{n}"}, with_indices=True) for rows in splits)
    for trainer in (train_stt, partial(train_gaitxformer, preset="frozen")):
        with pytest.raises(SynthGaitError, match="clip0 names two videos"):
            trainer(train, validation, tmp_path)


@pytest.mark.parametrize("step", [4, 6, 7, 11])
def test_a_resumed_run_equals_an_unbroken_one(splits, smoke_run, tmp_path, step):
    # States fall in mid-epoch, on an epoch's last step, and after its validation.
    machine = replace(EXACT, save_every=3)
    with interrupted(step, before_validation=step == 6):
        train_gaitxformer(*splits, tmp_path, preset=SMOKE, machine=machine)
    train_gaitxformer(*splits, tmp_path, preset=SMOKE, machine=machine)
    assert_same_weights(tmp_path, smoke_run)
    assert logged(tmp_path, "train/loss") == logged(smoke_run, "train/loss")


def test_a_stream_trains_as_its_rows_do(rendered, smoke_run, tmp_path):
    train_gaitxformer(*load_dataset(rendered, streaming=True).values(), tmp_path, preset=SMOKE, machine=EXACT)
    assert_same_weights(tmp_path, smoke_run)


def test_accumulation_and_checkpointing_change_nothing(splits, steady_run, tmp_path):
    train_gaitxformer(
        *splits, tmp_path, preset=STEADY, machine=replace(EXACT, accumulation=2, checkpoint_activations=True)
    )
    assert_same_course(tmp_path, steady_run)


def launch(processes, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = (
        f"-m torch.distributed.run --nproc-per-node {processes} --master-addr 127.0.0.1 --master-port {port}"
    )
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0", "NCCL_SOCKET_IFNAME": "lo"}
    command = [
        sys.executable,
        *options.split(),
        "-m",
        "tests.baselines.distributed_job",
        *map(str, arguments),
    ]
    return subprocess.run(command, timeout=600, env=os.environ | loopback, cwd=Path(__file__).parents[2])


def test_two_processes_equal_one_and_resume_after_a_kill(rendered, steady_run, tmp_path, splits):
    # The job trains under DDP, then under FSDP with a break, and is killed in the middle of a third run.
    assert launch(2, rendered, tmp_path, "cpu").returncode
    for kind in ("ddp", "fsdp"):
        assert_same_course(tmp_path / kind, steady_run)
    assert_same_weights(tmp_path / "fsdp", tmp_path / "fsdp-resumed")
    assert_same_weights(tmp_path / "ddp", tmp_path / "ddp-resumed")
    assert json.loads((tmp_path / "killed" / "run.json").read_text())["result"] is None
    train_gaitxformer(*splits, tmp_path / "killed", preset=STEADY, machine=EXACT)
    assert_same_course(tmp_path / "killed", steady_run)


@needs_gpu
def test_ddp_and_fsdp_on_gpus(rendered, steady_run, tmp_path):
    assert launch(min(2, torch.cuda.device_count()), rendered, tmp_path, "cuda").returncode
    for kind in ("ddp", "fsdp", "ddp-resumed", "fsdp-resumed"):
        assert_same_course(tmp_path / kind, steady_run)


@pytest.mark.parametrize(
    ("cpu", "precision"),
    [
        (True, "bf16"),
        pytest.param(False, "bf16", marks=needs_gpu),
        pytest.param(False, "fp16", marks=needs_gpu),
    ],
)
def test_mixed_precision_follows_float32(splits, steady_run, tmp_path, cpu, precision):
    machine = Machine(cpu, precision, checkpoint_activations=True, save_every=3)
    with interrupted(4):
        train_gaitxformer(*splits, tmp_path, preset=STEADY, machine=machine)
    train_gaitxformer(*splits, tmp_path, preset=STEADY, machine=machine)
    mixed, exact = logged(tmp_path, "train/loss"), logged(steady_run, "train/loss")
    assert mixed != exact and mixed == pytest.approx(exact, rel=0.1)


def test_missing_labels_teach_nothing(splits, tmp_path):
    scores = torch.ones(2, requires_grad=True)
    squared_errors(scores, torch.tensor([torch.nan, 0])).sum().backward()
    assert scores.grad.tolist() == [0, 2]

    train = splits[0].map(
        lambda row, n: {"arm_swing": None, "cadence": row["cadence"] if n % 2 else None}, with_indices=True
    )
    result = train_gaitxformer(
        train, splits[1], tmp_path, preset=with_schedule(SMOKE, epochs=1), machine=EXACT
    )
    estimate = GaitXFormer.from_pretrained(tmp_path).estimate(
        torch.zeros(1, 3, 8, 32, 32, dtype=torch.uint8)
    )[0]
    assert np.isfinite([result["validation"]["loss"], *estimate[:5]]).all() and np.isnan(estimate[5])


@pytest.fixture(scope="module")
def vjepa2(tmp_path_factory):
    tiny_vjepa2(folder := tmp_path_factory.mktemp("vjepa2"))
    return str(folder)


def shrunk(name, vjepa2):
    preset = PRESETS[name]
    model = replace(
        preset.model, num_frames=preset.model.num_frames // 8, height=32, width=32, decoder_layers=1
    )
    return with_schedule(
        replace(preset, model=model, encoder=vjepa2), epochs=2, batch_size=12, learning_rate=1e-3
    )


@pytest.mark.parametrize(
    "name", ["paper", "decoder-average", "decoder-transformer", "lora-16", "frozen", "data-25"]
)
def test_each_kind_of_preset_trains_what_it_says_and_exports_what_it_validated(
    name, splits, vjepa2, tmp_path
):
    preset = shrunk(name, vjepa2)
    with interrupted(1):
        train_gaitxformer(*splits, tmp_path, preset=preset, machine=replace(EXACT, save_every=1))
    result = train_gaitxformer(*splits, tmp_path, preset=preset, machine=EXACT)
    model, start = GaitXFormer.from_pretrained(tmp_path), GaitXFormer.from_vjepa2(vjepa2).encoder.state_dict()
    changed = {
        key for key, weight in model.encoder.state_dict().items() if not torch.equal(weight, start[key])
    }
    matrices = {key for key, weight in start.items() if weight.ndim == 2}
    assert changed == {"frozen": set(), "lora-16": matrices}.get(name, set(start))
    assert model.provenance["data"]["videos"] == (6 if name == "data-25" else 24)

    batch = next(iter(loader(splits[1], batch_size=6, num_frames=4, size=(32, 32))))
    errors = (model.estimate(batch["video"]) - batch["labels"].numpy()) / model.scale.deviation
    assert (errors**2).mean() == pytest.approx(result["validation"]["loss"], rel=1e-3)


def test_a_frozen_encoder_sees_each_clip_once(splits, vjepa2, tmp_path, monkeypatch):
    seen, forward = [], Encoder.forward
    monkeypatch.setattr(
        Encoder, "forward", lambda self, video: seen.append(len(video)) or forward(self, video)
    )
    for seed in (0, 1):
        preset = with_schedule(shrunk("frozen", vjepa2), seed=seed)
        train_gaitxformer(*splits, tmp_path / str(seed), preset=preset, machine=Machine(True, "bf16"))
    assert sum(seen) == 30


def test_shares_of_the_data_keep_walks_whole_and_are_nested(rows):
    half, most = (share_of(rows, share, 0) for share in (0.5, 0.8))
    assert (len(half), len(set(half["walk"])), len(most)) == (15, 5, 24) and set(half["key"]) < set(
        most["key"]
    )


def test_frame_targets_follow_the_clips_times_and_ignore_mirroring(rows, body):
    from gait2vid.motion import Motion

    joints = body.joints(Motion.from_arrays(rows[0]["smpl"].load()))
    sides = [0, 2, 1, 3, 5, 4, 6, 8, 7, 9, 11, 10, 12, 14, 13, 15, 17, 16, 19, 18, 21, 20, 23, 22]
    np.testing.assert_allclose(
        frame_signals(joints[:, sides] * [1, -1, 1], 30), frame_signals(joints, 30), atol=1e-9
    )

    targets = FrameTargets(rows)
    strikes = rows[0]["left_heel_strikes_s"][:1] + rows[0]["right_heel_strikes_s"][:1]
    at_strike, between, padding = targets(
        {"key": rows[:1]["key"], "times": torch.tensor([[strikes[0], np.mean(strikes), np.nan]])}
    )[0]
    ankles_apart = 5
    assert at_strike[ankles_apart] > 0 > between[ankles_apart] and padding.isnan().all()


def test_the_small_preset_learns_and_resumes_exactly(splits, tmp_path):
    small = PRESETS["small"]
    preset = with_schedule(
        replace(small, model=replace(small.model, num_frames=8, height=32, width=32)), epochs=5, batch_size=8
    )
    with interrupted(4):
        train_gaitxformer(splits[0], None, tmp_path / "resumed", preset=preset, machine=EXACT)
    for name in ("whole", "resumed"):
        train_gaitxformer(splits[0], None, tmp_path / name, preset=preset, machine=EXACT)
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")
    losses = list(logged(tmp_path / "whole", "train/loss").values())
    assert np.mean(losses[-3:]) < 0.9 * np.mean(losses[:3])
