import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gait2vid.backends.render import RenderBackend
from gait2vid.camera import Camera, draw_camera, draw_views
from gait2vid.parametric import Walker
from gait2vid.scene import Ground, Performance, Scene


@pytest.fixture(scope="module")
def performance(body):
    return Performance.of(Walker(steps=3, heading_deg=40).motion(body), body)


def staged(performance, view, seed, frames=slice(None)):
    rng = np.random.default_rng(seed)
    camera = draw_camera(view, performance.heading, performance.vertices.reshape(-1, 3), rng)
    part = Performance(performance.body, performance.vertices[frames], performance.joints[frames], 0)
    return Scene(part, camera, Ground.draw(performance, rng))


@pytest.mark.parametrize(("steps", "frames", "start_s"), [(3, 35, 0), (14, 81, 25 / 16)])
def test_video_runs_at_true_speed(body, steps, frames, start_s):
    walker = Walker(steps=steps, heading_deg=180)
    filmed = Performance.of(walker.motion(body), body)
    assert (len(filmed.vertices), filmed.start_s) == (frames, start_s)
    np.testing.assert_allclose(-np.diff(filmed.joints[:, 0, 0]) * 16, walker.walking_speed, atol=1e-3)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32), place=st.integers(0, 2))
def test_cameras_follow_the_paper_and_see_the_whole_walker(performance, seed, place):
    view = draw_views(np.random.default_rng(seed))[place]
    scene = staged(performance, view, seed)
    assert scene.boxes.min() > 0
    assert (scene.boxes[:, 2:] < [832, 480]).all()
    assert (
        np.max(np.ptp(scene.boxes.reshape(-1, 2), axis=0) / [832, 480]) > 0.7
    )  # and no further off than needed
    assert scene.camera.position[2] > 0.39
    right, _, ahead = scene.camera.rotation
    assert -5 <= np.degrees(np.arcsin(-ahead[2])) <= 45
    assert right[2] == pytest.approx(0)
    along_walk = ahead[:2] @ [np.cos(np.radians(40)), np.sin(np.radians(40))] / np.linalg.norm(ahead[:2])
    if view != "random":
        assert along_walk == pytest.approx({"front": -1, "back": 1, "side": 0}[view], abs=0.02)


def test_the_picture_is_not_mirrored(performance):
    joints = staged(performance, "front", 0).joints_2d
    assert (joints[:, 16, 0] > joints[:, 17, 0]).all()  # someone who faces us has their left on our right
    assert (joints[:, 15, 1] < joints[:, 7, 1]).all()


@pytest.mark.parametrize("view", ["front", "side", "random"])
def test_depth_equals_ray_casting(performance, view):
    scene = staged(performance, view, 3, [12])
    camera, depth = scene.camera, scene.depth()[0]
    a, b, c = (scene.performance.vertices[0] - camera.position)[performance.body.faces.T]
    left, top, right, bottom = scene.boxes[0].astype(int)
    hits = 0
    for x, y in np.random.default_rng(0).integers([left, top], [right, bottom], (60, 2)):
        ray = camera.rotation.T @ np.linalg.solve(camera.intrinsics, [x + 0.5, y + 0.5, 1])
        u, v, distance = np.linalg.solve(
            np.stack([b - a, c - a, -np.broadcast_to(ray, a.shape)], -1), -a[..., None]
        )[..., 0].T
        inside = (u >= 0) & (v >= 0) & (u + v <= 1)
        if inside.any():
            hits += 1
            assert depth[y, x] == pytest.approx(distance[inside].min(), abs=1e-3)
        elif np.isfinite(depth[y, x]):
            assert (camera.position + depth[y, x] * ray)[2] == pytest.approx(0, abs=1e-3)
    assert 10 < hits < 60
    assert np.isfinite(depth[bottom + 2, (left + right) // 2])  # there is ground under the walker


@pytest.mark.parametrize("view", ["back", "side"])
def test_rendered_pixels_agree_with_depth_and_joints(performance, view):
    scene = staged(performance, view, 1, [0, 30])
    frames = RenderBackend().frames(scene, "a park", 5)
    assert (frames.shape, frames.dtype) == ((2, 480, 832, 3), np.uint8)
    floor = scene.ground.trace(scene.camera)[0]
    body_pixels = scene.depth() < floor - 1e-3
    changed = (frames[0] != frames[1]).any(-1)
    assert changed[body_pixels[0] ^ body_pixels[1]].mean() > 0.99
    assert changed.mean() < 0.2  # the surroundings stand still
    for mask, joints in zip(body_pixels, scene.joints_2d.astype(int), strict=True):
        assert mask[joints[:, 1], joints[:, 0]].all()


def test_the_look_is_seeded_by_seed_and_prompt(performance):
    scene = staged(performance, "side", 0, [0])
    first, again, reseeded, reworded = (
        RenderBackend().frames(scene, *inputs) for inputs in (("a", 1), ("a", 1), ("a", 2), ("b", 1))
    )
    assert (first == again).all()
    assert (first != reseeded).mean() > 0.5
    assert (first != reworded).mean() > 0.5


def test_a_camera_survives_json(performance):
    scene = staged(performance, "random", 0)
    restored = Camera.from_json(scene.camera.to_json())
    np.testing.assert_allclose(restored.project(performance.joints)[..., :2], scene.joints_2d, atol=1e-3)
