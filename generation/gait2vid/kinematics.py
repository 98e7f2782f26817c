"""Rotations and forward kinematics on SMPL's tree. Rotation vectors are in radians."""

import numpy as np

from synthgait_data.gait.skeleton import PARENTS

# Stands a body (y up, facing z) in the world (z up), facing +x.
UPRIGHT = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])


def cross_matrix(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) such that `cross_matrix(a) @ b` is a × b."""
    matrix = np.zeros((*vectors.shape, 3))
    matrix[..., [2, 0, 1], [1, 2, 0]] = vectors
    matrix[..., [1, 2, 0], [2, 0, 1]] = -vectors
    return matrix


def rotation_and_rate(rotvecs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotation matrices (..., 3, 3), and the matrices that turn a change of rotvec into a small rotation."""
    angle = np.maximum(np.linalg.norm(rotvecs, axis=-1), 1e-6)[..., None, None]
    cross = cross_matrix(rotvecs)
    square = cross @ cross
    sine, versine = np.sin(angle) / angle, 2 * (np.sin(angle / 2) / angle) ** 2
    return np.eye(3) + sine * cross + versine * square, np.eye(3) + versine * cross + (
        1 - sine
    ) / angle**2 * square


def rotation(rotvecs: np.ndarray) -> np.ndarray:
    return rotation_and_rate(np.asarray(rotvecs, float))[0]


def chain(rest_joints: np.ndarray, local: np.ndarray, pelvis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """World rotations (T, 24, 3, 3) and joints (T, 24, 3), from local rotations and the pelvis (T, 3)."""
    world, joints = local.copy(), np.empty(local.shape[:-1])
    joints[:, 0] = pelvis
    for joint, parent in list(enumerate(PARENTS))[1:]:
        world[:, joint] = world[:, parent] @ local[:, joint]
        joints[:, joint] = joints[:, parent] + world[:, parent] @ (rest_joints[joint] - rest_joints[parent])
    return world, joints


def forward_kinematics(
    rest_joints: np.ndarray, poses: np.ndarray, trans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`chain` for SMPL's parameters: poses (T, 24, 3) turn about the pelvis, then trans (T, 3) is added."""
    return chain(rest_joints, rotation(poses), rest_joints[0] + trans)
