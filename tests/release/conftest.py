import shutil

import pytest

from gait2vid.backends.render import RenderBackend
from gait2vid.body import load_body
from gait2vid.generate import generate_dataset
from gait2vid.parametric import Walker
from synthgait_data import load_dataset
from synthgait_data.cache import built_dataset_path
from synthgait_data.torch import loader
from synthgait_data.video import Detr
from tests.baselines.stand_ins import BrightThings
from tests.data.conftest import hub, release  # noqa: F401 (fixtures)
from tests.gait2vid.conftest import body, body_in_cache, built_bodies  # noqa: F401


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def small_demo(tmp_path_factory, built_bodies):  # noqa: F811
    """Tiny videos of five walkers, at 0.9 to 1.5 m/s."""
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTHGAIT_CACHE", str(built_bodies.parent))
        for number in range(5):
            walker = Walker(100 + 5 * number, 0.54 + 0.05 * number, steps=3)
            walker.motion(load_body()).save(folder / "motions" / f"s{number}.npz")
        options = {"size": (96, 64), "subject_pattern": r"(s\d)\.npz", "name": "synthgait-demo"}
        generate_dataset(folder / "motions", folder / "walks", backend=RenderBackend(), **options)
    return folder / "walks"


@pytest.fixture
def demo(small_demo):
    """`synthgait-demo` opens."""
    return shutil.copytree(small_demo, built_dataset_path("synthgait-demo"))


@pytest.fixture
def no_download(monkeypatch):
    """The default detector finds the stand-ins' bright walkers, without weights."""
    monkeypatch.setattr(Detr, "__call__", lambda _, frames: BrightThings()(frames))


@pytest.fixture
def official(hub, no_download):  # noqa: F811
    """`synthgait-19k` opens, from a Hub on loopback."""
    # Caches the boxes, for loader workers that are not forked and so have the real detector.
    list(loader(load_dataset("synthgait-19k", split="train", view="side"), batch_size=4, size=(16, 16)))
