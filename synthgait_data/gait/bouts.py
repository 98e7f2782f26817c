"""Cutting a take into its walks: at pauses, at stumbles and at turns."""

from collections.abc import Iterator

import numpy as np

from synthgait_data.gait.labels import (
    FEWEST_STRIKES,
    LEVEL,
    STRAIGHT_DEG,
    NotAWalkError,
    require_strides,
    standing_heights,
    stride_headings_deg,
    turn_deg,
)
from synthgait_data.gait.skeleton import leg_length
from synthgait_data.gait.strikes import find_heel_strikes

PAUSE = 2.0  # a step that takes this many times the usual one is a stop
STEADY_DEG = 6  # change of direction from one stride to the next, within a straight part of a turning take
FEWEST_IN_PART = 5  # strikes


def find_walks(joints: np.ndarray, fps: float) -> list[tuple[int, int]]:
    """The first and last frame of each walk in world joints (T, 24, 3).

    A take that is one walk is kept whole. One that turns gives its straight parts, or itself if it has none.
    """
    strikes = find_heel_strikes(joints, fps)
    require_strides(strikes)
    steps_s = np.diff(strikes.times_s)
    step_s = np.median(steps_s[1:] + steps_s[:-1]) / 2  # of strides, since a limp has two lengths of step
    climbs = np.abs(np.diff(standing_heights(joints, fps, strikes))) > LEVEL * leg_length(joints)
    breaks = np.flatnonzero((np.diff(strikes.sides) == 0) | (steps_s > PAUSE * step_s) | climbs) + 1
    bouts = [bout for bout in np.split(np.arange(len(strikes)), breaks) if len(bout) >= FEWEST_STRIKES]
    if not bouts:
        raise NotAWalkError("its steps never alternate left and right on level ground for a whole stride")

    headings = stride_headings_deg(joints, fps, strikes.times_s)
    end_s = (len(joints) - 1) / fps
    walks = []
    for bout in bouts:
        first, last = (strikes.times_s[bout[[0, -1]]] * fps).astype(int)
        is_straight = (
            turn_deg(joints[first : last + 2], fps, strikes.times_s[bout] - first / fps) <= STRAIGHT_DEG
        )
        for part in [bout] if is_straight else list(_straight_parts(bout, headings[bout[:-2]])) or [bout]:
            first_s, last_s = strikes.times_s[part[[0, -1]]]
            # The take's own ends are kept, unless the walker stands there. Cuts fall in mid-step.
            first_s = 0 if part[0] == 0 and first_s < PAUSE * step_s else max(first_s - step_s / 2, 0)
            to_end = part[-1] == len(strikes) - 1 and end_s - last_s < PAUSE * step_s
            last_s = end_s if to_end else min(last_s + step_s / 2, end_s)
            walks.append((round(first_s * fps), round(last_s * fps)))
    return walks


def _straight_parts(bout: np.ndarray, headings: np.ndarray) -> Iterator[np.ndarray]:
    """Runs of a bout's strikes that keep one direction. Heading i spans strikes i to i + 2."""
    start = 0
    while start < len(headings):
        end, low, high = start + 1, headings[start], headings[start]
        while end < len(headings) and abs(headings[end] - headings[end - 1]) <= STEADY_DEG:
            low, high = min(low, headings[end]), max(high, headings[end])
            if high - low > STRAIGHT_DEG / 2:
                break
            end += 1
        if end + 2 - start >= FEWEST_IN_PART:
            # The step next to a turn already leans into it.
            yield bout[start + (start > 0) : end + 2 - (end < len(headings))]
            start = end + 2
        else:
            start += 1
