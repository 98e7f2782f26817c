"""What can befall a command that writes: a kill, a full disk, or a twin.

A `job` takes a folder and gives the arguments of a `synthgait` command that writes inside it. `read` takes
that folder and gives what must equal an undisturbed run's.
"""

import hashlib
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from synthgait_data.cli import main

# Forked from a process that has done the slow imports, so that kills fall in the work.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["datasets", "synthgait_data.load", "torch", "scipy.stats", "pytest"])


def _command(arguments, environment, log):
    os.setsid()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv = ["synthgait", *map(str, arguments)]
    main()


class Run:
    def __init__(self, arguments, cache):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 (lives as long as the run)
        environment = {**os.environ, "SYNTHGAIT_CACHE": str(cache)}
        self.process = _FORKS.Process(target=_command, args=(arguments, environment, self._log.name))
        self.process.start()

    def wait(self, seconds=600):
        """The exit code, or None if it had to be killed."""
        self.process.join(seconds)
        code = self.process.exitcode
        self.process.kill()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()
        return code

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def succeeds(self):
        assert self.wait() == 0, self.output

    def succeeds_or_says_why(self):
        code = self.wait()
        assert code == 0 or (code == 1 and "error: " in self.output), self.output
        assert "Traceback" not in self.output, self.output
        return code == 0


def digests(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


@contextmanager
def small_disk(folder):
    """Yields a function that sets how many bytes are free."""
    folder.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")

    def leave_free(size):
        size += shutil.disk_usage(folder).used
        subprocess.run(["mount", "-o", f"remount,size={max(size, 1)}", folder], check=True)

    try:
        yield leave_free
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def survives_mishaps(job, folder, read=digests, rounds=3):
    """Each mishap, then a rerun. Every path has a space and a letter beyond ASCII, and each cache is new."""
    chance = random.Random(os.environ.get("STRESS_SEED", "0"))

    def start(place):
        (place / "my résults").mkdir(parents=True, exist_ok=True)
        return Run(job(place / "my résults"), place / "my caché")

    def is_mended_by_a_rerun(place):
        start(place).succeeds()
        assert read(place / "my résults") == wanted

    Run(["--help"], folder).succeeds()  # starts the fork server, which must not count as work
    began = time.monotonic()
    start(folder / "calm").succeeds()
    seconds, wanted = time.monotonic() - began, read(folder / "calm" / "my résults")
    size = sum(path.stat().st_size for path in (folder / "calm").rglob("*") if path.is_file())
    assert wanted

    for number in range(rounds):
        place = folder / f"killed{number}"
        for _ in range(2):
            run = start(place)
            while run.process.is_alive() and not any(path.is_file() for path in _walk(place)):
                time.sleep(0.005)
            # Writing is often the short end of a job, so short waits are as likely as long ones.
            assert run.wait(seconds * chance.random() ** 3) in (0, None), run.output
        is_mended_by_a_rerun(place)

    with small_disk(folder / "full") as leave_free:
        for _ in range(rounds):
            leave_free(int(size * chance.random() / rounds))
            start(folder / "full").succeeds_or_says_why()
        leave_free(2**32)
        is_mended_by_a_rerun(folder / "full")
        leave_free(0)
        start(folder / "full").succeeds_or_says_why()
        assert read(folder / "full" / "my résults") == wanted, "a full disk harmed a finished result"

    twins = [start(folder / "twins") for _ in range(2)]
    assert [run.succeeds_or_says_why() for run in twins] != [False, False], twins[0].output
    assert read(folder / "twins" / "my résults") == wanted


def _walk(folder):
    """Unlike `rglob`, it passes over folders that vanish meanwhile."""
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
