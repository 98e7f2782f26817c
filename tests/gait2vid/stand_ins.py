"""Backends and a pose estimator for tests. They live in a module so that worker processes can import them."""

import os
import signal
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from gait2vid.backends.render import RenderBackend
from gait2vid.curation.fidelity import SMPL_LIMB_JOINTS
from gait2vid.parametric import Walker

SIZE = (128, 80)
COLOURS = np.array([c for c in product((0, 128, 255), repeat=3) if {0, 255} <= set(c)][:12], np.uint8)


def save_walks(folder, body, count, steps=3):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        Walker(cadence=100 + number % 30, steps=steps, heading_deg=number).motion(body).save(
            folder / f"s{number:03d}.npz"
        )
    return folder


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def first_time(flag):
    """True for the first process to ask."""
    try:
        Path(flag).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


@dataclass(frozen=True)
class Marked(RenderBackend):
    """The render backend's frames, with a dot of its own colour on each limb joint."""

    def frames(self, scene, prompt, seed):
        frames = super().frames(scene, prompt, seed)
        for frame, joints in zip(frames, scene.joints_2d[:, SMPL_LIMB_JOINTS].astype(int), strict=True):
            frame[joints[:, 1], joints[:, 0]] = COLOURS
        return frames


@dataclass(frozen=True)
class Unreliable(Marked):
    """Freezes the walker for every odd seed."""

    def frames(self, scene, prompt, seed):
        frames = super().frames(scene, prompt, seed)
        return frames[[0] * len(frames)] if seed % 2 else frames


@dataclass(frozen=True)
class Fatal(RenderBackend):
    """Kills its own process at that process's second video, once for each `flag` file."""

    flag: str

    def frames(self, scene, prompt, seed):
        if not first_time(f"{self.flag}.{os.getpid()}") and first_time(self.flag):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().frames(scene, prompt, seed)


@dataclass(frozen=True)
class DotReader:
    """Finds `Marked`'s dots. It reads only the pixels, and fills a hidden dot in from other frames."""

    name = "dot-reader"

    def check(self):
        pass

    def joints(self, frames, boxes):
        found = np.zeros((len(frames), 12, 3))
        packed = frames.astype(np.int32) @ np.array([1, 256, 65536], np.int32)
        for joint, colour in enumerate(COLOURS @ [1, 256, 65536]):
            t, y, x = np.nonzero(packed == colour)
            if len(t):
                found[:, joint, :2] = np.transpose(
                    [np.interp(range(len(frames)), t, v + 0.5) for v in (x, y)]
                )
                found[t, joint, 2] = 1
        return found
