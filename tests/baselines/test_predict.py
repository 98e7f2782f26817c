import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from synthgait_baselines import Predictor, predict
from synthgait_baselines.gaitxformer.speed import FastModel
from synthgait_baselines.outputs import write_numbered
from synthgait_baselines.prediction import predictor as predictor_module
from synthgait_baselines.prediction.measurement import MeasuredWalker, Window
from synthgait_baselines.prediction.windows import window_clip
from synthgait_data import LABELS, UNITS
from synthgait_data.torch import loader
from synthgait_data.video import Recipe, VideoReader, encode_video
from synthgait_data.video.tracking import Track
from tests.baselines.stand_ins import BrightThings, film


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(predictor_module, "Detr", lambda device: BrightThings())


@pytest.fixture(scope="module")
def there_and_back(tmp_path_factory):
    """One walks right for eight seconds, and back for three. The other stands."""
    path = tmp_path_factory.mktemp("videos") / "walk.mp4"
    return film(path, 11, lambda t: 280 - 33 * abs(t - 8), lambda t: 150)


def test_a_window_is_the_clip_that_the_loader_gives(rows):
    row = rows[0]
    with row["video"].open() as reader:
        track = Track(reader.times, row["arrays"].load()["boxes"])
        clip = window_clip(reader, track, 0, track.end_s, Recipe())
    assert torch.equal(clip, next(iter(loader(rows, batch_size=1)))["video"][0])


@pytest.mark.parametrize("fps", [12, 25, 60])
def test_a_window_keeps_true_speed_at_any_rate(tmp_path, fps):
    with VideoReader(film(tmp_path / "walk.mp4", 4, lambda t: 100, fps=fps).read_bytes()) as reader:
        clip = window_clip(
            reader, Track(np.array([0, 4]), np.array([[100, 10, 120, 70]] * 2)), 1, 4, Recipe()
        )
    wanted = Recipe().ticks / 16
    slope, start = np.polyfit(wanted[wanted <= 3], clip[1, wanted <= 3, 128, 96] / 20, 1)
    assert slope == pytest.approx(1, abs=0.02) and start == pytest.approx(1, abs=0.15)
    assert not clip[:, wanted > 3.1].any()


def test_the_command_measures_straight_windows_and_draws_them(synthgait, smoke_run, there_and_back, tmp_path):
    result = json.loads(
        synthgait("predict", there_and_back, "--model", smoke_run, "--out", tmp_path, "--json")
    )
    (walker,) = result["walkers"]
    spans = [(window["start_s"], window["end_s"]) for window in walker["windows"]]
    np.testing.assert_allclose(spans, [(0, 5), (2.6, 7.6), (8.4, 11)], atol=0.55)
    assert all(end - start <= 5 and not start < 8 < end for start, end in spans)
    assert result["model"]["name"] == str(smoke_run) and "does not walk straight" in result["messages"][0]
    for label, found in walker["parameters"].items():
        values = [window["labels"][label] for window in walker["windows"]]
        assert (found["value"], found["sd"]) == pytest.approx((np.mean(values), np.std(values, ddof=1)))
        assert (found["unit"], found["preferred_view"]) == (UNITS[label], label != "step_width_mean")

    first = Path(result["annotated_video"]).read_bytes()
    with VideoReader(first) as reader:
        assert reader.times[-1] == pytest.approx(11, abs=0.1)
        red, green, _ = reader.frames([30])[0, :, :].transpose(2, 0, 1).astype(int)
    assert (green - red)[30:50, 78:86].max() > 80  # the box's left side, at two seconds
    text = synthgait("predict", there_and_back, "--model", smoke_run, "--out", tmp_path)
    assert re.search(rf"cadence +{walker['parameters']['cadence']['value']:.1f} +steps/min", text)
    assert "rendered video" in text and "research only" in text
    assert list(tmp_path.iterdir()) == [tmp_path / "walk.gait.mp4"]
    assert write_numbered(tmp_path / "walk.gait.mp4", b"another").name == "walk.gait-2.mp4"
    assert Path(result["annotated_video"]).read_bytes() == first


def test_without_the_mirror_check_every_window_is_kept(smoke_run, there_and_back, monkeypatch):
    monkeypatch.setattr(
        FastModel, "estimate", lambda _, clips: np.array([[100] * 6, [150] * 6])[: len(clips)]
    )
    assert predict(there_and_back, smoke_run).walkers == []
    assert len(predict(there_and_back, smoke_run, mirror_check=False).walkers[0].windows) == 3


def test_each_walker_is_measured(smoke_run, tmp_path):
    video = film(tmp_path / "two.mp4", 4, lambda t: 20 + 50 * t, lambda t: 280 - 60 * t if t > 0.9 else None)
    assert sorted(round(walker.windows[0].start_s) for walker in predict(video, smoke_run).walkers) == [0, 1]


def test_a_window_that_a_mirror_changes_gets_no_numbers(smoke_run, there_and_back, monkeypatch):
    gaps = iter([4.9, 14, -5.1])
    monkeypatch.setattr(FastModel, "estimate", lambda _, pair: np.array([[100] * 6, [100 + next(gaps)] * 6]))
    measurement = predict(there_and_back, smoke_run)
    assert [window.start_s for window in measurement.walkers[0].windows] == [0]
    assert "differs by 14 steps/min" in str(measurement)

    def brightness_on_the_left(_, pair):
        return pair[..., :16].float().mean((1, 2, 3, 4))[:, None].expand(-1, 6).numpy()

    monkeypatch.setattr(FastModel, "estimate", brightness_on_the_left)
    monkeypatch.setattr(predictor_module, "window_clip", lambda *_: torch.arange(32).expand(3, 8, 32, 32))
    assert not predict(there_and_back, smoke_run).walkers


