"""Gait2Vid: motion capture to labelled video."""
