"""Which frames and which pixels of a clip a model sees: the SynthGait authors' recipe.

Boxes and regions are (x0, y0, x1, y1) in pixels, with pixel centres at +0.5.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from PIL import Image

from synthgait_data.errors import SynthGaitError

Crop = Literal["person", "frame"]

CLOCK_HZ = 16
SPAN_TICKS = 80
BOX_MARGIN = 1.05


@dataclass(frozen=True)
class Recipe:
    """`num_frames` frames from five seconds, each `height` × `width`."""

    crop: Crop = "person"
    num_frames: int = 32
    height: int = 256
    width: int = 192

    def __post_init__(self) -> None:
        if self.crop not in get_args(Crop):
            raise SynthGaitError(f"crop is {' or '.join(map(repr, get_args(Crop)))}, not {self.crop!r}.")
        if not 2 <= self.num_frames <= SPAN_TICKS + 1:
            raise SynthGaitError(f"num_frames must be from 2 to {SPAN_TICKS + 1}, not {self.num_frames}.")
        if not (16 <= self.height <= 4096 and 16 <= self.width <= 4096):
            raise SynthGaitError(f"Height and width must be from 16 to 4096, not {self.height}×{self.width}.")

    def __str__(self) -> str:
        return f"crop={self.crop!r}, num_frames={self.num_frames}, size=({self.height}, {self.width})"

    @property
    def ticks(self) -> np.ndarray:
        """int (num_frames,): when frames are taken, on a 16 Hz clock. For 32, floor(80 i / 31)."""
        return SPAN_TICKS * np.arange(self.num_frames) // (self.num_frames - 1)


def choose_frames(times: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Numbers of the frames nearest to the recipe's times, given each frame's time in seconds.

    A long clip gives its middle five seconds. A short one gives fewer frames, and is never
    stretched, which would change the walk's speed.
    """
    boundaries = (times[:-1] + times[1:]) / 2
    start = times[np.searchsorted(boundaries, (times[-1] - SPAN_TICKS / CLOCK_HZ) / 2)]
    wanted = start + recipe.ticks / CLOCK_HZ
    last_half_period = (times[-1] - times[-2]) / 2 if len(times) > 1 else 0.0
    return np.searchsorted(boundaries, wanted[wanted <= times[-1] + last_half_period])


def person_regions(boxes: np.ndarray, recipe: Recipe) -> np.ndarray:
    """(T, 4): each box made square with a margin, then trimmed at the sides to the recipe's shape."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return _regions(centres, BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2]).max(axis=1), recipe)


def frame_region(width: int, height: int, recipe: Recipe) -> np.ndarray:
    """(1, 4): the smallest region of the recipe's shape that holds the whole frame."""
    tall = max(height, width * recipe.height / recipe.width)
    return _regions(np.array([[width / 2, height / 2]]), np.array([tall]), recipe)


def _regions(centres: np.ndarray, heights: np.ndarray, recipe: Recipe) -> np.ndarray:
    halves = heights[:, None] * [recipe.width / recipe.height / 2, 0.5]
    return np.hstack([centres - halves, centres + halves])


def jittered(regions: np.ndarray, scale: float, shift_x: float, shift_y: float) -> np.ndarray:
    """Regions scaled about their centres, and moved by fractions of their height."""
    sizes = regions[:, 2:] - regions[:, :2]
    centres = regions[:, :2] + sizes / 2 + sizes[:, 1:] * [shift_x, shift_y]
    return np.hstack([centres - scale * sizes / 2, centres + scale * sizes / 2])


def resample(frame: np.ndarray, region: np.ndarray, recipe: Recipe) -> np.ndarray:
    """uint8 (height, width, 3): the region, to sub-pixel accuracy. What lies outside the frame is black."""
    x0, y0, x1, y1 = region.tolist()
    reach = max(1.0, (y1 - y0) / recipe.height)
    left, top = math.floor(x0 - reach), math.floor(y0 - reach)
    right, bottom = math.ceil(x1 + reach), math.ceil(y1 + reach)
    inside_left, inside_top = max(left, 0), max(top, 0)
    inside = frame[inside_top : max(bottom, 0), inside_left : max(right, 0)]
    if not inside.size:
        return np.zeros((recipe.height, recipe.width, 3), np.uint8)
    patch = Image.fromarray(inside)
    if patch.size != (right - left, bottom - top):
        patch = patch.crop((left - inside_left, top - inside_top, right - inside_left, bottom - inside_top))
    box = (x0 - left, y0 - top, x1 - left, y1 - top)
    return np.asarray(patch.resize((recipe.width, recipe.height), Image.Resampling.BILINEAR, box))


def crop_transforms(regions: np.ndarray, recipe: Recipe) -> np.ndarray:
    """(T, 3, 3): homogeneous maps from a frame's pixels to its crop's."""
    scales = [recipe.width, recipe.height] / (regions[:, 2:] - regions[:, :2])
    transforms = np.tile(np.eye(3), (len(regions), 1, 1))
    transforms[:, [0, 1], [0, 1]] = scales
    transforms[:, :2, 2] = -regions[:, :2] * scales
    return transforms
