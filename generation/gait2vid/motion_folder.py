"""A folder of fitted motions. It mirrors the inputs' names and folders."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from gait2vid.body import Body
from gait2vid.mocap.amass import MOTION_KEYS
from gait2vid.mocap.cohorts import fitted_from, identify
from gait2vid.mocap.npz import read_npz
from gait2vid.mocap.provenance import digest_of, sidecar_digests, stored_text, terms_of_recording
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.motion import Motion
from gait2vid.walks import read_walks
from synthgait_data.cache import cache_key
from synthgait_data.errors import SynthGaitError
from synthgait_data.files import PARTIAL_SUFFIX
from synthgait_data.shards.folder import Folder


@contextmanager
def claim(root: Path) -> Iterator[None]:
    """Keep other runs out of a folder that holds only motions, and clear away what a killed one left."""
    with Folder(str(root), {}).claimed():
        files = [path for path in root.rglob("*") if path.is_file()]
        for path in files:
            if not path.name.startswith(".") and not stored_text(path, "format_version"):
                raise SynthGaitError(f"{root} holds other files ({path.name}). Choose a new or empty folder.")
        for path in files:
            if path.match(f".*{PARTIAL_SUFFIX}"):
                path.unlink()
        yield


def common_folder(sources: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([source.parent.resolve() for source in sources]))


@dataclass(frozen=True)
class MotionFolder:
    """Adds motions to `root`, which mirrors `base`. It never replaces one."""

    root: Path
    base: Path
    body: Body
    options: ReadOptions
    subject_pattern: str | None

    def add(self, source: Path) -> dict[Path, Motion]:
        """The motions of `source`, by their files. They are fitted unless an earlier run has done so."""
        stem = self.root / source.parent.resolve().relative_to(self.base) / source.stem
        single, numbered = Path(f"{stem}.npz"), (Path(f"{stem}_walk{number}.npz") for number in count(1))
        earlier = [*filter(Path.exists, [single]), *takewhile(Path.exists, numbered)]
        about = self._describe(source)
        whole = json.dumps({**about, "walks": len(earlier)})
        if earlier and all(stored_text(path, "recording") == whole for path in earlier):
            return {path: _load(path) for path in earlier}

        walks, terms = read_walks(source, self.body, self.options), terms_of_recording(source)
        recording = json.dumps({**about, "walks": len(walks)})
        targets = {
            Path(f"{stem}_walk{number}.npz") if len(walks) > 1 else single: replace(
                walk.motion, terms=terms, recording=recording
            )
            for number, walk in enumerate(walks, 1)
        }
        for path in dict.fromkeys([*earlier, *filter(Path.exists, targets)]):
            if cause := self._conflict(path, targets.get(path), source):
                raise SynthGaitError(f"{source}: {path} already holds {cause}. Choose a new folder.")
        for path, motion in targets.items():
            if not path.exists():
                motion.save(path)
        return targets

    def _describe(self, source: Path) -> dict[str, object]:
        """What a fitted motion keeps of its recording, since its own path may no longer say who walked."""
        origin = identify(source, self.subject_pattern)
        try:
            digest, others = digest_of(source), sidecar_digests(source)
        except OSError as error:
            raise SynthGaitError(f"{source}: {str(error.strerror).lower()}.") from error
        settings = cache_key(self.body.name, self.options, others)
        return {"digest": digest, "origin": vars(origin), "settings": settings}

    def _conflict(self, path: Path, motion: Motion | None, source: Path) -> str | None:
        digest, origin = fitted_from(path) or (None, None)
        if motion is None:
            return "it, cut into other walks" if digest == digest_of(source) else None
        if not _holds(path, motion):
            return "another motion"
        if origin and origin.subject != identify(source, self.subject_pattern).subject:
            return f"it, as a walk of {origin.subject}"
        return None


def _load(path: Path) -> Motion:
    try:
        return Motion.from_arrays(read_npz(path, MOTION_KEYS))
    except SynthGaitError as error:
        raise SynthGaitError(f"{path}: {error}. Delete it, and run again.") from error


def _holds(path: Path, motion: Motion) -> bool:
    with suppress(SynthGaitError):
        stored = _load(path)
        return (
            stored.body_model == motion.body_model
            and stored.poses.shape == motion.poses.shape
            and np.allclose(stored.poses, motion.poses, atol=1e-4)
            and np.allclose(stored.trans, motion.trans, atol=1e-4)
        )
    return False
