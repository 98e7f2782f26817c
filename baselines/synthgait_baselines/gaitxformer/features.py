"""A frozen encoder's output, computed once for each clip and kept in the cache."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save
from torch import Tensor
from tqdm import tqdm

from synthgait_baselines.checkpoint import fingerprint
from synthgait_baselines.devices import repeatable_parts
from synthgait_baselines.gaitxformer.clips import clip_loader
from synthgait_baselines.gaitxformer.model import GaitXFormer, normalise
from synthgait_baselines.gaitxformer.stems import TUBELET
from synthgait_baselines.rows import Rows, clip_names, column
from synthgait_data.cache import cache_key, cache_root
from synthgait_data.errors import SynthGaitError
from synthgait_data.files import atomic_write
from synthgait_data.info import format_size
from synthgait_data.parallel import ordered_map

_READERS = 8


class FeatureCache:
    """Tokens (L, D) in float16, or if `pooled` their mean (D,), for each encoder, number format and clip."""

    def __init__(self, model: GaitXFormer, number_format: torch.dtype, *, pooled: bool = False) -> None:
        self._model, self._format, self._pooled = model, number_format, pooled
        encoder = fingerprint(model.encoder), model.config.heads, model.config.recipe
        self._folder = (
            cache_root() / "features" / cache_key(*encoder, number_format, model.device.type, pooled)
        )
        self._paths: dict[str, Path] = {}

    def fill(
        self, rows: Rows, *, batch_size: int, workers: int = 0, rank: int = 0, world_size: int = 1
    ) -> None:
        """Compute this process's share of what the cache lacks."""
        self._paths |= {key: self._folder / name for key, name in clip_names(rows).items()}
        self._folder.mkdir(parents=True, exist_ok=True)
        lacking = [
            number for number, key in enumerate(column(rows, "key")) if not _is_whole(self._paths[key])
        ]
        self._check_room(len(lacking))
        if not (own := [number for number in lacking if number % world_size == rank]):
            return
        config, device = self._model.config, self._model.device
        batches = clip_loader(rows.select(own), config, device, workers, batch_size=batch_size, world_size=1)
        self._model.eval()
        for batch in tqdm(batches, "Caching features", disable=True if rank else None):
            with torch.no_grad(), torch.autocast(device.type, self._format, self._format != torch.float32):
                tokens = torch.cat(
                    [
                        self._model.encoder(normalise(part))
                        for part in repeatable_parts(batch["video"], device)
                    ]
                )
            features = tokens.float().mean(1) if self._pooled else tokens.half()
            for key, clip in zip(batch["key"], features.cpu().numpy(), strict=True):
                with atomic_write(self._paths[key]) as file:
                    file.write(save({"features": np.ascontiguousarray(clip)}))

    def _check_room(self, clips: int) -> None:
        config = self._model.config
        tokens = (
            config.num_frames // TUBELET[0] * (config.height // TUBELET[1]) * (config.width // TUBELET[2])
        )
        needed = clips * config.channels * (4 if self._pooled else 2 * tokens)
        if needed > (free := shutil.disk_usage(self._folder).free):
            raise SynthGaitError(
                f"The features need {format_size(needed)} in {self._folder}, which has {format_size(free)} "
                "free. SYNTHGAIT_CACHE moves the cache."
            )

    def read(self, keys: Sequence[str]) -> Tensor:
        paths = [self._paths[key] for key in keys]
        # In NumPy, as torch cannot stack float16 under a CPU's bfloat16 autocast.
        return torch.from_numpy(
            np.stack([found["features"] for found in ordered_map(load_file, paths, _READERS)])
        )


def _is_whole(path: Path) -> bool:
    """A power cut can leave a file short."""
    try:
        with safe_open(path, "pt"):
            return True
    except (OSError, SafetensorError):
        return False
