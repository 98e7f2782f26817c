"""The examples run as programs, and do what they say."""

import runpy
import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
import torch
from nbclient import NotebookClient
from torch.optim.optimizer import register_optimizer_step_pre_hook

from gait2vid.parametric import Walker
from synthgait_data import LABELS, load_dataset, verify_dataset
from tests.gait2vid.recordings import assert_labels, markers_of, write_c3d

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def example(monkeypatch, capsys):
    """Runs a script in this process, and gives its lines of output."""

    def run(name, *arguments, exit_code=0):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer replaces it
        with pytest.raises(SystemExit) as stopped:
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        output = capsys.readouterr()
        assert stopped.value.code == exit_code, output.err
        return output.out.splitlines()

    return run


@contextmanager
def killed_after(updates):
    allowed = iter(range(updates))
    with register_optimizer_step_pre_hook(lambda *_: sys.exit(9) if next(allowed, None) is None else None):
        yield


def test_a_loop_resumed_in_mid_epoch_equals_an_uninterrupted_one(example, official):
    job = ("training_loop.py", "synthgait-19k", "--epochs", 2, "--batch-size", 3, "--save-every", 2)
    whole = example(*job, "--workers", 0, "--checkpoint", "whole.pt")
    assert len(whole) == len(set(whole)) == 8

    with killed_after(3):
        assert example(*job, "--workers", 0, exit_code=9) == whole[:3]
    assert example(*job, "--workers", 1) == whole[2:]
    torch.testing.assert_close(
        torch.load("loop.pt")["model"], torch.load("whole.pt")["model"], rtol=0, atol=0
    )


def test_only_the_slow_side_views_are_regenerated(example, demo):
    lines = example("regenerate_subset.py", "synthgait-demo", "slow", "--backend", "render")
    parents = {row["key"]: row for row in load_dataset(demo, split="all")}
    slow = [key for key, row in parents.items() if row["view"] == "side" and row["walking_speed"] <= 1.2]
    made = load_dataset("slow", split="all")
    assert sorted(made["parent"]) == sorted(slow) and len(lines) == len(slow) == 3
    for row in made:
        parent = parents[row["parent"]]
        assert row["prompt"].startswith("An old") and row["video"].read() != parent["video"].read()
        assert all(row[column] == parent[column] for column in (*LABELS, "split"))


def test_c3d_files_become_a_dataset_a_model_and_a_report(example, body):
    walkers = {str(number): Walker(100 + 5 * number, 0.6, steps=4) for number in range(3)}
    for subject, walker in walkers.items():
        write_c3d(Path(f"lab/patient-{subject}.c3d"), markers_of(walker.motion(body), body))
    options = ("--subject-pattern", "patient-([0-9]+)", "--size", 96, 64, "--preset", "smoke")
    lines = example("c3d_to_report.py", "lab", "study", *options)

    assert not verify_dataset("study/walks").problems
    rows = load_dataset("study/walks", split="all")
    assert len(rows) == 9
    for row in rows:
        assert_labels(row, walkers[row["subject"]], loose=2)
    pages = [Path(line.removeprefix("Wrote ")) for line in lines[-3:]]
    assert all("cadence" in page.read_text("utf-8").lower() for page in pages)
    (predictions,) = Path("study/report").glob("*.csv")
    scored = [line.split(",")[0] for line in predictions.read_text("utf-8-sig").splitlines()[1:]]
    assert scored == list(load_dataset("study/walks", split="validation")["key"])


def test_the_notebook_runs_and_is_stored_without_outputs(demo, monkeypatch, tmp_path):
    for folder in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # so that no kernel or setting of the user's is taken
        monkeypatch.setenv(folder, str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    NotebookClient(notebook, startup_timeout=600).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in data for data in shown) == 2
    assert any("<video" in data.get("text/html", "") for data in shown)
    assert any("[3, 3, 32, 256, 192]" in data.get("text/plain", "") for data in shown)
