"""Points carried by the body's segments, and their exact derivatives.

A frame's *state* is its pelvis position (3) and then its free angles. The root's angles are measured from an
upright body with the frame's heading, so that nothing depends on the direction of the walk.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gait2vid.body.model import Body, at_shape
from gait2vid.fitting import freedoms
from gait2vid.kinematics import chain, cross_matrix, rotation_and_rate
from gait2vid.mocap.landmarks import Landmark, locate
from synthgait_data.gait.skeleton import PARENTS

STATE_SIZE = 3 + len(freedoms.JOINTS)

# MOVES[j, k]: whether turning joint k moves what is fixed to joint j.
MOVES = np.eye(24, dtype=bool)
for _joint, _parent in list(enumerate(PARENTS))[1:]:
    MOVES[_joint] |= MOVES[_parent]


class Rig:
    """N landmarks on a body, with a shape and each landmark's offset from its usual place."""

    def __init__(self, body: Body, landmarks: Sequence[Landmark]) -> None:
        self.shaped_joints = body.shaped_joints
        self.segments = np.array([landmark.segment for landmark in landmarks])
        places = np.stack([locate(body, landmark) for landmark in landmarks])
        self.shaped_levers = places - self.shaped_joints[self.segments]
        self.betas = np.zeros(places.shape[-1] - 1)
        self.offsets = np.zeros((len(landmarks), 3))

    @property
    def rest_joints(self) -> np.ndarray:
        return at_shape(self.shaped_joints, self.betas)


class PosedRig:
    """A rig in T states. `headings` (T, 3, 3) stand the body upright in the world."""

    def __init__(self, rig: Rig, states: np.ndarray, headings: np.ndarray) -> None:
        self.rig, self.headings = rig, headings
        local, self._rates = rotation_and_rate(freedoms.to_poses(states[:, 3:]))
        local[:, 0] = headings @ local[:, 0]
        self.rotations, self.joints = chain(rig.rest_joints, local, states[:, :3])
        self.carriers = self.rotations[:, rig.segments]  # (T, N, 3, 3); also the derivative by offsets
        levers = at_shape(rig.shaped_levers, rig.betas) + rig.offsets
        self.points = self.joints[:, rig.segments] + np.einsum("tnij,nj->tni", self.carriers, levers)

    @cached_property
    def _parent_rotations(self) -> np.ndarray:
        return np.concatenate([self.headings[:, None], self.rotations[:, PARENTS[1:]]], axis=1)

    def by_state(self, weights: np.ndarray) -> np.ndarray:
        """Derivatives (T, 3N, STATE_SIZE) of the points' coordinates, each times its weight (T, N, 3)."""
        frames, count = self.points.shape[:2]
        # An angle turns a point p about an axis w through a joint c: it moves by w × p + c × w.
        axes = (self._parent_rotations @ self._rates).swapaxes(2, 3)[:, freedoms.JOINTS, freedoms.AXES]
        twists = np.zeros((frames, STATE_SIZE, 6))
        twists[:, :3, 3:] = np.eye(3)
        twists[:, 3:, :3] = axes
        twists[:, 3:, 3:] = np.cross(self.joints[:, freedoms.JOINTS], axes)
        levers = np.zeros((frames, count, 3, 6))
        levers[..., :3], levers[..., 3:] = cross_matrix(-self.points), np.eye(3)
        derivatives = (levers * weights[..., None]).reshape(frames, -1, 6) @ twists.swapaxes(1, 2)
        derivatives *= MOVES[np.repeat(self.rig.segments, 3)][:, np.r_[0, 0, 0, freedoms.JOINTS]]
        return derivatives

    def by_shape(self) -> np.ndarray:
        """Derivatives (T, N, 3, 10) of the points by the shape coefficients."""
        joint_dirs = self.rig.shaped_joints[..., 1:]
        bones = self._parent_rotations @ (joint_dirs - joint_dirs[[0, *PARENTS[1:]]])
        by_bones = np.einsum("nk,tkds->tnds", MOVES[self.rig.segments].astype(float), bones, optimize=True)
        return by_bones + self.carriers @ self.rig.shaped_levers[..., 1:]
