import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file
from scipy.spatial.transform import Rotation

from synthgait_baselines.pathology import generator_training, people
from synthgait_baselines.pathology.cycles import TERMS, fit_cycle, gait_phase
from synthgait_baselines.pathology.generator import CycleGenerator, PGcGAN
from synthgait_baselines.pathology.generator_training import partners, train_pgcgan
from synthgait_baselines.pathology.sequences import Walks, body_centred, in_world
from synthgait_baselines.pathology.structure import (
    Group,
    bone_drift_percent,
    compare,
    flexion_deg,
    foot_slide_m_s,
    groups_of,
)
from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.gait.kinect import JOINTS
from tests.pathology.skeletons import GAITS, kinect_joints


@given(yaw=st.floats(-3.2, 3.2), offset=st.floats(-20, 20))
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
def test_a_pose_is_free_of_heading_and_place_and_gives_the_walk_back(body, yaw, offset):
    joints = kinect_joints()
    moved = joints @ Rotation.from_rotvec([0, 0, yaw]).as_matrix().T + [offset, -offset, 0]
    pose = body_centred(moved)
    np.testing.assert_allclose(pose, body_centred(joints), atol=1e-4)
    back = in_world(torch.from_numpy(pose)).numpy()
    np.testing.assert_allclose(back[..., 1], joints[..., 0] - joints[0, 0, 0], atol=0.03)
    np.testing.assert_allclose(back[..., 2], joints[..., 2], atol=1e-5)


@pytest.mark.parametrize(("cadence", "steps"), [(50, 2), (110, 3), (150, 12)])
def test_the_cycle_has_the_walks_rate_and_phase(body, cadence, steps):
    pose = body_centred(kinect_joints(cadence, 0.6, steps))
    cycle = fit_cycle(pose, 30)
    assert cycle.strides_per_s == pytest.approx(cadence / 120, rel=0.03)
    assert (np.diff(gait_phase(pose, 30)) > 0).all()
    assert (cycle.pose[:, 14, 1] - cycle.pose[:, 18, 1]).argmax() in (30, 31, 0, 1, 2)


def test_the_measures_see_what_they_are_for(body):
    pose = body_centred(kinect_joints())
    assert foot_slide_m_s(pose) < 0.1 and bone_drift_percent(pose) < 0.01
    assert foot_slide_m_s(pose + np.eye(25)[0, :, None] * [0, 0.5, 0]) > 0.4
    assert bone_drift_percent(
        pose * (1 + 0.05 * (-1) ** np.arange(len(pose)))[:, None, None]
    ) == pytest.approx(5, abs=0.1)
    seated = np.zeros((25, 3))
    seated[[13, 14, 17, 18]] = [0, 0.4, 0], [0, 0.4, -0.4], [0, 0, -0.4], [0, 0, -0.8]
    np.testing.assert_allclose(flexion_deg(seated), [90, 0, 90, 0])


def test_a_generator_that_repeats_its_data_is_found_out(generator, skeletons):
    groups = groups_of(generator, Walks.read(load_dataset(skeletons, split="all")))
    one_of_each = {walk.gait: walk for walk in groups["training"].walks}
    results = compare(groups | {"synthetic": Group.of(3 * list(one_of_each.values()))})
    assert results["synthetic"]["r2_against_training"] > 0.97
    assert results["synthetic"]["spread_deg"] < 1e-4 < results["training"]["spread_deg"]
    assert results["synthetic"]["nearest_training_deg"] < 1e-2 < results["held out"]["nearest_training_deg"]


def test_samples_walk_as_their_gait_does(generator):
    for gait, step_m in GAITS.items():
        joints = generator.sample(gait, 20, frames=150)
        assert joints.shape == (20, 150, 25, 3) and joints.dtype == np.float32
        speed = np.median(joints[:, -1, 0, 1]) / (149 / 30)
        assert speed == pytest.approx(step_m * 104 / 60, rel=0.1)
        assert max(bone_drift_percent(body_centred(sequence)) for sequence in joints) < 0.01


def test_new_people_differ_in_size_and_pace_and_their_feet_stay_put(generator):
    def measures():
        poses = [body_centred(joints) for joints in generator.sample("striding", 200)]
        sizes = [np.linalg.norm(pose[0, 13] - pose[0, 12]) for pose in poses]
        rates = [fit_cycle(pose, 30).strides_per_s for pose in poses]
        slides = [foot_slide_m_s(pose) for pose in poses]
        return np.log(sizes).var(), np.log(rates).var(), np.percentile(slides, 80)

    size, rate, slide = measures()
    generator.generator.new_people = False
    plain_size, plain_rate, plain_slide = measures()
    assert np.sqrt([size - plain_size, rate - plain_rate]) == pytest.approx([0.05, 0.1], rel=0.25)
    assert slide < plain_slide + 0.04


