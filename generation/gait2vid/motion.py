"""A walk as SMPL parameters, and its AMASS-style file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation, RotationSpline

from synthgait_data.errors import DataError, SynthGaitError, refuse_newer
from synthgait_data.files import atomic_write

FPS = 30
FORMAT_VERSION = 1
_NUMBERS = ("poses", "trans", "betas", "duration_s", "start_s", "mocap_framerate")


def timeline(duration_s: float, fps: float = FPS) -> np.ndarray:
    """Frame times from 0 to the first one at or past `duration_s`, so that both ends are covered."""
    return np.arange(int(np.ceil(duration_s * fps - 1e-6)) + 1) / fps


def is_plausible(array: np.ndarray) -> bool:
    """Whether it holds real numbers that could be radians, metres, seconds or hertz."""
    return array.dtype.kind in "fiub" and bool((np.abs(array) < np.float32(1e6)).all())


@dataclass(frozen=True, eq=False)
class Motion:
    """SMPL parameters at `fps`, in a world that is z up, in metres, with the floor at z = 0."""

    poses: np.ndarray  # (T, 24, 3) rotation vectors; joint 0 turns the body about its pelvis
    trans: np.ndarray  # (T, 3)
    betas: np.ndarray  # (10,)
    body_model: str
    duration_s: float  # of the source; the last frame lies up to one frame later
    start_s: float = 0.0  # where frame 0 lies in the source file
    has_trunk: bool = True  # False where the source did not record it, and the pose is a neutral one
    has_arms: bool = True
    fit_error_m: float | None = None  # mean distance from the markers; None if it was not fitted
    fps: float = FPS
    terms: str = ""  # the recording's terms of use, where they are known; they bind what is made from it
    recording: str = ""  # JSON that says who walked, in the files of `synthgait fit`

    @property
    def times(self) -> np.ndarray:
        return np.arange(len(self.poses)) / self.fps

    def resampled(self, start_s: float, frames: int, fps: float) -> Self:
        """`frames` frames at true speed from `start_s` on this motion's timeline."""
        times = start_s + np.arange(frames) / fps
        poses = CubicSpline(self.times, self.poses)(times)
        # The root's rotation vector jumps where the heading passes half a turn.
        poses[:, 0] = RotationSpline(self.times, Rotation.from_rotvec(self.poses[:, 0]))(times).as_rotvec()
        trans = CubicSpline(self.times, self.trans)(times)
        span = {"start_s": self.start_s + start_s, "duration_s": (frames - 1) / fps}
        return replace(self, poses=poses, trans=trans, fps=fps, **span)  # type: ignore[arg-type]

    def to_arrays(self) -> dict[str, Any]:
        arrays = {
            "poses": self.poses.reshape(-1, 72).astype(np.float32),
            "trans": self.trans.astype(np.float32),
            "betas": self.betas.astype(np.float32),
            "gender": "neutral",
            "mocap_framerate": float(self.fps),
            "format_version": FORMAT_VERSION,
            "body_model": self.body_model,
            "duration_s": self.duration_s,
            "start_s": self.start_s,
            "has_trunk": self.has_trunk,
            "has_arms": self.has_arms,
            "fit_error_m": np.nan if self.fit_error_m is None else self.fit_error_m,
            **{name: text for name, text in (("terms", self.terms), ("recording", self.recording)) if text},
        }
        return {key: np.asarray(value) for key, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`; it takes `row["smpl"].load()` too."""
        try:
            refuse_newer("This motion", int(arrays["format_version"].item()), FORMAT_VERSION)
            if not all(is_plausible(arrays[key]) for key in _NUMBERS):
                raise ValueError("it holds what is no finite number of a usual size")
            motion = cls._of(arrays)
        except (KeyError, ValueError, TypeError, OverflowError) as error:
            raise DataError(f"the motion is damaged ({type(error).__name__}: {error})") from error
        frames = len(motion.poses)
        is_whole = (motion.trans.shape, motion.betas.shape) == ((frames, 3), (10,))
        if not (is_whole and motion.fps > 0 and 0 <= motion.duration_s * motion.fps < frames + 1):
            raise DataError("the motion is damaged: its arrays and its duration do not agree")
        return motion

    @classmethod
    def _of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        error_m = float(arrays["fit_error_m"].item())
        return cls(
            poses=arrays["poses"].reshape(-1, 24, 3).astype(float),
            trans=arrays["trans"].astype(float),
            betas=arrays["betas"].astype(float),
            body_model=str(arrays["body_model"]),
            duration_s=float(arrays["duration_s"]),
            start_s=float(arrays["start_s"]),
            has_trunk=bool(arrays["has_trunk"]),
            has_arms=bool(arrays["has_arms"]),
            fit_error_m=error_m if np.isfinite(error_m) else None,
            fps=float(arrays["mocap_framerate"]),
            terms=str(arrays.get("terms", "")),
            recording=str(arrays.get("recording", "")),
        )

    def save(self, path: Path) -> None:
        with atomic_write(path) as file:
            np.savez(file, **self.to_arrays())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with np.load(path) as arrays:
            try:
                return cls.from_arrays(arrays)
            except SynthGaitError as error:
                raise type(error)(f"{path}: {error}") from error
