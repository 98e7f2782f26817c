"""Load, stream and regenerate labelled gait video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synthgait_data.download import download_dataset
    from synthgait_data.errors import SynthGaitError
    from synthgait_data.gait import LABELS, UNITS
    from synthgait_data.handles import Arrays, Video
    from synthgait_data.load import load_dataset, load_manifest, save_index, shard_urls
    from synthgait_data.prepare import prepare_dataset
    from synthgait_data.verify import verify_dataset

__all__ = [
    "LABELS",
    "UNITS",
    "Arrays",
    "SynthGaitError",
    "Video",
    "download_dataset",
    "load_dataset",
    "load_manifest",
    "prepare_dataset",
    "save_index",
    "shard_urls",
    "verify_dataset",
]

# Imported on first use, which keeps `synthgait --help` instant.
_MODULES = {
    "download": ["download_dataset"],
    "errors": ["SynthGaitError"],
    "gait": ["LABELS", "UNITS"],
    "handles": ["Arrays", "Video"],
    "load": ["load_dataset", "load_manifest", "save_index", "shard_urls"],
    "prepare": ["prepare_dataset"],
    "verify": ["verify_dataset"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
