"""Fresh environments outside the checkout, in which each extra, installed alone, does its job.

It downloads packages and the person detector. UV_TORCH_BACKEND=cpu saves the several GB of CUDA, and
STRESS_PYTHON names another interpreter to try.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from uv import find_uv_bin

from gait2vid.parametric import Walker
from tests.builders.kinect_lookalike import write_file
from tests.data.conftest import release, s3, walks  # noqa: F401 (fixtures)
from tests.data.standins.release import walker_video
from tests.data.standins.samples import walking_skeleton
from tests.data.standins.servers import Hub
from tests.gait2vid.conftest import body, built_bodies  # noqa: F401
from tests.gait2vid.recordings import assert_labels, markers_of, write_c3d
from tests.gait2vid.stand_ins import save_walks
from tests.gait2vid.tiny_models import save_depth_model, save_pose_model, save_vace
from tests.pathology.skeletons import write_skeletons
from tests.release.distribution import ROOT, build_distributions

TINY = "--size 96 64"


class Environment:
    """Runs programs in the current folder, with nothing of this checkout on their path."""

    def __init__(self, folder):
        self.folder = folder
        # One place for bytecode, so that torch is compiled once for all the environments.
        self.settings = {
            "PYTHONPYCACHEPREFIX": str(folder.with_name("bytecode")),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPATH": "",
        }

    def install(self, requirement, *options):
        uv = find_uv_bin()
        interpreter = os.environ.get("STRESS_PYTHON", sys.executable)
        subprocess.run([uv, "venv", "--clear", "--python", interpreter, self.folder], check=True)
        local = [f"--find-links={path}" for path in os.environ.get("PIP_FIND_LINKS", "").split()]
        command = [uv, "pip", "install", "--python", self.folder, "--constraint", "-"]
        # The build of torch that is here, or the lowest would be one with CUDA.
        torch = version("torch") if interpreter == sys.executable else version("torch").split("+")[0]
        subprocess.run(
            [*command, *local, *options, requirement], input=f"torch=={torch}".encode(), check=True
        )

    def run(self, program, *arguments, environment=os.environ):
        command = [self.folder / "bin" / program, *map(str, arguments)]
        return subprocess.run(command, env={**environment, **self.settings}, capture_output=True, text=True)

    def succeeds(self, *command, **options):
        result = self.run(*command, **options)
        assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
        return result.stdout

    def synthgait(self, line):
        return self.succeeds("synthgait", *line.split())

    def python(self, program, *arguments, **options):
        return self.succeeds("python", "-c", program, *arguments, **options)

    def imports(self, package, but=()):
        """Every module of `package`, except those whose names start with one of `but`."""
        self.python(
            f"""
import importlib, pathlib, {package}
root = pathlib.Path({package}.__file__).parents[1]
for path in root.glob("{package}/**/*.py"):
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if not name.startswith({but!r}):
        importlib.import_module(name)
"""
        )

    def asks_for(self, extra, *lines):
        for line in lines:
            result = self.run("synthgait", *line.split())
            assert result.returncode and "Traceback" not in result.stderr, (line, result.stderr)
            assert re.search(rf"pip install \S+\[{extra}\]", result.stderr), (line, result.stderr)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_distributions(tmp_path_factory.mktemp("dist"))[1]


@pytest.fixture
def user(tmp_path_factory, tmp_path, monkeypatch, walks, release, body):  # noqa: F811
    """An environment to install into, and a current folder with `walks`, `release` and `motions`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(walks, "walks")
    shutil.copytree(release.folder, "release")
    save_walks(tmp_path / "motions", body, 1)
    environment = Environment(tmp_path_factory.getbasetemp() / "environment")
    yield environment
    shutil.rmtree(environment.folder)


