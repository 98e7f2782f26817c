"""Fitting, depth rendering and the whole render pipeline, each beside its peer in one run.

    python benchmarks/gait2vid_speed.py WALK.c3d [MORE.c3d ...]

The depth peer needs OSMesa (`libosmesa6`) and `pip install pyrender`, then `pip install -U PyOpenGL`.
Times are CPU seconds of the whole process, the best of a few runs, with torch on one thread.
"""

import logging
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.spatial.transform import Rotation
from smplx.lbs import lbs

from gait2vid.backends.render import RenderBackend
from gait2vid.body import Body, load_body
from gait2vid.fitting import fit_markers, freedoms
from gait2vid.fitting.fit import pelvis_headings
from gait2vid.footage import stage
from gait2vid.generate import generate_dataset
from gait2vid.mocap.c3d import read_c3d
from gait2vid.mocap.landmarks import locate
from gait2vid.mocap.markers import Markers
from gait2vid.mocap.standardize import ReadOptions, standardize
from gait2vid.motion import FPS
from gait2vid.scene import VIDEO_FPS, Performance, Scene
from gait2vid.walks import read_walks
from synthgait_data import load_dataset
from synthgait_data.gait.skeleton import PARENTS
from synthgait_data.video import encode_video

T = TypeVar("T")
ADAM_STEPS = 3000


def timed(work: Callable[[], T], runs: int = 3) -> tuple[float, T]:
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def adam_fit(markers: Markers, body: Body, target_m: float, whole_mesh: bool) -> tuple[float, int]:
    """Adam through smplx until it is as close as ours. Gives the marker error and the steps taken.

    It has our first guess and free marker offsets too, and nothing holds it back but light priors: no limits,
    floor or smoothness. smplx is usually called on the `whole_mesh`; without that it skins only the markers.
    """
    markers = markers.resampled(FPS)
    tensor = partial(torch.tensor, dtype=torch.float32)
    count, mesh = len(markers.landmarks), slice(None if whole_mesh else 0)
    places = [locate(body, mark) for mark in markers.landmarks]
    points = tensor(np.concatenate([body.shaped_joints, places, body.shaped_vertices[mesh]]))
    segments = [*range(24), *(mark.segment for mark in markers.landmarks)]
    weights = torch.cat([torch.eye(24)[segments], tensor(body.weights[mesh])])
    regressor, no_pose_shapes = torch.eye(24, len(points)), torch.zeros(207, 3 * len(points))
    shapes = points[..., 1:].contiguous()
    rest = freedoms.to_poses(np.tile(freedoms.REST, (len(markers.positions), 1)))
    rest[:, 0] = Rotation.from_matrix(pelvis_headings(markers)).as_rotvec()
    start, targets = tensor(rest).flatten(1), tensor(markers.positions)
    seen, targets = targets[..., 0].isfinite(), targets.nan_to_num()
    poses, trans = start.clone(), tensor(markers.centre("pelvis") - body.shaped_joints[0, :, 0])
    betas, offsets = torch.zeros(1, 10), torch.zeros(count, 3)
    rates = ((poses, 0.03), (trans, 0.01), (betas, 0.05), (offsets, 0.001))
    optimizer = torch.optim.Adam([{"params": [value.requires_grad_()], "lr": rate} for value, rate in rates])
    for step in range(1, ADAM_STEPS + 1):  # noqa: B007
        template = points[..., 0] + torch.nn.functional.pad(offsets, (0, 0, 24, len(points) - 24 - count))
        constants = (template, shapes, no_pose_shapes, regressor, torch.tensor(PARENTS), weights)
        posed = lbs(betas.expand(len(poses), -1), poses, *constants)[0][:, 24 : 24 + count] + trans[:, None]
        distances = (posed - targets)[seen].norm(dim=-1)
        if distances.mean() <= target_m:
            break
        priors = 1e-4 * (poses - start).square().mean() + 0.1 * offsets.square().mean()
        optimizer.zero_grad()
        (distances.square().mean() + priors + 1e-6 * betas.square().mean()).backward()
        optimizer.step()
    return distances.mean().item(), step


