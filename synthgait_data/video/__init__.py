"""Encoding, decoding and person-cropping of clips."""

from synthgait_data.video.decode import VideoReader
from synthgait_data.video.encode import check_video_size, encode_video

__all__ = ["VideoReader", "check_video_size", "encode_video"]
