"""A body model: its arrays, points on its skin, and its posed mesh through `smplx`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gait2vid.kinematics import forward_kinematics
from gait2vid.motion import Motion
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.skeleton import PARENTS

NUM_BETAS = 10


@dataclass(frozen=True, eq=False)
class Body:
    """SMPL's arrays, in metres, in a T-pose with x to the left, y up and z forward.

    A *shaped* array has a last axis of 1 + NUM_BETAS: the mean position, then its change with each
    shape coefficient. `at_shape` turns it into positions.
    """

    name: str
    shaped_vertices: np.ndarray  # (V, 3, 11)
    faces: np.ndarray  # (F, 3)
    weights: np.ndarray  # (V, 24)
    joint_regressor: np.ndarray  # (24, V)
    pose_dirs: np.ndarray  # (V, 3, 207)

    @cached_property
    def shaped_joints(self) -> np.ndarray:
        """(24, 3, 11)."""
        # Not through BLAS, whose last bits depend on the number of threads.
        return np.einsum("jv,vds->jds", self.joint_regressor, self.shaped_vertices)

    def skin_point(self, origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The shaped point (3, 11) at which a ray from inside the mean body leaves the skin."""
        a, b, c = self.shaped_vertices[:, :, 0][self.faces.T] - origin
        # A ray passes through a triangle where these three signed volumes share a sign.
        volumes = np.stack([np.cross(b, c), np.cross(c, a), np.cross(a, b)]) @ direction
        leaving = np.flatnonzero((volumes >= 0).all(0) & (volumes.sum(0) > 0))
        shares = (volumes[:, leaving] / volumes[:, leaving].sum(0)).T
        points = np.einsum("fk,fkds->fds", shares, self.shaped_vertices[self.faces[leaving]])
        reach = (points[:, :, 0] - origin) @ direction
        if not (reach > 0).any():
            raise SynthGaitError(f"The body {self.name} is not a closed human mesh in SMPL's T-pose.")
        return points[np.where(reach > 0, reach, np.inf).argmin()]

    def joints(self, motion: Motion) -> np.ndarray:
        """World joints (T, 24, 3). They equal smplx's, and cost no mesh."""
        self._check_owner(motion)
        return forward_kinematics(at_shape(self.shaped_joints, motion.betas), motion.poses, motion.trans)[1]

    def vertices(self, motion: Motion) -> np.ndarray:
        """World vertices, float32 (T, V, 3)."""
        import torch
        from smplx.lbs import lbs

        self._check_owner(motion)

        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.tensor(array, dtype=torch.float32)

        constants = (
            tensor(self.shaped_vertices[:, :, 0]),
            tensor(self.shaped_vertices[:, :, 1:]),
            torch.from_numpy(self.pose_dirs).reshape(-1, 207).T,
            tensor(self.joint_regressor),
            torch.tensor(PARENTS),
            tensor(self.weights),
        )
        # One thread gives the same bits however many workers share the machine.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            # smplx holds a 4×4 matrix for each vertex of each frame, so a few frames at a time stay in cache.
            posed = [
                lbs(tensor(motion.betas).expand(len(poses), -1), poses, *constants)[0]
                for poses in tensor(motion.poses).flatten(1).split(16)
            ]
        finally:
            torch.set_num_threads(threads)
        return (torch.cat(posed) + tensor(motion.trans)[:, None]).numpy()

    def _check_owner(self, motion: Motion) -> None:
        if motion.body_model != self.name:
            raise SynthGaitError(
                f"This motion was fitted on the body {motion.body_model}, not on {self.name}. "
                "Shape coefficients belong to their body: choose that one with --body."
            )


def at_shape(shaped: np.ndarray, betas: np.ndarray) -> np.ndarray:
    """Positions (..., 3) of shaped points (..., 3, 11)."""
    return shaped[..., 0] + shaped[..., 1:] @ betas
