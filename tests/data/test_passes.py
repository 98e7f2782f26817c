import numpy as np
import pytest

from synthgait_data.video import VideoReader
from synthgait_data.video.passes import find_walkers, straight_passes
from synthgait_data.video.tracking import Track, track_people
from tests.data.standins.corridor import SIZE, route_boxes, route_video
from tests.data.standins.release import WhiteFigureDetector

ROUTES = {
    "to and fro": ([(0, -2, 5), (4, 2, 5), (5, 2, 5), (9, -2, 5)], [(0, 4, "side"), (5, 9, "side")]),
    "corridor": ([(0, 0, 4), (5, 0, 9), (6, 0, 9), (11, 0, 4)], [(0, 5, "back"), (6, 11, "front")]),
    "sharp turn": ([(0, 0, 4), (5, 0, 9), (10, 0, 4)], [(0, 5, "back"), (5, 10, "front")]),
    "freeze": ([(0, -2, 5), (3, 0, 5), (6, 0, 5), (9, 2, 5)], [(0, 3, "side"), (6, 9, "side")]),
    "corner": ([(0, -2, 4), (3, 1, 4), (7, 1, 8)], [(0, 3, "side"), (3, 7, "back")]),
    "shuffle": ([(0, 0, 7), (10, 0, 4)], [(0, 10, "front")]),
    "diagonal": ([(0, -1.5, 4), (4, 1.5, 7)], [(0, 4, "oblique")]),
    "standing far off": ([(0, 1, 10), (20, 1, 10)], []),
}


@pytest.mark.parametrize("name", ROUTES)
def test_noisy_tracks_are_cut_at_turns_and_stops(name):
    route, expected = ROUTES[name]
    times = np.arange(0, route[-1][0] + 0.1, 0.5)
    for seed in range(10):
        boxes = route_boxes(route, times)
        boxes += np.random.default_rng(seed).normal(0, 0.007, boxes.shape) * (boxes[:, 3:] - boxes[:, 1:2])
        passes = straight_passes(Track(times, boxes), SIZE)
        assert [one.view for one in passes] == [view for *_, view in expected], seed
        for one, (start_s, end_s, _) in zip(passes, expected, strict=True):
            assert start_s - 0.65 <= one.start_s <= start_s + 1 and end_s - 1 <= one.end_s <= end_s + 0.65


def test_people_who_cross_or_follow_each_other_keep_their_own_tracks():
    times = np.arange(0, 10, 0.5)
    routes = [[(0, -2, 4), (4, 2, 4)], [(0, 3, 6), (5, -3, 6)], [(5.5, 2.5, 5), (9.5, -2.5, 5)]]
    boxes = [route_boxes(route, times) for route in routes]
    seen = [(route[0][0] <= times) & (times <= route[-1][0]) for route in routes]
    detections = [np.array([[*b[t], 1] for b, s in zip(boxes, seen, strict=True) if s[t]]) for t in range(20)]
    tracks = track_people(times, detections, 3)
    assert len(tracks) == 3
    for person, visible in zip(boxes, seen, strict=True):
        assert any(np.array_equal(track.boxes, person[visible]) for track in tracks)


def test_a_video_gives_passes_with_boxes_and_a_still_scene_costs_no_detections():
    route = [(0, -2, 5), (4, 2, 5), (24, 2, 5), (28, -2, 5)]
    detector = WhiteFigureDetector()
    with VideoReader(route_video(route)) as reader:
        (walker,) = find_walkers(reader, detector)
    assert [round(one.heading_deg, -1) for one in walker.passes] == [90, -90]
    assert detector.frames_seen <= 20
    at = np.linspace(24.5, 28, 9)
    assert np.abs(walker.passes[1].boxes_at(at) - route_boxes(route, at)).max() < 5
