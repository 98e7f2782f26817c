import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gait2vid.backends.depth import DepthBackend
from gait2vid.backends.render import RenderBackend
from gait2vid.camera import Camera
from gait2vid.generate import generate_dataset, plan_dataset, split_subjects
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.motion import Motion
from gait2vid.parametric import Walker
from gait2vid.planning import PAPER_SECONDS
from gait2vid.sources import find_sources
from gait2vid.walks import Walk
from synthgait_data import LABELS, SynthGaitError, load_dataset
from synthgait_data.torch import loader
from tests.gait2vid.recordings import LOWER_BODY, markers_of, write_bids, write_c3d
from tests.gait2vid.stand_ins import SIZE, files_of, save_walks
from tests.gait2vid.tiny_models import save_vace

SMALL = ("--size", *SIZE)


def test_a_sample_holds_what_it_takes_to_label_and_film_it_again(tmp_path, body):
    generate_dataset(
        save_walks(tmp_path / "in", body, 2), tmp_path / "out", backend=RenderBackend(), size=SIZE
    )
    rows = load_dataset(tmp_path / "out", split="all")
    for walk in set(rows["walk"]):
        views = {row["view"] for row in rows if row["walk"] == walk}
        assert views in ({"front", "side", "random"}, {"back", "side", "random"})
    for row in rows:
        motion = Motion.from_arrays(row["smpl"].load())
        assert Walk.of(motion, body).gait.labels == {name: row[name] for name in LABELS}
        filmed = motion.resampled(row["video_start_s"], row["num_frames"], row["video"].fps)
        pixels = Camera.from_json(row["camera"]).project(body.joints(filmed))[..., :2]
        np.testing.assert_allclose(row["arrays"].load()["joints_2d"], pixels, atol=1e-3)
        assert (row["backend"], row["body_model"]) == ("render", body.name)


@given(st.sets(st.text(min_size=1, max_size=6), min_size=2, max_size=60), st.integers(0, 99))
@settings(derandomize=True, deadline=None, max_examples=50)
def test_a_fifth_of_the_subjects_are_held_out(subjects, seed):
    splits = list(split_subjects(subjects, seed).values())
    assert "train" in splits and "validation" in splits
    assert abs(splits.count("validation") - len(subjects) / 5) < 1


def test_a_persons_visits_share_a_split_and_no_header_text_is_kept(run, tmp_path, body):
    for number, name in enumerate(["P01_S01_Gait_01", "P01_S02_FastGait_01", "P02_S01_Gait_01"]):
        markers = markers_of(Walker(steps=3, cadence=100 + number).motion(body), body, LOWER_BODY)
        named = {f"Jane Doe:{name}": track for name, track in markers.items()}
        write_c3d(tmp_path / f"{name}.c3d", named, note="Jane Doe")
    (tmp_path / "P03_S01_Gait_01.c3d").write_bytes(b"not motion capture")

    code, out, err = run("generate", tmp_path, "--backend", "render", "--out", tmp_path / "out", *SMALL)
    assert (code, out) == (0, f"{tmp_path / 'out'}: 9 videos\n")
    assert "skipped" in err and "P03_S01_Gait_01.c3d" in err and "assumed" not in err
    rows = load_dataset(tmp_path / "out", split="all")
    assert len({(row["subject"], row["split"]) for row in rows}) == len(set(rows["split"])) == 2
    assert {(row["task"], row["visit"]) for row in rows} == {("Gait", "S01"), ("FastGait", "S02")}
    assert not any(b"Jane" in data for data in files_of(tmp_path / "out").values())

    assert set(rows["arm_swing"]) == set(rows["stoop_posture_mean"]) == {None}
    labels = next(iter(loader(rows, batch_size=9)))["labels"]
    assert labels[:, :4].isfinite().all() and labels[:, 4:].isnan().all()


def test_the_seed_decides_everything_and_the_inputs_order_nothing(tmp_path, body):
    paths = sorted(save_walks(tmp_path / "in", body, 2).iterdir())
    for folder, inputs, seed in (("a", paths, 0), ("b", paths[::-1], 0), ("c", paths, 1)):
        generate_dataset(inputs, tmp_path / folder / "out", backend=RenderBackend(), size=SIZE, seed=seed)
    assert files_of(tmp_path / "a") == files_of(tmp_path / "b")
    first, other = (load_dataset(tmp_path / folder / "out", split="all", view="side") for folder in "ac")
    assert set(first["prompt"]).isdisjoint(other["prompt"])
    assert list(first["subject"]) == list(other["subject"])
    assert not any(camera in list(other["camera"]) for camera in first["camera"])
    assert set(first["key"]).isdisjoint(other["key"]) and list(first["walk"]) == list(other["walk"])


def test_samples_that_are_stored_under_bare_keys_are_not_made_again(tmp_path, body, monkeypatch):
    job = {"inputs": save_walks(tmp_path / "in", body, 1), "out": tmp_path / "out", "backend": DepthBackend()}
    with monkeypatch.context() as patch:
        patch.setattr("gait2vid.generate.key_ending", lambda job: "")
        generate_dataset(**job, size=SIZE)
    stored = files_of(tmp_path / "out")
    assert generate_dataset(**job, size=SIZE) == 3
    assert files_of(tmp_path / "out") == stored


