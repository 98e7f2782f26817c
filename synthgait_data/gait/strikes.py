"""Heel strikes from joint positions alone.

A swing ends when the ankle is furthest ahead of the pelvis. The foot then drops, and the floor stops the drop:
the strike is the moment of its fastest descent. Nothing here depends on heading, floor height or belt speed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from synthgait_data.gait.skeleton import ANKLES, FEET, Joint, facing, leg_length

SMALLEST_SWING = 0.1  # leg lengths that the ankle travels against the pelvis
LANDING_S = 0.2  # the longest time from the end of a swing to the strike
SWING_S = 0.5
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


def find_heel_strikes(joints: np.ndarray, fps: float, end_s: float = np.inf) -> HeelStrikes:
    """`joints` are world positions (T, 24, 3) in metres, z up. No strike after `end_s` is returned."""
    forward = gaussian_filter1d(facing(joints), 0.25 * fps, axis=0, mode="nearest")
    leads = np.einsum("tsd,td->st", joints[:, ANKLES] - joints[:, [Joint.PELVIS]], forward) / leg_length(
        joints
    )
    times = np.arange(len(joints)) / fps
    heights = (joints[:, ANKLES, 2] + joints[:, FEET, 2]).T / 2

    sure, doubtful = [], []
    for side, (lead, height) in enumerate(zip(leads, heights, strict=True)):
        rise = CubicSpline(times, height).derivative()
        whole_swings = find_peaks(lead, prominence=SMALLEST_SWING)[0]
        # With a trough added at each end, a swing that the clip cuts off shows as a peak too.
        for peak in find_peaks(np.r_[lead.min(), lead, lead.min()], prominence=SMALLEST_SWING)[0] - 1:
            earlier = peak - round(SWING_S * fps)
            if earlier >= 0 and lead[peak] - lead[earlier] < SMALLEST_SWING / 2:
                continue  # the foot was already standing
            window = np.arange(max(peak - 0.5, 0) / fps, min(peak / fps + LANDING_S, times[-1]), RESOLUTION_S)
            descent = -rise(window)
            best = int(descent.argmax())
            strike = (window[best], side, descent[best], lead[peak])
            if peak in whole_swings:
                sure.append(strike)
            elif 0 < best < len(window) - 1:
                doubtful.append(strike)

    if sure:
        # A strike at the clip's edge must look like the walk's others: as far ahead, and a real drop.
        _, _, usual_descent, usual_lead = np.median(sure, axis=0)
        least_lead = usual_lead - np.ptp(leads) / 4
        sure += [strike for strike in doubtful if strike[2] > usual_descent / 2 and strike[3] > least_lead]
    table = np.array(sorted(strike for strike in sure if strike[0] <= end_s)).reshape(-1, 4)
    return HeelStrikes(table[:, 0], table[:, 1].astype(int))
