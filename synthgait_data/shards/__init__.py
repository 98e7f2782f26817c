"""The shard format: tar files of samples, with a manifest and an index. See docs/formats.md."""

from synthgait_data.shards.manifest import Manifest, Shard
from synthgait_data.shards.sample import Sample, Skeleton
from synthgait_data.shards.writer import ShardWriter

__all__ = ["Manifest", "Sample", "Shard", "ShardWriter", "Skeleton"]
