"""Models and the benchmark protocol."""
