"""The check that the optional libraries are installed."""

from synthgait_data.errors import require_extra


def require_generation() -> None:
    require_extra("generation", "fast_simplification", "numba", "skimage", "smplx", "torch")
