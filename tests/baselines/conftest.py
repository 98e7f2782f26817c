import shutil
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from gait2vid.backends.render import RenderBackend
from gait2vid.body import load_body
from gait2vid.generate import generate_dataset
from gait2vid.parametric import Walker
from synthgait_baselines.gaitxformer.training import train_gaitxformer
from synthgait_baselines.training.settings import Machine
from synthgait_data import cli, load_dataset
from tests.gait2vid.conftest import body, body_in_cache, built_bodies  # noqa: F401 (fixtures)

WALKERS = 10


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """These models are too small to gain from more."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def rendered(tmp_path_factory, built_bodies):  # noqa: F811
    """30 tiny videos of ten model walkers, two of whom are held out."""
    folder, rng = tmp_path_factory.mktemp("rendered"), np.random.default_rng(1)
    shutil.copytree(built_bodies, folder / "cache" / "bodies")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTHGAIT_CACHE", str(folder / "cache"))
        for number in range(WALKERS):
            walker = Walker(**vars(Walker.draw(rng)) | {"steps": 3})
            walker.motion(load_body()).save(folder / "motions" / f"s{number}.npz")
        generate_dataset(
            folder / "motions",
            folder / "walks",
            backend=RenderBackend(),
            size=(96, 64),
            subject_pattern=r"(s\d+)\.npz",
        )
    return folder / "walks"


@pytest.fixture(scope="session")
def splits(rendered):
    return tuple(load_dataset(rendered).values())


@pytest.fixture(scope="session")
def rows(rendered):
    return load_dataset(rendered, split="all")


@pytest.fixture(scope="session")
def smoke_run(splits, tmp_path_factory):
    out = tmp_path_factory.mktemp("smoke")
    train_gaitxformer(*splits, out, preset="smoke", machine=Machine(cpu=True, precision="no"))
    return out


@pytest.fixture
def synthgait(monkeypatch, capsys):
    """Runs a command in this process, and gives its standard output. An error comes as `SystemExit`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["synthgait", *map(str, arguments)])
        monkeypatch.setattr("logging.Logger.addHandler", lambda *_: None)
        capsys.readouterr()
        try:
            cli.main()
        except SystemExit as stop:
            if stop.code:
                raise
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="session")
def phone():
    """A page in Chromium at a phone's size, with a made-up camera, that reaches nothing but loopback."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]

    @contextmanager
    def opened():
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=chromium, args=[*quiet, loopback_only, *camera]
            )
            page = browser.new_page(viewport={"width": 390, "height": 844}, is_mobile=True, has_touch=True)
            page.set_default_timeout(120_000)
            yield page
            browser.close()

    return opened
