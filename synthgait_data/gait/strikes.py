"""Heel strikes from joint positions alone.

A swing ends when the ankle is furthest ahead of the pelvis. The foot then drops until the floor brakes it,
so the strike is the moment of its fastest descent. Heading, floor height and belt speed play no part.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from synthgait_data.gait.skeleton import ANKLES, FEET, Joint, facing, leg_length

SMALLEST_SWING = 0.1  # leg lengths that the ankle travels against the pelvis
LANDING_S = 0.2  # the longest time from the end of a swing to the strike
SWING_S = 0.5
# At a clip's edge, the share of the usual descent that makes a strike. One that is still speeding up in the
# last frame must be all but over.
LEAST_DROP, UNFINISHED_DROP = 0.5, 0.8
RESOLUTION_S = 0.001


@dataclass(frozen=True, eq=False)
class HeelStrikes:
    """The strikes of both feet, in time order."""

    times_s: np.ndarray  # (N,) from the first frame
    sides: np.ndarray  # (N,) 0 for left, 1 for right

    def __len__(self) -> int:
        return len(self.times_s)

    @property
    def left_s(self) -> np.ndarray:
        return self.times_s[self.sides == 0]

    @property
    def right_s(self) -> np.ndarray:
        return self.times_s[self.sides == 1]


class _Landing(NamedTuple):
    time_s: float
    side: int
    descent_m_s: float
    lead: float  # leg lengths ahead of the pelvis


def find_heel_strikes(joints: np.ndarray, fps: float, end_s: float = np.inf) -> HeelStrikes:
    """`joints` are world positions (T, 24, 3) in metres, z up. No strike after `end_s` is returned."""
    forward = gaussian_filter1d(facing(joints), 0.25 * fps, axis=0, mode="nearest")
    ankles = (joints[:, ANKLES] - joints[:, [Joint.PELVIS]]) / leg_length(joints)
    leads = np.einsum("tsd,td->st", ankles, forward)
    times = np.arange(len(joints)) / fps
    end_s = min(end_s, times[-1])
    heights = (joints[:, ANKLES, 2] + joints[:, FEET, 2]).T / 2

    sure, doubtful = [], []
    for side, (lead, height) in enumerate(zip(leads, heights, strict=True)):
        rise = CubicSpline(times, height, bc_type="natural").derivative()
        whole_swings = find_peaks(lead, prominence=SMALLEST_SWING)[0]
        # With a trough added at each end, a swing that the clip cuts off shows as a peak too.
        for peak in find_peaks(np.r_[lead.min(), lead, lead.min()], prominence=SMALLEST_SWING)[0] - 1:
            earlier = peak - round(SWING_S * fps)
            if earlier >= 0 and lead[peak] - lead[earlier] < SMALLEST_SWING / 2:
                continue  # the foot was already standing
            window = np.arange(max(peak - 0.5, 0) / fps, min(peak / fps + LANDING_S, end_s), RESOLUTION_S)
            if not len(window):
                continue
            descent = -rise(window)
            best = int(descent.argmax())
            strike = _Landing(window[best], side, descent[best], lead[peak])
            if peak in whole_swings:
                sure.append(strike)
            elif best > 0:  # else the descent was already slowing when the clip began
                doubtful.append((strike, UNFINISHED_DROP if best == len(window) - 1 else LEAST_DROP))

    if sure:
        # A strike at the clip's edge must look like the walk's others: as far ahead, and a real drop.
        usual = _Landing(*np.median(sure, axis=0))
        for strike, share in doubtful:
            if (
                strike.descent_m_s > share * usual.descent_m_s
                and strike.lead > usual.lead - np.ptp(leads) / 4
            ):
                sure.append(strike)
    table = np.array(sorted(sure)).reshape(-1, 4)
    return HeelStrikes(table[:, 0], table[:, 1].astype(int))
