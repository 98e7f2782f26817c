"""Encoding, decoding and person-cropping of clips."""

from synthgait_data.video.clips import Clip, crop_clip
from synthgait_data.video.crop import Recipe
from synthgait_data.video.decode import VideoReader
from synthgait_data.video.detector import Detector, Detr
from synthgait_data.video.encode import check_video_size, encode_video

__all__ = [
    "Clip",
    "Detector",
    "Detr",
    "Recipe",
    "VideoReader",
    "check_video_size",
    "crop_clip",
    "encode_video",
]
