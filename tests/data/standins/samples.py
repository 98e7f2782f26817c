"""Samples for datasets in our own format."""

import numpy as np

from synthgait_data.shards import Sample, ShardWriter
from tests.data.standins.release import labels_of, walker_boxes, walker_video

INTRINSICS = [[100.0, 0.0, 48.0], [0.0, 100.0, 32.0], [0.0, 0.0, 1.0]]


def make_sample(number, **changes):
    """Its video's shade is `10 * (number % 16)`, and its cadence `90 + number % 40`."""
    boxes = walker_boxes(25)
    fields = {
        "key": f"walk{number:03d}",
        "split": "train",
        "view": ("side", "front", "back")[number % 3],
        "walk": f"walk{number // 3:03d}",
        "subject": f"s{number // 6}",
        "video": walker_video(10 * (number % 16)),
        "labels": labels_of(number),
        "left_heel_strikes_s": [0.1, 1.3],
        "right_heel_strikes_s": [0.7],
        "metadata": {"prompt": "a park", "seed": number, "camera": {"intrinsics": INTRINSICS}},
        "arrays": {"boxes": boxes, "joints_2d": boxes.reshape(-1, 2, 2)},
        "smpl": {"poses": np.full((4, 72), number, np.float32), "gender": np.array("neutral")},
    }
    return Sample(**fields | changes)


def write_dataset(out, samples, **options):
    with ShardWriter(out, **{"name": "walks", "job": {"seed": 0}, "terms": "Be kind.", **options}) as writer:
        for sample in samples:
            if sample.key not in writer:
                writer.write(sample)
    return out


def folder_contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip_bit(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
