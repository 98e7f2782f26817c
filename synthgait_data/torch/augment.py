"""Augmentation that leaves the six labels true: nothing changes time, and a whole clip changes alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import xxhash

from synthgait_data.errors import SynthGaitError

_LUMA = (0.2126, 0.7152, 0.0722)


class Draw(NamedTuple):
    """What happens to one sample in one epoch."""

    flip: bool = False
    colour: tuple[float, float, float] | None = None
    """Factors for brightness, contrast and saturation."""
    jitter: tuple[float, float, float] | None = None
    """The crop's scale, and its x and y shift in crop heights."""


@dataclass(frozen=True)
class Augment:
    flip: float = 0.5
    """The chance of mirroring a clip. The labels are averages over both sides, so they hold."""
    colour: float = 0.2
    """Brightness, contrast and saturation each change by up to this fraction."""
    box_jitter: float = 0.05
    """The crop grows by up to twice this fraction, and moves by up to this fraction of its height."""

    def __post_init__(self) -> None:
        if not (0 <= self.flip <= 1 and 0 <= self.colour < 1 and 0 <= self.box_jitter <= 0.5):
            raise SynthGaitError(f"{self} needs flip from 0 to 1, colour under 1 and box_jitter up to 0.5.")

    def draw(self, seed: int, epoch: int, key: str) -> Draw:
        """The same whichever worker or rank asks."""
        random = np.random.default_rng([seed, epoch, xxhash.xxh3_64_intdigest(key.encode())])
        flip = bool(random.random() < self.flip)
        brightness, contrast, saturation = (1 + self.colour * random.uniform(-1, 1, 3)).tolist()
        # The crop moves no further than it grew, so the head and feet stay in it.
        growth = self.box_jitter * random.random()
        shift_x, shift_y = (growth * random.uniform(-1, 1, 2)).tolist()
        return Draw(
            flip,
            (brightness, contrast, saturation) if self.colour else None,
            (1 + 2 * growth, shift_x, shift_y) if self.box_jitter else None,
        )


def flip_and_colour(video: torch.Tensor, draw: Draw) -> None:
    """Change uint8 (3, T, H, W) in place."""
    if draw.flip:
        video.copy_(video.flip(-1))
    if draw.colour is not None:
        brightness, contrast, saturation = draw.colour
        luma = torch.tensor(_LUMA)
        mix = brightness * contrast * (saturation * torch.eye(3) + (1 - saturation) * luma)
        pivot = brightness * (1 - contrast) * float(luma @ video[..., ::8, ::8].float().mean((1, 2, 3)))
        # Frame by frame, so that the floats stay in the processor's cache.
        for frame in video.unbind(1):
            mixed = (mix @ frame.flatten(1).float()).add_(pivot + 0.5).clamp_(0, 255)
            frame.copy_(mixed.view(frame.shape))
