"""The manual's Python runs, its commands parse, and its links lead somewhere."""

import re
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from synthgait_baselines.gaitxformer.model import normalise
from synthgait_baselines.gaitxformer.presets import PRESETS, find_preset
from synthgait_baselines.gaitxformer.training import train_gaitxformer
from synthgait_baselines.gaitxformer.weights import VJEPA2
from synthgait_baselines.pathology import task
from synthgait_baselines.pathology.classification import train_classifier
from synthgait_baselines.pathology.classifier_training import Recipe
from synthgait_baselines.pathology.generator_training import train_pgcgan
from synthgait_builders.pathological_gait import build_pathological_gait
from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.cli import build_app
from synthgait_data.selection import parse_conditions
from synthgait_data.torch import loader
from synthgait_data.views import VIEWS, select_views
from tests.baselines.stand_ins import film, tiny_vjepa2
from tests.builders.kinect_lookalike import write_file
from tests.pathology.skeletons import kinect_joints
from tests.release.distribution import ROOT

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "examples/README.md"]
CARDS = sorted(ROOT.glob("cards/*/*.md"))
SHELL_VARIABLES = {"$frames": "32", "$preset": "paper", "$@": "paper"}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


@cache
def nodes_of(page):
    return list(SyntaxTreeNode(MarkdownIt().enable("table").parse(page.read_text("utf-8"))).walk())


def blocks(page, *languages):
    return [node for node in nodes_of(page) if node.type == "fence" and node.info.strip() in languages]


@pytest.fixture
def kinect(tmp_path):
    for subject in (1, 2, 9):
        for gait, step_m in (("normal", 0.7), ("lurch", 0.35)):
            write_file(tmp_path / "raw", subject, gait, 1, kinect_joints(100 + subject, step_m))
    build_pathological_gait(tmp_path / "raw", workers=1)


@pytest.fixture
def gaitxformer(demo, no_download, monkeypatch):
    tiny = PRESETS["smoke"]
    monkeypatch.setitem(PRESETS, "small", replace(tiny, schedule=replace(tiny.schedule, epochs=1)))
    ds = load_dataset(demo)
    train_gaitxformer(ds["train"], ds["validation"], "runs/small", preset="small")
    film(Path("walk.mp4"), 3, lambda t: 20 + 50 * t)
    tiny_vjepa2(VJEPA2)  # a folder of that name is taken before the Hub
    batch = next(iter(loader(ds["train"], batch_size=2, num_frames=8, size=(32, 32))))
    return {"ds": ds, "batch": batch, "normalised": normalise(batch["video"])}


@pytest.fixture
def pathology(kinect, monkeypatch):
    monkeypatch.setattr(task, "UPDATES_PER_EPOCH", 2)
    train_pgcgan(load_dataset("pathological-gait", split="train"), "pgcgan", epochs=1)
    train_classifier(load_dataset("pathological-gait", split="all"), "classifier", recipe=Recipe(epochs=1))


@pytest.fixture
def skeleton():
    return {"joints": kinect_joints()}


# For each page, the fixtures that make the datasets and files which its reader is taken to have.
ASSUMED = {
    "README.md": ["official"],
    "loading.md": ["official"],
    "datasets.md": ["kinect"],
    "generation.md": ["demo"],
    "formats.md": ["skeleton"],
    "baselines.md": ["gaitxformer"],
    "pgcgan.md": ["pathology"],
}


@each([page for page in MANUAL if blocks(page, "python", "py")])
def test_python_runs(page, request):
    """A page's blocks run in order, as one program. A fixture that gives a dict defines those names."""
    names = {"__name__": "__main__"}
    for fixture in ASSUMED.get(page.name, []):
        given = request.getfixturevalue(fixture)
        names |= given if isinstance(given, dict) else {}
    for block in blocks(page, "python", "py"):
        exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)


@cache
def command_line():
    return typer.main.get_command(build_app())


def fault_of(line, whole=True):
    """Why the `synthgait` command in a line of shell would be refused. A mention need not be `whole`."""
    for variable, value in SHELL_VARIABLES.items():
        line = line.replace(variable, value)
    words = shlex.split(re.sub(r"\s(\|+|&+|;|>+)\s.*|\)\s*$| …", "", line), comments=True)
    if "synthgait" not in words:
        return None
    command, words = command_line(), words[words.index("synthgait") + 1 :]
    while hasattr(command, "commands") and words and words[0] != "--help":
        if (command := command.commands.get(name := words.pop(0))) is None:
            return f"no command {name}"
    if words == ["--help"] or not (words or whole):
        return None
    try:
        options = command.make_context("synthgait", words).params
        parse_conditions(options.get("where") or [])
        select_views(options.get("view") or VIEWS, VIEWS, "The package")
        if command.name == "gaitxformer":
            find_preset(options["preset"])
    except (SynthGaitError, typer.TyperException) as error:
        return repr(error) if whole or type(error).__name__ != "MissingParameter" else None
    return None


@each(MANUAL + CARDS)
def test_commands_parse(page):
    assert not blocks(page, ""), "Name each block's language, so that it is tested."
    shell = "".join(block.content for block in blocks(page, "sh", "bash")).replace("\\\n", " ").splitlines()
    mentions = [node.content for node in nodes_of(page) if node.type == "code_inline"]
    faults = {line: fault_of(line) for line in shell if "synthgait " in line}
    faults |= {line: fault_of(line, whole=False) for line in mentions if "synthgait " in line}
    assert not {line: fault for line, fault in faults.items() if fault}
    scripts = re.findall(
        r"\b(?:python|sbatch) ((?:benchmarks|cards|examples)/\S+)", "\n".join(shell + mentions)
    )
    assert not [script for script in scripts if not (ROOT / script).is_file()]


@pytest.mark.parametrize(
    "line",
    [
        "synthgait generates walks",
        "synthgait info walks --colour",
        "synthgait info walks --view above",
        "synthgait prepare walks",
        "synthgait generate lab --backend paint  # a comment",
        "synthgait info walks --where cadence",
        "torchrun --no-python synthgait train gaitxformer --preset huge --out run",
    ],
)
def test_a_wrong_command_is_noticed(line):
    assert fault_of(line)


def anchors_of(page):
    """As GitHub makes them."""
    titles = (node.children[0].content for node in nodes_of(page) if node.type == "heading")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each([*MANUAL, *CARDS, ROOT / "CHANGELOG.md"])
def test_links_resolve(page):
    for node in nodes_of(page):
        if node.type in ("link", "image"):
            link = urlsplit(node.attrs.get("href") or node.attrs["src"])
            if not link.scheme:
                target = page.parent / (unquote(link.path) or page.name)
                assert target.exists(), link.geturl()
                assert not link.fragment or unquote(link.fragment) in anchors_of(target), link.geturl()
