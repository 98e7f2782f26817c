import numpy as np
import pytest
import torch

from synthgait_data import SynthGaitError, load_dataset, load_manifest, prepare_dataset, verify_dataset
from synthgait_data.errors import NoPersonError
from synthgait_data.torch import loader
from synthgait_data.video import Recipe, encode_video
from tests.data.standins.release import WhiteFigureDetector, walker_boxes, walker_video
from tests.data.standins.samples import INTRINSICS, folder_contents, make_sample, write_dataset

SMALL = Recipe(height=64, width=48)
REPLACED_COLUMNS = {"video", "arrays", "smpl", "fps", "num_frames", "width", "height"}


def psnr(a, b):
    return 10 * torch.log10(255**2 / (a.float() - b.float()).square().mean())


def assert_columns_kept(source, prepared):
    by_key = {row["key"]: row for row in prepared}
    assert sorted(by_key) == sorted(source["key"])
    for row in source:
        names = row.keys() - REPLACED_COLUMNS
        assert {name: by_key[row["key"]][name] for name in names} == {name: row[name] for name in names}


def test_straight_from_the_hub_with_no_video_left_on_disk(hub, tmp_path, synthgait_cache):
    source = load_dataset("synthgait-19k", view="side")
    assert prepare_dataset(source, tmp_path, recipe=SMALL, detector=WhiteFigureDetector()).clips == 16
    assert sum(path.stat().st_size for path in synthgait_cache.rglob("*") if path.is_file()) < 100_000
    for split, prepared in load_dataset(tmp_path).items():
        assert_columns_kept(source[split], prepared)
    assert "no redistribution" in load_manifest(tmp_path).terms
    assert not verify_dataset(tmp_path).problems


def test_prepared_batches_match_raw_ones_even_with_sharp_colours(tmp_path):
    stripes = np.random.default_rng(0).integers(0, 256, (1, 1, 96, 3), np.uint8)
    colourful = encode_video(np.broadcast_to(stripes, (81, 64, 96, 3)), fps=16, pixel_format="yuv444p")
    samples = [make_sample(1), make_sample(2, video=colourful, arrays={"boxes": walker_boxes(81)})]
    source = load_dataset(write_dataset(tmp_path / "raw", samples), split="train")
    prepare_dataset(source, tmp_path / "small", recipe=SMALL)
    prepared = load_dataset(tmp_path / "small", split="train")
    (raw,), (small,) = (list(loader(rows, batch_size=2, size=(64, 48))) for rows in (source, prepared))
    assert raw["key"] == small["key"]
    np.testing.assert_array_equal(raw["times"], small["times"])
    assert torch.equal(raw["labels"], small["labels"])
    assert not small["video"][0, :, 10:].any()
    measured = [
        psnr(raw["video"][i, :, :count], small["video"][i, :, :count]) for i, count in enumerate((10, 32))
    ]
    assert min(measured) >= 40
    assert list(prepared["psnr_db"]) == pytest.approx(list(map(float, measured)), abs=0.01)
    np.testing.assert_allclose(prepared[1]["video"].times, raw["times"][1])

    (augmented,) = loader(prepared, batch_size=2, size=(64, 48), augment=True)
    assert not torch.equal(augmented["video"], small["video"])
    with pytest.raises(SynthGaitError, match=r"prepared with crop='person', num_frames=32, size=\(64, 48\)"):
        loader(prepared, batch_size=2)
    with pytest.raises(SynthGaitError, match="prepared already"):
        prepare_dataset(prepared, tmp_path / "again")


def test_columns_are_kept_and_coordinates_follow_the_crop(walks, tmp_path):
    source = load_dataset(walks, split="train[:3]").map(lambda row: {"group": row["seed"] % 2})
    prepare_dataset(source, tmp_path)
    prepared = load_dataset(tmp_path, split="train")
    assert_columns_kept(source, prepared)
    row = prepared[2]
    arrays = row["arrays"].load()
    seen = np.concatenate(WhiteFigureDetector()(row["video"].frames()))[:, :4]
    np.testing.assert_allclose(arrays["boxes"], seen, atol=3)
    np.testing.assert_allclose(arrays["joints_2d"].reshape(-1, 4), seen, atol=3)
    corners = np.column_stack([walker_boxes(25)[arrays["source_frames"], :2], np.ones(10)])
    rays = corners @ np.linalg.inv(INTRINSICS).T
    np.testing.assert_allclose(
        np.einsum("tij,tj->ti", arrays["intrinsics"], rays)[:, :2], seen[:, :2], atol=3
    )
    assert row["smpl"].read() == source[2]["smpl"].read()


def test_an_interrupted_run_resumes_to_the_same_bytes(release, server, tmp_path):
    options = {"recipe": SMALL, "detector": WhiteFigureDetector()}
    remote = load_dataset(server.url, split="validation")
    server.faults = [None] * 5 + [404] * 100
    with pytest.raises(SynthGaitError, match="404"):
        prepare_dataset(remote, tmp_path / "resumed", workers=1, **options)
    server.faults, server.requests = [], []
    prepare_dataset(remote, tmp_path / "resumed", **options)
    assert len(server.requests) == 12 - 5
    prepare_dataset(load_dataset(release.folder, split="validation"), tmp_path / "straight", **options)
    assert folder_contents(tmp_path / "resumed") == folder_contents(tmp_path / "straight")
    with pytest.raises(SynthGaitError, match=r"other settings \(rows\)"):
        prepare_dataset(remote.select([0]), tmp_path / "resumed", **options)


def test_a_clip_with_nobody_stops_the_run_unless_skipped(tmp_path):
    samples = [make_sample(0), make_sample(1, video=walker_video(0, walker=False), arrays={})]
    source = load_dataset(write_dataset(tmp_path / "raw", samples))
    options = {"recipe": SMALL, "detector": WhiteFigureDetector()}
    with pytest.raises(NoPersonError, match="walk001"):
        prepare_dataset(source, tmp_path / "small", **options)
    result = prepare_dataset(source, tmp_path / "small", skip_errors=True, **options)
    assert (result.clips, list(result.skipped)) == (1, ["walk001"])


def test_rows_that_share_a_key_are_refused_and_not_dropped(walks, tmp_path):
    rows = load_dataset(walks, split="train")
    with pytest.raises(SynthGaitError, match="2 rows have the key 'walk000'"):
        prepare_dataset({"real": rows, "rendered": rows.select([0])}, tmp_path / "out")
