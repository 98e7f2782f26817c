"""Training GaitXFormer: all of it, its decoder alone, or low-rank adapters in its encoder."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from accelerate import Accelerator
from datasets import Dataset, IterableDataset
from torch import Tensor, nn

from gait2vid.pretrained import public_name
from synthgait_baselines.checkpoint import Weights
from synthgait_baselines.gaitxformer.clips import clip_loader
from synthgait_baselines.gaitxformer.features import FeatureCache
from synthgait_baselines.gaitxformer.model import GaitXFormer, normalise
from synthgait_baselines.gaitxformer.presets import Preset, find_preset
from synthgait_baselines.gaitxformer.signals import NUM_SIGNALS, FrameTargets
from synthgait_baselines.gaitxformer.speed import cudnn_attention
from synthgait_baselines.labels import squared_errors
from synthgait_baselines.rows import Rows, as_rows, check_keys, share_of
from synthgait_baselines.training.loop import fit
from synthgait_baselines.training.settings import Machine
from synthgait_baselines.training.task import Regression
from synthgait_data.torch import Loader
from synthgait_data.torch.batches import Batch

LORA_LAYERS = r"blocks\.\d+\.(attn\.(qkv|proj)|mlp\.fc[12])"
_FORMATS = {"no": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def train_gaitxformer(
    train: Dataset | IterableDataset,
    validation: Dataset | IterableDataset | None,
    out: str | os.PathLike[str],
    *,
    preset: Preset | str = "paper",
    machine: Machine | None = None,
) -> dict[str, Any]:
    """Train, or resume, in the folder `out`. The model kept is the last epoch's."""
    preset = find_preset(preset) if isinstance(preset, str) else preset
    rows = share_of(as_rows(train), preset.data_share, preset.schedule.seed)
    held_out = None if validation is None else as_rows(validation)
    return fit(GaitXFormerTask(rows, held_out, preset, machine or Machine()), out)


class _Network(nn.Module):
    """The model on uint8 video or on cached tokens, with the head that only training uses."""

    def __init__(self, model: GaitXFormer, with_signals: bool) -> None:
        super().__init__()
        self.model = model
        self.signals = nn.Linear(model.config.channels, NUM_SIGNALS) if with_signals else None

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        tokens = inputs.float() if inputs.is_floating_point() else self.model.encoder(normalise(inputs))
        return self.model.decode(tokens), self.signals(tokens) if self.signals else None


class GaitXFormerTask(Regression):
    model: GaitXFormer

    def __init__(self, train: Rows, validation: Rows | None, preset: Preset, machine: Machine) -> None:
        super().__init__(train, validation, preset.schedule, machine)
        if preset.tuning == "frozen" or preset.signal_weight:
            check_keys(train, validation)
        self.preset = preset
        self._features: FeatureCache | None = None

    def identity(self) -> dict[str, Any]:
        encoder = self.preset.encoder and public_name(self.preset.encoder)
        return {**asdict(self.preset), "encoder": encoder, **super().identity()}

    def start(self, accelerator: Accelerator, batch_size: int) -> Loader:
        preset, self._device = self.preset, accelerator.device
        batches = self._loader(self.train, batch_size, shuffle=True, augment=preset.augment or False)
        if self.validation is not None:
            self.held_out = self._loader(self.validation, batch_size)
        self._targets = FrameTargets(self.train) if preset.signal_weight else None

        model = (
            GaitXFormer.from_vjepa2(preset.encoder, preset.model)
            if preset.encoder
            else GaitXFormer(preset.model)
        )
        self.model, model.scale = model, self.scale
        model.encoder.checkpoint_activations = self.machine.checkpoint_activations
        model.encoder.requires_grad_(preset.tuning == "full")
        if preset.tuning == "lora":
            from peft import LoraConfig, inject_adapter_in_model

            rank = preset.lora_rank or 0
            inject_adapter_in_model(
                LoraConfig(r=rank, lora_alpha=rank, target_modules=LORA_LAYERS), model.encoder
            )
        if self._device.type == "cuda":
            model.encoder.attend_with(cudnn_attention)
        if preset.tuning == "frozen":
            self._cache_features(accelerator, batch_size)
        self.network = _Network(model, self._targets is not None)
        return batches

    def _loader(self, rows: Rows, batch_size: int, **options: Any) -> Loader:
        options |= {
            "batch_size": batch_size,
            "seed": self.schedule.seed,
            "video": self.preset.tuning != "frozen",
        }
        return clip_loader(rows, self.preset.model, self._device, self.machine.workers, **options)

    def _cache_features(self, accelerator: Accelerator, batch_size: int) -> None:
        self._features = FeatureCache(self.model.to(self._device), _FORMATS[accelerator.mixed_precision])
        share = {"rank": accelerator.process_index, "world_size": accelerator.num_processes}
        for rows in filter(None, (self.train, self.validation)):
            self._features.fill(rows, batch_size=batch_size, workers=self.machine.workers, **share)
        accelerator.wait_for_everyone()

    def blocks(self) -> Sequence[nn.Module]:
        return () if self._features else list(self.model.encoder.blocks)

    def _outputs(self, network: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        inputs = self._features.read(batch["key"]) if self._features else batch["video"]
        return network(inputs.to(self._device, non_blocking=True))

    def scores(self, network: nn.Module, batch: Batch) -> Tensor:
        return self._outputs(network, batch)[0]

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        scores, signals = self._outputs(network, batch)
        loss = self.label_loss(scores, batch)
        if self._targets:
            errors = squared_errors(signals, self._targets(batch).to(self._device))
            loss = loss + self.preset.signal_weight * errors.mean((1, 2)).sum()
        return loss

    def exported(self, weights: Weights) -> Weights:
        """LoRA is merged in, so that the checkpoint is a plain GaitXFormer's."""
        own = {
            key.removeprefix("model."): value for key, value in weights.items() if key.startswith("model.")
        }
        for key in [key for key in own if ".lora_A." in key]:
            down, up = own.pop(key), own.pop(key.replace("lora_A", "lora_B"))
            base = f"{key.partition('.lora_A.')[0]}.base_layer.weight"
            own[base] = own[base] + up @ down
        return {key.replace(".base_layer.", "."): value for key, value in own.items()}
