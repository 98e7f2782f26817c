"""Prints a Markdown row for each case. Each runs in a new process with an empty cache. It needs GNU time.

python -m benchmarks.scaling INPUTS data|builders|generation|baselines|pathology [CASE...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks.scaling import CASES


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def measure(name: str, size: int) -> str:
    with tempfile.TemporaryDirectory() as temporary:
        folder, figures = Path(temporary, "out"), Path(temporary, "figures")
        folder.mkdir()
        work = CASES[name].work(size, folder)
        if callable(work):
            command = [sys.executable, "-m", __package__, *sys.argv[1:3], name, "--call", size, folder]
        else:
            command = [Path(sys.executable).with_name("synthgait"), *work]
        done = subprocess.run(
            ["time", "-o", figures, "-f", "%e %U %S %M", *map(str, command)],
            env=os.environ | {"SYNTHGAIT_CACHE": f"{temporary}/cache"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{name} failed at {size}:\n{done.stderr}")
        wall, user, system, peak_kb = map(float, figures.read_text().split())
    wall, cpu = map(float, done.stdout.split()[-2:]) if callable(work) else (wall, user + system)
    return f"{size:,} | {wall:.3g} | {cpu:.3g} | {peak_kb / 1024:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", type=Path, help="A folder that keeps the inputs between runs.")
    parser.add_argument("package")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--call", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ["SCALING_INPUTS"] = str(options.inputs.resolve())
    import_module(f"{__package__}.{options.package}")
    if options.call:
        call = CASES[options.cases[0]].work(int(options.call[0]), Path(options.call[1]))
        wall, cpu = time.perf_counter(), cpu_seconds()
        call()
        print(f"\n{time.perf_counter() - wall} {cpu_seconds() - cpu}")
        return
    print("| | input |" + " size | s | CPU s | peak MB |" * 2 + "\n| --- | --- |" + " ---: |" * 8)
    for name in options.cases or CASES:
        runs = " | ".join(measure(name, size) for size in CASES[name].sizes)
        print(f"| `{name}` | {CASES[name].unit} | {runs} |", flush=True)


main()
