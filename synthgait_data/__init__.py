"""Load, stream and regenerate labelled gait video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synthgait_data.download import download_dataset
    from synthgait_data.errors import SynthGaitError
    from synthgait_data.gait import LABELS, UNITS
    from synthgait_data.handles import Arrays, Joints, Video
    from synthgait_data.load import load_dataset, load_manifest, save_index, shard_urls
    from synthgait_data.prepare import prepare_dataset
    from synthgait_data.push import push_dataset
    from synthgait_data.splits import leave_one_subject_out
    from synthgait_data.verify import verify_dataset

__all__ = [
    "LABELS",
    "UNITS",
    "Arrays",
    "Joints",
    "SynthGaitError",
    "Video",
    "download_dataset",
    "leave_one_subject_out",
    "load_dataset",
    "load_manifest",
    "prepare_dataset",
    "push_dataset",
    "save_index",
    "shard_urls",
    "verify_dataset",
]

# Imported on first use, which keeps `synthgait --help` instant.
_MODULES = {
    "download": ["download_dataset"],
    "errors": ["SynthGaitError"],
    "gait": ["LABELS", "UNITS"],
    "handles": ["Arrays", "Joints", "Video"],
    "load": ["load_dataset", "load_manifest", "save_index", "shard_urls"],
    "prepare": ["prepare_dataset"],
    "push": ["push_dataset"],
    "splits": ["leave_one_subject_out"],
    "verify": ["verify_dataset"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
