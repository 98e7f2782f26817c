"""Places on the body where markers sit, from `landmarks.csv`.

A row starts at a joint (`anchor`) plus an offset in the body's axes. With a `ray`, it goes on to the skin
in that direction, so one table serves every body. Rows describe the left side.
"""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from gait2vid.body import Body
from synthgait_data.gait.skeleton import Joint, pair

MARKER_RADIUS_M = 0.007
SIDES = {"left": 1, "right": -1}


@dataclass(frozen=True)
class Landmark:
    name: str
    side: int  # 1 left, -1 right, 0 on the midline
    region: str  # pelvis, leg, foot, trunk, head, arm or hand
    segment: Joint  # the joint that it turns with
    anchor: Joint
    offset_m: tuple[float, ...]
    ray: tuple[float, ...]
    slack_m: float  # how far from here labs place it, as a standard deviation
    standoff_m: float = MARKER_RADIUS_M


def sided(
    name: str, region: str, segment: str, anchor: str, offset_m: np.ndarray, ray: np.ndarray, **rest: float
) -> list[Landmark]:
    """A left landmark and its mirror image, or the one landmark where its anchor is on the midline."""
    if len(pair(anchor)) == 1 and not offset_m[0] and not ray[:1].any():
        return [Landmark(name, 0, region, pair(segment)[0], pair(anchor)[0], (*offset_m,), (*ray,), **rest)]
    return [
        Landmark(
            f"{word}_{name}",
            side,
            region,
            pair(segment)[min(side, 0)],
            pair(anchor)[min(side, 0)],
            (side * offset_m[0], *offset_m[1:]),
            (*(side * ray[:1]), *ray[1:]),
            **rest,
        )
        for word, side in SIDES.items()
    ]


def _read_table() -> dict[str, Landmark]:
    table = {}
    for row in csv.DictReader((files(__package__) / "landmarks.csv").read_text().splitlines()):
        place = (row[column] for column in ("landmark", "region", "segment", "anchor"))
        name, region, segment, anchor = place
        offset, ray = np.array([row[axis] for axis in "xyz"], float), np.array(row["ray"].split(), float)
        for landmark in sided(name, region, segment, anchor, offset, ray, slack_m=float(row["slack_m"])):
            table[landmark.name] = landmark
    return table


LANDMARKS = _read_table()


@cache
def locate(body: Body, landmark: Landmark) -> np.ndarray:
    """The landmark on `body` in its T-pose, as a shaped point (3, 11)."""
    point = body.shaped_joints[landmark.anchor].copy()
    point[:, 0] += landmark.offset_m
    if landmark.ray:
        direction = np.array(landmark.ray) / np.linalg.norm(landmark.ray)
        point = body.skin_point(point[:, 0], direction)
        point[:, 0] += landmark.standoff_m * direction
    return point
