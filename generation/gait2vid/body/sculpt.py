"""The built-in body's surface, sculpted as a distance field and turned into a mesh.

All numbers are metres on a 1.72 m adult in a T-pose: x to the left, y up from the soles, z forward.
Only the left half is described. The right half is its mirror image.
"""

from collections.abc import Sequence

import fast_simplification
import numpy as np
from scipy.interpolate import PchipInterpolator
from skimage.measure import marching_cubes

Point = tuple[float, float, float]

VOXEL_M = 0.004  # fine enough to keep the fingers apart
TRIANGLES = 16_000
LOW, HIGH = (0.0, -0.014, -0.16), (0.90, 1.74, 0.21)

# Cross-sections. A row is: place along the axis, centre (2), half width, then the two half depths.
# Upright parts run along y:  y, x, z, half width, front, back.
TRUNK = (
    (0.775, 0, 0.015, 0.030, 0.030, 0.035),
    (0.810, 0, 0.012, 0.115, 0.066, 0.078),
    (0.870, 0, 0.010, 0.160, 0.090, 0.104),
    (0.940, 0, 0.012, 0.156, 0.102, 0.104),
    (1.000, 0, 0.018, 0.145, 0.104, 0.096),
    (1.060, 0, 0.022, 0.133, 0.100, 0.090),
    (1.130, 0, 0.020, 0.137, 0.103, 0.098),
    (1.210, 0, 0.014, 0.149, 0.109, 0.108),
    (1.290, 0, 0.006, 0.158, 0.108, 0.112),
    (1.360, 0, -0.004, 0.158, 0.086, 0.102),
    (1.410, 0, -0.016, 0.135, 0.062, 0.078),
    (1.445, 0, -0.022, 0.098, 0.045, 0.055),
    (1.475, 0, -0.020, 0.040, 0.030, 0.038),
)
NECK = (
    (1.400, 0, -0.014, 0.056, 0.052, 0.056),
    (1.470, 0, -0.002, 0.053, 0.052, 0.055),
    (1.520, 0, 0.008, 0.051, 0.050, 0.054),
    (1.590, 0, 0.012, 0.054, 0.050, 0.058),
)
FACE = (
    (1.492, 0, 0.088, 0.010, 0.010, 0.012),
    (1.503, 0, 0.078, 0.029, 0.034, 0.040),
    (1.530, 0, 0.060, 0.052, 0.055, 0.052),
    (1.565, 0, 0.050, 0.063, 0.068, 0.060),
    (1.600, 0, 0.046, 0.069, 0.069, 0.060),
    (1.640, 0, 0.044, 0.068, 0.074, 0.060),
    (1.680, 0, 0.040, 0.052, 0.062, 0.050),
)
LEG = (
    (0.045, 0.092, -0.026, 0.028, 0.036, 0.036),
    (0.115, 0.092, -0.027, 0.027, 0.033, 0.033),
    (0.190, 0.094, -0.024, 0.034, 0.035, 0.039),
    (0.280, 0.098, -0.016, 0.050, 0.043, 0.059),
    (0.350, 0.100, -0.008, 0.056, 0.047, 0.067),
    (0.425, 0.098, 0.005, 0.050, 0.047, 0.056),
    (0.480, 0.097, 0.015, 0.052, 0.052, 0.053),
    (0.550, 0.096, 0.020, 0.059, 0.060, 0.060),
    (0.660, 0.094, 0.022, 0.074, 0.079, 0.075),
    (0.770, 0.093, 0.020, 0.082, 0.086, 0.085),
    (0.850, 0.088, 0.016, 0.083, 0.080, 0.085),
    (0.950, 0.075, 0.014, 0.062, 0.060, 0.060),
)
# Along x:  x, z, y, half width (in z), above, below.
ARM = (
    (0.100, -0.014, 1.375, 0.056, 0.050, 0.055),
    (0.190, -0.015, 1.390, 0.060, 0.059, 0.053),
    (0.250, -0.019, 1.389, 0.055, 0.054, 0.047),
    (0.320, -0.026, 1.382, 0.049, 0.040, 0.043),
    (0.410, -0.037, 1.380, 0.039, 0.036, 0.037),
    (0.450, -0.040, 1.380, 0.038, 0.037, 0.037),
    (0.505, -0.039, 1.381, 0.043, 0.037, 0.038),
    (0.600, -0.040, 1.383, 0.034, 0.027, 0.028),
    (0.680, -0.040, 1.385, 0.028, 0.019, 0.019),
    (0.725, -0.043, 1.384, 0.037, 0.016, 0.019),
    (0.770, -0.046, 1.381, 0.042, 0.013, 0.014),
    (0.790, -0.046, 1.379, 0.038, 0.009, 0.010),
)
# Along z:  z, x, y, half width, above, below.
FOOT = (
    (-0.083, 0.088, 0.028, 0.010, 0.012, 0.012),
    (-0.070, 0.089, 0.028, 0.026, 0.030, 0.028),
    (-0.030, 0.092, 0.028, 0.033, 0.056, 0.030),
    (0.020, 0.101, 0.026, 0.037, 0.052, 0.027),
    (0.065, 0.108, 0.020, 0.044, 0.033, 0.022),
    (0.105, 0.112, 0.016, 0.048, 0.022, 0.018),
    (0.145, 0.109, 0.014, 0.041, 0.015, 0.014),
    (0.168, 0.102, 0.014, 0.024, 0.010, 0.010),
    (0.174, 0.099, 0.014, 0.010, 0.005, 0.005),
)
# Centre, radii, and the width over which each blends into what is already there.
BULGES: tuple[tuple[Point, Point, float], ...] = (
    ((0.064, 0.880, -0.035), (0.080, 0.095, 0.072), 0.020),  # buttock
    ((0.066, 1.290, 0.064), (0.076, 0.062, 0.046), 0.020),  # chest
    ((0.078, 1.320, -0.072), (0.058, 0.078, 0.036), 0.020),  # shoulder blade
    ((0.098, 0.485, 0.052), (0.026, 0.030, 0.020), 0.012),  # kneecap
    ((0.092, 0.070, -0.026), (0.036, 0.018, 0.018), 0.010),  # malleoli
    ((0.000, 1.633, 0.020), (0.076, 0.087, 0.096), 0.012),  # skull
    ((0.077, 1.596, 0.012), (0.009, 0.029, 0.016), 0.004),  # ear
    ((0.000, 1.570, 0.119), (0.018, 0.010, 0.013), 0.005),  # nostrils
    ((0.000, 1.537, 0.110), (0.023, 0.009, 0.011), 0.004),  # lips
    ((0.024, 1.628, 0.098), (0.027, 0.010, 0.013), 0.008),  # brow
)
NOSE: tuple[Point, ...] = ((0, 1.615, 0.111), (0, 1.574, 0.130))
EYE_SOCKET: tuple[Point, Point] = ((0.032, 1.608, 0.120), (0.019, 0.011, 0.014))
THUMB: tuple[Point, ...] = ((0.712, 1.378, -0.022), (0.752, 1.366, 0.008), (0.795, 1.356, 0.016))
FINGERS = ((-0.016, 0.080), (-0.036, 0.090), (-0.056, 0.083), (-0.075, 0.064))  # z, length