def base_job(user, fixture):
    user.imports("synthgait_data", but=("synthgait_data.torch",))
    with Hub(Path("release").resolve()) as hub:
        program = """
from synthgait_data import load_dataset
print(load_dataset("synthgait-19k", split="train", view="side")[0]["video"].frames().shape)
"""
        assert user.python(program, environment=os.environ | {"HF_ENDPOINT": hub.url}) == "(25, 64, 96, 3)\n"
    assert "23 samples" in user.synthgait("verify walks")
    assert "cadence" in user.synthgait("info release")
    assert "23 clips" in user.synthgait("prepare walks --out clips --size 32 32")
    user.synthgait("preview clips --out page.html --limit 2")
    assert "<script" in Path("page.html").read_text("utf-8")

    write_file(Path("kinect"), 1, "lurch", 1, walking_skeleton(60))
    user.synthgait("build pathological-gait kinect")
    assert "1 sample" in user.synthgait("verify pathological-gait")

    Path("phone").mkdir()
    Path("phone/a.mp4").write_bytes(walker_video(0))
    workbook = openpyxl.Workbook()
    for row in (["video", "cadence"], ["a.mp4", 107]):
        workbook.active.append(row)
    workbook.save("visits.xlsx")
    user.synthgait("build videos phone --labels visits.xlsx --out clinic")
    assert "107" in user.synthgait("info clinic")


def torch_job(user, fixture):
    user.imports("synthgait_data")
    user.succeeds("python", ROOT / "examples/training_loop.py", "walks", "--epochs", 1)
    assert Path("loop.pt").is_file()
    program = """
import numpy
from synthgait_data.video import Detr
print(Detr()([numpy.zeros((64, 96, 3), "uint8")])[0].shape[1])
"""
    assert user.python(program, environment=fixture("model_download_environment")) == "5\n"


def generation_job(user, fixture):
    user.imports("gait2vid", but=("gait2vid.backends.wan",))
    user.imports("synthgait_builders")
    walker, ours = Walker(steps=4), fixture("body")
    write_c3d(Path("lab/walk.c3d"), markers_of(walker.motion(ours), ours))
    assert_labels(json.loads(user.synthgait("labels lab --json")), walker, loose=2)
    assert "3 videos" in user.synthgait(f"generate lab --backend render --out rendered {TINY}")
    assert "1 video" in user.synthgait("regenerate rendered --view side --backend render --out again")

    # The body is sculpted by libraries, and one name must mean one body whichever versions did it.
    for path in fixture("built_bodies").glob("*.npz"):
        theirs = np.load(fixture("synthgait_cache") / "bodies" / path.name)
        for name, array in np.load(path).items():
            np.testing.assert_allclose(theirs[name], array, atol=1e-5, err_msg=name)


def vace_job(user, fixture):
    user.imports("gait2vid")
    vace = f"--model {save_vace('vace')} --device cpu --steps 2"
    assert "3 videos" in user.synthgait(f"generate motions --out diffused --no-curate {vace} {TINY}")
    estimated = f"--depth-model {save_depth_model('depth')} --limit 1 --no-curate"
    assert "1 video" in user.synthgait(f"regenerate release --out snow --prompt snow {vace} {estimated}")
    assert "pose" in user.synthgait(f"fidelity diffused --pose-model {save_pose_model('pose')}")


def baselines_job(user, fixture):
    user.imports("synthgait_baselines")
    save_walks(Path("people"), fixture("body"), 3)
    options = ("--subject-pattern", r"(s\d+)\.npz", "--preset", "smoke", *TINY.split())
    user.succeeds("python", ROOT / "examples/c3d_to_report.py", "people", "study", *options)
    assert "cadence" in Path("study/report/report.html").read_text("utf-8").lower()
    assert any(Path("study/model/logs").rglob("events.*"))
    user.synthgait("train stt --data study/walks --epochs 1 --out stt")
    write_skeletons("skeletons")
    user.synthgait("train pgcgan --data skeletons --epochs 1 --out pgcgan")
    user.synthgait("structure pgcgan --data skeletons --out structure")
    assert any(Path("structure").glob("*.html"))


def ray_job(user, fixture):
    # As in tests/gait2vid/test_scale.py: on loopback, and without asking the clouds where it runs.
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "HOME": str(Path.cwd()),
        "http_proxy": "http://127.0.0.1:9",
    }
    program = f"""
import sys, ray
from synthgait_data.cli import main
cluster = ray.init("local", num_cpus=1, num_gpus=0, include_dashboard=False, _node_ip_address="127.0.0.1",
                   object_store_memory=100 << 20, _temp_dir=sys.argv[1])
assert (address := cluster["gcs_address"]).startswith("127.0.0.1:")
sys.argv[1:] = f"generate motions --backend render --out spread {TINY} --ray {{address}}".split()
main()
"""
    with tempfile.TemporaryDirectory() as sockets:
        assert "3 videos" in user.python(program, sockets, environment=os.environ | settings)


