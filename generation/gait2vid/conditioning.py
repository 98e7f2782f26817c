"""Depth as VACE expects it: grey inverse depth, with the nearest point white and the farthest black.

VACE's own annotator stretches each frame's inverse depth over the whole range. Here one range serves
the whole clip, so that the still ground keeps its shade as the walker comes closer.
"""

import numpy as np


def encode_depth(depth_m: np.ndarray) -> np.ndarray:
    """uint8 (T, H, W) from depth (T, H, W) in metres, which is infinite where nothing is seen."""
    return encode_inverse_depth(1 / depth_m)


def encode_inverse_depth(inverse_depth: np.ndarray) -> np.ndarray:
    """uint8 (T, H, W) from inverse depth (T, H, W) of any positive scale and any offset."""
    farthest, span = inverse_depth.min(), np.ptp(inverse_depth)
    grey = inverse_depth - farthest
    grey *= 255 / span if span else 0
    return np.rint(grey, out=grey).astype(np.uint8)


def as_rgb(control: np.ndarray) -> np.ndarray:
    """uint8 (T, H, W, 3) from grey (T, H, W)."""
    return np.repeat(control[..., None], 3, axis=-1)
