"""Reading the release over a slow link, beside stock `datasets` and `webdataset`.

    python -m benchmarks.loading [--delay-ms 50] [--megabytes-per-s 50]

The stand-in has the release's layout and 6.5 MB videos, and is served on loopback. Each client runs in a
new process with an empty cache, and is timed after its imports.
"""

import argparse
import os
import platform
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
import webdataset

from synthgait_data import load_dataset, shard_urls
from tests.data.standins.release import build_release
from tests.data.standins.servers import FileServer

CLIP_BYTES = 6_500_000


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


def _timed(work: Callable[..., int], *arguments: Any) -> tuple[float, int]:
    datasets.disable_progress_bars()
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def cold(work: Callable[..., int], *arguments: Any, runs: int = 1) -> tuple[float, int]:
    """Median seconds, and the work's result."""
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
            ours_s, our_bytes = cold(ours, server.url, runs=runs)
            peer_s, peer_bytes = cold(peer, shard_urls(server.url, split=split), runs=runs)
            assert our_bytes == peer_bytes
            print(f"  {name}: {ours_s:.2f} s and {peer_s:.2f} s ({peer_s / ours_s:.2f}x)")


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


if __name__ == "__main__":
    main()