class Clay:
    """A signed distance field, negative inside, to which parts are added with rounded seams."""

    def __init__(self) -> None:
        self.axes = [
            np.arange(a + VOXEL_M / 2, b, VOXEL_M, dtype=np.float32) for a, b in zip(LOW, HIGH, strict=True)
        ]
        self.field = np.full([len(axis) for axis in self.axes], 0.05, np.float32)

    def _window(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, Sequence[np.ndarray]]:
        """A view of the field around a box, and its coordinates as three broadcastable arrays."""
        cuts = tuple(
            slice(*np.searchsorted(axis, (a - 0.04, b + 0.04)))
            for axis, a, b in zip(self.axes, low, high, strict=True)
        )
        return self.field[cuts], np.ix_(*(axis[cut] for axis, cut in zip(self.axes, cuts, strict=True)))

    def loft(self, rows: Sequence[Sequence[float]], axes: str, blend: float, squareness: float = 2) -> None:
        """Add a part through cross-sections. `axes` names the length, width and depth axes in turn."""
        table = np.array(rows, np.float32)
        place, u, v, width, above, below = table.T
        order = [axes.index(name) for name in "xyz"]
        low = np.array([place[0], (u - width).min(), (v - below).min()])[order]
        high = np.array([place[-1], (u + width).max(), (v + above).max()])[order]
        field, grid = self._window(low, high)
        along, across, deep = (grid["xyz".index(name)] for name in axes)
        inside = np.clip(along, place[0], place[-1])
        sections = PchipInterpolator(place, table[:, 1:])(inside).astype(np.float32)
        u, v, width, above, below = np.moveaxis(sections, -1, 0)
        radius = np.minimum(width, (above + below) / 2)
        norm = (
            np.abs((across - u) / width) ** squareness
            + np.abs((deep - v) / np.where(deep > v, above, below)) ** squareness
            + np.abs((along - inside) / (0.4 * radius)) ** squareness
        ) ** (1 / squareness)
        field[:] = _smooth_min(field, (norm - 1) * radius, blend)

    def ellipsoid(self, centre: Point, radii: Point, blend: float, carve: bool = False) -> None:
        field, grid = self._window(np.subtract(centre, radii), np.add(centre, radii))
        norm = np.sqrt(sum(((g - c) / r) ** 2 for g, c, r in zip(grid, centre, radii, strict=True)))
        distance = (norm - 1) * min(radii)
        field[:] = -_smooth_min(-field, distance, blend) if carve else _smooth_min(field, distance, blend)

    def strand(self, points: Sequence[Point], first_radius: float, last_radius: float, blend: float) -> None:
        """Add a tapering round part along a line of points."""
        line = np.array(points)
        field, grid = self._window(line.min(0), line.max(0))
        steps = np.linspace(0, 1, 24)
        centres = PchipInterpolator(np.linspace(0, 1, len(line)), line)(steps)
        distances = [
            np.sqrt(sum((g - c) ** 2 for g, c in zip(grid, centre, strict=True))) - radius
            for centre, radius in zip(
                centres, first_radius + steps * (last_radius - first_radius), strict=True
            )
        ]
        field[:] = _smooth_min(field, np.min(distances, axis=0), blend)


