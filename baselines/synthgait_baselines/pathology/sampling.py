"""Writing a generator's sequences as a dataset."""

import os
from collections.abc import Sequence

from tqdm import tqdm

from synthgait_baselines.checkpoint import fingerprint
from synthgait_baselines.pathology.generator import PGcGAN
from synthgait_baselines.pathology.sequences import FPS
from synthgait_data.errors import SynthGaitError
from synthgait_data.shards import Sample, ShardWriter, Skeleton

_AT_ONCE = 64


def sample_dataset(
    model: PGcGAN,
    out: str | os.PathLike[str],
    *,
    count: int = 100,
    gaits: Sequence[str] | None = None,
    frames: int | None = None,
    seed: int = 0,
) -> int:
    """Write `count` sequences of each gait, or resume that. Returns how many the dataset holds."""
    names = [gait.lower().replace("-", "_") for gait in gaits or model.config.gaits]
    if count < 1:
        raise SynthGaitError(f"--count must be at least 1, not {count}.")
    for gait in names:
        model.sample(gait, 1, frames=frames, seed=seed)  # refuses a mistake before anything is written
    weights, source = fingerprint(model), model.provenance.get("data", {})
    with ShardWriter(
        out,
        name="pgcgan-samples",
        job={"model": weights, "gaits": sorted(set(names)), "count": count, "frames": frames, "seed": seed},
        terms=source.get("terms") or "The terms of the generator's training data apply.",
        description=f"Synthetic skeletons from PGcGAN's {model.config.preset} preset, trained on "
        f"{source.get('name')}. In pathological-gait, healthy people acted these gaits.",
        classes={"gait": model.config.gaits},
    ) as writer:
        chunks = [(gait, start) for gait in dict.fromkeys(names) for start in range(0, count, _AT_ONCE)]
        for gait, start in tqdm(chunks, "Sampling", delay=1, disable=None):
            numbers = range(start, min(start + _AT_ONCE, count))
            drawn = zip(numbers, model.sample(gait, numbers, frames=frames, seed=seed), strict=True)
            metadata = {"gait": gait, "seed": seed, "generator": weights}
            samples = [
                Sample(key, "train", None, key, None, metadata=metadata, skeleton=Skeleton(joints, FPS, True))
                for number, joints in drawn
                if (key := f"{gait}-{seed}-{number:06d}") not in writer
            ]
            writer.write(*samples)
        return len(writer)
