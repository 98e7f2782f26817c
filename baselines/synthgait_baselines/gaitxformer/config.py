"""A GaitXFormer's shape. The defaults are the paper's."""

from dataclasses import dataclass
from typing import Literal, get_args

from synthgait_data.errors import SynthGaitError
from synthgait_data.video import Recipe

Decoder = Literal["cross-attention", "transformer", "average"]
Stem = Literal["patches", "convolutions"]
MOST_LAYERS = 256


@dataclass(frozen=True)
class GaitXFormerConfig:
    num_frames: int = 32
    height: int = 256
    width: int = 192
    stem: Stem = "patches"
    """V-JEPA 2's tubelets of 2×16×16, or a small convolutional network that gives one token a frame."""
    channels: int = 1024
    layers: int = 24
    heads: int = 16
    decoder: Decoder = "cross-attention"
    decoder_layers: int = 3
    decoder_heads: int = 8
    dropout: float = 0.1
    """In the decoder."""

    def __post_init__(self) -> None:
        for name, choices in (("stem", get_args(Stem)), ("decoder", get_args(Decoder))):
            if getattr(self, name) not in choices:
                raise SynthGaitError(f"{name} is one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        if not all(0 <= layers <= MOST_LAYERS for layers in (self.layers, self.decoder_layers)):
            raise SynthGaitError(f"layers and decoder_layers must be from 0 to {MOST_LAYERS}.")
        if min(self.heads, self.decoder_heads) < 1 or self.channels % (2 * self.heads):
            raise SynthGaitError(
                f"{self.channels} channels do not give {self.heads} heads an even number each."
            )
        if not 0 <= self.dropout <= 1:
            raise SynthGaitError(f"dropout must be from 0 to 1, not {self.dropout}.")
        _ = self.recipe  # which checks the clip's shape

    @property
    def recipe(self) -> Recipe:
        return Recipe("person", self.num_frames, self.height, self.width)
