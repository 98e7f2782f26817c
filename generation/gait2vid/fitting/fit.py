"""From a stretch of markers to a motion: a first guess, calibration, then tracking."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from gait2vid.body import Body
from gait2vid.fitting import freedoms
from gait2vid.fitting.points import STATE_SIZE, PosedRig, Rig
from gait2vid.fitting.solver import SOLES, Frames, calibrate, marker_sd_m, track
from gait2vid.kinematics import UPRIGHT, rotation
from gait2vid.mocap.markers import Markers, fill_gaps
from gait2vid.mocap.recording import MocapError
from gait2vid.motion import FPS, Motion

CALIBRATION_FRAMES = 16
# A long take is tracked in windows, which keeps memory flat. Smoothing reaches less far than the overlap.
WINDOW_FRAMES, OVERLAP_FRAMES = 300, 15
WORST_MARKER_M = 0.03  # on average over a walk; in good recordings, none is over half of this
SEEN_SHARE = 0.9  # of frames, for a part of the body to count as recorded


@dataclass(frozen=True)
class Fit:
    motion: Motion
    markers: Markers  # at the motion's frame rate
    errors_m: np.ndarray  # (T, M) distance from each marker, NaN where it is unseen
    floor_m: float  # the floor's height in the recording; in the motion it is 0

    def check_markers(self, worst_m: float = WORST_MARKER_M) -> None:
        errors_m = np.nanmean(self.errors_m, axis=0)
        if misplaced := [column for column in np.argsort(-errors_m) if not errors_m[column] < worst_m]:
            worst = (f"{self.markers.landmarks[c].name} by {errors_m[c] * 100:.0f} cm" for c in misplaced[:4])
            raise MocapError(
                f"its markers do not fit a human body: they miss {', '.join(worst)}. "
                "Check that each name is on the right marker, and that none fell off"
            )

    def cut(self, first: int, last: int) -> Motion:
        """The motion from frame `first` to frame `last`, with the error and coverage of just those."""
        frames = slice(first, last + 1)
        part = replace(self.markers, positions=self.markers.positions[frames])

        def recorded(region: str, side: int | None = None) -> bool:
            return bool(part.seen(region, side).mean() >= SEEN_SHARE)

        return replace(
            self.motion,
            poses=self.motion.poses[frames],
            trans=self.motion.trans[frames],
            start_s=self.motion.start_s + first / FPS,
            duration_s=min(last / FPS, self.motion.duration_s) - first / FPS,
            has_trunk=recorded("trunk"),
            has_arms=recorded("hand", 1) and recorded("hand", -1),
            fit_error_m=float(np.nanmean(self.errors_m[frames])),
        )


def fit_markers(markers: Markers, body: Body) -> Fit:
    """Fit one shape and a pose for each 30 fps frame. Pelvis and feet must be seen nearly throughout."""
    sampled = markers.resampled(FPS)
    frames = Frames(
        sampled.positions, pelvis_headings(sampled), _planted_feet(sampled), marker_sd_m(sampled.landmarks)
    )
    rig = Rig(body, [*sampled.landmarks, *SOLES])
    count = len(frames.markers)
    states = np.zeros((count, STATE_SIZE))
    states[:, :3] = sampled.centre("pelvis")
    states[:, 3:] = freedoms.REST

    chosen = np.unique(
        np.concatenate(
            [_spread(np.arange(count), CALIBRATION_FRAMES)]
            + [_spread(np.flatnonzero(foot), CALIBRATION_FRAMES // 4) for foot in frames.planted.T]
        )
    )
    errors_m = np.empty(frames.markers.shape[:2])
    tracked = np.empty_like(states)
    # The matrices are small, so more threads only contend; and one thread gives the same bits in every run.
    with threadpool_limits(1):
        slack_m = np.array([landmark.slack_m for landmark in sampled.landmarks])
        floor_m = calibrate(rig, frames[chosen], states[chosen], slack_m)
        for start in range(0, count, WINDOW_FRAMES):
            lead = min(start, OVERLAP_FRAMES)
            window = slice(start - lead, start + WINDOW_FRAMES + OVERLAP_FRAMES)
            kept = slice(start, start + WINDOW_FRAMES)
            tracked[kept] = track(rig, frames[window], states[window], floor_m)[lead : lead + WINDOW_FRAMES]
            points = PosedRig(rig, tracked[kept], frames.headings[kept]).points[:, : -len(SOLES)]
            errors_m[kept] = np.linalg.norm(points - frames.markers[kept], axis=-1)

    poses = freedoms.to_poses(tracked[:, 3:])
    poses[:, 0] = Rotation.from_matrix(frames.headings @ rotation(poses[:, 0])).as_rotvec()
    trans = tracked[:, :3] - rig.rest_joints[0] - [0, 0, floor_m]
    motion = Motion(poses, trans, rig.betas, body.name, markers.duration_s, markers.start_s)
    return Fit(replace(motion, fit_error_m=float(np.nanmean(errors_m))), sampled, errors_m, floor_m)


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    return items[((np.arange(count) + 0.5) / count * len(items)).astype(int)]


def pelvis_headings(markers: Markers) -> np.ndarray:
    """(T, 3, 3) that stand a body upright, facing the way the pelvis does."""
    leftward = fill_gaps(markers.across("pelvis"))
    x, y = gaussian_filter1d(leftward[:, :2], 0.2 * markers.rate_hz, axis=0, mode="nearest").T
    return rotation(np.arctan2(-x, y)[:, None] * [0, 0, 1]) @ UPRIGHT


def _planted_feet(markers: Markers) -> np.ndarray:
    """(T, 2): for each foot, the sixth of the frames in which all of it is nearest to its lowest."""
    planted = []
    for side in (1, -1):
        heights = fill_gaps(markers.positions[:, markers.columns("foot", side), 2])
        lift = (heights - np.quantile(heights, 0.05, axis=0)).max(1)
        planted.append(lift <= np.quantile(lift, 1 / 6) + 1e-6)
    return np.stack(planted, axis=1)
