"""Building pathological-gait, and a pass over it against reading its files with pandas.

python -m benchmarks.builders RAW
"""

import logging
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from synthgait_builders.pathological_gait import build_pathological_gait
from synthgait_data import load_dataset
from synthgait_data.torch import loader


def timed(name: str, work: Callable[[], int]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    count = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:32}{wall:7.2f} s wall {cpu:7.2f} s CPU {count:7,} sequences")


def main(raw: Path) -> None:
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "built")

        def one_pass() -> int:
            batches = loader(load_dataset(out, split="all", cache_dir=scratch), batch_size=64, shuffle=True)
            return sum(len(batch["joints"]) for batch in batches)

        def with_pandas() -> int:
            return sum(
                len(pd.read_csv(path, sep="\t", header=None).to_numpy()) >= 60 for path in raw.rglob("*.csv")
            )

        timed("build", lambda: build_pathological_gait(raw, out, cache_dir=scratch).samples)
        timed("load_dataset and a shuffled pass", one_pass)
        timed("pandas.read_csv on each file", with_pandas)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, pandas {pd.__version__}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
