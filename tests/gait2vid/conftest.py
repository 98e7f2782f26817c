import logging
import shutil
import sys

import pytest

from gait2vid.body import load_body
from gait2vid.parametric import Walker
from gait2vid.walks import Walk
from synthgait_data.cli import main


@pytest.fixture(scope="session")
def built_bodies(tmp_path_factory):
    """The built-in body is sculpted once for the whole run."""
    cache = tmp_path_factory.mktemp("body")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTHGAIT_CACHE", str(cache))
        load_body.cache_clear()
        load_body()
    return cache / "bodies"


@pytest.fixture(autouse=True)
def body_in_cache(built_bodies, synthgait_cache):
    shutil.copytree(built_bodies, synthgait_cache / "bodies")


@pytest.fixture(scope="session")
def body(built_bodies):
    return load_body()


@pytest.fixture(scope="session")
def walk(body):
    """A short model walk, with its motion and its labels."""
    return Walk.of(Walker(steps=3).motion(body), body)


@pytest.fixture
def run(monkeypatch, capsys):
    """Gives the exit code or error message, standard output and standard error."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["synthgait", *map(str, words)])
        for package in ("synthgait_data", "gait2vid", "synthgait_builders", "synthgait_baselines"):
            monkeypatch.setattr(logging.getLogger(package), "handlers", [])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
