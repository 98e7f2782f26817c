"""GaitXFormer, STT, the mesh-recovery adapter, the benchmark protocol, and PGcGAN with its classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from synthgait_baselines.extras import require_baselines

if TYPE_CHECKING:
    from synthgait_baselines.adapter.model import Adapter
    from synthgait_baselines.evaluation.benchmark import evaluate
    from synthgait_baselines.gaitxformer.model import GaitXFormer
    from synthgait_baselines.pathology.classifier import GaitClassifier
    from synthgait_baselines.pathology.generator import PGcGAN
    from synthgait_baselines.prediction.predictor import Predictor, predict
    from synthgait_baselines.stt.model import STT

__all__ = ["STT", "Adapter", "GaitClassifier", "GaitXFormer", "PGcGAN", "Predictor", "evaluate", "predict"]

# Imported on first use, which keeps `synthgait --help` instant.
_MODULES = {
    "Adapter": "adapter.model",
    "GaitXFormer": "gaitxformer.model",
    "GaitClassifier": "pathology.classifier",
    "PGcGAN": "pathology.generator",
    "Predictor": "prediction.predictor",
    "STT": "stt.model",
    "evaluate": "evaluation.benchmark",
    "predict": "prediction.predictor",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_baselines()
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
