"""Skin, hair and clothes, as layers painted on the body in its T-pose."""

import colorsys
from typing import NamedTuple

import numpy as np

from gait2vid.body import Body
from synthgait_data.gait.skeleton import Joint

SKIN = np.array([(70, 45, 35), (125, 80, 55), (185, 130, 95), (228, 180, 145), (245, 210, 190)])
HAIR = np.array([(22, 20, 20), (50, 35, 28), (100, 65, 38), (190, 155, 95), (175, 175, 175)])


class Outfit(NamedTuple):
    """A point of the skin shows the last layer whose field is positive there, so borders are sharp."""

    fields: np.ndarray  # float32 (V, K)
    colours: np.ndarray  # float32 (K, 3), 0–255


def random_colour(rng: np.random.Generator, saturation: float, values: tuple[float, float]) -> np.ndarray:
    return 255 * np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, saturation), rng.uniform(*values)))


def _along(palette: np.ndarray, place: float) -> np.ndarray:
    return np.array([np.interp(place, np.linspace(0, 1, len(palette)), channel) for channel in palette.T])


def draw_outfit(body: Body, rng: np.random.Generator) -> Outfit:
    joints = body.shaped_joints[..., 0]
    x, y, z = body.shaped_vertices[..., 0].T
    x = np.abs(x)
    height = {joint: joints[joint, 1] for joint in Joint}
    # The face is measured from the crown and the tip of the nose, which any body has.
    crown, nose = y.max(), z[y > height[Joint.HEAD]].max()
    below_crown, behind_nose = crown - y, nose - z

    def spot(across: float, down: float, width: float, tall: float) -> np.ndarray:
        return np.minimum(
            1 - np.hypot((x - across) / width, (below_crown - down) / tall), 20 * (0.07 - behind_nose)
        )

    waist = height[Joint.PELVIS] + rng.uniform(-0.03, 0.07)
    hem = (
        height[Joint.LEFT_ANKLE] + 0.03
        if rng.random() < 0.7
        else height[Joint.LEFT_KNEE] + rng.uniform(-0.1, 0.2)
    )
    cuff = joints[Joint.LEFT_WRIST, 0] - 0.02 if rng.random() < 0.5 else rng.uniform(0.24, 0.38)
    collar = (
        height[Joint.NECK]
        - rng.uniform(0.2, 0.6) * (z - joints[Joint.NECK, 2])
        + 0.4 * np.maximum(x - 0.05, 0)
    )
    top = np.minimum.reduce([y - waist, cuff - x, collar - y, height[Joint.NECK] + 0.02 - y])
    trims = (
        0.05 - np.abs(y - rng.uniform(waist + 0.15, height[Joint.LEFT_COLLAR])),  # a band
        np.minimum(0.05 - x, z),  # an open jacket
        x - joints[Joint.LEFT_SHOULDER, 0],  # other sleeves
        np.full_like(x, -1),
    )
    nape = rng.uniform(0.15, 0.24)
    hairline = np.interp(behind_nose, [0.03, 0.09, 0.13, 0.17], [0.04, 0.06, nape - 0.06, nape])
    skin, hair = _along(SKIN, rng.random()), _along(HAIR, rng.random() ** 2)
    layers = [
        (np.ones_like(x), skin),
        (np.minimum(y - hem, waist + 0.02 - y), random_colour(rng, 0.55, (0.12, 0.7))),
        (top, random_colour(rng, 0.85, (0.2, 0.95))),
        (np.minimum(top, trims[rng.integers(len(trims))]), random_colour(rng, 0.7, (0.15, 1))),
        (height[Joint.LEFT_ANKLE] - 0.005 - y, random_colour(rng, 0.5, (0.08, 0.9))),
        (y.min() + 0.012 - y, random_colour(rng, 0.1, (0.1, 0.95))),
        (np.minimum(hairline - below_crown, 0.11 - x), hair),
        (spot(0.032, 0.092, 0.024, 0.005), hair),
        (spot(0.032, 0.112, 0.013, 0.006), np.array([45, 35, 32])),
        (spot(0, 0.183, 0.023, 0.007), skin * [0.85, 0.6, 0.6]),
    ]
    fields, colours = zip(*layers, strict=True)
    return Outfit(np.stack(fields, axis=1).astype(np.float32), np.array(colours, np.float32))
