import pickle
import sys
import types
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import smplx
import torch
from scipy.spatial.transform import Rotation
from smplx.utils import Struct

from gait2vid.body import load_body
from gait2vid.body.model import at_shape
from gait2vid.motion import Motion
from gait2vid.parametric import Walker
from gait2vid.walks import read_walks
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.skeleton import Joint
from tests.gait2vid.recordings import assert_labels, markers_of, moved, write_c3d


@pytest.fixture(scope="module")
def smpl_arrays(built_bodies):
    """Another body than the built-in one, with pose-dependent shapes and 300 coefficients, as SMPL has."""
    arrays = dict(np.load(next(built_bodies.iterdir())))
    rng = np.random.default_rng(0)
    arrays["v_template"] = arrays["v_template"] * [1.05, 0.97, 1.1]
    arrays["shapedirs"] = np.pad(arrays["shapedirs"], ((0, 0), (0, 0), (0, 290))).astype(np.float32)
    arrays["posedirs"] = rng.normal(0, 1e-4, arrays["posedirs"].shape).astype(np.float32)
    arrays["kintree_table"] = arrays["kintree_table"].astype(np.uint32)
    return arrays


def test_the_open_body_is_one_closed_surface(body):
    edges = np.sort(body.faces[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
    assert (np.unique(edges, axis=0, return_counts=True)[1] % 2 == 0).all()
    graph = scipy.sparse.coo_array((np.ones(len(edges)), edges.T), shape=(len(body.weights),) * 2)
    assert scipy.sparse.csgraph.connected_components(graph)[0] == 1
    assert body.weights.min() >= 0
    np.testing.assert_allclose(body.weights.sum(1), 1)


def test_the_open_body_has_human_proportions(body):
    vertices, joints = body.shaped_vertices[..., 0], body.shaped_joints[..., 0]
    span, stature, _ = np.ptp(vertices, axis=0)
    above_floor = (joints[:, 1] - vertices[:, 1].min()) / stature
    assert stature == pytest.approx(1.72, abs=0.01)
    assert span / stature == pytest.approx(1.02, abs=0.03)
    assert above_floor[[Joint.LEFT_KNEE, Joint.LEFT_HIP, Joint.LEFT_SHOULDER]] == pytest.approx(
        [0.28, 0.51, 0.81], abs=0.015
    )
    litres = np.linalg.det(vertices[body.faces]).sum() / 6 * 1000
    assert 20 < litres / stature**2 < 26  # a body mass index, since a litre weighs about a kilogram
    foot = vertices[(vertices[:, 1] < joints[Joint.LEFT_ANKLE, 1]) & (vertices[:, 0] > 0)]
    assert np.ptp(foot[:, 2]) / stature == pytest.approx(0.15, abs=0.01)


def test_each_shape_coefficient_changes_the_body_in_its_own_way(body):
    directions = body.shaped_vertices[..., 1:].reshape(-1, 10)
    assert np.abs(directions).max(0).min() > 0.005
    assert np.linalg.matrix_rank(directions, tol=1e-2) == 10


def test_a_body_file_is_driven_exactly_as_smplx_drives_it(smpl_arrays, tmp_path):
    np.savez(tmp_path / "own.npz", **smpl_arrays)
    body = load_body(tmp_path / "own.npz")
    rng = np.random.default_rng(1)
    motion = Motion(
        rng.normal(0, 0.4, (3, 24, 3)), rng.normal(size=(3, 3)), rng.normal(size=10), body.name, 0.1
    )
    poses, trans, betas = (torch.tensor(a).float() for a in (motion.poses, motion.trans, motion.betas[None]))
    expected = smplx.SMPL("", data_struct=Struct(**smpl_arrays))(
        betas=betas, global_orient=poses[:, 0], body_pose=poses[:, 1:].flatten(1), transl=trans
    )
    np.testing.assert_allclose(body.vertices(motion), expected.vertices.detach(), atol=2e-5)
    np.testing.assert_allclose(body.joints(motion), expected.joints[:, :24].detach(), atol=2e-5)


def test_moving_the_parameters_equals_moving_the_vertices(body, walk):
    motion = walk.motion.resampled(0, 3, 30)
    expected = body.vertices(motion) @ Rotation.from_rotvec([0, 0, 2]).as_matrix().T + [1, 2, 3]
    np.testing.assert_allclose(body.vertices(moved(motion, body, 2, [1, 2, 3])), expected, atol=2e-5)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_an_official_style_pickle_loads_without_chumpy(smpl_arrays, tmp_path, protocol):
    module = types.ModuleType("chumpy.ch")
    module.Ch = type("Ch", (), {"__module__": "chumpy.ch"})
    stored = {
        **smpl_arrays,
        "J_regressor": scipy.sparse.csc_matrix(smpl_arrays["J_regressor"]),
        "bs_style": "lbs",
    }
    for key in ("shapedirs", "v_template"):
        stored[key] = module.Ch()
        vars(stored[key]).update(x=smpl_arrays[key], _dirty_vars={"x"}, _itr=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "chumpy", types.ModuleType("chumpy"))
        patch.setitem(sys.modules, "chumpy.ch", module)
        (tmp_path / "own.pkl").write_bytes(pickle.dumps(stored, protocol))
    np.savez(tmp_path / "own.npz", **smpl_arrays)
    pickled, plain = load_body(tmp_path / "own.pkl"), load_body(tmp_path / "own.npz")
    assert pickled.name == plain.name
    np.testing.assert_allclose(pickled.shaped_joints, plain.shaped_joints)


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (tmp_path / "body.pkl").write_bytes(pickle.dumps({"v_template": MakesAFile()}))
    with pytest.raises(SynthGaitError, match=r"body\.pkl.*only arrays are read"):
        load_body(tmp_path / "body.pkl")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_damaged_or_unwritable_cache_costs_only_time(body, synthgait_cache, is_writable):
    cached = synthgait_cache / "bodies" / f"{body.name}.npz"
    whole = cached.read_bytes()
    cached.write_bytes(whole[:1000])
    if not is_writable:
        cached.unlink()
        cached.mkdir()
    np.testing.assert_array_equal(load_body.__wrapped__().shaped_vertices, body.shaped_vertices)
    assert not is_writable or cached.read_bytes() == whole


def test_unusable_body_files_name_the_cause(smpl_arrays, tmp_path):
    np.savez(tmp_path / "partial.npz", v_template=smpl_arrays["v_template"])
    np.savez(tmp_path / "smplx.npz", **{**smpl_arrays, "kintree_table": np.zeros((2, 55), int)})
    (tmp_path / "empty.pkl").touch()
    causes = {
        "absent.pkl": "no such file",
        "partial.npz": "lacks",
        "smplx.npz": "55 joints",
        "empty.pkl": "usable",
    }
    for name, cause in causes.items():
        with pytest.raises(SynthGaitError, match=f"{name}.*{cause}"):
            load_body(tmp_path / name)


def test_a_users_body_is_fitted_and_owns_its_motions(body, smpl_arrays, tmp_path):
    np.savez(tmp_path / "own.npz", **smpl_arrays)
    own, walker = load_body(tmp_path / "own.npz"), Walker(steps=4)
    (walk,) = read_walks(write_c3d(tmp_path / "walk.c3d", markers_of(walker.motion(body), body)), own)
    assert_labels(walk.gait.labels, walker, loose=2)
    assert walk.motion.body_model == own.name != body.name
    with pytest.raises(SynthGaitError, match="fitted on the body smpl-"):
        body.vertices(walk.motion)


def test_motions_survive_their_file(body, walk, tmp_path):
    motion = replace(walk.motion, start_s=1.5, has_arms=False, fit_error_m=0.004)
    motion.save(tmp_path / "walk.npz")
    loaded = Motion.load(tmp_path / "walk.npz")
    assert (loaded.start_s, loaded.has_arms, loaded.has_trunk, loaded.fit_error_m) == (
        1.5,
        False,
        True,
        0.004,
    )
    np.testing.assert_allclose(body.joints(loaded), body.joints(motion), atol=1e-5)
    with pytest.raises(SynthGaitError, match="Upgrade"):
        Motion.from_arrays({**motion.to_arrays(), "format_version": np.array(2)})


def test_stored_shape_coefficients_keep_their_meaning(body):
    joints = at_shape(body.shaped_joints, np.linspace(-1, 1, 10))
    when_released = [[0.10044, -1.07754, 0.10099], [-0.64647, 0.206, -0.03254]]
    np.testing.assert_allclose(joints[[Joint.LEFT_FOOT, Joint.RIGHT_WRIST]], when_released, atol=1e-5)
