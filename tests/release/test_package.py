"""What is shipped, and what it declares. `tests/stress/test_installs.py` installs and runs it."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.release.distribution import ROOT, build_distributions

SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGES = {
    Path(path).name: ROOT / path
    for path in SETTINGS["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
}
# Other libraries import these for us, or users do.
NOT_IMPORTED = {"aiohttp", "ftfy", "s3fs", "tensorboard", "webdataset"}


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    return build_distributions(tmp_path_factory.mktemp("dist"))


def files_under(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in found if not any(part.startswith((".", "__pycache__")) for part in path.parts)}


def declared(*extras):
    """The distributions that an install with `extras` asks for by name."""
    project, names = SETTINGS["project"], set()
    lines = project["dependencies"] + [r for extra in extras for r in project["optional-dependencies"][extra]]
    for wanted in map(Requirement, lines):
        names |= declared(*wanted.extras) if wanted.name == project["name"] else {wanted.name}
    return set(map(canonicalize_name, names))


def imported(folder, providers):
    modules = set()
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    others = {module.split(".")[0] for module in modules} - sys.stdlib_module_names - set(PACKAGES)
    return {canonicalize_name(providers[module][0]) for module in others}


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(distributions):
    with ZipFile(distributions[1]) as wheel:
        held = {Path(name) for name in wheel.namelist()}
    metadata = {path for path in held if path.parts[0].endswith(".dist-info")}
    assert held - metadata == {
        name / path for name, folder in PACKAGES.items() for path in files_under(folder)
    }
    assert {"LICENSE", "entry_points.txt"} <= {path.name for path in metadata}


def test_the_sdist_holds_the_manual_and_tests_and_no_junk(distributions):
    source = distributions[0]
    files = [path for path in source.rglob("*") if path.is_file()]
    assert all((source / name).is_file() for name in ("CHANGELOG.md", "docs/demo.jpg", "tests/conftest.py"))
    assert [path.name for path in source.rglob(".*")] == [".gitignore"]
    assert not [path for path in files if "__pycache__" in path.parts or path.stat().st_size > 500_000]


def test_what_is_imported_is_declared_and_the_reverse():
    providers = packages_distributions()
    used = {name: imported(folder, providers) for name, folder in PACKAGES.items()}
    assert used["synthgait_data"] - declared("torch") == set()
    assert used["synthgait_builders"] - declared("generation") == set()
    assert used["gait2vid"] - declared("vace", "ray") == set()
    assert used["synthgait_baselines"] - declared("baselines") == set()
    assert declared("all").difference(*used.values(), NOT_IMPORTED) == set()
