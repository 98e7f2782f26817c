"""Whether each gait keeps its sign when its skeleton is fitted to the body, and how fast a generator samples.

python benchmarks/pathological_video.py GENERATOR [--data pathological-gait] [--count 12]
"""

import argparse
import logging
import time

import numpy as np

from gait2vid.body import load_body
from gait2vid.walks import skeleton_walks
from synthgait_baselines.pathology.generator import PGcGAN
from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.gait.kinect import JOINTS
from synthgait_data.gait.skeleton import Joint

PARTS = ("right_hip", "right_knee", "right_ankle", "left_hip", "left_shoulder", "right_shoulder")
SIGNS = ("right knee's range", "right thigh's highest", "trunk's sway sideways", "trunk's sway backwards")


def signs_deg(parts: np.ndarray) -> list[float]:
    """From the world positions (T, 6, 3) of PARTS."""
    hip, knee, ankle, other_hip, *shoulders = parts.swapaxes(0, 1)
    travel = (hip + other_hip)[[0, -1], :2]
    x, y = np.diff(travel, axis=0)[0] / np.linalg.norm(np.diff(travel, axis=0))
    forward, left = np.array([x, y, 0]), np.array([-y, x, 0])
    thigh, shank = (
        np.degrees(np.arctan2(bone @ forward, -bone[:, 2])) for bone in (knee - hip, ankle - knee)
    )
    trunk = sum(shoulders) - hip - other_hip
    sideways, backwards = (np.degrees(np.arctan2(trunk @ way, trunk[:, 2])) for way in (left, -forward))
    spans = [np.ptp(np.percentile(angle, [3, 97])) for angle in (thigh - shank, sideways, backwards)]
    return [spans[0], np.percentile(thigh, 97), *spans[1:]]


def compare(name: str, sequences: list[np.ndarray]) -> None:
    body, pairs = load_body(), []
    for joints in sequences:
        try:
            motion = skeleton_walks(name, joints, 30, body)[0].motion
        except SynthGaitError:
            continue
        source = joints[round(motion.start_s * 30) :][: len(motion.poses), [JOINTS.index(p) for p in PARTS]]
        pairs.append(
            [signs_deg(source), signs_deg(body.joints(motion)[:, [Joint[p.upper()] for p in PARTS]])]
        )
    medians = (
        " | ".join(f"{before:.0f} → {after:.0f}" for before, after in np.median(pairs, axis=0).T)
        if pairs
        else ""
    )
    print(f"| {name} | {len(pairs)} of {len(sequences)} | {medians} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("generator")
    parser.add_argument("--data", default="pathological-gait")
    parser.add_argument("--count", type=int, default=12)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    model, start = PGcGAN.from_pretrained(options.generator), time.process_time()
    drawn = {gait: model.sample(gait, 1000)[: options.count] for gait in model.config.gaits}
    print(f"{1000 * len(drawn) / (time.process_time() - start):,.0f} sequences for each CPU second")
    print("| gait | fitted |", " | ".join(SIGNS), "|")
    for gait, sampled in drawn.items():
        rows = load_dataset(options.data, split="all", gait=gait).shuffle(0).take(options.count)
        compare(gait, [np.asarray(joints) for joints in rows["joints"]])
        compare(f"{gait}, sampled", list(sampled))


if __name__ == "__main__":
    main()
