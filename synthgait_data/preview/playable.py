"""Any stored video, as one that a browser plays."""

import io
import math

import av
import numpy as np
from PIL import Image

from synthgait_data.video import VideoReader, encode_video

_MAX_KEPT_BYTES = 32 << 20
_COPY_SIDE, _COPY_FPS, _COPY_SECONDS = 480, 25, 20


def playable(data: bytes, reader: VideoReader) -> tuple[bytes, bool]:
    """MP4 for `reader`, which reads `data`, and whether that is a small copy of its first 20 seconds."""
    with av.open(io.BytesIO(data), "r") as container:
        codec = container.streams.video[0].codec_context
        is_plain = (
            "mp4" in container.format.name
            and codec.name == "h264"
            and codec.pix_fmt in ("yuv420p", "yuvj420p")
        )
    if is_plain and len(data) <= _MAX_KEPT_BYTES:
        return data, False

    times = reader.times[reader.times < _COPY_SECONDS]
    ticks, chosen = np.unique(np.rint(times * _COPY_FPS).astype(int), return_index=True)
    scale = min(1, _COPY_SIDE / max(reader.size))
    width, height = (2 * math.ceil(side * scale / 2) for side in reader.size)
    pictures = map(Image.fromarray, reader.iter_frames(chosen.tolist()))
    frames = np.array([picture.resize((width, height), Image.Resampling.BILINEAR) for picture in pictures])
    return encode_video(frames, fps=_COPY_FPS, ticks=ticks.tolist(), crf=23, preset="veryfast"), True