def test_each_part_of_a_new_person_comes_from_its_own_donor():
    donors = people.Stride.of(torch.tensor([[[1.0], [2], [3]]]).expand(1, 3, CycleGenerator.SIZE))
    deviations = people.Stride.of(torch.ones(CycleGenerator.SIZE))
    person = people.new_person(donors, deviations, torch.zeros(1, people.NOISE))
    donor_of = dict(zip(JOINTS, person.series[0, TERMS - 1, 0].tolist(), strict=True))
    assert [donor_of[name] for name in ("spine_base", "left_foot", "head", "right_thumb")] == [1, 1, 2, 3]
    assert person.log_rate == 1 and person.log_lengths[0].tolist() == list(donor_of.values())[1:]


def test_a_new_spine_leans_as_one_piece_and_no_further_than_real_ones():
    donors = people.Stride.of(torch.zeros(2000, 3, CycleGenerator.SIZE))
    noise = torch.randn(2000, people.NOISE, generator=torch.Generator().manual_seed(0))
    posture = people.new_person(donors, people.Stride.of(torch.ones(CycleGenerator.SIZE)), noise).series[:, 0]
    low, high = (posture[..., JOINTS.index(name)] for name in ("spine_mid", "head"))
    assert torch.equal(low, high) and 0.5 < low.std() < 1


def test_each_drawn_sequence_gets_its_own_near_partner_of_its_class():
    real, classes = torch.tensor([[0.0], [10], [1], [11]]), torch.eye(2)[[0, 0, 1, 1]]
    assert partners(torch.tensor([[11.0], [9], [0], [2]]), real, classes)[:, 0].tolist() == [10, 0, 1, 11]


def test_a_sample_follows_from_its_seed_and_number(generator):
    ten = generator.sample("striding", 10, seed=3)
    np.testing.assert_allclose(generator.sample("striding", range(7, 9), seed=3), ten[7:9], atol=1e-4)
    assert np.abs(generator.sample("striding", 10, seed=4) - ten).max((1, 2, 3)).min() > 0.01


@pytest.mark.parametrize(("preset", "task"), [("default", "CycleTask"), ("paper", "AdversarialTask")])
def test_a_stopped_run_resumes_to_the_same_weights(skeletons, tmp_path, monkeypatch, preset, task):
    rows, kind = load_dataset(skeletons, split="train", streaming=True), getattr(generator_training, task)
    train_pgcgan(rows, tmp_path / "whole", preset=preset, epochs=2)
    loss, calls = kind.loss, []

    def stopping(*arguments):
        calls.append(None)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(kind, "loss", stopping)
    with pytest.raises(KeyboardInterrupt):
        train_pgcgan(rows, tmp_path / "stopped", preset=preset, epochs=2)
    train_pgcgan(rows, tmp_path / "stopped", preset=preset, epochs=2)
    assert len(calls) == 12 + 8
    whole, resumed = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "stopped"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert np.isfinite(PGcGAN.from_pretrained(tmp_path / "stopped").sample("striding", 2)).all()


def test_the_papers_two_networks_take_turns(skeletons):
    data = Walks.read(load_dataset(skeletons, split="train"))
    task = generator_training.AdversarialTask(data, "paper", generator_training.SCHEDULES["paper"])
    task.build()
    for learner in ("helper", "generator", "helper"):
        task.network.zero_grad()
        task.loss(task.network, {}).backward()
        assert {
            n.split(".")[0] for n, weight in task.network.named_parameters() if weight.grad is not None
        } == {learner}


def test_sample_writes_a_dataset_that_says_it_is_synthetic(run, trained, generator, tmp_path):
    assert run("sample", trained, "--out", tmp_path, "--count", 3, "--gait", "Shuffling", "--seed", 2)[0] == 0
    rows = load_dataset(tmp_path, split="train", gait="shuffling")
    assert list(rows["synthetic"]) == [True] * 3 and rows.info.license == "Ask first."
    np.testing.assert_array_equal(
        list(map(np.asarray, rows["joints"])), generator.sample("shuffling", 3, seed=2)
    )
    assert "shuffling-2-000001" in (tmp_path / "animations.html").read_text()
    assert "recorded" in run("train", "classifier", "--data", tmp_path, "--out", tmp_path / "run")[0]


@pytest.mark.parametrize(
    ("options", "cause"), [(("--gait", "limp"), "striding, shuffling"), (("--frames", 10**7), "30 to 1800")]
)
def test_a_mistake_in_sampling_writes_nothing(run, trained, tmp_path, options, cause):
    assert cause in run("sample", trained, "--out", tmp_path / "out", *options)[0]
    assert not (tmp_path / "out").exists()


def test_the_report(run, trained, skeletons, generator, tmp_path):
    code, out, _ = run("structure", trained, "--data", skeletons, "--out", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert code == 0 and results["trained_on"] == ["ann", "bob"] and "held out" in out
    assert results["synthetic"]["r2_against_training"] > 0.9
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 2
    with pytest.raises(SynthGaitError, match="from others"):
        groups_of(generator, Walks.read(load_dataset(skeletons, split="train")))
