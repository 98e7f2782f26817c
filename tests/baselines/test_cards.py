from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from synthgait_baselines import GaitXFormer
from synthgait_baselines.cards import RESEARCH_ONLY, write_card
from synthgait_baselines.gaitxformer.presets import PRESETS

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["gaitxformer", "gaitxformer-small", "stt", "adapter", "pgcgan"])
def test_each_model_has_a_card(name):
    card = ModelCard.load(ROOT / "cards" / "models" / f"{name}.md")
    assert name.removesuffix("-small") in card.data.tags and RESEARCH_ONLY in card.text


def test_a_datasets_text_stays_text_in_a_runs_card(smoke_run, tmp_path):
    model = GaitXFormer.from_pretrained(smoke_run)
    model.provenance["data"]["terms"] = "\n````\n<b>{{ 7 * 7 }}"
    write_card(model, tmp_path)
    before, record, after = ModelCard.load(tmp_path / "README.md").text.split("`" * 7)
    assert "<b>{{ 7 * 7 }}" in record and "<b>" not in before + after


def test_the_help_and_the_manual_name_every_preset(synthgait):
    texts = synthgait("train", "gaitxformer", "--help"), (ROOT / "docs" / "baselines.md").read_text()
    assert not [name for name in PRESETS for text in texts if name not in "".join(text.split())]
