import pytest

from gait2vid.backends.render import RenderBackend
from gait2vid.body import load_body
from gait2vid.generate import generate_dataset
from gait2vid.parametric import Walker
from tests.gait2vid.recordings import markers_of, write_c3d
from tests.gait2vid.stand_ins import SIZE
from tests.stress.mishaps import Run, digests, small_disk, survives_mishaps

RENDER = ("--backend", "render")


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder, body = tmp_path_factory.mktemp("raw") / "gait läb [1]", load_body()
    for number in range(3):
        markers = markers_of(Walker(100 + number, steps=3).motion(body), body)
        write_c3d(folder / f"Zoë {number}/walk 1.c3d", markers)
    return folder


def test_fit(recordings, tmp_path):
    survives_mishaps(lambda folder: ["fit", recordings, "--out", folder / "out"], tmp_path, rounds=2)


@pytest.mark.parametrize("workers", [1, 2])
def test_generate(recordings, tmp_path, workers):
    command = ["generate", recordings, *RENDER, "--size", *SIZE, "--workers", workers]
    survives_mishaps(lambda folder: [*command, "--out", folder / "out"], tmp_path, rounds=3 - workers)


def test_regenerate(recordings, tmp_path):
    generate_dataset(recordings, tmp_path / "the pärent", backend=RenderBackend(), size=SIZE)
    command = ["regenerate", tmp_path / "the pärent", *RENDER]
    survives_mishaps(lambda folder: [*command, "--out", folder / "out"], tmp_path, rounds=2)


def test_demo(tmp_path):
    survives_mishaps(lambda folder: ["demo", "--out", folder / "out"], tmp_path, rounds=1)


def test_the_body_is_the_same_with_a_full_cache(recordings, tmp_path):
    Run(["fit", recordings, "--out", tmp_path / "calm"], tmp_path / "cache").succeeds()
    with small_disk(tmp_path / "full") as leave_free:
        leave_free(10_000)
        Run(["fit", recordings, "--out", tmp_path / "out"], tmp_path / "full").succeeds()
        assert not digests(tmp_path / "full")
    assert digests(tmp_path / "out") == digests(tmp_path / "calm")
