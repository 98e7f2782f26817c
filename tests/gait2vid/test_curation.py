import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import affine_transform, gaussian_filter

from gait2vid.curation import SCORES, Curator, Limits, VitPose, pose
from gait2vid.curation.drift import measure_drift
from gait2vid.curation.fidelity import SMPL_LIMB_JOINTS, mean_over_walks, measure_fidelity
from gait2vid.curation.report import fidelity_report
from gait2vid.footage import stage
from gait2vid.generate import generate_dataset
from gait2vid.pretrained import ModelError
from gait2vid.scene import Performance
from synthgait_data import load_dataset, verify_dataset
from synthgait_data.errors import SynthGaitError
from tests.gait2vid.stand_ins import DotReader, Marked, Unreliable, files_of, save_walks
from tests.gait2vid.tiny_models import save_pose_model

SIZE = (416, 240)
CURATOR = Curator(DotReader())


@pytest.fixture(scope="module", params=["front", "side", "random"])
def clip(request, body, walk):
    scene = stage(Performance.of(walk.motion, body), request.param, seed=1, size=SIZE)
    return Marked().frames(scene, "", 1), scene.joints_2d[:, SMPL_LIMB_JOINTS], scene.boxes


def faults(frames, joints, boxes):
    return {fault.split()[0] for fault in Limits().broken_by(CURATOR.score(frames, joints, boxes))}


def warped(picture, zoom=1.0, shift=(0, 0), order=1):
    """`picture` (H, W, 3) zoomed about its centre, and moved right and down by `shift`."""
    centre = np.array([*picture.shape[:2], 0]) / 2
    scale = np.array([1 / zoom, 1 / zoom, 1])
    offset = centre - scale * (centre + np.array([shift[1], shift[0], 0]))
    return affine_transform(picture, scale, offset, order=order, mode="reflect")


def test_a_good_clip_passes(clip):
    assert faults(*clip) == set()


def test_a_mirrored_clip_fails(clip):
    frames, joints, boxes = clip
    assert faults(frames[:, :, ::-1], joints, boxes)
    # A trained estimator names the sides by looks, so it would call the mirrored left leg the right.
    assert faults(frames[:, :, ::-1], joints.reshape(-1, 6, 2, 2)[:, :, ::-1].reshape(-1, 12, 2), boxes)


def test_a_shifted_clip_fails(clip):
    frames, joints, boxes = clip
    tenth = round(0.1 * (boxes[:, 3] - boxes[:, 1]).mean())
    assert "pose_error" in faults(np.roll(frames, tenth, axis=2), joints, boxes)


def test_a_late_clip_fails(clip):
    frames, joints, boxes = clip
    assert "step_agreement" in faults(frames[:-4], joints[4:], boxes[4:])


