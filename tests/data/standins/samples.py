"""Samples for datasets in our own format."""

import numpy as np

from synthgait_data.shards import Sample, ShardWriter, Skeleton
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


def walking_skeleton(frames):
    """float32 (T, 25, 3): a cloud of a person's size that sways as it moves along y."""
    cloud = np.random.default_rng(0).uniform([-0.3, -0.2, 0.1], [0.3, 0.2, 1.7], (25, 3))
    steps = np.arange(frames)[:, None, None]
    return (cloud + [0, 0.03, 0] * steps + 0.05 * np.sin(steps / 5 + cloud)).astype(np.float32)


def write_skeletons(out, count=6, synthetic=False):
    """Sample `n` has `10 + n` frames, and limps if `n` is odd."""
    gaits = ["steady", "limping"]
    with ShardWriter(out, name="skeletons", job={}, classes={"gait": gaits}) as writer:
        for n in range(count):
            skeleton = Skeleton(walking_skeleton(10 + n), 30, synthetic)
            columns = {"gait": gaits[n % 2]}
            writer.write(
                Sample(
                    f"walk{n}", "train", None, f"walk{n}", f"s{n // 2}", skeleton=skeleton, metadata=columns
                )
            )
    return out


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