def test_one_person_spelled_in_several_ways_is_one_subject(tmp_path):
    for name in ("P03_S01_Gait_01", "p3_walk", "P_003 fast", "P30_walk"):
        (tmp_path / f"{name}.c3d").write_text(name)
    subjects = [source.origin.subject for source in find_sources(tmp_path, ReadOptions(), None).usable]
    assert sorted(subjects) == ["P03", "P03", "P03", "p30"]


def test_a_corrected_channels_file_is_another_job(tmp_path, body):
    path = write_bids(tmp_path / "in/a_motion.tsv", markers_of(Walker(steps=3).motion(body), body), 90)
    generate_dataset(path, tmp_path / "out", backend=DepthBackend(), size=SIZE)
    channels = tmp_path / "in/a_channels.tsv"
    channels.write_text(channels.read_text().replace("\t90", "\t100"))
    with pytest.raises(SynthGaitError, match=r"other settings \(inputs"):
        generate_dataset(path, tmp_path / "out", backend=DepthBackend(), size=SIZE)


def test_a_copied_file_is_used_once(tmp_path, body, caplog):
    walks = save_walks(tmp_path / "in", body, 1)
    (walks / "s777.npz").write_bytes((walks / "s000.npz").read_bytes())
    assert generate_dataset(walks, tmp_path / "out", backend=DepthBackend(), size=SIZE) == 3
    assert "s777.npz: it is a copy of" in caplog.text


def test_a_fitted_motion_remembers_who_walked_and_is_no_second_walk(run, tmp_path, body):
    raw, motions = tmp_path / "raw", tmp_path / "raw/motions"
    for number, visit in enumerate(["HOA001/M0", "HOA001/M6"]):
        write_c3d(raw / visit / "gait/gait01.c3d", markers_of(Walker(steps=3 + number).motion(body), body))
    assert run("fit", raw / "HOA001", "--out", motions)[0] == 0
    assert len(plan_dataset(raw).videos) == 6
    generate_dataset(motions, tmp_path / "out", backend=DepthBackend(), size=SIZE)
    rows = load_dataset(tmp_path / "out", split="all")
    assert {(row["subject"], row["visit"]) for row in rows} == {("HOA001", "M0"), ("HOA001", "M6")}


def test_a_folder_with_other_files_is_left_alone(run, tmp_path, body):
    walks = save_walks(tmp_path / "in", body, 1)
    before = files_of(tmp_path)
    assert "holds other files" in run("generate", walks, "--backend", "render", "--out", walks)[0]
    assert files_of(tmp_path) == before


def test_the_default_backend_never_falls_back_to_rendering(run, tmp_path, body, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (
        "--backend render"
        in run("generate", save_walks(tmp_path / "in", body, 1), "--out", tmp_path / "out")[0]
    )
    assert not (tmp_path / "out").exists()


def test_the_command_runs_the_real_pipeline_class(run, tmp_path, body):
    model, walks = save_vace(tmp_path / "tiny"), save_walks(tmp_path / "in", body, 1)
    options = ("--model", model, "--device", "cpu", "--steps", 1, "--no-curate", "--size", 32, 16)
    assert run("generate", walks, "--out", tmp_path / "out", "--prompt", "a {red} coat", *options)[0] == 0
    (row,) = load_dataset(tmp_path / "out", split="train", view="side")
    assert (row["backend"], row["backend_settings"]["model"], row["prompt"]) == (
        "vace",
        "tiny",
        "a {red} coat",
    )
    assert len(row["video"].frames()) == len(row["arrays"].load()["joints_2d"]) == row["num_frames"]
    assert str(tmp_path) not in json.dumps(row["backend_settings"])


def test_exported_depth_shows_the_walker_nearer_than_what_is_behind(tmp_path, body):
    generate_dataset(save_walks(tmp_path / "in", body, 1), tmp_path / "out", backend=DepthBackend())
    (row,) = load_dataset(tmp_path / "out", split="train", view="side")
    frames = row["video"].frames([0, -1]).astype(int)
    x, y = row["arrays"].load()["joints_2d"][0, 0].astype(int)
    assert np.ptp(frames, axis=-1).max() <= 1
    assert frames[0, y, x, 0] > frames[1, y, x, 0] + 10


def test_a_dry_run_plans_what_is_then_made(run, tmp_path, body):
    walks = save_walks(tmp_path / "in", body, 2)
    code, out, _ = run("generate", walks, "--dry-run", "--out", tmp_path / "out")
    assert code == 0 and "6 videos of 2 walks" in out and "GPU-hours: about" in out
    assert not (tmp_path / "out").exists()
    generate_dataset(walks, tmp_path / "out", backend=DepthBackend(), size=SIZE)
    made = [
        (row["split"], row["view"], row["num_frames"]) for row in load_dataset(tmp_path / "out", split="all")
    ]
    assert sorted(made) == sorted((v.split, v.view, v.frames) for v in plan_dataset(walks).videos)


def test_full_clips_are_planned_at_the_papers_cost(tmp_path, body):
    plan = plan_dataset(save_walks(tmp_path / "in", body, 1, steps=12))
    assert plan.gpu_hours == pytest.approx(3 * PAPER_SECONDS / 3600)
    assert plan.disk_bytes == 3 * 6_500_000


@pytest.mark.parametrize(("size", "advice"), [((831, 480), "832×480"), ((8, 8), "16 to 2048")])
def test_a_size_that_cannot_be_encoded_is_refused_before_any_work(tmp_path, size, advice):
    with pytest.raises(SynthGaitError, match=advice):
        generate_dataset(tmp_path / "absent.c3d", tmp_path / "out", backend=RenderBackend(), size=size)
