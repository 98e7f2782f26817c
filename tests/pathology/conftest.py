import pytest

from synthgait_baselines.pathology import task
from synthgait_baselines.pathology.generator import PGcGAN
from synthgait_baselines.pathology.generator_training import train_pgcgan
from synthgait_data import load_dataset
from tests.gait2vid.conftest import body, built_bodies, run  # noqa: F401
from tests.pathology.skeletons import write_skeletons


@pytest.fixture(scope="session")
def skeletons(tmp_path_factory, built_bodies):  # noqa: F811
    return write_skeletons(tmp_path_factory.mktemp("skeletons"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory, skeletons):
    out = tmp_path_factory.mktemp("generator")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(task, "UPDATES_PER_EPOCH", 80)
        train_pgcgan(load_dataset(skeletons, split="train"), out, epochs=1)
    return out


@pytest.fixture
def generator(trained):
    return PGcGAN.from_pretrained(trained)


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(task, "UPDATES_PER_EPOCH", 8)
