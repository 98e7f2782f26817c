"""Kinect look-alikes of model walkers, in two gaits that differ in the length of their steps."""

from functools import cache

import numpy as np

from gait2vid.body import load_body
from gait2vid.parametric import Walker
from synthgait_data.gait.skeleton import Joint
from synthgait_data.shards import Sample, ShardWriter, Skeleton

GAITS = {"striding": 0.7, "shuffling": 0.35}
_LIMBS = ("shoulder elbow wrist hand", "hip knee ankle foot")
_SMPL = [
    *("pelvis", "spine2", "neck", "head"),
    *(f"{side}_{joint}" for limb in _LIMBS for side in ("left", "right") for joint in limb.split()),
    *("neck", "left_hand", "left_hand", "right_hand", "right_hand"),
]


@cache
def kinect_joints(cadence=110, step_m=0.7, steps=6):
    """(T, 25, 3), walking along +x."""
    body = load_body()
    joints = body.joints(Walker(cadence, step_m, steps=steps).motion(body))
    joints = joints[:, [Joint[name.upper()] for name in _SMPL]]
    joints[:, [2, 21, 22, 23, 24], 2] += 0.03  # so that no bone has no length
    return joints


def write_skeletons(out, subjects=("ann", "bob", "cy"), trials=2, spoil=None):
    """`spoil` names a subject whose sequences are of another size, and whose gaits are swapped."""
    with ShardWriter(
        out, name="walkers", job={}, terms="Ask first.", classes={"gait": list(GAITS)}
    ) as writer:
        for number, subject in enumerate(subjects):
            for place, gait in enumerate(GAITS):
                step_m = list(GAITS.values())[place - (subject == spoil)]
                clean = kinect_joints(100 + 8 * number, step_m) * (1.5 if subject == spoil else 1)
                for trial in range(trials):
                    joints = clean + np.random.default_rng([number, place, trial]).normal(
                        0, 0.003, clean.shape
                    )
                    key, split = f"{subject}_{gait}{trial}", "validation" if number == 2 else "train"
                    skeleton = Skeleton(joints, 30, synthetic=False)
                    writer.write(
                        Sample(key, split, None, key, subject, metadata={"gait": gait}, skeleton=skeleton)
                    )
    return out
