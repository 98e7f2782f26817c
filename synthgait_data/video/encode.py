"""RGB frames to H.264."""

import io
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, islice
from typing import Literal

import av
import numpy as np
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)

from synthgait_data.errors import SynthGaitError


def check_video_size(width: int, height: int) -> None:
    """Refuse a size that H.264 with 4:2:0 chroma cannot hold. Call it before rendering frames."""
    if width < 2 or height < 2 or width % 2 or height % 2:
        nearest = "×".join(str(max(2, side + side % 2)) for side in (width, height))
        raise SynthGaitError(f"H.264 needs an even width and height, not {width}×{height}. Use {nearest}.")


def encode_video(
    frames: np.ndarray | Iterator[np.ndarray],
    *,
    fps: float,
    crf: float = 18,
    preset: str = "medium",
    tune: str | None = None,
    pixel_format: Literal["yuv420p", "yuv444p"] = "yuv420p",
    ticks: Sequence[int] | None = None,
) -> bytes:
    """Encode uint8 RGB frames (T, H, W, 3) as MP4, tagged BT.709 limited range and never resized.

    Frame i is shown at `ticks[i] / fps` seconds, by default at `i / fps`. One encoder thread is
    used, so the bytes do not depend on the number of cores. An iterator's frames are held one at a time.
    """
    first = np.asarray(list(islice(frames, 1)) if isinstance(frames, Iterator) else frames)
    if first.dtype != np.uint8 or first.ndim != 4 or first.shape[3] != 3 or not len(first):
        raise SynthGaitError(f"Frames must be uint8 (T, H, W, 3), not {first.dtype} {first.shape}.")
    pictures = chain(first, frames if isinstance(frames, Iterator) else ())
    if not fps > 0:
        raise SynthGaitError(f"The frame rate must be positive, not {fps}.")
    height, width = first.shape[1:3]
    check_video_size(width, height)

    rate = Fraction(fps).limit_denominator(1001)
    # Without cpu-independent, what x264 writes on AVX-512 depends on what was left in memory.
    options = {"crf": str(crf), "preset": preset, "x264-params": "cpu-independent=1"}
    options |= {"tune": tune} if tune else {}
    output = io.BytesIO()
    with av.open(output, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=rate, options=options)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, pixel_format
        codec.thread_count = 1
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        reformatter = VideoReformatter()
        for tick, pixels in enumerate(pictures) if ticks is None else zip(ticks, pictures, strict=True):
            frame = reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), format="rgb24"),
                format=pixel_format,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=Interpolation.AREA | Interpolation.ACCURATE_RND,
                threads=1,
            )
            frame.pts, frame.time_base = tick, 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return output.getvalue()
