"""A mesh-recovery method's output: a folder with one SMPL file for each video."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from gait2vid.body import Body, load_body
from gait2vid.body.model import NUM_BETAS
from gait2vid.mocap.amass import MODELS, RATE_KEYS
from gait2vid.mocap.recording import MAX_FILE_BYTES
from gait2vid.motion import Motion
from gait2vid.scene import VIDEO_FPS
from gait2vid.walks import Walk
from synthgait_data.errors import DataError, SynthGaitError
from synthgait_data.gait import LABELS
from synthgait_data.gait.skeleton import Joint
from synthgait_data.shards.scan import load_npz

logger = logging.getLogger(__name__)

Up = Literal["auto", "z", "y", "-y"]
_UP_AXES = {"z": (0, 0, 1), "y": (0, 1, 0), "-y": (0, -1, 0)}
SHORTEST_TRAVEL_M = 0.3
LONGEST_OVERRUN_S = 0.25
RATE_RANGE_HZ = (5, 1000)
# Far beyond any method's error, and below what degrees or centimetres give.
LARGEST_TURN_RAD, LARGEST_BETA, FURTHEST_M, FASTEST_M_S = 4 * np.pi, 100, 1e7, 15


class MeshFolder:
    """`KEY.npz` holds `poses` and `trans` from the video's first frame on, and perhaps `betas` and `fps`."""

    def __init__(self, folder: Path, body_path: Path | None = None, up: Up = "auto") -> None:
        self.folder, self.up, self.body = folder, up, load_body(body_path)
        self._users_body, self._warned = body_path is not None, False
        self.files: dict[str, Path] = {}
        for path in sorted(filter(Path.is_file, folder.rglob("[!.]*.[nN][pP][zZ]"))):
            if (other := self.files.setdefault(path.stem, path)) != path:
                raise SynthGaitError(f"{other} and {path} are for the same video. Remove one.")
        if not self.files:
            raise SynthGaitError(
                f"{folder} holds no model and no KEY.npz files. A method's pickles are not read: "
                "save their `poses`, `trans` and `betas` with numpy.savez."
            )

    def motion(self, key: str, video_fps: float | None, video_frames: int | None = None) -> Motion:
        """Stood upright, walking along +x. `DataError` gives the cause where there is no usable file."""
        if (path := self.files.get(key)) is None:
            raise DataError("there is no file for it")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DataError(f"its file is larger than the limit of {MAX_FILE_BYTES / 2**30:g} GiB")
        try:
            motion = self._parse(load_npz(path.read_bytes(), "its file"), video_fps or VIDEO_FPS)
        except (KeyError, ValueError, TypeError, IndexError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise DataError(f"its file is not SMPL motion: {cause}") from error
        if video_fps and video_frames and motion.duration_s > video_frames / video_fps + LONGEST_OVERRUN_S:
            raise DataError(
                f"its file lasts {motion.duration_s:.1f} s at {motion.fps:.3g} fps, and its video "
                f"{video_frames / video_fps:.1f} s. If that is not the file's rate, store `fps` in it"
            )
        return levelled(motion, self.body, self.up)

    def _parse(self, arrays: Mapping[str, np.ndarray], video_fps: float) -> Motion:
        poses, trans = (
            arrays["poses"].reshape(len(arrays["poses"]), -1).astype(float, casting="same_kind"),
            arrays["trans"].astype(float, casting="same_kind"),
        )
        if poses.shape[1] not in MODELS or trans.shape != (len(poses), 3) or len(poses) < 4:
            raise ValueError(f"`poses` is {poses.shape} and `trans` {trans.shape}, not (T, 72) and (T, 3)")
        fps = float(next((arrays[name].item() for name in (*RATE_KEYS, "fps") if name in arrays), video_fps))
        betas = self._betas(arrays)
        if not all(np.isfinite(values).all() for values in (poses, trans, betas)):
            raise ValueError("it holds numbers that are not finite")
        if np.abs(poses).max() > LARGEST_TURN_RAD:
            raise ValueError("`poses` is not in radians")
        if np.abs(betas).max() > LARGEST_BETA:
            raise ValueError("`betas` is no person's shape")
        if (
            np.abs(trans).max() > FURTHEST_M
            or np.median(np.linalg.norm(np.diff(trans, axis=0), axis=1)) * fps > FASTEST_M_S
        ):
            raise ValueError("`trans` is not a walk in metres")
        if not RATE_RANGE_HZ[0] <= fps <= RATE_RANGE_HZ[1]:
            raise ValueError(f"its rate is {fps:g} frames a second")
        joints = 24 if poses.shape[1] == 72 else 22  # SMPL-H and SMPL-X have fingers from there on
        rotations = np.zeros((len(poses), 24, 3))
        rotations[:, :joints] = poses[:, : 3 * joints].reshape(-1, joints, 3)
        return Motion(rotations, trans, betas, self.body.name, (len(poses) - 1) / fps, fps=fps)

    def _betas(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        betas = np.zeros(NUM_BETAS)
        fits = str(arrays["body_model"]) == self.body.name if "body_model" in arrays else self._users_body
        if "betas" in arrays and fits:
            given = np.atleast_2d(arrays["betas"].astype(float, casting="same_kind")).mean(0)[:NUM_BETAS]
            betas[: len(given)] = given
        elif "betas" in arrays and not self._warned:
            self._warned = True
            logger.warning(
                "%s: its shapes belong to another body, so the mean one is used. See --body.", self.folder
            )
        return betas


def levelled(motion: Motion, body: Body, up: Up) -> Motion:
    """In our world, with the pelvis going along +x. Only a change of axes: nothing is smoothed or fitted."""
    joints = body.joints(motion)
    pelvis = joints[:, Joint.PELVIS]
    travel = np.polyfit(np.linspace(0, 1, len(pelvis)), pelvis, 1)[0]
    left = (joints[:, Joint.LEFT_HIP] - joints[:, Joint.RIGHT_HIP]).mean(0)
    if up == "auto" and np.linalg.norm(travel) < SHORTEST_TRAVEL_M:
        raise DataError("it hardly travels, so its up axis is unknown: pass --up")
    upward = np.cross(travel, left) if up == "auto" else np.array(_UP_AXES[up])
    if upward @ (joints[:, Joint.NECK] - pelvis).mean(0) <= 0:
        raise DataError("it goes backwards" if up == "auto" else f"it is upside down if {up} is up")
    forward = travel if np.linalg.norm(travel) >= SHORTEST_TRAVEL_M else np.cross(left, upward)
    turn = Rotation.align_vectors([[0, 0, 1], [1, 0, 0]], [upward, forward], weights=[np.inf, 1])[0]
    poses = motion.poses.copy()
    poses[:, 0] = (turn * Rotation.from_rotvec(poses[:, 0])).as_rotvec()
    return replace(motion, poses=poses, trans=motion.trans + turn.apply(pelvis - pelvis[0]) - pelvis)


def motion_labels(motion: Motion, body: Body) -> np.ndarray:
    """(6,) by the one label code, and NaN where the motion does not define one."""
    labels = Walk.of(motion, body).gait.labels
    return np.array([labels[name] for name in LABELS], float)
