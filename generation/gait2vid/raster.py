"""Projection and a z-buffer for triangle meshes."""

import numba
import numpy as np

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
Corner = tuple[float, float]


@compiled
def project(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(N, 3) pixel x, pixel y and depth, from `points` (N, 3) and a camera's matrix (3, 4)."""
    screen = np.empty_like(points)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        depth = screen[n, 2] = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3]
        for i in range(2):
            screen[n, i] = (matrix[i, 0] * x + matrix[i, 1] * y + matrix[i, 2] * z + matrix[i, 3]) / depth
    return screen


@compiled
def corner(points: np.ndarray, vertex: int | np.integer) -> Corner:
    return points[vertex, 0], points[vertex, 1]


@compiled
def barycentric(a: Corner, b: Corner, c: Corner, x: float, y: float) -> tuple[float, float, float]:
    """Twice the areas that (x, y) spans with the edges opposite a, b and c; positive inside a front face."""
    ax, ay, bx, by, cx, cy = a[0] - x, a[1] - y, b[0] - x, b[1] - y, c[0] - x, c[1] - y
    return by * cx - bx * cy, cy * ax - cx * ay, ay * bx - ax * by


@compiled
def _pixel(position: float, size: int) -> np.uint32:
    """The first pixel whose centre is not before `position`, from 0 to `size`."""
    return np.uint32(np.ceil(min(max(position - 0.5, 0.0), size)))


@compiled
def _visible_faces(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(N, 4): each front face's number, and its vertices from top to bottom.

    It has no branch: on faces of a few pixels, the processor's wrong guesses cost more than the drawing.
    """
    visible, count = np.empty((len(faces), 4), np.uint32), np.uint64(0)
    for face in range(len(faces)):
        i, j, k = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        a, b, c = corner(points, i), corner(points, j), corner(points, k)
        i_j, j_k, i_k = np.uint64(a[1] > b[1]), np.uint64(b[1] > c[1]), np.uint64(a[1] > c[1])
        visible[count, 0] = face
        visible[count, 1 + i_j + i_k], visible[count, 2 - i_j + j_k], visible[count, 3 - j_k - i_k] = i, j, k
        count += np.uint64(barycentric(a, b, c, np.float64(a[0]), np.float64(a[1]))[0] > 0)
    return visible[:count]


@compiled
def rasterize(points: np.ndarray, faces: np.ndarray, depth: np.ndarray, face_ids: np.ndarray) -> None:
    """Draw the front faces that are nearer than `depth` (H, W) into it, and their numbers into `face_ids`.

    `points` (V, 3) are pixel x, pixel y and a positive depth, as `Camera.project` gives them.
    """
    height, width = depth.shape
    visible = _visible_faces(points, faces)
    # It is the inverse of depth that is linear on the screen.
    xs, ys, nearness = points[:, 0].astype(np.float64), points[:, 1].astype(np.float64), 1.0 / points[:, 2]
    for row in range(len(visible)):
        face, top, middle, bottom = visible[row, 0], visible[row, 1], visible[row, 2], visible[row, 3]
        x0, y0, x1, y1, x2, y2 = xs[top], ys[top], xs[middle], ys[middle], xs[bottom], ys[bottom]
        # Each edge is followed from its upper end, so the two faces on it agree and leave no gap.
        long, upper, lower = (x2 - x0) / (y2 - y0), (x1 - x0) / (y1 - y0), (x2 - x1) / (y2 - y1)
        first, to_middle = nearness[top], nearness[middle] - nearness[top]
        by_x = (to_middle - (y1 - y0) / (y2 - y0) * (nearness[bottom] - first)) / (x1 - x0 - (y1 - y0) * long)
        by_y = (nearness[bottom] - first) / (y2 - y0) - by_x * long
        for y in range(_pixel(y0, height), _pixel(y2, height)):
            down, past_middle = y + 0.5 - y0, y + 0.5 - y1
            one, other = x0 + down * long, x0 + down * upper if past_middle < 0 else x1 + past_middle * lower
            start = first + down * by_y + (0.5 - x0) * by_x
            x, end = np.uint64(_pixel(min(one, other), width)), _pixel(max(one, other), width)
            while x < end:
                z = np.float32(1) / np.float32(start + x * by_x)
                if z < depth[y, x]:
                    depth[y, x], face_ids[y, x] = z, face
                x += np.uint64(1)
