"""How far a camera that should stand still has panned, rolled or zoomed.

Points and shifts in the picture are complex numbers, x + iy, so that such a move is `a * point + b`.
"""

from itertools import pairwise, product

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.registration import phase_cross_correlation

TILES_ACROSS = 8
FRAME_STEP = 4
LEAST_TILES = 4
LEAST_TEXTURE = 0.15  # grey levels a pixel, in a tile's flattest direction
WORST_MISMATCH = 0.6  # 0 for equal tiles, 1 for unrelated ones


def measure_drift(frames: np.ndarray, boxes: np.ndarray) -> float | None:
    """The farthest that the picture's corners stray from the first frame, in percent of its width.

    `frames` is uint8 (T, H, W, 3), and `boxes` (T, 4) are the walker's, whose pixels are left out.
    None if the background has too little texture to tell.
    """
    height, width = frames.shape[1:3]
    corners = start = np.array([0, width, 1j * height, width + 1j * height])
    numbers = sorted({*range(0, len(frames), FRAME_STEP), len(frames) - 1})
    looks = ((_detail(frames[number]), boxes[number]) for number in numbers)
    distances = []
    for (before, first_box), (after, second_box) in pairwise(looks):
        points, shifts = _tile_shifts(before, after, np.stack([first_box, second_box]))
        if len(points) >= LEAST_TILES:
            # Medians, so that a shadow or a waving branch in a few tiles does not count as a move.
            i, j = np.triu_indices(len(points), 1)
            zoom_and_roll = _median((shifts[i] - shifts[j]) / (points[i] - points[j]))
            corners = corners + zoom_and_roll * corners + _median(shifts - zoom_and_roll * points)
            distances.append(np.abs(corners - start).mean())
    return float(max(distances) / width * 100) if distances else None


def _detail(frame: np.ndarray) -> np.ndarray:
    """Grey (H, W) without pixel noise, and without the slow shading that changes with the light."""
    grey = frame.mean(axis=-1, dtype=np.float32)
    return gaussian_filter(grey, 1) - gaussian_filter(grey, 5)


def _tile_shifts(before: np.ndarray, after: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the background tiles that can be followed, and how far each has moved."""
    height, width = before.shape
    side = max(width // TILES_ACROSS, 24)
    window = np.outer(np.hanning(side), np.hanning(side))
    near, far = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    lefts, tops = (np.linspace(0, size - side, round(size / side), dtype=int) for size in (width, height))
    points, shifts = [], []
    for left, top in product(lefts, tops):
        if ((near - side < [left, top]) & (far > [left, top])).all():
            continue
        first, second = (image[top : top + side, left : left + side] * window for image in (before, after))
        if min(_texture(first), _texture(second)) < LEAST_TEXTURE:
            continue
        (dy, dx), mismatch, _ = phase_cross_correlation(second, first, upsample_factor=20, normalization=None)
        if mismatch < WORST_MISMATCH:
            points.append(complex(left + side / 2, top + side / 2))
            shifts.append(complex(dx, dy))
    return np.array(points), np.array(shifts)


def _texture(tile: np.ndarray) -> float:
    """Near 0 for a blank tile, and for a lone edge, which would hide any move along itself."""
    gradients = np.reshape(np.gradient(tile), (2, -1))
    return float(np.sqrt(max(np.linalg.eigvalsh(np.cov(gradients))[0], 0)))


def _median(values: np.ndarray) -> complex:
    return complex(np.median(values.real), np.median(values.imag))
