"""The adapter's five losses, and the errors by which it is judged."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from smplx.lbs import batch_rigid_transform
from torch import Tensor

from gait2vid.body import Body
from gait2vid.motion import Motion
from synthgait_baselines.adapter.model import Motions
from synthgait_data.gait.skeleton import PARENTS, Joint

WEIGHTS = {"pose": 5.0, "joints": 10.0, "bones": 10.0, "shape": 0.05, "distance": 1.0}
SCORED_JOINTS = slice(0, Joint.LEFT_HAND)  # few methods estimate the hands


def _norm(vectors: Tensor) -> Tensor:
    """Smooth at zero."""
    return (vectors.square().sum(-1) + 1e-8).sqrt()


def losses(estimate: Motions, truth: Motions, shaped_joints: Tensor) -> Tensor:
    """(B,): the weighted sum. Joints and bones are in the pelvis's own frame, so no world is assumed."""

    def posed(motions: Motions) -> Tensor:
        rest = shaped_joints[..., 0] + torch.einsum("jds,bs->bjd", shaped_joints[..., 1:], motions.betas)
        rest = (rest - rest[:, :1]).repeat_interleave(motions.present.shape[1], dim=0)
        local = motions.rotations.flatten(0, 1).clone()
        local[:, 0] = torch.eye(3)
        return batch_rigid_transform(local, rest, torch.tensor(PARENTS))[0].unflatten(
            0, motions.present.shape
        )

    def distance(motions: Motions) -> Tensor:
        return _norm(motions.path[torch.arange(len(motions.path)), motions.present.sum(1).long() - 1])

    offsets = posed(estimate) - posed(truth)
    terms = {
        "pose": truth.mean(_norm((estimate.rotations - truth.rotations)[:, :, 1:].flatten(3))).mean(1),
        "joints": truth.mean(_norm(offsets)).mean(1),
        "bones": truth.mean(_norm(offsets[:, :, 1:] - offsets[:, :, PARENTS[1:]])).mean(1),
        "shape": (estimate.betas - truth.betas).square().mean(1),
        "distance": (distance(estimate) - distance(truth)).abs() / distance(truth).clamp_min(1),
    }
    return torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum(0)


def reconstruction_errors(estimate: Motion, truth: Motion, body: Body) -> dict[str, float]:
    """For two levelled motions with the same frames: the mean joint angle, and two mean joint distances.

    MPJPE aligns the pelvis. PA-MPJPE aligns each frame by a rotation, a shift and a scale.
    """
    ours, theirs = (
        Rotation.from_rotvec(m.poses[:, SCORED_JOINTS][:, 1:].reshape(-1, 3)) for m in (estimate, truth)
    )
    found, true = (body.joints(motion)[:, SCORED_JOINTS] for motion in (estimate, truth))
    apart = (found - found[:, :1]) - (true - true[:, :1])

    found, true = found - found.mean(1, keepdims=True), true - true.mean(1, keepdims=True)
    left, stretches, right = np.linalg.svd(found.mT @ true)
    handedness = np.sign(np.linalg.det(left @ right))
    left[:, :, 2] *= handedness[:, None]
    stretches[:, 2] *= handedness
    aligned = found @ left @ right * (stretches.sum(1) / (found**2).sum((1, 2)))[:, None, None]
    return {
        "pose_error_deg": float(np.degrees((ours.inv() * theirs).magnitude()).mean()),
        "mpjpe_mm": 1000 * float(np.linalg.norm(apart, axis=-1).mean()),
        "pa_mpjpe_mm": 1000 * float(np.linalg.norm(aligned - true, axis=-1).mean()),
    }