def _smooth_min(a: np.ndarray, b: np.ndarray, width: float) -> np.ndarray:
    return np.minimum(a, b) - np.maximum(width - np.abs(a - b), 0) ** 2 / (4 * width)


def sculpt() -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (F, 3), counter-clockwise seen from outside."""
    clay = Clay()
    clay.loft(TRUNK, "yxz", 0.01, squareness=2.3)
    clay.loft(LEG, "yxz", 0.025)
    clay.loft(ARM, "xzy", 0.025)
    clay.loft(FOOT, "zxy", 0.015, squareness=2.6)
    clay.loft(NECK, "yxz", 0.02)
    clay.loft(FACE, "yxz", 0.01, squareness=2.2)
    for centre, radii, blend in BULGES:
        clay.ellipsoid(centre, radii, blend)
    clay.ellipsoid(*EYE_SOCKET, blend=0.008, carve=True)
    clay.strand(NOSE, 0.006, 0.010, 0.006)
    clay.strand(THUMB, 0.017, 0.009, 0.008)
    for z, length in FINGERS:  # slightly curled, as a relaxed hand is
        bends = ((0, 0, 0), (0.55, 0.10, 0.08), (0.95, 0.36, 0.12))
        knuckles = [(0.782 + a * length, 1.380 - b * length, z + c * (z + 0.044)) for a, b, c in bends]
        clay.strand(knuckles, 0.0092, 0.0072, 0.002)

    whole = np.concatenate([clay.field[::-1], clay.field])
    vertices, faces, *_ = marching_cubes(whole, 0.0, spacing=(VOXEL_M,) * 3, allow_degenerate=False)
    vertices += [-clay.axes[0][-1], clay.axes[1][0], clay.axes[2][0]]
    # In centimetres, which suits the library's absolute error thresholds.
    vertices, faces = fast_simplification.simplify(vertices * 100, faces, target_count=TRIANGLES, agg=5)
    return vertices / 100, faces
