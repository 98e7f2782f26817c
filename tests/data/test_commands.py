import json
import os

import numpy as np
import pytest

from synthgait_data import load_dataset, verify, verify_dataset
from synthgait_data.audit import audit_labels
from tests.data.standins.release import labels_of
from tests.data.standins.samples import flip_bit, make_sample, write_dataset


def test_info_reads_no_video(release, hub, synthgait):
    code, output = synthgait("info", "synthgait-19k", "--json")
    summary = json.loads(output)
    assert code == 0
    assert summary["counts"]["train"] == {"frontal": 12, "random": 11, "side": 12}
    assert (summary["walks"], summary["subjects"]) == (16, None)
    cadences = [labels_of(int(key[4:9]))["cadence"] for videos in release.videos.values() for key in videos]
    assert summary["labels"]["cadence"]["mean"] == pytest.approx(np.mean(cadences))
    assert summary["audit"] == {
        "ok": 38,
        "strikes_not_alternating": 9,
        "speed_mismatch": 0,
        "out_of_range": 0,
    }
    assert hub.cdn.bytes_sent < release.size_bytes / 5
    assert "Terms of use: Non-commercial" in synthgait("info", "synthgait-19k")[1]


def test_info_on_a_selection_and_with_missing_labels(walks, tmp_path, synthgait):
    where = ("--where", "cadence=92.5..", "--where", "subject=s0,s1", "--where", "seed=3,4,9,10")
    assert "walks: 2 videos" in synthgait("info", walks, "--view", "side", *where)[1]
    write_dataset(tmp_path, [make_sample(0, labels={})])
    assert json.loads(synthgait("info", tmp_path, "--json")[1])["labels"]["arm_swing"]["missing"] == 1
    assert synthgait("info", tmp_path)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--view", "top"], "no view 'top'"),
        (["--where", "cadence"], "COLUMN=LOW..HIGH"),
        (["--where", "cadence=500.."], "No row"),
        (["--where", "subject=1..2"], "Cannot filter subject"),
        (["--where", "view=side"], "its own option"),
    ],
)
def test_a_mistake_is_one_message(walks, synthgait, arguments, message):
    code, output = synthgait("info", walks, *arguments)
    assert message in code
    assert not output


@pytest.mark.parametrize(
    ("changes", "right_s", "verdict"),
    [
        ({}, [0.6], "ok"),
        ({"cadence": None, "arm_swing": None}, [0.6], "ok"),
        ({}, [0.5, 0.6], "strikes_not_alternating"),
        ({"cadence": 45.0}, [0.6], "speed_mismatch"),
        ({"step_width_mean": 1.5}, [0.6], "out_of_range"),
        ({"cadence": 270.0}, [], "strikes_not_alternating,speed_mismatch,out_of_range"),
    ],
)
def test_the_audit(changes, right_s, verdict):
    assert audit_labels(labels_of(0) | changes, [0.1, 1.1], right_s) == verdict


def test_verify_finds_each_damaged_shard(release_copy, synthgait):
    assert "are right: 47 samples in 4 shards" in synthgait("verify", release_copy.folder)[1]
    flipped, cut, gone, _ = release_copy.shards
    flip_bit(flipped, 50_000)
    assert synthgait("verify", release_copy.folder, "--quick")[0] == 0
    os.truncate(cut, 300_000)
    gone.unlink()
    code, output = synthgait("verify", release_copy.folder)
    assert "Problems found: 3" in code
    for line, shard, cause in zip(
        output.splitlines(), (flipped, cut, gone), ("SHA-256", "cut", "exist"), strict=True
    ):
        assert shard.name in line and cause in line
    assert synthgait("verify", release_copy.folder, "--split", "validation")[0] == 0


def test_verify_checks_counts_the_index_and_members_across_chunks(walks_copy, monkeypatch):
    monkeypatch.setattr(verify, "_CHUNK_BYTES", 700)
    assert not verify_dataset(walks_copy).problems
    manifest = json.loads((walks_copy / "dataset_manifest.json").read_text())
    manifest["shards"][0]["num_samples"] += 1
    (walks_copy / "dataset_manifest.json").write_text(json.dumps(manifest))
    flip_bit(walks_copy / "index.parquet", 100)
    first, second = verify_dataset(walks_copy).problems
    assert "index.parquet" in first
    assert "holds 6 samples, not 7" in second


def test_index_download_and_prepare(server, walks, tmp_path, synthgait):
    index = tmp_path / "index.parquet"
    assert "47 samples" in synthgait("index", server.url, "--out", index)[1]
    assert (
        "4 samples"
        in synthgait("download", server.url, "--split", "validation", "--view", "side", "--index", index)[1]
    )
    assert "on this machine already" in synthgait("download", walks)[0]
    out = tmp_path / "small"
    assert "8 clips" in synthgait("prepare", walks, "--out", out, "--view", "side", "--size", 64, 48)[1]
    assert load_dataset(out).num_rows == {"train": 6, "validation": 2}
    assert "other files" in synthgait("prepare", walks, "--out", tmp_path)[0]
