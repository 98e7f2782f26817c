"""Small models in the real formats, and a detector for drawn walkers."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from synthgait_data.video import encode_video


def tiny_vjepa2(folder):
    """Saved by transformers itself, with weights large enough for attention to matter."""
    from transformers import VJEPA2Config, VJEPA2Model

    torch.manual_seed(0)
    config = VJEPA2Config(
        crop_size=48,
        hidden_size=64,
        num_attention_heads=2,
        num_hidden_layers=2,
        pred_hidden_size=24,
        pred_num_attention_heads=2,
        pred_num_hidden_layers=1,
        initializer_range=0.2,
    )
    model = VJEPA2Model(config).eval()
    model.save_pretrained(folder)
    return model


@dataclass(frozen=True)
class BrightThings:
    name = "bright things"

    def __call__(self, frames):
        found = [ndimage.find_objects(ndimage.label(frame[..., 0] > 128)[0]) for frame in frames]
        return [np.reshape([[x.start, y.start, x.stop, y.stop, 1] for y, x in own], (-1, 5)) for own in found]


class WithBrightThings(str):
    """A command's argument that puts that detector in DETR's place, in the process to which it is sent."""

    def __reduce__(self):
        return _with_bright_things, (str(self),)


def _with_bright_things(argument):
    from synthgait_baselines.prediction import predictor

    predictor.Detr = lambda device: BrightThings()
    return argument


def film(path, seconds, *places, fps=20, height=60):
    """Each of `places` gives a bright walker's left edge at a time, or None while they are out of sight.

    The walker's green tells the time: 20 levels a second.
    """
    frames = np.zeros((round(seconds * fps) + 1, 160, 320, 3), np.uint8)
    for number, frame in enumerate(frames):
        for lane, place in enumerate(places):
            if (left := place(number / fps)) is not None:
                top = 10 + 75 * lane
                frame[top : top + height, round(left) : round(left) + 20] = 230, 20 * number / fps, 0
    path.write_bytes(encode_video(frames, fps=fps, crf=10, preset="ultrafast"))
    return path
