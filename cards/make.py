"""Write cards/datasets from what the package knows of each dataset: python cards/make.py"""

from pathlib import Path

from synthgait_data.cards.facts import card_names
from synthgait_data.cards.text import card_without_data

for name in card_names():
    card_without_data(name).save(Path(__file__).parent / "datasets" / f"{name}.md")