def pyrender_depth(scene: Scene) -> Callable[[], np.ndarray]:
    os.environ["PYOPENGL_PLATFORM"] = "osmesa"
    import pyrender

    camera, ground = scene.camera, scene.ground
    renderer, world = pyrender.OffscreenRenderer(camera.width, camera.height), pyrender.Scene()
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = camera.rotation.T * [1, -1, -1], camera.position
    (focal, _, centre_x), (_, _, centre_y), _ = camera.intrinsics
    world.add(pyrender.IntrinsicsCamera(focal, focal, centre_x, centre_y, znear=0.5, zfar=100), pose=pose)
    corners = (
        np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * [ground.length_m, ground.width_m, 0] / 2
    )
    corners = Rotation.from_rotvec([0, 0, ground.heading]).apply(corners)
    corners += [ground.centre_x, ground.centre_y, 0]
    world.add(pyrender.Mesh([pyrender.Primitive(corners, indices=np.array([[0, 1, 2], [0, 2, 3]]))]))

    def render() -> np.ndarray:
        frames = []
        for vertices in scene.performance.vertices:
            node = world.add(
                pyrender.Mesh([pyrender.Primitive(vertices, indices=scene.performance.body.faces)])
            )
            frames.append(renderer.render(world, pyrender.RenderFlags.DEPTH_ONLY))
            world.remove_node(node)
        return np.stack(frames)

    return render


def compare_fitting(path: Path, body: Body) -> None:
    markers = standardize(read_c3d(path), path, ReadOptions()).stretches()[0]
    ours_s, fit = timed(lambda: fit_markers(markers, body))
    error_m, frames = fit.motion.fit_error_m or 0, len(fit.motion.poses)
    print(f"  fit of {frames} frames: {ours_s:.3f} s at {error_m * 1000:.1f} mm")
    for name, whole_mesh, runs in (("markers only", False, 3), ("whole mesh", True, 1)):
        adam_s, (adam_m, steps) = timed(partial(adam_fit, markers, body, error_m, whole_mesh), runs)
        reached = f"{steps} steps to {adam_m * 1000:.1f} mm"
        print(f"    Adam, {name}: {adam_s:.2f} s, {reached} ({adam_s / ours_s:.1f}x)")


def compare_depth(path: Path, body: Body) -> None:
    scene = stage(Performance.of(read_walks(path, body)[0].motion, body), "random", 0)
    ours_s, ours = timed(lambda: Scene(scene.performance, scene.camera, scene.ground).depth())
    peer_s, peer = timed(pyrender_depth(scene), 2)
    ours = np.where(np.isfinite(ours), ours, 0)
    inverse = np.divide(1, ours, out=np.zeros_like(ours), where=ours > 0)
    smooth = maximum_filter(inverse, (1, 3, 3)) - minimum_filter(inverse, (1, 3, 3)) < 0.02 * inverse
    apart_mm = np.abs(ours - peer)[smooth] * 1000
    print(f"  depth of {len(ours)} frames: {ours_s:.3f} s; pyrender {peer_s:.2f} s ({peer_s / ours_s:.1f}x)")
    print(
        f"    away from edges: {(apart_mm < 1).mean():.3%} within 1 mm, median {np.median(apart_mm):.3f} mm"
    )


def compare_pipeline(path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        outs = [f"{scratch}/{run}" for run in range(3)]
        remaining = iter(outs)
        whole_s, _ = timed(lambda: generate_dataset([path], next(remaining), backend=RenderBackend()))
        clips = [row["video"].frames() for row in load_dataset(outs[0], split="train")]
    encode_s, _ = timed(lambda: [encode_video(clip, fps=VIDEO_FPS, preset="medium") for clip in clips])
    print(
        f"  file to three clips: {whole_s:.2f} s; encoding {encode_s:.2f} s ({whole_s / encode_s:.2f}x of it)"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    print(platform.platform(), f"{os.cpu_count()} cores, torch {torch.__version__}, NumPy {np.__version__}")
    for file in map(Path, sys.argv[1:]):
        print(file.name)
        compare_fitting(file, load_body())
        compare_depth(file, load_body())
        compare_pipeline(file)