def test_a_parameter_comes_from_its_preferred_view():
    windows = [
        Window(0, 5, view, dict.fromkeys(LABELS, value)) for view, value in (("side", 1.0), ("front", 3.0))
    ]
    assert [found.value for found in MeasuredWalker(1, None, windows).parameters.values()] == [
        2,
        1,
        1,
        3,
        1,
        1,
    ]


def test_a_treadmill_gives_no_distances(smoke_run, tmp_path):
    (walker,) = predict(film(tmp_path / "belt.mp4", 3, lambda t: 100), smoke_run, treadmill=True).walkers
    assert [label for label, found in walker.parameters.items() if found.value is None] == list(LABELS[1:3])


@pytest.mark.parametrize(
    ("seconds", "place", "height", "message"),
    [
        (3, lambda t: None, 60, "No walker was found"),
        (1, lambda t: 50 * t, 60, "It lasts 1.0 s"),
        (4, lambda t: 50 * t if t < 1.1 else None, 60, "does not walk straight"),
        (3, lambda t: 30 * t, 30, "under 48 pixels"),
        (3, lambda t: 20 * t, 12, "not upright"),
    ],
)
def test_no_walk_gets_a_message_and_no_numbers(
    synthgait, smoke_run, tmp_path, capsys, seconds, place, height, message
):
    video = film(tmp_path / "nothing.mp4", seconds, place, height=height)
    with pytest.raises(SystemExit, match="No walk could be measured"):
        synthgait("predict", video, "--model", smoke_run, "--out", tmp_path)
    text = capsys.readouterr().out
    assert message in text and "cadence" not in text and list(tmp_path.iterdir()) == [video]


def test_bad_files_are_named_and_the_rest_measured(synthgait, smoke_run, there_and_back, tmp_path, caplog):
    (tmp_path / "notes.mp4").write_text("no video")
    slow = film(tmp_path / "slow.mp4", 3, lambda t: 50 * t, fps=4)
    videos = [tmp_path / "absent.mp4", tmp_path / "notes.mp4", slow, there_and_back]
    assert json.loads(synthgait("predict", *videos, "--model", smoke_run, "--no-annotate", "--json"))[
        "walkers"
    ]
    for cause in (
        "absent.mp4: no such file",
        "notes.mp4 cannot be decoded",
        "slow.mp4 lasts 3 s at 4 frames",
    ):
        assert cause in caplog.text


def test_without_the_official_model_it_stops_and_points_to_the_option(synthgait, there_and_back, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)  # the Hub's client waits between tries
    with pytest.raises(SystemExit, match=r"SoroushMehraban/GaitXFormer.*--model"):
        synthgait("predict", there_and_back)


def test_the_page_on_a_phone(smoke_run, there_and_back, tmp_path, phone, monkeypatch):
    from synthgait_baselines.prediction.app import serving

    for name in ("GRADIO_TEMP_DIR", "GRADIO_ANALYTICS_ENABLED"):
        monkeypatch.setenv(name, "")
    predictor, asked = Predictor(smoke_run), []
    cadence = predictor.measure(there_and_back).walkers[0].parameters["cadence"].value
    (tmp_path / "notes.mp4").write_text("no video")
    with serving(predictor) as address, phone() as page:
        uploads = Path(os.environ["GRADIO_TEMP_DIR"])
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        page.get_by_text("For research only").first.wait_for()

        page.set_input_files("input[type=file]", there_and_back)
        page.get_by_role("cell", name=f"{cadence:.1f}", exact=True).wait_for()
        page.wait_for_function("document.querySelector('#result video').duration > 10")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator("#result section").last.evaluate("part => part.scrollWidth <= part.clientWidth")
        page.screenshot(path=tmp_path / "page.png", full_page=True)

        page.set_input_files("input[type=file]", tmp_path / "notes.mp4")
        page.get_by_text("notes.mp4 cannot be decoded").wait_for()

        page.get_by_label("Capture from camera").click()
        page.get_by_text("Click to Access Webcam").click()
        page.get_by_label("start recording").click()
        page.wait_for_timeout(1000)
        page.get_by_label("start recording").click()
        page.locator("#result").get_by_text("sample.").first.wait_for()
        assert "cannot be decoded" not in page.inner_text("#result")
        assert not [path for path in uploads.rglob("*") if path.is_file()]
    assert address.startswith("http://127.0.0.1:") and not uploads.exists()
    assert not [url for url in asked if not url.startswith((address, "data:", "blob:"))]


def test_a_window_is_cropped_to_each_frames_own_box(tmp_path):
    def bobbing(t):
        return 20 + 50 * t + 6 * np.sin(4 * np.pi * t)

    with VideoReader(film(tmp_path / "walk.mp4", 2, bobbing, lambda t: 60).read_bytes()) as reader:
        boxes = np.array([[round(bobbing(t)), 10, round(bobbing(t)) + 20, 70] for t in reader.times])
        exact = window_clip(reader, Track(reader.times, boxes), 0, 2, Recipe()).float()
        sparse = Track(reader.times[::10], boxes[::10])
        errors = [
            (window_clip(reader, sparse, 0, 2, Recipe(), detector) - exact).abs().mean()
            for detector in (BrightThings(), None)
        ]
    assert errors[0] < errors[1] / 5


def test_someone_who_stands_on_a_treadmill_gets_no_numbers(smoke_run, tmp_path):
    with VideoReader(film(tmp_path / "belt.mp4", 1, lambda t: 100).read_bytes()) as reader:
        (tmp_path / "still.mp4").write_bytes(encode_video(reader.frames([0] * 60), fps=20))
    measurement = predict(tmp_path / "still.mp4", smoke_run, treadmill=True)
    assert not measurement.walkers and "does not move their legs" in str(measurement)
