"""Decoding by presentation time, with the FFmpeg that PyAV brings."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Self

import av
import numpy as np
import xxhash
from av.video.reformatter import VideoReformatter

from synthgait_data.errors import DataError, SynthGaitError

# Containers that hold their own media. Playlists and the like would make FFmpeg open other files.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf"
MAX_DECODED_BYTES = 8 << 30


def _matroska_length(data: bytes) -> int:
    """The bytes that an MKV or WebM file says it has, else 0. FFmpeg takes a cut in one for its end."""
    start = data.find(b"\x18\x53\x80\x67", 0, 256) + 4  # the segment's ID, which its size follows
    if not data.startswith(b"\x1a\x45\xdf\xa3") or not 4 <= start < len(data):
        return 0
    width = 9 - data[start].bit_length()
    unknown = (1 << 7 * width) - 1  # as a live recording has it
    size = int.from_bytes(data[start : start + width]) & unknown
    return 0 if size == unknown else start + width + size


class VideoReader:
    """One encoded clip. Frames are numbered in presentation order and come out upright, in RGB.

    `name` stands in errors, and `on_damage` is called before one is raised.
    Use it as a context manager, which closes the decoder.
    """

    def __init__(self, data: bytes, name: str = "video", on_damage: Callable[[], object] = object) -> None:
        self.name, self._data, self._on_damage = name, data, on_damage
        with self._named_errors():
            self._container = av.open(
                io.BytesIO(data), "r", container_options={"format_whitelist": _CONTAINERS}
            )
        try:
            with self._named_errors():
                self._read_packets()
        except BaseException:
            self.close()
            raise

    def _read_packets(self) -> None:
        if not self._container.streams.video or self._container.streams.video[0].codec_context is None:
            raise self._damaged(f"{self.name} has no video stream that can be decoded.")
        self._stream = stream = self._container.streams.video[0]
        # Callers parallelise over clips. Damage must raise, where FFmpeg would paint over it.
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {"err_detect": "explode"}
        self._packets = [packet for packet in self._container.demux(stream) if packet.size]
        # MXF counts its duration in frames.
        declared = (
            (stream.duration or 0) if self._container.format.name == "mxf" else len(stream.index_entries)
        )
        is_short = len(self._packets) < declared or len(self._data) < _matroska_length(self._data)
        if is_short or any(packet.is_corrupt for packet in self._packets):
            raise self._damaged(f"{self.name} is cut short or damaged.")
        # AVI keeps decoding times only. Reordered frames are numbered by the decoder's output.
        is_avi = self._container.format.name == "avi"
        reordered_avi = is_avi and stream.codec_context.has_b_frames
        if is_avi and not reordered_avi:
            for packet in self._packets:
                packet.pts = packet.dts
        self._stamped = not reordered_avi and all(p.pts is not None for p in self._packets)
        stamps = [p.pts if self._stamped else p.dts for p in self._packets if not p.is_discard]
        if not stamps or None in stamps or stream.time_base is None:
            raise self._damaged(f"{self.name} has no frames with presentation times.")
        self._stamps: list[int] = sorted(stamp for stamp in stamps if stamp is not None)
        self._tick_s = float(stream.time_base)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._container.close()
        self._packets = []

    def __len__(self) -> int:
        return len(self._stamps)

    @cached_property
    def times(self) -> np.ndarray:
        """float64 (T,): when each frame is shown, in seconds from the first."""
        return (np.array(self._stamps) - self._stamps[0]) * self._tick_s

    @property
    def fps(self) -> float:
        """The mean frame rate."""
        if self.times[-1] > 0:
            return round((len(self) - 1) / float(self.times[-1]), 6)
        return float(self._stream.average_rate or 1)

    @cached_property
    def size(self) -> tuple[int, int]:
        """(width, height) as displayed, after any rotation."""
        height, width, _ = next(self.iter_frames([0])).shape
        return width, height

    @property
    def longest_side(self) -> int:
        """In pixels. Unlike `size` it needs no frame decoded."""
        return max(self._stream.codec_context.width, self._stream.codec_context.height)

    @property
    def checksum(self) -> str:
        return xxhash.xxh3_128_hexdigest(self._data)

    def frames(self, indices: Iterable[int] | None = None) -> np.ndarray:
        """uint8 (T, H, W, 3). `indices` may be in any order, repeat, or count from the end."""
        count = len(self)
        asked = np.arange(count) if indices is None else np.array([int(i) for i in indices], dtype=int)
        if len(asked) and not (-count <= asked.min() and asked.max() < count):
            raise IndexError(f"{self.name} has {count} frames; asked for {asked.min()} to {asked.max()}.")
        width, height = self.size
        if len(asked) * height * width * 3 > MAX_DECODED_BYTES:
            raise SynthGaitError(
                f"{len(asked)} frames of {self.name} need over {MAX_DECODED_BYTES >> 30} GiB. Ask for fewer."
            )
        wanted, places = np.unique(asked % count, return_inverse=True)
        output = np.empty((len(asked), height, width, 3), np.uint8)
        for place, pixels in enumerate(self.iter_frames(wanted.tolist())):
            if pixels.shape != output.shape[1:]:
                raise self._damaged(f"{self.name} changes its frame size part way through.")
            output[places == place] = pixels
        return output

    def iter_frames(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        """uint8 (H, W, 3) for each of `indices`, which must ascend without repeats."""
        reformatter = VideoReformatter()
        for frame in self._select(indices):
            with self._named_errors():
                pixels = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
            yield np.rot90(pixels, round(frame.rotation / 90))

    def read_planar(self, output: np.ndarray) -> None:
        """Decode every frame, unrotated, straight into `output`: uint8 (3, T, H, W), RGB."""
        reformatter = VideoReformatter()
        for t, frame in enumerate(self._select(range(len(self)))):
            if (len(self), frame.height, frame.width) != output.shape[1:]:
                raise self._damaged(f"{self.name} does not have the frames that its row describes.")
            planes = reformatter.reformat(frame, format="gbrp", threads=1).planes
            for channel, plane in zip((1, 2, 0), planes, strict=True):
                rows = np.asarray(plane, np.uint8).reshape(frame.height, plane.line_size)
                output[channel, t] = rows[:, : frame.width]

    def _select(self, indices: Sequence[int]) -> Iterator[av.VideoFrame]:
        """The decoder's own frames for ascending `indices`, neither rotated nor converted."""
        if not indices:
            return
        stamps = [self._stamps[index] for index in indices]
        done = 0
        with self._named_errors():
            for count, frame in enumerate(self._decode(set(stamps))):
                if frame.pts == stamps[done] if self._stamped else count == indices[done]:
                    if frame.is_corrupt:
                        break
                    yield frame
                    done += 1
                    if done == len(indices):
                        return
        raise self._damaged(f"Frame {indices[done]} of {self.name} cannot be decoded.")

    def _decode(self, stamps: set[int]) -> Iterator[av.VideoFrame]:
        """Decode from the last key frame before `stamps`. Frames may come twice."""
        first, start = min(stamps), 0
        if self._stamped:
            keys = (i for i, p in enumerate(self._packets) if p.is_keyframe and (p.pts or 0) <= first)
            start = max(keys, default=0)
        try:
            yield from self._decode_from(start, stamps)
        except av.InvalidDataError:
            # In an open GOP, frames after a key frame still name earlier ones, which passes for damage.
            if not start:
                raise
            yield from self._decode_from(0, stamps)

    def _decode_from(self, start: int, stamps: set[int]) -> Iterator[av.VideoFrame]:
        """Frames from packet number `start` on, leaving out those that none of `stamps` needs."""
        codec = self._stream.codec_context
        codec.flush_buffers()
        # H.264 marks in each frame whether others refer to it; elsewhere the mark is less strict.
        may_skip = self._stamped and codec.name == "h264"
        for packet in self._packets[start:]:
            if may_skip:
                codec.skip_frame = "DEFAULT" if packet.pts in stamps else "NONREF"
            yield from codec.decode(packet)
        yield from codec.decode(None)

    def _damaged(self, message: str) -> DataError:
        self._on_damage()
        return DataError(message)

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise self._damaged(f"{self.name} cannot be decoded: {error.strerror}.") from error
