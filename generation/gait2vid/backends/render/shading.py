"""Drawing the lit body and its shadow onto a frame. Edges are smoothed with four samples a pixel."""

import numpy as np

from gait2vid.raster import barycentric, compiled, corner, rasterize


def _cover(
    frame: np.ndarray, screen: np.ndarray, faces: np.ndarray, samples: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frame's window around a mesh, the mesh in that window's samples, and the face at each sample."""
    x, y = screen[:, 0], screen[:, 1]
    left, right = np.clip([x.min(), x.max() + 1], 0, frame.shape[1]).astype(int)
    top, bottom = np.clip([y.min(), y.max() + 1], 0, frame.shape[0]).astype(int)
    points = (screen - np.array([left, top, 0], np.float32)) * np.array([samples, samples, 1], np.float32)
    shape = ((bottom - top) * samples, (right - left) * samples)
    face_ids = np.full(shape, -1, np.int32)
    rasterize(points, faces, np.full(shape, np.inf, np.float32), face_ids)
    return frame[top:bottom, left:right], points, face_ids


def draw_shadow(frame: np.ndarray, screen: np.ndarray, faces: np.ndarray, gain: np.ndarray) -> None:
    """Darken `frame` by the RGB `gain` under a mesh that has been flattened onto the floor."""
    if screen[:, 2].min() <= 0:  # a long shadow can reach behind a near camera
        faces = faces[screen[faces, 2].min(1) > 0]
    window, _, face_ids = _cover(frame, screen, faces, 1)
    _darken(window, face_ids, gain)


def draw_body(
    frame: np.ndarray,
    screen: np.ndarray,
    world: np.ndarray,
    faces: np.ndarray,
    fields: np.ndarray,
    colours: np.ndarray,
    to_light: np.ndarray,
    sun: np.ndarray,
    ambient: np.ndarray,
) -> None:
    window, points, face_ids = _cover(frame, screen, faces, 2)
    _shade(window, points, faces, face_ids, _lighting(world, faces, to_light, sun, ambient), fields, colours)


@compiled
def _darken(window: np.ndarray, face_ids: np.ndarray, gain: np.ndarray) -> None:
    height, width = face_ids.shape
    for y in range(height):
        for x in range(width):
            if face_ids[y, x] < 0:
                continue
            covered = 0  # of its neighbours, which softens the edge
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    covered += face_ids[row, column] >= 0
            for channel in range(3):
                window[y, x, channel] *= 1 - (1 - gain[channel]) * (covered / 9) ** 2


@compiled
def _lighting(
    world: np.ndarray, faces: np.ndarray, to_light: np.ndarray, sun: np.ndarray, ambient: np.ndarray
) -> np.ndarray:
    """(V, 3) RGB gain at each vertex: direct light, and ambient light that is stronger from above."""
    normals = np.zeros_like(world)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            part = (world[b, j] - world[a, j]) * (world[c, k] - world[a, k])
            part -= (world[b, k] - world[a, k]) * (world[c, j] - world[a, j])
            normals[a, i] += part
            normals[b, i] += part
            normals[c, i] += part
    for vertex in range(len(world)):
        x, y, z = normals[vertex, 0], normals[vertex, 1], normals[vertex, 2]
        size = np.sqrt(x * x + y * y + z * z) + 1e-12
        towards = (x * to_light[0] + y * to_light[1] + z * to_light[2]) / size
        for channel in range(3):
            sky = 0.88 + 0.17 * z / size + 0.15 * towards
            normals[vertex, channel] = ambient[channel] * sky + sun[channel] * max(towards, 0)
    return normals


@compiled
def _shade(
    window: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    face_ids: np.ndarray,
    light: np.ndarray,
    fields: np.ndarray,
    colours: np.ndarray,
) -> None:
    total = np.empty(3)
    for y in range(window.shape[0]):
        for x in range(window.shape[1]):
            covered = 0
            for sample in range(4):
                row, column = 2 * y + sample // 2, 2 * x + sample % 2
                face = face_ids[row, column]
                if face < 0:
                    continue
                a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
                u, v, w = barycentric(
                    corner(points, a), corner(points, b), corner(points, c), column + 0.5, row + 0.5
                )
                layer = len(colours) - 1
                while layer and u * fields[a, layer] + v * fields[b, layer] + w * fields[c, layer] <= 0:
                    layer -= 1
                for channel in range(3):
                    lit = (u * light[a, channel] + v * light[b, channel] + w * light[c, channel]) / (
                        u + v + w
                    )
                    total[channel] = (total[channel] if covered else 0) + min(
                        lit * colours[layer, channel], 255
                    )
                covered += 1
            if covered:
                for channel in range(3):
                    window[y, x, channel] = (total[channel] + (4 - covered) * window[y, x, channel]) / 4
