"""The check that the optional libraries are installed."""

from synthgait_data.errors import require_extra


def require_baselines() -> None:
    require_extra("baselines", "torch", "accelerate", "peft", "sklearn", "smplx", "tensorboard")
