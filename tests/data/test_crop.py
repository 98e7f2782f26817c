import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from synthgait_data.errors import DataError, NoPersonError
from synthgait_data.video import Recipe, VideoReader, crop_clip, encode_video
from synthgait_data.video.crop import choose_frames
from synthgait_data.video.tracking import track_walker
from tests.data.standins.release import WhiteFigureDetector, walker_boxes, walker_video

AUTHORS_FRAMES = [80 * i // 31 for i in range(32)]


def figure_box(frame):
    return WhiteFigureDetector()([frame])[0][0, :4]


@pytest.mark.parametrize("count", [1, 25, 49, 80, 81])
def test_the_releases_clips_give_the_authors_frames_unstretched(count):
    chosen = choose_frames(np.arange(count) / 16, Recipe())
    assert chosen.tolist() == [frame for frame in AUTHORS_FRAMES if frame < count]


def test_a_long_clip_gives_its_middle_five_seconds_at_any_rate():
    times = np.arange(271) / 30
    np.testing.assert_allclose(
        times[choose_frames(times, Recipe())], 2 + np.array(AUTHORS_FRAMES) / 16, atol=0.0167
    )


def test_the_crop_matches_the_authors_recipe_done_with_torch():
    noise = torch.rand(1, 3, 30, 52, generator=torch.Generator().manual_seed(0))
    picture = torch.nn.functional.interpolate(255 * noise, (480, 832), mode="bilinear")[0].permute(1, 2, 0)
    with VideoReader(encode_video(picture.byte().numpy()[None], fps=16)) as reader:
        # A 200-high box with its 5 % margin is the square from (295, 135) to (505, 345).
        (ours,) = crop_clip(reader, boxes=np.array([[360.0, 140, 440, 340]])).frames
        square = torch.from_numpy(reader.frames()[:, 135:345, 295:505]).permute(0, 3, 1, 2).float()
    theirs = torch.nn.functional.interpolate(square, (256, 256), mode="bilinear")[0, :, :, 32:224]
    assert np.abs(ours - theirs.permute(1, 2, 0).numpy())[1:-1].max() <= 1


def test_stored_boxes_keep_the_walker_centred_and_outside_the_frame_is_black():
    detector = WhiteFigureDetector()
    boxes = walker_boxes(25)
    boxes[5] = np.nan
    with VideoReader(walker_video(100)) as reader:
        clip = crop_clip(reader, boxes=boxes, detector=detector)
        at_edge = crop_clip(reader, boxes=boxes - [16, 0, 16, 0]).frames[0]
        with pytest.raises(DataError, match="25 frames, but boxes"):
            crop_clip(reader, boxes=boxes[1:])
    assert detector.frames_seen == 0
    for frame in clip.frames:
        np.testing.assert_allclose(figure_box(frame), [47, 6, 145, 250], atol=5)
    assert not at_edge[:, :90].any()
    assert at_edge[:, 100:].all()


def test_crop_frame_fits_in_the_whole_frame():
    with VideoReader(walker_video(100)) as reader:
        frame = crop_clip(reader, Recipe("frame")).frames[0]
    np.testing.assert_allclose(figure_box(frame), 2 * walker_boxes(1)[0] + [0, 64, 0, 64], atol=1)
    assert not frame[:63].any()


def test_the_detector_sees_few_frames_and_only_once(tmp_path):
    detector = WhiteFigureDetector()
    for _ in range(2):
        with VideoReader(walker_video(50, 81)) as reader:
            clip = crop_clip(reader, detector=detector, detections_cache=tmp_path)
        np.testing.assert_allclose(clip.boxes, walker_boxes(81)[AUTHORS_FRAMES], atol=1)
        assert detector.frames_seen == 9


def test_a_clip_with_nobody_in_it_is_named():
    with VideoReader(walker_video(50, walker=False), "walk7") as reader:
        with pytest.raises(NoPersonError, match="walk7"):
            crop_clip(reader, detector=WhiteFigureDetector())
        with pytest.raises(NoPersonError, match="walk7"):
            crop_clip(reader, boxes=np.full((25, 4), np.nan))


def person(x, height=100, confidence=0.9):
    return [x - height / 5, 0, x + height / 5, height, confidence]


def centres(detections):
    times = np.arange(len(detections)) * 0.625
    track = track_walker(times, [np.reshape(found, (-1, 5)) for found in detections])
    return track[:, [0, 2]].mean(axis=1)


def test_the_walker_is_followed_past_bystanders_and_missed_frames():
    detections = [[person(250, 70, 0.99), person(50 * t)] for t in range(9)]
    detections[2].append(person(700, 300))
    del detections[4][1], detections[8][1]
    np.testing.assert_allclose(centres(detections), [0, 50, 100, 150, np.nan, 250, 300, 350, 400])


def test_one_walker_leaving_and_another_entering_are_not_joined():
    detections = [[person(200 - 50 * t)] for t in range(4)] + [[], [], [person(60)], [person(10)]]
    assert np.isnan(centres(detections)[5:]).all()


def test_detr_follows_the_walker_in_real_video(shared, model_download_environment):
    program = """
import json, sys
from pathlib import Path
from synthgait_data.video import Detr, VideoReader, crop_clip
with VideoReader(Path(sys.argv[1]).read_bytes()) as reader:
    clip = crop_clip(reader)
    empty_street = reader.frames([0])[0, :, :600]
    print(json.dumps([clip.boxes.tolist(), len(Detr()([empty_street])[0])]))
"""
    command = [sys.executable, "-c", program, shared / "data/video/clip03.mp4"]
    result = subprocess.run(command, env=model_download_environment, capture_output=True, text=True)
    if "cannot be fetched" in result.stderr:
        pytest.skip("needs the detector's weights")
    assert result.returncode == 0, result.stderr
    boxes, people_in_empty_street = json.loads(result.stdout)
    x0, y0, x1, y1 = np.transpose(boxes)
    # One walker crosses a 1920×1080 picture from right to left, with their feet at its bottom edge.
    assert (np.diff(x0 + x1) < 0).all()
    assert x1[0] > 1500 and x0[-1] < 500
    assert (y1 > 1000).all() and np.ptp(y1 - y0) < 100
    assert people_in_empty_street == 0
