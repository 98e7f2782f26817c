"""Agreement between estimates and references, for a sample and for all its bootstrap draws at once.

Every figure follows from seven sums. A draw's sums are its participants' sums times how often each was
drawn, so 10,000 draws are one matrix product.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from synthgait_data.errors import SynthGaitError

FEWEST_PAIRS = 3
MAX_DRAWS = 100_000
_LARGEST_R = 1 - 1e-12  # keeps Fisher's z finite
_NORMAL_95 = 1.96
_BLOCK_CELLS = 1 << 20


def draw_counts(clusters: int, draws: int, seed: int) -> np.ndarray:
    """uint8 (1 + draws, clusters): how often each is taken. The first row is the sample itself."""
    if not 0 <= draws <= MAX_DRAWS or seed < 0:
        raise SynthGaitError(f"--draws must be from 0 to {MAX_DRAWS:,}, and --seed at least 0.")
    rng = np.random.default_rng(seed)
    # A byte each, as 10,000 draws of 10,000 walks are many. The chance of a count over 255 is under 1e-500.
    counts = np.ones((1 + (draws if clusters > 1 else 0), clusters), np.uint8)
    for block in blocks_of(counts[1:]):
        drawn = rng.integers(clusters, size=block.shape) + clusters * np.arange(len(block))[:, None]
        block[:] = np.bincount(drawn.ravel(), minlength=block.size).reshape(block.shape)
    return counts


def blocks_of(counts: np.ndarray) -> Iterator[np.ndarray]:
    """Views of a few draws each, which stay small as floats."""
    step = max(1, _BLOCK_CELLS // counts.shape[1])
    return (counts[start : start + step] for start in range(0, len(counts), step))


def drawn_sums(counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Each cluster's sums (clusters, ...) to each draw's (draws, ...)."""
    return np.concatenate([np.tensordot(block.astype(float), sums, 1) for block in blocks_of(counts)])


def agreement(
    reference: np.ndarray, estimate: np.ndarray, clusters: np.ndarray, counts: np.ndarray
) -> dict[str, np.ndarray]:
    """Each figure as (draws, K), for K columns of (N, K) values with NaN where there is none.

    `clusters` (N,) numbers each row's participant. The figures are `n`, Pearson's `r`, `mae`, `icc`
    (two-way, absolute agreement, single measures) and Bland and Altman's `bias`, `lower` and `upper` limits.
    """
    paired = np.isfinite(reference) & np.isfinite(estimate)
    # About the mean, so that no digits are lost when squares are subtracted.
    centre = np.where(paired, reference, 0).sum(0) / np.maximum(paired.sum(0), 1)
    x, y = (np.where(paired, values - centre, 0) for values in (reference, estimate))
    sums = np.zeros((counts.shape[1], 7, x.shape[1]))
    np.add.at(sums, clusters, np.stack([paired, x, y, x * x, y * y, x * y, np.abs(y - x)], axis=1))
    n, sx, sy, sxx, syy, sxy, absolute = drawn_sums(counts, sums).swapaxes(0, 1)

    with np.errstate(divide="ignore", invalid="ignore"):
        freedom = np.where(n >= FEWEST_PAIRS, n - 1, np.nan)
        var_x, var_y = (sxx - sx**2 / n) / freedom, (syy - sy**2 / n) / freedom
        covariance, bias = (sxy - sx * sy / n) / freedom, (sy - sx) / n
        var_difference = np.maximum(var_x + var_y - 2 * covariance, 0)
        varies = (var_x > 1e-12 * sxx / n) & (var_y > 1e-12 * syy / n)
        return {
            "n": n,
            "r": np.where(varies, np.clip(covariance / np.sqrt(var_x * var_y), -1, 1), np.nan),
            "mae": absolute / n,
            "icc": 2 * covariance / (var_x + var_y + bias**2 - var_difference / n),
            "bias": bias,
            "lower": bias - _NORMAL_95 * np.sqrt(var_difference),
            "upper": bias + _NORMAL_95 * np.sqrt(var_difference),
        }


def fisher_mean(r: np.ndarray, axis: int = -1) -> np.ndarray:
    """NaN if any of them is, since a mean over fewer is another figure."""
    with np.errstate(invalid="ignore"):
        return np.tanh(np.arctanh(np.clip(r, -_LARGEST_R, _LARGEST_R)).sum(axis) / r.shape[axis])


@dataclass(frozen=True)
class Figure:
    """A value and its 95 % percentile interval. Each is None where it is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, draws: np.ndarray) -> "Figure":
        """From the sample's value, followed by each draw's."""
        if not np.isfinite(draws[0]):
            return cls(None)
        defined = draws[1:][np.isfinite(draws[1:])]
        return cls(float(draws[0]), *(np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else ()))
