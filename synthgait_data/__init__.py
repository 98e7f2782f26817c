"""Load, stream and regenerate labelled gait video."""
