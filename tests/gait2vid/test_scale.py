"""However a job is run or interrupted, its dataset is byte for byte the serial run's."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import fsspec
import pytest

from gait2vid.backends.render import RenderBackend
from gait2vid.generate import generate_dataset
from gait2vid.jobs import LIVES, Crash, start_workers
from synthgait_data import SynthGaitError, load_dataset
from tests.gait2vid.stand_ins import SIZE, Fatal, files_of, save_walks

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def walks(tmp_path_factory, body):
    return save_walks(tmp_path_factory.mktemp("walks"), body, 3)


@pytest.fixture(scope="module")
def serial(tmp_path_factory, walks):
    out = tmp_path_factory.mktemp("serial") / "out"
    generate_dataset(walks, out, backend=RenderBackend(), size=SIZE)
    return files_of(out)


def python(program, *arguments):
    path = os.pathsep.join([str(ROOT), *sys.path])
    command = [sys.executable, "-c", program, *map(str, arguments)]
    # More threads than the serial run has, which must change nothing.
    settings = {"PYTHONPATH": path, "OMP_NUM_THREADS": "2"}
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


JOB = """
import sys
from gait2vid.generate import generate_dataset
from tests.gait2vid.stand_ins import SIZE, Fatal
walks, out, flag = sys.argv[1:4]
"""


def test_a_killed_run_resumes_and_makes_nothing_twice(walks, serial, tmp_path, monkeypatch):
    program = JOB + "generate_dataset(walks, out, backend=Fatal(flag), size=SIZE)"
    assert python(program, walks, tmp_path / "out", tmp_path / "flag").returncode == -signal.SIGKILL
    with pytest.raises(SynthGaitError, match="unfinished"):
        load_dataset(tmp_path / "out")
    made, frames = [], RenderBackend.frames
    monkeypatch.setattr(RenderBackend, "frames", lambda *args: made.append(args[-1]) or frames(*args))
    assert generate_dataset(walks, tmp_path / "out", backend=RenderBackend(), size=SIZE) == 9
    assert len(made) == 8
    assert files_of(tmp_path / "out") == serial


def test_local_workers_with_one_killed(walks, serial, tmp_path, caplog):
    generate_dataset(walks, tmp_path / "out", backend=Fatal(str(tmp_path / "flag")), size=SIZE, workers=2)
    assert "A worker died" in caplog.text
    assert files_of(tmp_path / "out") == serial


def test_ray_with_a_worker_killed(walks, serial, tmp_path, monkeypatch):
    pytest.importorskip("ray")
    # Ray then takes the machine for a cluster of one, and binds everything to loopback.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Without this file it asks the clouds' metadata services where it runs, even with usage reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    program = f"""{JOB}
import ray
cluster = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, _node_ip_address="127.0.0.1",
                   object_store_memory=100 << 20, _temp_dir=sys.argv[4])
assert cluster["gcs_address"].startswith("127.0.0.1:")
generate_dataset(walks, out, backend=Fatal(flag), size=SIZE, ray=cluster["gcs_address"])
"""
    # Not under tmp_path, which is too long for the sockets that Ray keeps there.
    with tempfile.TemporaryDirectory() as sockets:
        result = python(program, walks, tmp_path / "out", tmp_path / "flag", sockets)
    assert result.returncode == 0, result.stderr
    assert "A worker died" in result.stderr
    assert files_of(tmp_path / "out") == serial


def test_writing_to_a_url(walks, serial, tmp_path):
    url = f"memory://{tmp_path.name}/out"
    generate_dataset(walks, url, backend=RenderBackend(), size=SIZE)
    assert dict(fsspec.get_mapper(url)) == serial


def test_a_task_that_kills_every_worker_costs_only_itself():
    signals = [signal.SIGCONT, signal.SIGKILL, -1, signal.SIGCHLD]
    with start_workers(2) as workers:
        results = dict(workers.run(signal.raise_signal, signals))
    assert results[signal.SIGCONT] is results[signal.SIGCHLD] is None
    assert f"{LIVES} workers in turn died" in str(results[signal.SIGKILL])
    assert isinstance(results[-1], Crash)


def test_tasks_are_taken_only_as_they_are_needed():
    taken = []
    with start_workers(1) as workers:
        for item, _ in workers.run(abs, (taken.append(number) or number for number in range(50))):
            assert len(taken) <= item + 2
