import numpy as np
import pytest

from gait2vid.backends.depth import DepthBackend
from gait2vid.backends.render import RenderBackend
from gait2vid.backends.vace import VaceBackend
from gait2vid.generate import generate_dataset
from gait2vid.regenerate import regenerate_dataset
from gait2vid.video_depth import DepthEstimator, steady
from synthgait_data import LABELS, SynthGaitError, load_dataset
from tests.data.standins.release import build_release
from tests.gait2vid.stand_ins import SIZE, files_of, save_walks
from tests.gait2vid.tiny_models import save_depth_model, save_vace

KEPT = (
    "split",
    "view",
    "walk",
    "subject",
    "num_frames",
    "left_heel_strikes_s",
    "right_heel_strikes_s",
    *LABELS,
)
PROMPT = '=a "tall" <b>woman</b> in {snow}, 東京 $(now)'


@pytest.fixture(scope="module")
def walks(tmp_path_factory, body):
    folder = tmp_path_factory.mktemp("parent")
    inputs = save_walks(folder / "in", body, 3)
    generate_dataset(inputs, folder / "walks", backend=RenderBackend(), size=SIZE, terms="Ask first.")
    return folder / "walks"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return build_release(tmp_path_factory.mktemp("release"), {"train": 1}, walks_per_shard=1).folder


def with_parents(out, source):
    parents = {row["key"]: row for row in load_dataset(source, split="all")}
    return [(row, parents[row["parent"]]) for row in load_dataset(out, split="all")]


def test_keys_that_differ_only_in_punctuation_stay_apart(walks, tmp_path):
    rows = (
        load_dataset(walks, split="all").take(2).map(lambda _, n: {"key": f"a{'+='[n]}1"}, with_indices=True)
    )
    assert regenerate_dataset(rows, tmp_path, backend=DepthBackend()) == 2


def test_only_the_look_changes(run, walks, tmp_path):
    before = files_of(walks)
    options = ("--view", "side", "--prompt", PROMPT, "--backend", "render")
    assert run("regenerate", walks, "--out", tmp_path / "new", *options)[0] == 0
    pairs = with_parents(tmp_path / "new", walks)
    assert len(pairs) == 3 and {row["split"] for row, _ in pairs} == {"train", "validation"}
    for row, parent in pairs:
        assert all(row[name] == parent[name] for name in (*KEPT, "camera", "ground"))
        assert (row["prompt"], row["parent_dataset"], row["depth_source"]) == (PROMPT, "walks", "motion")
        assert row["smpl"].read() == parent["smpl"].read()
        np.testing.assert_array_equal(row["arrays"].load()["joints_2d"], parent["arrays"].load()["joints_2d"])
        assert row["key"] != parent["key"] and row["video"].read() != parent["video"].read()
    assert load_dataset(tmp_path / "new", split="all").info.license == "Ask first."
    assert files_of(walks) == before


@pytest.mark.parametrize("streaming", [False, True])
def test_a_filtered_dataset_with_new_cameras(walks, tmp_path, streaming):
    rows = load_dataset(walks, streaming=streaming).filter(lambda row: row["subject"] == "s001")
    options = {"backend": RenderBackend(), "new_cameras": True, "size": (96, 64)}
    assert regenerate_dataset(rows, tmp_path / "new", **options) == 3
    for row, parent in with_parents(tmp_path / "new", walks):
        assert all(row[name] == parent[name] for name in KEPT)
        assert row["camera"]["rotation"] != parent["camera"]["rotation"]
        assert row["prompt"] != parent["prompt"]
        boxes = row["arrays"].load()["boxes"]
        assert row["width"] == 96 and (boxes >= 0).all() and (boxes[:, 2:] <= [96, 64]).all()


def test_two_selections_give_one_row_two_keys(walks, tmp_path):
    for count in (1, 2):
        rows = load_dataset(walks, split=f"train[:{count}]")
        regenerate_dataset(rows, tmp_path / str(count), backend=DepthBackend())
    assert len({key for name in "12" for key in load_dataset(tmp_path / name, split="all")["key"]}) == 3


def test_limit_and_a_prompt_file(run, walks, tmp_path):
    (tmp_path / "prompts.txt").write_text("a beach\n\na ward\n")
    options = ("--limit", 2, "--prompts", tmp_path / "prompts.txt", "--backend", "render")
    assert "2 videos" in run("regenerate", walks, "--dry-run", *options)[1]
    assert run("regenerate", walks, "--out", tmp_path / "new", *options)[0] == 0
    assert sorted(load_dataset(tmp_path / "new", split="all")["prompt"]) == ["a beach", "a ward"]


def test_the_release_is_regenerated_from_estimated_depth_and_says_so(release, tmp_path):
    regenerate_dataset(
        load_dataset(release, view="side"),
        tmp_path / "new",
        backend=VaceBackend(save_vace(tmp_path / "tiny"), steps=1, device="cpu"),
        curation=False,
        depth_estimator=DepthEstimator(save_depth_model(tmp_path / "tiny-depth")),
    )
    ((row, parent),) = with_parents(tmp_path / "new", release)
    assert all(row[name] == parent[name] for name in KEPT if name != "num_frames")
    assert (row["depth_source"], row["depth_model"], row["extra"]) == (
        "estimated",
        "tiny-depth",
        parent["extra"],
    )
    assert row["video"].frames().shape == parent["video"].frames().shape
    assert "no redistribution" in load_dataset(tmp_path / "new", split="all").info.license


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backend": RenderBackend()}, "store no motion"),
        ({"backend": DepthBackend(), "new_cameras": True}, "needs motion"),
        ({"backend": DepthBackend(), "size": (64, 64)}, "needs --new-cameras"),
    ],
)
def test_what_needs_motion_is_refused_without_it(release, tmp_path, options, cause):
    with pytest.raises(SynthGaitError, match=cause):
        regenerate_dataset(load_dataset(release), tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_a_dataset_is_not_regenerated_onto_itself(run, walks):
    before = files_of(walks)
    assert "other settings" in run("regenerate", walks, "--out", walks, "--backend", "render")[0]
    assert files_of(walks) == before


def test_estimates_with_a_new_scale_in_every_frame_come_out_steady():
    rng = np.random.default_rng(0)
    truth = np.tile(np.linspace(0.1, 0.6, 64)[:, None], (20, 1, 192))
    frames = np.tile(rng.integers(60, 120, (64, 192, 3), np.uint8), (20, 1, 1, 1))
    for t in range(20):
        truth[t, 10:50, 8 * t : 8 * t + 12], frames[t, 10:50, 8 * t : 8 * t + 12] = 0.7, 250
    scales, offsets = rng.uniform(0.5, 2, (2, 20, 1, 1))
    estimates = scales * (truth + rng.normal(0, 0.004, truth.shape)) + offsets
    result = steady(estimates.astype(np.float32), frames)
    assert np.corrcoef(estimates.ravel(), truth.ravel())[0, 1] < 0.5
    assert np.corrcoef(result.ravel(), truth.ravel())[0, 1] > 0.999
    assert not np.ptp(result[:, 60:], axis=0).any()
