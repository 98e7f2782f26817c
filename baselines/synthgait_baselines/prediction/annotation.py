"""Drawing a measurement on its video."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from synthgait_baselines.evaluation.tables import NAMES
from synthgait_baselines.prediction.measurement import Measurement, number_text
from synthgait_data.gait import UNITS
from synthgait_data.video import VideoReader, encode_video

FPS, LONGEST_SIDE = 15, 720
MEASURED, TRACKED = "#35e06b", "#cccccc"
_OUTLINE_PX = 2


def annotated_video(reader: VideoReader, measurement: Measurement) -> bytes:
    scale = min(1, LONGEST_SIDE / max(reader.size))
    width, height = (max(2, 2 * round(side * scale / 2)) for side in reader.size)
    times = np.arange(int(reader.times[-1] * FPS) + 1) / FPS
    distinct, repeats = np.unique(np.searchsorted(reader.times, times + 1e-6) - 1, return_counts=True)

    def drawn() -> Iterator[np.ndarray]:
        frames = reader.iter_frames(distinct.tolist())
        for pixels, time_s, count in zip(frames, reader.times[distinct], repeats.tolist(), strict=True):
            picture = Image.fromarray(pixels).resize(
                (width, height), Image.Resampling.BILINEAR, reducing_gap=1
            )
            _draw(picture, measurement, time_s, scale)
            yield from [np.asarray(picture)] * count

    return encode_video(drawn(), fps=FPS, crf=24, preset="veryfast")


def _draw(picture: Image.Image, measurement: Measurement, time_s: float, scale: float) -> None:
    def write(x: float, y: float, text: str, colour: str) -> None:
        label = _lettering(text, colour, max(10, max(picture.size) // 50))
        left, top = min(x, picture.width - label.width - 2), min(y, picture.height - label.height - 2)
        picture.paste(label, (round(max(2, left)), round(max(2, top))), label)

    for walker in measurement.walkers:
        if walker.track.start_s <= time_s <= walker.track.end_s:
            box = (scale * walker.track.boxes_at(np.array([time_s]))[0]).tolist()
            window = next((w for w in walker.windows if w.start_s <= time_s <= w.end_s), None)
            lines = [f"walker {walker.number}"] + [
                f"{NAMES[label]} {number_text(value, label)} {UNITS[label]}"
                for label, value in (window.labels.items() if window else ())
            ]
            ImageDraw.Draw(picture).rectangle(box, outline=MEASURED if window else TRACKED, width=2)
            write(box[2] + 6, box[1], "\n".join(lines), MEASURED if window else TRACKED)
    write(0, picture.height, f"For research only. Model: {Path(measurement.model['name']).name}", "white")


@lru_cache(64)
def _lettering(text: str, colour: str, size: int) -> Image.Image:
    """RGBA. Outlined letters take longer to draw than a frame does to decode and encode."""
    style: dict[str, Any] = {"font": ImageFont.load_default(size), "stroke_width": _OUTLINE_PX}
    corner = _OUTLINE_PX, _OUTLINE_PX
    _, _, right, bottom = ImageDraw.Draw(Image.new("RGBA", (0, 0))).textbbox(corner, text, **style)
    label = Image.new("RGBA", (math.ceil(right), math.ceil(bottom)))
    ImageDraw.Draw(label).text(corner, text, colour, stroke_fill="black", **style)
    return label
