"""Dataset cards: what is known of each dataset, and the files that describe a built one."""

from synthgait_data.cards.facts import Facts, facts_of

__all__ = ["Facts", "facts_of"]
