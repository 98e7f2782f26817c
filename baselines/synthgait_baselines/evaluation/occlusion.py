"""The paper's occlusion tests: a black patch over a quarter of the crop, fixed within each clip."""

import numpy as np
from torch import Tensor

from gait2vid.samples import derive_seed

CLEAN = "clean"
CONDITIONS = tuple(
    f"{place}-{time}" for place in ("upper", "lower", "random") for time in ("persistent", "transient")
)


def occluded(clip: Tensor, shown: int, condition: str, key: str, seed: int) -> Tensor:
    """A copy of uint8 (3, T, H, W), of which the first `shown` frames are not padding.

    The patch is half as high and as wide as the crop. A transient one covers half of the frames, in a row.
    """
    if condition == CLEAN:
        return clip
    (place, time), (height, width) = condition.split("-"), clip.shape[2:]
    rng = np.random.default_rng(derive_seed(seed, key))
    anywhere = int(rng.integers(height // 2 + 1)), int(rng.integers(width // 2 + 1))
    top, left = {"upper": (0, width // 4), "lower": (height // 2, width // 4), "random": anywhere}[place]
    first = rng.integers(shown - shown // 2 + 1)
    frames = slice(None) if time == "persistent" else slice(first, first + shown // 2)
    clip = clip.clone()
    clip[:, frames, top : top + height // 2, left : left + width // 2] = 0
    return clip
