"""A dataset in the official release's layout, written with the standard library alone."""

import hashlib
import io
import json
import struct
import tarfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from synthgait_data.gait import LABELS
from synthgait_data.video import encode_video

FILE_VIEWS = {"frontal": "frontal", "saggital": "sagittal", "random": "random"}
WIDTH, HEIGHT = 96, 64


def walker_boxes(num_frames):
    """(T, 4): a figure 16 wide and 40 high that walks to the right."""
    left = 8 + np.arange(num_frames) * 3 // 4
    return np.stack([left, np.full_like(left, 12), left + 16, np.full_like(left, 52)], 1).astype(np.float32)


@cache
def walker_video(shade, num_frames=25, walker=True):
    """A white figure on a grey of `shade`, which tells one clip from another."""
    frames = np.full((num_frames, HEIGHT, WIDTH, 3), shade, np.uint8)
    for frame, (x0, y0, x1, y1) in zip(frames, walker_boxes(num_frames).astype(int), strict=True):
        if walker:
            frame[y0:y1, x0:x1] = 255
    return encode_video(frames, fps=16, crf=10, preset="veryfast")


class WhiteFigureDetector:
    """Finds `walker_video`'s figure in the pixels."""

    name = "white figure"

    def __init__(self):
        self.frames_seen = 0

    def __call__(self, frames):
        self.frames_seen += len(frames)
        return [self._find(frame) for frame in frames]

    def _find(self, frame):
        ys, xs = np.nonzero(frame.min(axis=2) > 200)
        return np.array([[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1, 1.0]] if len(xs) else []).reshape(
            -1, 5
        )


def padded(video, size, salt):
    """The same clip at `size` bytes, and unlike any other: MP4 readers pass over a `free` box."""
    filler = np.random.default_rng(salt).bytes(max(8, size - len(video) - 8))
    return video + struct.pack(">I4s", len(filler) + 8, b"free") + filler


def labels_of(walk):
    cadence, step = 90.0 + walk % 40, 0.5 + walk % 7 / 50
    return dict(zip(LABELS, (cadence, cadence / 60 * step, step, 0.1, 0.05, 0.3), strict=True))


def sample_members(walk, file_view, split, video):
    key = f"vid_{walk:05d}_{file_view}"
    labels = labels_of(walk)
    # Every fifth walk has a missed right strike. The last strikes fall after the video's end.
    strikes = {"left_heel_strikes": [3, 39, 75], "right_heel_strikes": [21, 57] if walk % 5 else [57]}
    arrays = io.BytesIO()
    np.savez(arrays, features=np.array(list(labels.values()), np.float32), **strikes)
    record = {
        "sample_id": key,
        "split": split,
        "view": FILE_VIEWS[file_view],
        "gait_features": labels,
        **strikes,
        "video": {"fps": 16},
        "field_of_view": 50 + walk % 9,
    }
    return {f"{key}.mp4": video, f"{key}.npz": arrays.getvalue(), f"{key}.json": json.dumps(record).encode()}


def write_tar(path, members, tar_format=tarfile.PAX_FORMAT):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=tar_format) as archive:
        for name, data in members:
            header = tarfile.TarInfo(name)
            # A fractional time gives every member a pax header.
            header.size, header.mtime = len(data), 1.5e9 + 0.5
            archive.addfile(header, io.BytesIO(data))


def write_manifest(folder):
    shards = []
    for path in sorted((folder / "data").glob("*.tar")):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        split = path.name.split("-")[0]
        entry = {"path": f"data/{path.name}", "split": split, "size_bytes": path.stat().st_size}
        shards.append({**entry, "sha256": digest})
    (folder / "dataset_manifest.json").write_text(json.dumps({"shards": shards}))
    (folder / "SHA256SUMS").write_text("".join(f"{shard['sha256']}  {shard['path']}\n" for shard in shards))


@dataclass
class Release:
    folder: Path
    videos: dict
    """SHA-256 of each video, by split and key, in stored order."""

    def keys(self, split, file_view=""):
        return [key for key in self.videos[split] if key.endswith(file_view)]

    def holds(self, row):
        return hashlib.sha256(row["video"].read()).hexdigest() == self.videos[row["split"]][row["key"]]

    @property
    def shards(self):
        return sorted((self.folder / "data").glob("*.tar"))

    @property
    def size_bytes(self):
        return sum(path.stat().st_size for path in self.shards)


def build_release(folder, shard_counts, walks_per_shard=4, clip_bytes=100_000, clip=None):
    """`clip(walk)` gives a walk's video. Walk 2 lacks its random view, as some real walks lack one."""
    clip = clip or (lambda walk: walker_video(10 * (walk % 16)))
    dialects = (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT)
    videos = {split: {} for split in shard_counts}

    def members(split, walks):
        for walk in walks:
            for number, file_view in enumerate(FILE_VIEWS):
                if (walk, file_view) != (2, "random"):
                    video = padded(clip(walk), clip_bytes, [walk, number])
                    videos[split][f"vid_{walk:05d}_{file_view}"] = hashlib.sha256(video).hexdigest()
                    yield from sample_members(walk, file_view, split, video).items()

    first = 1
    for split, count in shard_counts.items():
        for number in range(count):
            path = folder / "data" / f"{split}-{number:05d}-of-{count:05d}.tar"
            write_tar(path, members(split, range(first, first + walks_per_shard)), dialects[number % 3])
            first += walks_per_shard
    write_manifest(folder)
    return Release(folder, videos)
