"""`labels`, `fit`, `validate` and `demo`, through the command line's own entry point."""

import json
import subprocess
import sys

import datasets
import numpy as np
import pytest
import webdataset
from PIL import Image

from gait2vid import demo, motion_folder
from gait2vid.parametric import Walker
from gait2vid.validation import plate_onsets
from synthgait_data import LABELS, load_dataset, shard_urls
from tests.gait2vid.recordings import LOWER_BODY, assert_labels, markers_of, write_c3d

WALKER = Walker(steps=4)


@pytest.fixture
def markers(body):
    return markers_of(WALKER.motion(body), body)


def test_help_imports_nothing_heavy():
    code = "import sys; from synthgait_data.cli import build_app; build_app(); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "gait2vid.commands" in imported.split()
    assert not {"numpy", "torch", "datasets", "pyarrow", "av", "scipy"} & set(imported.split())


def test_labels_names_a_bad_file_and_goes_on(run, markers, tmp_path):
    late = {name: np.vstack([np.full((100, 3), np.nan), markers[name]]) for name in LOWER_BODY}
    good = write_c3d(tmp_path / "good.c3d", late, note="Jane Doe")
    code, out, err = run("labels", tmp_path / "absent.c3d", good, "--json")
    (record,) = map(json.loads, out.splitlines())
    assert (code, record["file"]) == (0, str(good))
    assert_labels(record, WALKER, without=("stoop_posture_mean", "arm_swing"))
    np.testing.assert_allclose(record["left_heel_strikes_s"], 1 + WALKER.heel_strikes_s[::2], atol=0.035)
    assert 0 < record["fit_error_m"] < 0.005
    assert "absent.c3d: no such file" in err
    assert "Jane" not in out + err
    assert "arm_swing           not given" in run("labels", good)[1]


@pytest.mark.parametrize(
    "command", [["labels"], ["fit", "--out"], ["generate", "--backend", "render", "--out"]]
)
def test_a_lone_bad_file_is_one_message_and_leaves_nothing(run, tmp_path, command):
    (tmp_path / "empty.c3d").touch()
    code, out, err = run(*command, *[tmp_path / "out"] * (len(command) > 1), tmp_path / "empty.c3d")
    assert (code, out) == (f"error: {tmp_path / 'empty.c3d'}: the file is empty.", "")
    assert "empty.c3d" not in err
    assert not (tmp_path / "out").exists()


def test_fit_mirrors_folders_and_never_replaces(run, markers, body, tmp_path):
    first, out = write_c3d(tmp_path / "raw/HOA001/M0/gait03.c3d", markers, note="Jane Doe"), tmp_path / "out"
    write_c3d(tmp_path / "raw/HOA002/M0/gait03.c3d", markers)
    assert run("fit", tmp_path / "raw", "--out", out)[0] == 0
    saved = {path: path.read_bytes() for path in out.rglob("*.npz")}
    assert sorted(saved) == [out / "HOA001/M0/gait03.npz", out / "HOA002/M0/gait03.npz"]
    with np.load(out / "HOA001/M0/gait03.npz") as arrays:
        assert (arrays["poses"].shape[1], arrays["mocap_framerate"], arrays["betas"].shape) == (72, 30, (10,))
        assert not any("Jane" in str(array) for array in arrays.values())
    assert_labels(json.loads(run("labels", out / "HOA001", "--json")[1]), WALKER)

    write_c3d(first, markers_of(Walker(cadence=90, steps=4).motion(body), body))
    assert "already holds another motion" in run("fit", tmp_path / "raw", "--out", out)[2]
    assert saved == {path: path.read_bytes() for path in out.rglob("*.npz")}
    assert "holds other files" in run("fit", first, "--out", tmp_path / "raw")[0]


def test_fit_resumes_but_not_with_other_options(run, markers, tmp_path, monkeypatch):
    away, out = np.full((50, 3), np.nan), tmp_path / "out"
    path = write_c3d(tmp_path / "ada_bo.c3d", {name: np.vstack([p, away, p]) for name, p in markers.items()})
    command = ("fit", path.parent, "--out", out)
    _, first, _ = run(*command)
    assert "as a walk of ada" in run(*command, "--subject-pattern", r"(bo)\.c3d")[0]
    assert "holds another motion" in run(*command, "--rate", 90)[0]
    (out / "ada_bo_walk1.npz").rename(out / ".killed.partial")
    assert run(*command)[1] == first
    (out / "ada_bo_walk2.npz").unlink()
    assert run(*command)[1] == first
    monkeypatch.delattr(motion_folder, "read_walks")
    assert run(*command)[1] == first
    assert sorted(path.name for path in out.iterdir()) == ["ada_bo_walk1.npz", "ada_bo_walk2.npz"]


def test_validate_scores_strikes_against_a_plate(run, markers, tmp_path):
    times = np.arange(10 * len(markers["C7"])) / 1000
    onset = WALKER.heel_strikes_s[2]
    path = write_c3d(
        tmp_path / "walk.c3d", markers, forces=-700.0 * ((times >= onset) & (times < onset + 0.6))
    )
    contact, summary = map(json.loads, run("validate", path, "--json")[1].splitlines())
    assert contact["onset_s"] == pytest.approx(onset, abs=0.0011)
    assert abs(contact["error_ms"]) == summary["summary"]["mean_absolute_error_ms"] < 35
    assert "no force plates" in run("validate", write_c3d(tmp_path / "bare.c3d", markers))[0]


def test_the_plate_protocol():
    forces = np.zeros((2, 5000))
    forces[0, :300] = 600  # under way at the start
    forces[0, 1000:1060] = forces[0, 1085:1140] = -600  # long enough only with its gap bridged
    forces[1, 1200:1700] = 600  # the same foot, on a second plate
    forces[0, 2000:2080] = 600  # too short
    forces[1, 3000:3600] = 22  # an idle plate
    forces[1, 4000:4500] = 600
    assert plate_onsets(forces, 1000).tolist() == [1.0, 4.0]


def test_the_demo_writes_a_dataset_that_stock_tools_read(run, monkeypatch, synthgait_cache):
    monkeypatch.setattr(demo, "WALKERS", 2)
    code, out, _ = run("demo")
    folder = synthgait_cache / "datasets" / "synthgait-demo"
    assert code == 0
    assert "video (1, 3, 32, 256, 192)" in out
    assert Image.open(folder / "preview.png").height == 2 * 240

    splits = load_dataset("synthgait-demo", view="side")
    (trained,), (validated,) = splits["train"], splits["validation"]
    assert trained["subject"] != validated["subject"]
    assert trained["backend"] == "render"
    assert trained["video"].frames([0]).shape == (1, 480, 832, 3)
    assert trained["video"].fps == 16
    (sample,) = webdataset.WebDataset(shard_urls(str(folder), split="train", view="side"), shardshuffle=False)
    assert sample["mp4"] == trained["video"].read()
    stock = datasets.load_dataset(str(folder), "side")["train"]
    assert stock["json"][0]["gait_features"] == pytest.approx({label: trained[label] for label in LABELS})
    assert run("demo")[0] == 0  # a second run finds its own dataset
