"""Motions made from known parameters are turned into markers and fitted back."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gait2vid.fitting import fit_markers, freedoms
from gait2vid.fitting.points import STATE_SIZE, PosedRig, Rig
from gait2vid.kinematics import UPRIGHT
from gait2vid.mocap.landmarks import LANDMARKS
from gait2vid.mocap.markers import Markers
from gait2vid.parametric import Walker
from gait2vid.walks import Walk
from tests.gait2vid.recordings import PLUG_IN_GAIT, RATE, SCHREIBER, assert_labels, markers_of


def as_markers(paths, names=PLUG_IN_GAIT):
    return Markers(tuple(LANDMARKS[names[name]] for name in paths), np.stack(list(paths.values()), 1), RATE)


def joint_errors(body, fitted, truth):
    """Distances (T, 15) of the limb joints and the neck, which markers determine."""
    frames = min(len(fitted.poses), len(truth.poses)) - 1
    apart = body.joints(fitted)[:frames] - body.joints(truth)[:frames]
    return np.linalg.norm(apart[:, [1, 2, 4, 5, 7, 8, 10, 11, 12, 16, 17, 18, 19, 20, 21]], axis=-1)


@pytest.mark.parametrize("names", [PLUG_IN_GAIT, SCHREIBER])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_known_motion_is_fitted_back(body, names, seed):
    walker = Walker.draw(np.random.default_rng(seed))
    truth = walker.motion(body)
    paths = markers_of(truth, body, names, misplaced_m=0.004)
    noise = np.random.default_rng(seed)
    motion = fit_markers(
        as_markers({name: p + noise.normal(0, 0.0005, p.shape) for name, p in paths.items()}, names), body
    ).motion
    assert motion.fit_error_m < 0.004
    assert joint_errors(body, motion, truth).mean() < 0.01
    assert motion.betas[0] == pytest.approx(truth.betas[0], abs=0.3)
    assert_labels(Walk.of(motion, body).gait.labels, walker, loose=2)


def test_a_child_is_fitted(body):
    walker = Walker(cadence=135, step_length_mean=0.42, step_width_mean=0.08, betas=(-6,) + (0,) * 9)
    motion = fit_markers(as_markers(markers_of(walker.motion(body), body)), body).motion
    assert motion.betas[0] == pytest.approx(-6, abs=0.3)
    assert_labels(Walk.of(motion, body).gait.labels, walker, loose=1.5)


@pytest.mark.parametrize(("yaw", "offset"), [(1.0, (3, -8, 0)), (np.pi, (-40, 2, 0.7)), (-2.2, (0, 0, -1))])
def test_moving_the_markers_changes_no_label(body, walk, yaw, offset):
    paths = markers_of(walk.motion, body, misplaced_m=0.005)
    turned = {name: Rotation.from_rotvec([0, 0, yaw]).apply(p) + offset for name, p in paths.items()}
    here, there = (Walk.of(fit_markers(as_markers(p), body).motion, body) for p in (paths, turned))
    assert there.gait.labels == pytest.approx(here.gait.labels, abs=1e-5)
    assert body.vertices(there.motion)[..., 2].min() == pytest.approx(0, abs=0.006)


@pytest.mark.parametrize("frames", [200, 201, 202, 203])
def test_the_first_and_last_moments_survive(body, walk, frames):
    paths = {name: p[:frames] for name, p in markers_of(walk.motion, body).items()}
    motion = fit_markers(as_markers(paths), body).motion
    assert motion.duration_s == pytest.approx((frames - 1) / RATE)
    assert 0 <= motion.times[-1] - motion.duration_s + 1e-9 < 1 / 30
    for time_s in (0, motion.duration_s):
        fitted, truth = (body.joints(m.resampled(time_s, 1, 30))[0, [0, 7, 8]] for m in (motion, walk.motion))
        np.testing.assert_allclose(fitted, truth, atol=0.008)


def test_gaps_and_a_stray_marker_are_ridden_out(body, walk):
    paths = markers_of(walk.motion, body)
    paths["LKNE"][40:110] = paths["RHEE"][90:125] = np.nan
    paths["RTHI"][100:130] += [0.3, 0.2, 0]
    for points in paths.values():
        points[150:158] = np.nan
    errors = joint_errors(body, fit_markers(as_markers(paths), body).motion, walk.motion)
    assert errors.mean() < 0.006
    assert errors.max() < 0.04


def test_a_long_take_has_no_seam_between_windows(body):
    truth = Walker(steps=22).motion(body)
    errors = joint_errors(body, fit_markers(as_markers(markers_of(truth, body)), body).motion, truth)
    assert errors[295:305].max() <= 1.05 * errors[30:280].max() < 0.02


def test_derivatives_match_finite_differences(body):
    rng = np.random.default_rng(0)
    rig = Rig(body, list(LANDMARKS.values()))
    states, headings = rng.normal(0, 0.5, (2, STATE_SIZE)), np.tile(UPRIGHT, (2, 1, 1))
    posed, change, reshape = (
        PosedRig(rig, states, headings),
        rng.normal(0, 1e-6, STATE_SIZE),
        rng.normal(0, 1e-6, 10),
    )
    predicted = (posed.by_state(np.ones_like(posed.points)) @ change).reshape(
        2, -1, 3
    ) + posed.by_shape() @ reshape
    rig.betas += reshape
    np.testing.assert_allclose(
        PosedRig(rig, states + change, headings).points - posed.points, predicted, atol=1e-10
    )


def test_joints_stay_within_their_limits(body, walk):
    bent_backwards = walk.motion.resampled(0, 60, 30)
    bent_backwards.poses[20:40, 4, 0] = -0.7
    knee = fit_markers(as_markers(markers_of(bent_backwards, body)), body).motion.poses[:, 4, 0]
    assert np.degrees(knee.min()) > freedoms.DEGREES["knee"]["x"][2] - 3
