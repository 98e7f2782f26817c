import pytest

from tests.gait2vid.conftest import built_bodies  # noqa: F401 (a fixture)
from tests.pathology.conftest import skeletons, trained  # noqa: F401 (fixtures)
from tests.stress.mishaps import digests, survives_mishaps


def without_logs(folder):
    return {name: digest for name, digest in digests(folder).items() if "logs/" not in name}


@pytest.mark.parametrize(
    "trainer",
    [
        ("pgcgan",),
        ("classifier", "--train-on", "both", "--generator-epochs", 1, "--where", "subject=ann,bob"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_training(skeletons, tmp_path, trainer):  # noqa: F811
    command = ["train", *trainer, "--data", skeletons, "--epochs", 1]
    survives_mishaps(lambda out: [*command, "--out", out / "run"], tmp_path, without_logs, rounds=1)


def test_sample(trained, tmp_path):  # noqa: F811
    survives_mishaps(lambda out: ["sample", trained, "--count", 100, "--out", out / "drawn"], tmp_path)


def test_structure(trained, skeletons, tmp_path):  # noqa: F811
    command = ["structure", trained, "--data", skeletons]
    survives_mishaps(lambda out: [*command, "--out", out / "report"], tmp_path, rounds=1)
