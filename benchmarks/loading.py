"""Reading the release over a slow link, beside stock `datasets` and `webdataset`; and opening its index.

    python -m benchmarks.loading [--delay-ms 50] [--megabytes-per-s 50]

The stand-in has the release's layout and 6.5 MB videos, and is served on loopback. Each client runs in a
new process with an empty cache, and is timed after its imports.
"""

import argparse
import os
import platform
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import aiohttp  # noqa: F401 (fsspec would import it while stock `datasets` is being timed)
import datasets
import pyarrow as pa
import webdataset

from synthgait_data import load_dataset, load_manifest, save_index, shard_urls
from synthgait_data.shards.index_file import index_from_bytes, index_to_bytes
from tests.data.standins.release import build_release
from tests.data.standins.servers import FileServer

CLIP_BYTES = 6_500_000
RELEASE_ROWS = 19_272


def our_labels(url: str) -> int:
    return len(load_dataset(url, split="all")["cadence"])


def our_first(url: str) -> int:
    return len(next(iter(load_dataset(url, split="train", streaming=True)))["video"].read())


def stock_first(urls: list[str]) -> int:
    rows = datasets.load_dataset("webdataset", data_files=urls, split="train", streaming=True)
    return len(next(iter(rows.decode(False)))["mp4"]["bytes"])


def our_side(url: str) -> int:
    return sum(
        len(row["video"].read()) for row in load_dataset(url, split="all", view="side", streaming=True)
    )


def stock_side(urls: list[str]) -> int:
    rows = webdataset.WebDataset(urls, shardshuffle=False, select_files=lambda name: "saggital" in name)
    return sum(len(row["mp4"]) for row in rows)


def open_and_filter(folder: Path, index: Path) -> int:
    return len(load_dataset(folder, split="train", view="side", cadence=(100, None), index=index))


def open_and_filter_by_function(folder: Path, index: Path) -> int:
    rows = load_dataset(folder, split="train", view="side", index=index)
    return len(rows.filter(lambda row: row["cadence"] >= 100))


def _timed(work: Callable[..., int], *arguments: Any) -> tuple[float, int, float]:
    datasets.disable_progress_bars()
    before_kb, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    result = work(*arguments)
    seconds = time.perf_counter() - start
    return seconds, result, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb) / 1000


def cold(work: Callable[..., int], *arguments: Any, runs: int = 1) -> tuple[float, int, float]:
    """Median seconds, the work's result, and the growth of peak memory in MB."""
    results = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(SYNTHGAIT_CACHE=cache, HF_HOME=cache, HF_ENDPOINT="http://127.0.0.1:9")
            os.environ.update(HF_UPDATE_DOWNLOAD_COUNTS="0", HF_HUB_DISABLE_TELEMETRY="1")
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                results.append(process.submit(_timed, work, *arguments).result())
    return statistics.median_low(results)


def compare_bytes(folder: Path, size_bytes: int) -> None:
    for name, work in (("all labels", our_labels), ("the side view", our_side)):
        with FileServer(folder) as server:
            cold(work, server.url)
            share = server.bytes_sent / size_bytes
            print(f"bytes sent for {name}: {share:.2%}, in {len(server.requests)} requests")


def compare_link(folder: Path, delay_s: float, megabytes_per_s: float) -> None:
    print(f"{delay_s * 1000:g} ms, {megabytes_per_s:g} MB/s")
    with FileServer(folder, delay_s, megabytes_per_s * 1e6) as server:
        for name, ours, peer, split, runs in (
            ("open to first sample, against datasets", our_first, stock_first, "train", 3),
            ("side-view epoch, against webdataset", our_side, stock_side, None, 1),
        ):
            ours_s, our_bytes, _ = cold(ours, server.url, runs=runs)
            peer_s, peer_bytes, _ = cold(peer, shard_urls(server.url, split=split), runs=runs)
            assert our_bytes == peer_bytes
            print(f"  {name}: {ours_s:.2f} s and {peer_s:.2f} s ({peer_s / ours_s:.2f}x)")


def time_index(folder: Path, scratch: Path) -> None:
    """The stand-in's index rows, repeated under new keys."""
    save_index(folder, scratch / "small.parquet", split="train")
    small, _ = index_from_bytes((scratch / "small.parquet").read_bytes(), "")
    for count in (RELEASE_ROWS, 10 * RELEASE_ROWS):
        table = small.take([row % len(small) for row in range(count)])
        table = table.set_column(0, "key", pa.array([f"vid_{row:06d}_random" for row in range(count)]))
        index = scratch / f"{count}.parquet"
        index.write_bytes(index_to_bytes(table, load_manifest(folder).shards_of("train")))
        for name, work in (("a range", open_and_filter), ("a function", open_and_filter_by_function)):
            seconds, kept, megabytes = cold(work, folder, index, runs=3)
            print(
                f"open {count:,} rows, keep {kept:,} by view and {name}: {seconds:.3f} s, {megabytes:.0f} MB"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--delay-ms", type=float, default=50)
    parser.add_argument("--megabytes-per-s", type=float, nargs="+", default=[50])
    options = parser.parse_args()
    print(platform.platform(), f"datasets {datasets.__version__}, webdataset {webdataset.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SYNTHGAIT_CACHE"] = f"{scratch}/cache"
        folder = Path(scratch, "release")
        release = build_release(
            folder, {"train": 3, "validation": 1}, walks_per_shard=25, clip_bytes=CLIP_BYTES
        )
        compare_bytes(folder, release.size_bytes)
        for rate in options.megabytes_per_s:
            compare_link(folder, options.delay_ms / 1000, rate)
        time_index(folder, Path(scratch))


if __name__ == "__main__":
    main()