def test_a_frozen_clip_fails(clip):
    frames, joints, boxes = clip
    assert "step_agreement" in faults(frames[[len(frames) // 2] * len(frames)], joints, boxes)


def test_a_clip_of_nobody_fails(clip):
    frames, joints, boxes = clip
    assert "pose_confidence" in faults(np.full_like(frames, 90), joints, boxes)


def test_a_drifting_background_fails_though_the_walker_is_right(clip):
    frames, joints, boxes = clip
    drifting = np.stack([np.roll(frame, t // 2, axis=1) for t, frame in enumerate(frames)])
    for moved, frame, (left, top, right, bottom) in zip(drifting, frames, boxes.astype(int), strict=True):
        moved[top:bottom, left : right + len(frames) // 2] = frame[
            top:bottom, left : right + len(frames) // 2
        ]
    assert faults(drifting, joints, boxes) == {"camera_drift"}


@pytest.mark.parametrize(
    ("zoom", "shift", "percent"),
    [(1, (0, 0), 0), (1, (12, -5), 13 / 4.16), (1.08, (0, 0), 0.08 * 240.1 / 4.16)],
)
def test_drift_is_measured_through_noise_and_changing_light(zoom, shift, percent):
    rng = np.random.default_rng(0)
    picture = gaussian_filter(rng.normal(110, 120, (240, 416, 3)), (2, 2, 0))
    frames = np.stack(
        [
            warped(picture, 1 + (zoom - 1) * t, np.multiply(shift, t)) * (1 + 0.3 * t)
            for t in np.linspace(0, 1, 17)
        ]
    )
    frames[:, :50, :100] = rng.uniform(0, 255, (17, 50, 100, 1))  # leaves in the wind
    frames = np.clip(frames + rng.normal(0, 3, frames.shape), 0, 255).astype(np.uint8)
    assert measure_drift(frames, np.tile([180, 40, 230, 200], (17, 1))) == pytest.approx(percent, abs=0.25)


def test_a_blank_background_gives_no_drift_figure():
    assert measure_drift(np.full((9, 120, 200, 3), 90, np.uint8), np.tile([0, 0, 5, 5], (9, 1))) is None


def test_the_measures_have_known_answers():
    expected = np.zeros((2, 12, 2))
    expected[:, 8:10, 1], expected[:, 10:12, 1] = 50, 100  # straight legs
    found = expected.copy()
    found[1, 10] = [50, 50]  # in the second frame the left shank is level
    scores = measure_fidelity(found, expected, np.tile([0, 0, 80, 200], (2, 1)))
    percent = np.hypot(50, 50) / 2
    assert scores["pose_error"] == pytest.approx(percent / 24)
    assert scores["lower_body_error"] == pytest.approx(percent / 12)
    assert scores["velocity_error"] == pytest.approx(percent / 6)
    assert scores["knee_angle_error"] == pytest.approx(90 / 4)


def test_a_score_that_is_not_a_number_fails():
    assert len(Limits().broken_by(dict.fromkeys(SCORES, np.nan))) == len(SCORES)


def test_intervals_draw_a_walks_views_together():
    scores = np.random.default_rng(0).normal(3, 1, 100)
    mean, low, high = mean_over_walks(np.repeat(scores, 3), np.repeat(np.arange(100), 3), draws=2000)
    assert mean == pytest.approx(scores.mean())
    assert high - low == pytest.approx(2 * 1.96 * scores.std() / 10, rel=0.1)
    assert mean_over_walks([1, 2], ["a", "a"]) == (1.5, None, None)


def test_the_pose_models_heatmaps_land_on_the_right_pixels(tmp_path, monkeypatch):
    estimator = VitPose(save_pose_model(tmp_path))
    frames = np.zeros((18, 120, 200, 3), np.uint8)
    boxes = np.array([[30 + 4 * t, 10, 80 + 4 * t, 110] for t in range(18)], float)
    for t, frame in enumerate(frames):
        frame[70:74, 40 + 5 * t : 44 + 5 * t] = 255
    assert np.isfinite(estimator.joints(frames, boxes)).all()

    # In place of trained weights: COCO's left ankle is wherever the crop is bright.
    network = pose._load(estimator.model)[1]
    forward = network.forward

    def bright_spot(pixels, **options):
        output = forward(pixels, **options)
        spot = torch.nn.functional.avg_pool2d(pixels[:, 0] - pixels.min(), 4)
        output.heatmaps = torch.zeros_like(output.heatmaps)
        output.heatmaps[:, 15] = spot / spot.max()
        return output

    monkeypatch.setattr(network, "forward", bright_spot)
    ankle = estimator.joints(frames, boxes)[:, SMPL_LIMB_JOINTS.index(7)]
    assert np.abs(ankle[:, :2] - [[42 + 5 * t, 72] for t in range(18)]).max() < 0.7
    assert (ankle[:, 2] > 0.9).all()


def test_a_missing_pose_model_stops_the_job_before_it_writes(tmp_path, body):
    with pytest.raises(ModelError, match="--no-curate"):
        curator = Curator(VitPose(str(tmp_path)))
        generate_dataset(
            save_walks(tmp_path / "in", body, 1), tmp_path / "out", backend=Marked(), curation=curator
        )
    assert not (tmp_path / "out").exists()


def test_rejected_clips_are_retried_logged_and_never_made_twice(tmp_path, body, monkeypatch):
    walks = save_walks(tmp_path / "in", body, 2)

    def run(folder, attempts):
        curator = replace(CURATOR, attempts=attempts)
        return generate_dataset(
            walks, tmp_path / folder, backend=Unreliable(), curation=curator, size=(320, 192)
        )

    assert run("a/out", attempts=20) == 6
    rows = load_dataset(tmp_path / "a/out", split="all")
    log = [json.loads(line) for line in (tmp_path / "a/out/rejected.jsonl").read_text().splitlines()]
    assert all(row["seed"] % 2 == 0 and row["step_agreement"] > 0.9 for row in rows)
    assert all(entry["seed"] % 2 and "step_agreement" in " ".join(entry["reasons"]) for entry in log)
    assert 0 < len(log) == sum(rows["rejected_before"])
    assert not verify_dataset(tmp_path / "a/out").problems
    mean, low, high = fidelity_report(rows)["pose_error"]
    assert low <= mean == pytest.approx(np.mean(rows["pose_error"])) and mean <= high

    seeds, frames = [], Unreliable.frames
    monkeypatch.setattr(Unreliable, "frames", lambda *args: seeds.append(args[-1]) or frames(*args))
    assert run("b/out", attempts=1) == list(rows["rejected_before"]).count(0) < 6
    assert run("b/out", attempts=20) == 6
    assert len(seeds) == len(set(seeds)) == 6 + len(log)
    assert files_of(tmp_path / "b/out") == files_of(tmp_path / "a/out")


def test_a_job_that_keeps_nothing_stops_early_and_leaves_no_folder(tmp_path, body, caplog):
    curator = Curator(DotReader(), Limits(pose_error=0), attempts=1)
    with pytest.raises(SynthGaitError, match="10 videos in a row"):
        generate_dataset(
            save_walks(tmp_path / "in", body, 4),
            tmp_path / "out",
            backend=Marked(),
            curation=curator,
            size=(64, 48),
        )
    assert caplog.text.count("curation rejected all") == 10
    assert not (tmp_path / "out").exists()
