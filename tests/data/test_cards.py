import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import datasets
import numpy as np
import pytest
from huggingface_hub import DatasetCard

from synthgait_data.cards.facts import card_names, facts_of
from synthgait_data.cards.text import card_without_data
from synthgait_data.known import known_datasets
from tests.data.standins.samples import make_sample, write_dataset, write_skeletons

CARDS = Path(__file__).resolve().parents[2] / "cards/datasets"
MARKUP = "<script>{{ 7 * 7 }}</script> | [x](y)"


@pytest.mark.parametrize("name", card_names())
def test_the_stored_cards_are_current_and_whole(name):
    card = DatasetCard.load(CARDS / f"{name}.md")
    assert str(card) == str(card_without_data(name)), "Run python cards/make.py"
    for heading in ("Source", "Terms of use", "Scope", "Splits", "Fields", "Known faults"):
        assert f"\n## {heading}\n" in card.text


def test_every_named_dataset_has_a_card_with_a_citation():
    assert all(facts_of(name).citation for name in {"synthgait-19k", *known_datasets()} - {"synthgait-demo"})


def test_a_built_card_holds_measured_statistics_and_their_plot(walks):
    text, cadences = DatasetCard.load(walks / "README.md").text, 90 + np.arange(23)
    assert f"| cadence (steps/min) | 101 | {cadences.std():.4g} | 90 | 101 | 112 | 0 |" in text
    assert "| validation | side | 2 | 1 |" in text and "| cadence | steps/min |" in text
    assert "](statistics.svg)" in text
    panel = ElementTree.parse(walks / "statistics.svg").find("{*}g")
    assert panel.find("{*}text").text == "cadence (steps/min)"
    assert sum(float(bar.get("height")) > 0 for bar in panel.findall("{*}rect")) == 23


def test_a_users_columns_stay_text_and_take_no_other_datasets_meaning(tmp_path):
    samples = [
        make_sample(i, metadata={MARKUP: f"<{i}>", "score": i}, view=[None, "side"][i]) for i in range(2)
    ]
    text = DatasetCard.load(write_dataset(tmp_path, samples, name=MARKUP, card="videos") / "README.md").text
    assert "<script>" not in text and "UPDRS" not in text and r"{{ 7 \* 7 }}" in text
    drawn = {node.text for node in ElementTree.parse(tmp_path / "statistics.svg").iter()}
    assert {"score", "side"} <= drawn and not {MARKUP, "<0>"} & drawn
    assert len(datasets.load_dataset(str(tmp_path), split="train")) == 2


def test_mlcroissant_validates_the_metadata_and_reads_its_records(walks, tmp_path):
    croissant = pytest.importorskip("mlcroissant")
    odd = write_dataset(tmp_path / "odd", [make_sample(0, metadata={MARKUP: 1})], name=MARKUP, card="pd4t")
    for folder, count in ((walks, 23), (odd, 1), (write_skeletons(tmp_path / "skeletons"), 6)):
        # Written out, so that reading it fetches nothing.
        assert isinstance(json.loads((folder / "croissant.json").read_text())["@context"], dict)
        dataset = croissant.Dataset(folder / "croissant.json")
        assert not dataset.metadata.issues.errors
        records = list(dataset.records("samples"))
        assert len(records) == count and records[0]["samples/key"].startswith(b"walk0")
    assert records[1]["samples/gait"] == b"limping"


def test_loading_imports_no_library_of_the_cards(walks):
    program = "import sys, synthgait_data as s; s.load_dataset(sys.argv[1])['train'][0]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, walks], text=True).split()
    assert "datasets" in modules and not {"jinja2", "matplotlib", "openpyxl"} & set(modules)