def s3_job(user, fixture):
    fixture("monkeypatch").setenv("AWS_ENDPOINT_URL", fixture("s3")["endpoint_url"])
    url = f"s3://bucket/{Path.cwd().name}"
    user.synthgait(f"prepare walks --out {url} --size 32 32")
    assert "23 samples" in user.synthgait(f"verify {url}")
    program = (
        f"import synthgait_data as s; print(s.load_dataset('{url}')['train'][0]['video'].frames().shape)"
    )
    assert user.python(program).endswith(", 32, 32, 3)\n")


JOBS = {
    "torch": torch_job,
    "generation": generation_job,
    "vace": vace_job,
    "baselines": baselines_job,
    "ray": ray_job,
    "s3": s3_job,
}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_base_install_works_without_torch(user, wheel, origin, request):
    user.install(wheel if origin == "wheel" else f"synthgait-data @ git+{ROOT.as_uri()}")
    assert "No module named 'torch'" in user.run("python", "-c", "import torch").stderr
    base_job(user, request.getfixturevalue)


@pytest.mark.parametrize("extra", JOBS)
def test_an_extra_works_alone(user, wheel, extra, request):
    user.install(f"{wheel}[{extra}]")
    JOBS[extra](user, request.getfixturevalue)


def test_everything_works_at_the_lower_bounds(user, wheel, request):
    direct = ("--requirements", ROOT / "pyproject.toml", "--extra", "all")
    user.install(f"{wheel}[all]", "--resolution=lowest-direct", *direct)
    for job in (base_job, *JOBS.values()):
        job(user, request.getfixturevalue)


# What is installed, and for each extra that this lacks, commands that need it.
NEEDS = {
    "": {
        "torch": ["prepare release --out x", "build pd4t motions"],
        "generation": [
            "demo",
            *(f"{name} motions" for name in ("labels", "validate", "fidelity", "build gpjatk")),
            *(f"{name} motions --out x" for name in ("fit", "generate", "regenerate", "build gpjatk-vace")),
        ],
        "baselines": [
            "app",
            *(f"{name} x" for name in ("evaluate", "predict", "pd4t classify", "pd4t anchors")),
            *(f"train {name} --out x" for name in ("gaitxformer", "stt", "pgcgan", "classifier")),
            *(f"{name} x --out x" for name in ("sample", "structure", "train adapter --data x --estimates")),
        ],
    },
    "generation": {
        "vace": ["generate motions --out x", "regenerate release --out x"],
        "torch": ["generate motions --backend render --curate --out x"],
        "ray": ["generate motions --backend render --ray 127.0.0.1:9 --out x"],
        "baselines": ["evaluate x"],
        "s3": ["info s3://bucket/walks", "prepare walks --out s3://bucket/clips"],
    },
}


@pytest.mark.parametrize(("installed", "missing"), [(have, lack) for have in NEEDS for lack in NEEDS[have]])
def test_a_command_names_the_extra_that_it_lacks(user, wheel, installed, missing):
    user.install(f"{wheel}[{installed}]")
    user.asks_for(missing, *NEEDS[installed][missing])


def test_an_import_names_the_extra_that_it_lacks(user, wheel):
    user.install(wheel)
    for extra, statement in [
        ("torch", "from synthgait_data.torch import loader"),
        ("generation", "from gait2vid.generate import generate_dataset"),
        ("generation", "from gait2vid.regenerate import regenerate_dataset"),
        ("generation", "from gait2vid.backends.render import RenderBackend"),
        ("generation", "from synthgait_builders.gpjatk import build_gpjatk"),
        ("baselines", "from synthgait_baselines import GaitXFormer"),
        ("baselines", "from synthgait_baselines.gaitxformer.training import train_gaitxformer"),
    ]:
        assert f"[{extra}]" in user.run("python", "-c", statement).stderr.splitlines()[-1], statement
