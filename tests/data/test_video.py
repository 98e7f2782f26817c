"""Decoding, against the ffmpeg command as the outside reference."""

import ctypes
import gc
import platform
import shutil
import subprocess

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synthgait_data import SynthGaitError
from synthgait_data.errors import DataError
from synthgait_data.video import Recipe, VideoReader, check_video_size, crop_clip, encode_video
from tests.data.standins.release import walker_video

PATTERN = ("-f", "lavfi", "-i", "testsrc2=size=96x64:rate=16:duration=2.5")
CODECS = {
    "h264.mp4": "-c:v libx264 -bf 3 -g 12",
    "open-gop.mp4": "-c:v libx264 -bf 3 -g 12 -x264-params open-gop=1:b-adapt=0",
    "hevc.mp4": "-c:v libx265 -x265-params keyint=12:bframes=4:log-level=none:pools=none",
    "vp9.webm": "-c:v libvpx-vp9 -g 12",
    "h264.avi": "-c:v libx264 -bf 3 -g 12",
    "unordered.avi": "-c:v mpeg4 -bf 2 -g 12",
    "ordered.avi": "-c:v mpeg4 -g 12",
    "baseline.avi": "-c:v libx264 -bf 0 -g 12",
    "mjpeg.avi": "-c:v mjpeg",
    "h264.ts": "-c:v libx264 -bf 2 -g 12",
}


def ffmpeg(*arguments):
    program = shutil.which("ffmpeg") or pytest.skip("needs the ffmpeg command")
    return subprocess.run(
        [program, "-v", "error", *map(str, arguments)], check=True, capture_output=True
    ).stdout


def reference_frames(path, width=96, height=64):
    raw = ffmpeg("-i", path, "-vsync", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3)


def frames_of(path):
    with VideoReader(path.read_bytes()) as reader:
        return reader.frames()


def mean_difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("name", CODECS)
def test_any_selection_equals_a_straight_decode(tmp_path, name):
    ffmpeg(*PATTERN, *CODECS[name].split(), tmp_path / name)
    with VideoReader((tmp_path / name).read_bytes()) as reader:
        straight = reader.frames()
        assert mean_difference(straight, reference_frames(tmp_path / name)) < 1
        np.testing.assert_allclose(reader.times, np.arange(40) / 16, atol=1e-3)

        @given(st.lists(st.integers(-40, 39), max_size=6))
        @settings(max_examples=40, derandomize=True, deadline=None)
        def check(indices):
            np.testing.assert_array_equal(reader.frames(indices), straight[indices])

        check()
        with pytest.raises(IndexError, match="has 40 frames"):
            reader.frames([40])


@pytest.mark.parametrize("name", ["h264.mp4", "ordered.avi"])
def test_a_late_frame_is_decoded_from_its_key_frame(tmp_path, name):
    ffmpeg(*PATTERN, *CODECS[name].split(), tmp_path / name)
    with VideoReader((tmp_path / name).read_bytes()) as reader:
        assert len(list(reader._decode({reader._stamps[-1]}))) <= 12


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path):
    ffmpeg(*PATTERN, "-c:v", "libx264", "-g", 12, tmp_path / "whole.mp4")
    ffmpeg("-ss", 0.25, "-i", tmp_path / "whole.mp4", "-c", "copy", tmp_path / "trimmed.mp4")
    np.testing.assert_array_equal(frames_of(tmp_path / "trimmed.mp4"), frames_of(tmp_path / "whole.mp4")[4:])


def test_frames_are_chosen_by_presentation_time():
    # 32 frames a second for two seconds, then 16. Each frame's shade is its time in 32nds.
    ticks = [*range(64), *range(64, 161, 2)]
    frames = np.array([np.full((32, 24, 3), tick, np.uint8) for tick in ticks])
    with VideoReader(encode_video(frames, fps=32, ticks=ticks, crf=0)) as reader:
        clip = crop_clip(reader, Recipe("frame", height=32, width=24))
    expected_s = np.floor(80 * np.arange(32) / 31) / 16
    np.testing.assert_allclose(clip.times, expected_s)
    np.testing.assert_allclose(clip.frames[:, 16, 12, 1], 32 * expected_s, atol=2)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_is_applied(tmp_path, degrees):
    ffmpeg(*PATTERN, "-c:v", "libx264", tmp_path / "plain.mp4")
    data = (tmp_path / "plain.mp4").read_bytes()
    cosine, sine = round(np.cos(np.radians(degrees))), round(np.sin(np.radians(degrees)))
    matrix = np.array([cosine << 16, sine << 16, 0, -sine << 16, cosine << 16, 0, 0, 0, 1 << 30], ">i4")
    start = data.rindex(b"tkhd") + 44
    (tmp_path / "turned.mp4").write_bytes(data[:start] + matrix.tobytes() + data[start + 36 :])
    size = (96, 64) if degrees == 180 else (64, 96)
    with VideoReader((tmp_path / "turned.mp4").read_bytes()) as reader:
        assert reader.size == size
        assert mean_difference(reader.frames(), reference_frames(tmp_path / "turned.mp4", *size)) < 1


