"""A z-buffer for triangle meshes."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, error_model="numpy")
def barycentric(points: np.ndarray, a: int, b: int, c: int, x: float, y: float) -> tuple[float, float, float]:
    """Twice the areas that (x, y) spans with the edges opposite a, b and c; positive inside a front face."""
    ax, ay = points[a, 0] - x, points[a, 1] - y
    bx, by = points[b, 0] - x, points[b, 1] - y
    cx, cy = points[c, 0] - x, points[c, 1] - y
    return by * cx - bx * cy, cy * ax - cx * ay, ay * bx - ax * by


@numba.njit(cache=True, nogil=True, error_model="numpy")
def rasterize(points: np.ndarray, faces: np.ndarray, depth: np.ndarray, face_ids: np.ndarray) -> None:
    """Draw the front faces that are nearer than `depth` (H, W) into it, and their numbers into `face_ids`.

    `points` (V, 3) are pixel x, pixel y and a positive depth, as `Camera.project` gives them.
    """
    height, width = depth.shape
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        area = barycentric(points, a, b, c, points[a, 0], points[a, 1])[0]
        if area <= 0:
            continue
        left = max(int(np.ceil(min(points[a, 0], points[b, 0], points[c, 0]) - 0.5)), 0)
        right = min(int(max(points[a, 0], points[b, 0], points[c, 0]) + 0.5), width)
        top = max(int(np.ceil(min(points[a, 1], points[b, 1], points[c, 1]) - 0.5)), 0)
        bottom = min(int(max(points[a, 1], points[b, 1], points[c, 1]) + 0.5), height)
        for y in range(top, bottom):
            for x in range(left, right):
                u, v, w = barycentric(points, a, b, c, x + 0.5, y + 0.5)
                if u >= 0 and v >= 0 and w >= 0:
                    # It is the inverse of depth that is linear on the screen.
                    z = (u + v + w) / (u / points[a, 2] + v / points[b, 2] + w / points[c, 2])
                    if z < depth[y, x]:
                        depth[y, x] = z
                        face_ids[y, x] = face
