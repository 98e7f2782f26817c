"""The whole model."""

import logging
import os
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from gait2vid.pretrained import public_name
from synthgait_baselines.checkpoint import OFFICIAL, Baseline, find_checkpoint, fitting, is_torch_file
from synthgait_baselines.gaitxformer.config import GaitXFormerConfig
from synthgait_baselines.gaitxformer.decoder import QueryLayer, sinusoid
from synthgait_baselines.gaitxformer.encoder import Encoder
from synthgait_baselines.gaitxformer.weights import OFFICIAL_DATASET, VJEPA2, read_official, read_vjepa2
from synthgait_baselines.labels import LabelScale
from synthgait_data import LABELS, load_dataset
from synthgait_data.errors import SourceError
from synthgait_data.video.detector import IMAGENET_MEAN, IMAGENET_STD

logger = logging.getLogger(__name__)


def normalise(video: Tensor) -> Tensor:
    """uint8 RGB (B, 3, T, H, W) to float32 with ImageNet's mean and deviation."""
    output = video.to(torch.float32, copy=True)
    for channel, mean, deviation in zip(output.unbind(1), IMAGENET_MEAN, IMAGENET_STD, strict=True):
        channel.sub_(255 * mean).div_(255 * deviation)
    return output


class GaitXFormer(Baseline):
    kind, config_type = "gaitxformer", GaitXFormerConfig
    config: GaitXFormerConfig

    def __init__(self, config: GaitXFormerConfig | None = None) -> None:
        super().__init__(config := config or GaitXFormerConfig())
        self.encoder = Encoder(config)
        if config.decoder != "average":
            self.gait_tokens = nn.Parameter(torch.empty(1, len(LABELS), config.channels))
            if not self.gait_tokens.is_meta:  # there, drawing would import torch's compiler, for a second
                self.gait_tokens.data = 0.02 * torch.randn_like(self.gait_tokens)
            self.cross_attn_layers = nn.ModuleList(QueryLayer(config) for _ in range(config.decoder_layers))
        self.gait_heads = nn.ModuleList(nn.Linear(config.channels, 1) for _ in LABELS)

    def forward(self, video: Tensor) -> Tensor:
        """Normalised (B, 3, T, H, W) to z-scores (B, 6), in the order of `LABELS`."""
        return self.decode(self.encoder(video))

    def decode(self, tokens: Tensor) -> Tensor:
        if self.config.decoder == "average":
            queries = tokens.mean(1, keepdim=True).expand(-1, len(LABELS), -1)
        else:
            queries = self.gait_tokens + sinusoid(len(LABELS), self.config.channels, tokens.device)
            queries = queries.expand(len(tokens), -1, -1)
            for layer in self.cross_attn_layers:
                queries = layer(queries, tokens)
        # In bfloat16 a cadence would move in steps of a tenth of a step a minute.
        with torch.autocast(tokens.device.type, enabled=False):
            return torch.cat([head(queries[:, n].float()) for n, head in enumerate(self.gait_heads)], dim=1)

    @torch.no_grad()
    def estimate(self, video: Tensor) -> np.ndarray:
        """A batch's uint8 `video` (B, 3, T, H, W) to the labels (B, 6) in their units."""
        return self.label_scale().to_units(self(normalise(video.to(self.device))))

    def label_scale(self) -> LabelScale:
        """The official checkpoint has none of its own, so its training split's is read on first use."""
        if self.scale is None and self.provenance.get("official"):
            logger.info("Reading the label statistics of %s's training split.", OFFICIAL_DATASET)
            try:
                self.scale = LabelScale.of(load_dataset(OFFICIAL_DATASET, split="train"))
            except SourceError as error:
                raise SourceError(f"The official model needs its training split's labels. {error}") from error
        return super().label_scale()

    @classmethod
    def from_pretrained(cls, name_or_path: str | os.PathLike[str] = OFFICIAL) -> Self:
        """One of our checkpoints or the official one: a file, a folder or a Hub repository."""
        if not is_torch_file(path := find_checkpoint(name_or_path)):
            return super().from_pretrained(path)
        with fitting(path, "GaitXFormer"):
            model = cls.assemble(GaitXFormerConfig(), read_official(path))
        model.provenance = {"official": True, "data": {"name": OFFICIAL_DATASET, "backends": ["vace"]}}
        return model

    @classmethod
    def from_vjepa2(
        cls, name: str | os.PathLike[str] = VJEPA2, config: GaitXFormerConfig | None = None
    ) -> Self:
        """A pretrained encoder, whose size replaces that of `config`, under a new decoder."""
        shape, weights = read_vjepa2(name)
        with fitting(find_checkpoint(name), "V-JEPA 2"):
            config = replace(config or GaitXFormerConfig(), stem="patches", **shape)
            with torch.device("meta"):
                encoder = Encoder(config)
            encoder.load_state_dict(weights, assign=True)
        model = cls(replace(config, layers=0))
        model.config, model.encoder = config, encoder
        model.provenance = {"encoder": public_name(os.fspath(name))}
        return model.eval()
