"""The label code, on model walks whose labels are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.spatial.transform import Rotation

from gait2vid.parametric import Walker
from gait2vid.walks import Walk
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.bouts import find_walks
from synthgait_data.gait.labels import NotAWalkError, measure_gait
from synthgait_data.gait.skeleton import WRISTS, Joint
from synthgait_data.gait.strikes import find_heel_strikes
from tests.gait2vid.recordings import assert_labels, moved

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def joints(body):
    return body.joints(Walker().motion(body))


def along_path(joints, heading_at):
    """Bend a walk along +x, so that it faces `heading_at(distance)` radians."""
    distance = joints[:, 0, 0]
    headings = heading_at(distance)
    steps = np.diff(distance, prepend=distance[0])[:, None]
    path = np.cumsum(steps * np.stack([np.cos(headings), np.sin(headings), 0 * headings], axis=1), axis=0)
    turns = Rotation.from_rotvec(headings[:, None] * [0, 0, 1]).as_matrix()
    return (joints - distance[:, None, None] * [1, 0, 0]) @ turns.swapaxes(1, 2) + path[:, None]


@quick
@given(seed=st.integers(0, 2**32))
def test_a_model_walk_gives_its_own_labels_and_strikes(body, seed):
    walker = Walker.draw(np.random.default_rng(seed))
    gait = Walk.of(walker.motion(body), body).gait
    assert_labels(gait.labels, walker)
    np.testing.assert_allclose(gait.strikes.left_s, walker.heel_strikes_s[::2], atol=0.035)
    np.testing.assert_allclose(gait.strikes.right_s, walker.heel_strikes_s[1::2], atol=0.035)


@pytest.mark.parametrize(("cadence", "step"), [(40, 0.35), (48, 0.48), (158, 0.72), (180, 0.5), (120, 0.15)])
def test_very_slow_fast_and_short_steps(body, cadence, step):
    walker = Walker(cadence=cadence, step_length_mean=step)
    gait = Walk.of(walker.motion(body), body).gait
    assert len(gait.strikes) == walker.steps + 1
    assert_labels(gait.labels, walker, loose=1.5)


@quick
@given(yaw=st.floats(-7, 7), offset=st.tuples(*[st.floats(-500, 500)] * 3))
def test_yaw_and_offset_change_no_label(body, walk, yaw, offset):
    elsewhere = Walk.of(moved(walk.motion, body, yaw, offset), body)
    assert elsewhere.gait.labels == pytest.approx(walk.gait.labels, abs=1e-6)


def test_strikes_fall_between_frames(joints):
    intervals = np.diff(find_heel_strikes(joints, 30).times_s)
    np.testing.assert_allclose(intervals, 60 / 110, atol=0.012)  # whole frames would give 0.533 and 0.567


@pytest.mark.parametrize("first", range(0, 34, 3))
def test_strikes_near_the_ends_of_a_clip(joints, first):
    whole = find_heel_strikes(joints, 30).times_s
    last = first + 60 + first % 7
    found = find_heel_strikes(joints[first : last + 1], 30).times_s + first / 30
    inside = whole[(whole > first / 30 + 0.04) & (whole < last / 30 - 0.01)]
    assert all(np.abs(found - time).min() < 0.02 for time in inside)
    assert all(np.abs(whole - time).min() < 0.04 for time in found)


def test_unmeasured_parts_give_no_labels(joints):
    labels = measure_gait(joints, 30, has_trunk=False, has_arms=False).labels
    assert_labels(labels, Walker(), without=("stoop_posture_mean", "arm_swing"))


def test_a_treadmill_gives_no_speed_or_step_length(joints):
    belt = np.arange(len(joints))[:, None, None] / 30 * [Walker().walking_speed, 0, 0]
    gait = measure_gait(joints - belt, 30)
    assert gait.path == "treadmill"
    assert_labels(gait.labels, Walker(), without=("walking_speed", "step_length_mean"))


def test_a_circle_gives_only_cadence(joints):
    circle = along_path(joints, lambda distance: distance / 2)
    assert find_walks(circle, 30) == [(0, len(circle) - 1)]
    gait = measure_gait(circle, 30)
    assert gait.path == "turning"
    assert gait.labels["cadence"] == pytest.approx(110, abs=1)
    assert list(gait.labels.values())[1:] == [None] * 5


def test_a_take_there_and_back_is_cut_into_two_straight_walks(body):
    walker = Walker(steps=24)
    take = along_path(body.joints(walker.motion(body)), lambda x: np.interp(x, [7, 9.5], [0, np.pi]))
    spans = find_walks(take, 30)
    assert len(spans) == 2
    for first, last in spans:
        gait = measure_gait(take[first : last + 1], 30)
        assert len(gait.strikes) >= 9
        assert_labels(gait.labels, walker, loose=3)


def test_a_pause_is_no_slow_step(joints):
    paused = np.concatenate([joints[:82], np.repeat(joints[82:83], 90, axis=0), joints[82:]])
    spans = find_walks(paused, 30)
    assert len(spans) == 2
    for first, last in spans:
        assert measure_gait(paused[first : last + 1], 30).labels["cadence"] == pytest.approx(110, abs=1)


def test_a_foot_that_is_held_high_and_lands_late_is_not_on_stairs(joints):
    gait, lifted, times = measure_gait(joints, 30), joints.copy(), np.arange(len(joints)) / 30
    for strike_s in gait.strikes.right_s[:-1]:
        lift = (
            0.3
            * np.clip((times - strike_s + 0.4) / 0.2, 0, 1)
            * np.clip((strike_s + 0.42 - times) / 0.1, 0, 1)
        )
        lifted[:, [Joint.RIGHT_ANKLE, Joint.RIGHT_FOOT], 2] += lift[:, None]
    assert measure_gait(lifted, 30).labels["cadence"] == pytest.approx(gait.labels["cadence"], rel=0.03)
    assert find_walks(lifted, 30) == find_walks(joints, 30)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda j: np.repeat(j[:1], 60, axis=0), "no steps"),
        (lambda j: j[:32], "too short"),
        (lambda j: j[::-1], "backwards"),
        (lambda j: j + 0.2 * j[:, :1, :1] * [0, 0, 1], "not level"),
        (lambda j: j - 2.5 * (j[:, :1] - j[:, :1].mean(0)) * [0, 0, 1] * np.eye(24)[0, :, None], "running"),
    ],
)
def test_what_is_not_a_walk_is_refused(joints, spoil, cause):
    with pytest.raises(NotAWalkError, match=cause):
        measure_gait(spoil(joints), 30)


def test_wrong_arrays_are_refused(joints):
    with pytest.raises(SynthGaitError, match="shape"):
        measure_gait(joints[:, :17], 30)
    with pytest.raises(SynthGaitError, match="finite"):
        measure_gait(joints * np.nan, 30)


def test_the_model_refuses_steps_that_its_legs_cannot_take(body):
    with pytest.raises(SynthGaitError, match="too short"):
        replace(Walker(), step_length_mean=1.6).motion(body)


@pytest.mark.parametrize("steps", [2, 3, 8])
@pytest.mark.parametrize(("degrees", "path"), [(12, "straight"), (28, "turning"), (-60, "turning")])
def test_a_turn_is_seen_however_few_the_steps(body, steps, degrees, path):
    walker = Walker(steps=steps)
    per_metre = np.radians(degrees) / (steps * walker.step_length_mean)
    bent = along_path(body.joints(walker.motion(body)), lambda distance: distance * per_metre)
    assert measure_gait(bent, 30).path == path


def test_a_limps_long_step_is_no_pause(body):
    walker = Walker(steps=5)
    joints = body.joints(walker.motion(body))
    limping_s = 0.3 + np.cumsum([0, 0.5, 1.1, 0.5, 1.1, 0.5])
    clock = PchipInterpolator(np.r_[0, limping_s, 4.3], np.r_[0, walker.heel_strikes_s, 6 * 60 / 110])
    limp = CubicSpline(np.arange(len(joints)) / 30, joints)(clock(np.arange(130) / 30))
    assert find_walks(limp, 30) == [(0, 129)]
    assert measure_gait(limp, 30).labels["cadence"] == pytest.approx(5 / 3.7 * 60, rel=0.02)


def test_what_the_arms_do_before_the_walk_is_no_arm_swing(joints):
    waving = joints.copy()
    waving[:4, WRISTS, 0] += 0.5
    assert measure_gait(waving, 30).labels["arm_swing"] == pytest.approx(Walker().arm_swing, abs=0.01)