@pytest.mark.parametrize("matrix", ["bt709", "smpte170m"])
@pytest.mark.parametrize("colour_range", ["tv", "pc"])
@pytest.mark.parametrize("codec", ["libx264", "libvpx-vp9"])
def test_colour_range_and_matrix_are_obeyed(tmp_path, matrix, colour_range, codec):
    path = tmp_path / "clip.mp4"
    colour = ("-f", "lavfi", "-i", "color=0xD0301E:size=96x64:duration=0.2,format=rgb24")
    convert = f"scale=out_color_matrix={matrix}:out_range={colour_range},format=yuv420p"
    ffmpeg(*colour, "-vf", convert, "-colorspace", matrix, "-color_range", colour_range, "-c:v", codec, path)
    np.testing.assert_allclose(frames_of(path)[0, 32, 48], [0xD0, 0x30, 0x1E], atol=4)
    assert mean_difference(frames_of(path), reference_frames(path)) < 1.5


def test_written_video_is_tagged_so_that_ffmpeg_sees_the_same_colours_and_rate(tmp_path):
    frames = np.empty((6, 64, 96, 3), np.uint8)
    frames[:] = (30, 200, 60)
    data = encode_video(frames, fps=30000 / 1001)
    assert data == encode_video(frames, fps=30000 / 1001)
    (tmp_path / "clip.mp4").write_bytes(data)
    np.testing.assert_allclose(reference_frames(tmp_path / "clip.mp4"), frames, atol=3)
    with VideoReader(data) as reader:
        assert reader.fps == pytest.approx(29.97, abs=1e-3)


def test_odd_sizes_are_refused_on_writing_and_read_all_the_same(tmp_path):
    with pytest.raises(SynthGaitError, match=r"not 95×63. Use 96×64"):
        check_video_size(95, 63)
    with pytest.raises(SynthGaitError, match="even width and height"):
        encode_video(np.zeros((2, 63, 96, 3), np.uint8), fps=16)
    with pytest.raises(SynthGaitError, match="uint8"):
        encode_video(np.zeros((2, 64, 96, 3), np.float32), fps=16)
    ffmpeg(*PATTERN, "-vf", "scale=95:63", "-c:v", "libvpx-vp9", tmp_path / "odd.webm")
    assert frames_of(tmp_path / "odd.webm").shape == (40, 63, 95, 3)


def test_what_is_not_a_whole_video_is_an_error_that_names_it(tmp_path):
    ffmpeg(*PATTERN, "-c:v", "libx264", "-movflags", "faststart", tmp_path / "clip.mp4")
    ffmpeg("-f", "lavfi", "-i", "sine=duration=0.1", tmp_path / "sound.mp4")
    whole = (tmp_path / "clip.mp4").read_bytes()
    scrambled = whole[:3000] + bytes(range(256)) * 8 + whole[5048:]
    playlist = f"ffconcat version 1.0\nfile {tmp_path}/clip.mp4\n".encode()
    for data in (b"", b"text", whole[:-3000], scrambled, playlist, (tmp_path / "sound.mp4").read_bytes()):
        with pytest.raises(DataError, match="walk7"), VideoReader(data, "walk7") as reader:
            reader.frames()


@pytest.mark.parametrize("name", ["clip.mkv", "clip.webm", "clip.mxf"])
def test_a_file_that_is_cut_between_frames_is_an_error(tmp_path, name):
    ffmpeg(*PATTERN, "-r", 25, "-frames:v", 20, tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    assert len(frames_of(tmp_path / name)) == 20
    for tenths in range(5, 9):
        with pytest.raises(DataError, match="walk7 is cut short"):
            VideoReader(whole[: len(whole) * tenths // 10], "walk7")


def test_a_live_recording_states_no_length_and_is_read(tmp_path):
    ffmpeg(*PATTERN, "-c:v", "libvpx", "-live", 1, tmp_path / "live.webm")
    assert len(frames_of(tmp_path / "live.webm")) == 40


def test_memory_stays_flat_over_many_good_and_bad_clips():
    good = encode_video(np.zeros((6, 480, 832, 3), np.uint8), fps=16, preset="ultrafast")

    def resident_after(count):
        for _ in range(count):
            with VideoReader(good) as reader:
                reader.frames([1])
            with pytest.raises(DataError):
                VideoReader(walker_video(0)[:-300])
        return psutil.Process().memory_info().rss

    # Without the collector, so that a decoder freed only by it would show.
    gc.disable()
    try:
        warm = resident_after(20)
        assert resident_after(200) - warm < 30e6
    finally:
        gc.enable()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc, to fill new memory with junk")
def test_encoded_bytes_do_not_depend_on_what_was_left_in_memory():
    raw = ffmpeg(
        "-f", "lavfi", "-i", "testsrc2=size=832x480:rate=16:d=1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"
    )
    frames = np.frombuffer(raw, np.uint8).reshape(-1, 480, 832, 3)
    m_perturb, videos = -6, set()
    for junk in (1, 127, 200, 0):
        ctypes.CDLL(None).mallopt(m_perturb, junk)
        videos.add(encode_video(frames, fps=16))
    assert len(videos) == 1
