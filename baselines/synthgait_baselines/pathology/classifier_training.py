"""Training one classifier, on real sequences, on synthetic ones, or on both."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from synthgait_baselines.pathology.classifier import STRIDE, ClassifierConfig, Design, GaitClassifier
from synthgait_baselines.pathology.generator import PGcGAN, Preset
from synthgait_baselines.pathology.generator_training import REVISION, SCHEDULES, train_pgcgan
from synthgait_baselines.pathology.sequences import Walks
from synthgait_baselines.pathology.task import SkeletonTask
from synthgait_baselines.training.loop import fit, run_settings
from synthgait_baselines.training.run_folder import RunFolder
from synthgait_baselines.training.settings import Schedule
from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import SynthGaitError
from synthgait_data.files import advisory_lock
from synthgait_data.torch.batches import Batch

TrainOn = Literal["real", "synthetic", "both"]
SCHEDULE = Schedule(epochs=2, batch_size=64, learning_rate=4e-3, weight_decay=0.05, anneal=True)


@dataclass(frozen=True)
class Recipe:
    design: Design = "default"
    train_on: TrainOn = "real"
    generator: Preset = "default"
    """Of the generator that is trained on the same real sequences, unless `train_on` is real."""
    epochs: int = SCHEDULE.epochs
    generator_epochs: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for value, kind in ((self.design, Design), (self.train_on, TrainOn), (self.generator, Preset)):
            if value not in get_args(kind):
                raise SynthGaitError(f"{value!r} is none of {', '.join(get_args(kind))}.")
        if self.train_on == "real" and (self.generator != "default" or self.generator_epochs is not None):
            raise SynthGaitError("--generator and --generator-epochs need --train-on synthetic or both.")


def fit_classifier(data: Walks, out: Path, recipe: Recipe, settings: Mapping[str, Any]) -> GaitClassifier:
    """Everything that is fitted, the generator included, is fitted on `data` alone."""
    task = _ClassifierTask(data, recipe, settings)
    # The generator trains outside the classifier's run, and only if that has yet to finish.
    if RunFolder(out, writes=False, saves_frozen_weights=True).check(run_settings(task)) is None:
        task.prepare()
    fit(task, out)
    return GaitClassifier.from_pretrained(out)


def generator_of(data: Walks, recipe: Recipe) -> PGcGAN:
    """Trained on `data`, and cached for other classifiers of the same."""
    preset, epochs = recipe.generator, recipe.generator_epochs
    name = cache_key(data.fingerprint, data.subjects, SCHEDULES[preset], REVISION, epochs, recipe.seed)
    folder = cache_root() / "generators" / f"{preset}-{name}"
    with advisory_lock(cache_root() / "locks" / name, timeout_s=3600):
        train_pgcgan(data, folder, preset=preset, epochs=epochs, seed=recipe.seed)
    return PGcGAN.from_pretrained(folder)


class _ClassifierTask(SkeletonTask):
    model: GaitClassifier

    def __init__(self, data: Walks, recipe: Recipe, settings: Mapping[str, Any]) -> None:
        schedule = replace(SCHEDULE, epochs=recipe.epochs, seed=recipe.seed)
        revision = {} if recipe.train_on == "real" else {"generator_revision": REVISION}
        super().__init__(data, schedule, {**vars(recipe), **revision, **settings})
        self._recipe = recipe

    def prepare(self) -> None:
        data, recipe = self.data, self._recipe
        self._walks = [] if recipe.train_on == "synthetic" else list(data.walks)
        if recipe.train_on != "real":
            self._walks += generator_of(data, recipe).imitate(data.walks, data.gaits, recipe.seed)

    def build(self) -> None:
        self.model = self.network = GaitClassifier(ClassifierConfig(self._recipe.design, self.data.gaits))
        self._windows = self.model.windows([walk.pose for walk in self._walks])
        self._gaits = torch.tensor([walk.gait for walk in self._walks])
        self.model.standard.fit(self._windows.values, least=0.02)

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        size, varied = self.schedule.batch_size, self._recipe.design == "default"
        numbers = torch.randint(len(self._gaits), (size,))
        pace = (0.25 * varied * (2 * torch.rand(size) - 1)).exp()
        windows = self._windows.cut(numbers, torch.rand(size), STRIDE * pace)
        logits = network(_as_another_person(windows, pace) if varied else windows)
        return nn.functional.cross_entropy(logits, self._gaits[numbers], reduction="sum", label_smoothing=0.1)


def _as_another_person(windows: Tensor, pace: Tensor) -> Tensor:
    """(B, T, J, 3) with larger or smaller movements along each axis, and a slightly tilted floor."""
    windows[:, :, 0, :2] *= pace[:, None, None]
    mean = windows.mean(1, keepdim=True)
    varied = mean + (windows - mean) * (0.2 * torch.randn(len(windows), 1, 1, 3)).exp()
    twist = 0.035 * torch.randn(len(windows), 3, 3)
    return (varied.flatten(1, 2) @ (torch.eye(3) + twist - twist.mT)).view(windows.shape)
