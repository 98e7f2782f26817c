"""Files in the layout of the pathological gait dataset."""

import numpy as np


def kinect_rows(joints, start_s=12.0):
    clock = (start_s + np.arange(len(joints)) / 30) % 60
    table = np.column_stack([clock, np.insert(joints, 0, np.arange(25), axis=2).reshape(-1, 100)])
    return ["\t".join(f"{value:.6g}" for value in row) for row in table]


def write_file(root, subject, gait, sensor, joints, start_s=12.0, trial=1):
    walk = f"human{subject}_{gait}{trial}"
    path = root / f"Pathological_Gaits/{walk}/{walk}_SkeletonData{sensor}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(kinect_rows(joints, start_s)) + "\n")
    return path
