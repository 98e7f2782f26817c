import shutil

import pytest

from gait2vid.body import load_body
from gait2vid.parametric import Walker
from gait2vid.walks import Walk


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
