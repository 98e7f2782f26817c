"""How soon the viewer shows a dataset of the official release's size.

    python -m benchmarks.preview SCRATCH [--screenshot FILE]

The stand-in has the release's 19,272 rows and layout, with tiny clips. It needs chromium on PATH.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from synthgait_data import load_dataset
from tests.data.standins.browser import chromium, previewing
from tests.data.standins.release import build_release

ROWS, RUNS = 19_272, 5
PLAYING = "[...document.querySelectorAll('video')].filter(video => video.currentTime > 0).length"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--screenshot")
    arguments = parser.parse_args()
    folder = arguments.scratch / "release"
    if not (folder / "dataset_manifest.json").exists():
        build_release(folder, {"train": 20, "validation": 5}, walks_per_shard=257, clip_bytes=0)
    split = f"train+validation[:{ROWS - len(load_dataset(folder, split='train'))}]"

    timings: dict[str, list[float]] = {}
    with chromium() as browser:
        for _ in range(RUNS):
            with browser.new_page(viewport={"width": 1600, "height": 1100}) as page:
                start = time.perf_counter()

                def lap(name: str, start: float = start) -> None:
                    timings.setdefault(name, []).append(time.perf_counter() - start)

                with previewing(load_dataset(folder, split=split)) as server:
                    lap("dataset loaded and server ready")
                    page.goto(server.url)
                    assert page.inner_text("#count") == f"{ROWS:,} of {ROWS:,} rows"
                    lap("page usable")
                    while page.evaluate(PLAYING) < 12:
                        page.wait_for_timeout(20)
                    lap("twelve clips playing")
                    if arguments.screenshot:
                        page.screenshot(path=arguments.screenshot)

    command = [
        Path(sys.executable).with_name("synthgait"),
        "preview",
        folder,
        "--split",
        split,
        "--no-browser",
    ]
    for _ in range(RUNS):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout and process.stdout.readline().startswith(b"http")
            timings.setdefault("the command, until it prints the address", []).append(
                time.perf_counter() - start
            )
            process.terminate()
    print(f"{ROWS:,} rows, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, median of {RUNS}")
    for name, seconds in timings.items():
        print(f"{statistics.median(seconds):6.2f} s  {name}")


if __name__ == "__main__":
    main()
