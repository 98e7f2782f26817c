"""A folder of fitted motions. It mirrors the inputs' names and folders."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gait2vid.motion import Motion
from synthgait_data.errors import SynthGaitError


class MotionFolder:
    """Adds motions to a folder that holds nothing else, and never replaces one."""

    def __init__(self, root: Path, sources: Sequence[Path]) -> None:
        if root.is_file():
            raise SynthGaitError(f"{root} is a file. Choose a new or empty folder.")
        for path in root.rglob("*"):
            if path.is_file() and not path.name.startswith(".") and _stored_motion(path) is None:
                raise SynthGaitError(f"{root} holds other files ({path.name}). Choose a new or empty folder.")
        self._root = root
        self._base = Path(os.path.commonpath([source.parent.resolve() for source in sources]))

    def save(self, source: Path, motions: Sequence[Motion]) -> dict[Path, Motion]:
        folder = self._root / source.parent.resolve().relative_to(self._base)
        suffixes = [f"_walk{number + 1}" for number in range(len(motions))] if len(motions) > 1 else [""]
        targets = {
            folder / f"{source.stem}{suffix}.npz": motion
            for suffix, motion in zip(suffixes, motions, strict=True)
        }
        for target, motion in targets.items():
            if target.exists() and not _same(_stored_motion(target), motion):
                raise SynthGaitError(f"{source}: {target} already holds another motion. Choose a new folder.")
        for target, motion in targets.items():
            if not target.exists():
                motion.save(target)
        return targets


def _stored_motion(path: Path) -> Motion | None:
    try:
        return Motion.load(path) if path.suffix == ".npz" else None
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        return None


def _same(stored: Motion | None, motion: Motion) -> bool:
    return (
        stored is not None
        and stored.body_model == motion.body_model
        and stored.poses.shape == motion.poses.shape
        and np.allclose(stored.poses, motion.poses, atol=1e-4)
        and np.allclose(stored.trans, motion.trans, atol=1e-4)
    )
