"""Videos of a white figure who follows a known route in front of a camera that stands still."""

import numpy as np

from synthgait_data.video import encode_video

SIZE, FOCAL, FPS = (320, 180), 288, 10
BODY_M, CAMERA_M = 1.7, 1.0


def route_boxes(route, times):
    """`route` lists (seconds, metres to the right, metres from the camera). The figure bobs as it steps."""
    at, xs, zs = np.transpose(route)
    x, z = np.interp(times, at, xs), np.interp(times, at, zs)
    moving = np.hypot(np.gradient(x), np.gradient(z)) > 0
    top = CAMERA_M - BODY_M * (1 + 0.02 * moving * np.sin(11 * times))
    corners = np.stack([x - 0.25, top, x + 0.25, np.full_like(x, CAMERA_M)], axis=1)
    return FOCAL * corners / z[:, None] + np.tile(SIZE, 2) / 2


def route_video(route):
    times = np.arange(round(route[-1][0] * FPS) + 1) / FPS
    frames = np.full((len(times), SIZE[1], SIZE[0], 3), 60, np.uint8)
    for frame, (x0, y0, x1, y1) in zip(
        frames, route_boxes(route, times).round().clip(0).astype(int), strict=True
    ):
        frame[y0:y1, x0:x1] = 255
    return encode_video(frames, fps=FPS, crf=14, preset="ultrafast")
