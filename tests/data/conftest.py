import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import fsspec
import pytest
from huggingface_hub import constants

from synthgait_data import cli
from synthgait_data.sources import locate, retry
from tests.data.standins.release import build_release
from tests.data.standins.samples import make_sample, write_dataset
from tests.data.standins.servers import FileServer, Hub

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """35 training videos in three shards and 12 validation videos in one. Not to be changed."""
    return build_release(tmp_path_factory.mktemp("release"), {"train": 3, "validation": 1})


@pytest.fixture
def release_copy(release, tmp_path):
    return replace(release, folder=shutil.copytree(release.folder, tmp_path / "release"))


@pytest.fixture(scope="session")
def walks(tmp_path_factory):
    """Our own format: 18 training and 5 validation samples. Not to be changed."""
    samples = [make_sample(i, split="train" if i < 18 else "validation") for i in range(23)]
    return write_dataset(tmp_path_factory.mktemp("walks"), samples)


@pytest.fixture
def walks_copy(walks, tmp_path):
    return shutil.copytree(walks, tmp_path / "walks")


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The waits between retries, which are recorded instead of slept."""
    # An earlier test's background scan may still be retrying a server that has gone.
    waited, earlier = [], set(threading.enumerate()) - {threading.current_thread()}
    clock = SimpleNamespace(
        sleep=lambda seconds: threading.current_thread() in earlier or waited.append(seconds)
    )
    monkeypatch.setattr(retry, "time", clock)
    monkeypatch.setattr("huggingface_hub.utils._http.time", clock)
    yield waited
    locate.CREDENTIALS.clear()


@pytest.fixture
def server(release):
    with FileServer(release.folder) as running:
        yield running


@pytest.fixture
def hub(release, monkeypatch):
    """A Hub that holds the release, as HF_ENDPOINT for this process and its children."""
    with Hub(release.folder) as running:
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, running.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", running.url)
        yield running


@pytest.fixture
def synthgait(monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code or message and its output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["synthgait", *map(str, arguments)])
        monkeypatch.setattr(cli.logging.Logger, "addHandler", lambda *_: None)
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def python():
    """Starts a program in a new interpreter. Those still running at the end are killed."""
    started = []

    def start(program, *arguments):
        command = [sys.executable, "-c", program, *map(str, arguments)]
        started.append(subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(OSError):
                if condition():
                    return
            time.sleep(0.01)
        pytest.fail("the condition never came true")

    return wait


@pytest.fixture(scope="session")
def s3():
    """`storage_options` for an S3 server that has a bucket named `bucket`."""
    from moto.server import ThreadedMotoServer

    running = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    running.start()
    options = {
        "endpoint_url": f"http://127.0.0.1:{running.get_host_and_port()[1]}",
        "use_listings_cache": False,
    }
    fsspec.filesystem("s3", **options).mkdir("bucket")
    yield options
    running.stop()
