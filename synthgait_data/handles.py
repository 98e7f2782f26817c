"""The lazy values in a row's `video`, `arrays`, `smpl` and `joints` columns.

A handle is a string, the address of a tar member, with methods that read it. As a string it passes
through `map`, `filter`, formats and pickling, and holds no bytes and no secret.
"""

import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
from datasets import Dataset
from datasets.features.features import register_feature

from synthgait_data.errors import SynthGaitError
from synthgait_data.files import atomic_write
from synthgait_data.shards.scan import load_npy, load_npz
from synthgait_data.sources.members import Member, forget, read_member

if TYPE_CHECKING:
    from synthgait_data.video import VideoReader


class Handle(str):
    __slots__ = ()

    @property
    def member(self) -> Member:
        return Member.parse(self)

    def read(self) -> bytes:
        """The stored bytes, checked against their checksum where the dataset has one."""
        return read_member(self.member)

    def save(self, path: str | os.PathLike[str]) -> Path:
        data = self.read()
        with atomic_write(path) as file:
            file.write(data)
        return Path(path)

    def __repr__(self) -> str:
        member = self.member
        return f"{type(self).__name__}({member.name!r}, {member.size:,} bytes)"


class Video(Handle):
    __slots__ = ()

    def open(self) -> "VideoReader":
        """A reader for several looks at one clip. Use it in a `with` block."""
        # Imported here so that labels load without a video decoder.
        from synthgait_data.video import VideoReader

        return VideoReader(self.read(), self.member.label, partial(forget, self.member))

    def frames(self, indices: Iterable[int] | None = None) -> np.ndarray:
        """uint8 (T, H, W, 3), RGB and upright: every frame, or those numbered `indices`."""
        with self.open() as reader:
            return reader.frames(indices)

    @property
    def times(self) -> np.ndarray:
        """float64 (T,): when each frame is shown, in seconds from the first."""
        with self.open() as reader:
            return reader.times

    @property
    def fps(self) -> float:
        with self.open() as reader:
            return reader.fps

    def _repr_html_(self) -> str:
        from synthgait_data.preview.notebook import video_html

        return video_html(self)


class Arrays(Handle):
    __slots__ = ()

    def load(self) -> dict[str, np.ndarray]:
        return load_npz(self.read(), self.member.label)


@dataclass(frozen=True)
class Joints:
    """A skeleton sequence, read when NumPy asks for it. It is no string, which NumPy takes for text."""

    address: str

    @property
    def member(self) -> Member:
        return Member.parse(self.address)

    def load(self) -> np.ndarray:
        """float32 (T, J, 3) in metres, z up. `np.asarray` gives the same."""
        member = self.member
        return load_npy(read_member(member), member.label)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.load(), dtype)

    def __repr__(self) -> str:
        return f"Joints({self.member.name!r})"

    def _repr_html_(self) -> str:
        from synthgait_data.preview.notebook import skeleton_html

        return skeleton_html(self)


@dataclass
class _HandleFeature:
    """A `datasets` feature that stores an address and decodes it to a handle."""

    decode: bool = True
    id: str | None = field(default=None, repr=False)
    dtype: ClassVar[str] = "string"
    pa_type: ClassVar[Any] = pa.string()
    handle: ClassVar[type]

    def __call__(self) -> pa.DataType:
        return self.pa_type

    def encode_example(self, value: str | Joints) -> str:
        if not isinstance(value, str | Joints):
            raise SynthGaitError("This column holds addresses. For a skeleton, pass row['joints'].address.")
        return value.address if isinstance(value, Joints) else str(value)

    def decode_example(self, value: str, token_per_repo_id: object = None) -> Handle | Joints:
        return self.handle(value)


@dataclass
class GaitVideo(_HandleFeature):
    handle: ClassVar[type] = Video
    _type: str = field(default="GaitVideo", init=False, repr=False)


@dataclass
class GaitArrays(_HandleFeature):
    handle: ClassVar[type] = Arrays
    _type: str = field(default="GaitArrays", init=False, repr=False)


@dataclass
class GaitJoints(_HandleFeature):
    handle: ClassVar[type] = Joints
    _type: str = field(default="GaitJoints", init=False, repr=False)


with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*experimental.*")
    register_feature(GaitVideo, "GaitVideo")
    register_feature(GaitArrays, "GaitArrays")
    register_feature(GaitJoints, "GaitJoints")

HANDLE_FEATURES = {"video": GaitVideo(), "arrays": GaitArrays(), "smpl": GaitArrays(), "joints": GaitJoints()}


def holds_skeletons(rows: object) -> bool:
    """A dataset of videos has the column too, but empty."""
    return isinstance(rows, Dataset) and "joints" in rows.column_names and rows.data["joints"].null_count == 0


def _row_html(row: dict[str, Any]) -> str | None:
    """None leaves any other dict to be shown as usual."""
    if not (isinstance(row.get("video"), Video) or isinstance(row.get("joints"), Joints)):
        return None
    from synthgait_data.preview.notebook import row_html

    return row_html(row)


# A row is a plain dict, so it cannot show itself.
if (_ipython := sys.modules.get("IPython")) and (_shell := _ipython.get_ipython()):
    _html = _shell.display_formatter.formatters["text/html"]
    if dict not in _html:
        _html.for_type(dict, _row_html)
