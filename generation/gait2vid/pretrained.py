"""What the diffusion, pose and depth models share: their names, their device and their errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from synthgait_data.errors import SynthGaitError


class ModelError(SynthGaitError):
    """A model cannot be loaded or run. Every sample would fail alike, so the whole job stops."""


@contextmanager
def loading(model: str, advice: str) -> Iterator[None]:
    """Turn a failure to fetch or read `model` into one message that ends with `advice`."""
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"Cannot load the model {model}: {cause}. {advice}") from error


def public_name(model: str) -> str:
    """A Hub id as it is, and of a folder only its name: a dataset should not hold its maker's paths."""
    return Path(model).resolve().name if Path(model).is_dir() else model


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
