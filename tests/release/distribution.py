"""Builds what a user installs."""

import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build_distributions(out):
    """The unpacked sdist, and the wheel that is built from it."""

    def build(target, source):
        command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", out]
        subprocess.run(command, cwd=source, check=True)

    build("sdist", ROOT)
    (sdist,) = out.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(out, filter="data")
    build("wheel", source := out / sdist.name.removesuffix(".tar.gz"))
    (wheel,) = out.glob("*.whl")
    return source, wheel
