import json
import pickle
from dataclasses import replace

import datasets
import numpy as np
import pytest
import torch

from synthgait_data import SynthGaitError, download_dataset, leave_one_subject_out, load_dataset
from synthgait_data.shards import Sample, ShardWriter, Skeleton
from synthgait_data.torch import loader
from tests.data.standins.samples import flip_bit, make_sample, walking_skeleton, write_skeletons
from tests.data.standins.servers import FileServer


@pytest.fixture(scope="module")
def skeletons(tmp_path_factory):
    return write_skeletons(tmp_path_factory.mktemp("skeletons"), synthetic=True)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.filter(lambda row: row["synthetic"]),
        lambda rows: rows.map(lambda row: {"frames": len(np.asarray(row["joints"]))}),
        lambda rows: rows.map(lambda row: {"joints": np.asarray(row["joints"])}),
        lambda rows: rows.with_format("torch"),
    ],
)
def test_joints_survive_what_datasets_does_and_come_padded(skeletons, streaming, change):
    rows = change(load_dataset(skeletons, split="train", streaming=streaming))
    np.testing.assert_array_equal(next(iter(rows))["joints"], walking_skeleton(10))
    batch = next(iter(loader(rows, batch_size=3)))
    assert (batch["length"].tolist(), batch["label"].tolist()) == ([10, 11, 12], [0, 1, 0])
    assert torch.equal(batch["joints"][1, :11], torch.from_numpy(walking_skeleton(11)))
    assert batch["joints"].shape == (3, 12, 25, 3) and not batch["joints"][0, 10:].any()


def test_classes_filter_by_name_or_number(skeletons, synthgait):
    for gait in ("limping", 1, ["limping"]):
        assert load_dataset(skeletons, split="train", gait=gait)["key"] == ["walk1", "walk3", "walk5"]
    with pytest.raises(SynthGaitError, match="limping, steady"):
        load_dataset(skeletons, gait=2)
    assert json.loads(synthgait("info", skeletons, "--json")[1])["groups"]["gait"] == {
        "limping": 3,
        "steady": 3,
    }
    assert "6 skeleton sequences" in synthgait("info", skeletons)[1]


def test_filtering_reads_no_joints_and_damage_is_named(tmp_path):
    rows = load_dataset(write_skeletons(tmp_path), split="train")
    member = rows[1]["joints"].member
    flip_bit(tmp_path / member.shard, member.offset + 200)
    assert len(rows.filter(lambda row: row["gait"] == 1)) == 3
    with pytest.raises(SynthGaitError, match=r"walk1\.joints\.npy .* damaged"):
        np.asarray(pickle.loads(pickle.dumps(rows[1]))["joints"])
    (batch,) = loader(rows, batch_size=6, skip_errors=True, num_workers=1)
    assert batch["length"].tolist() == [10, 12, 13, 14, 15]


def test_remote_skeletons_download_and_stock_datasets_reads_them(skeletons):
    with FileServer(skeletons) as server:
        rows = load_dataset(server.url, split="train")
        download_dataset(rows)
    assert len(next(iter(loader(rows, batch_size=6)))["key"]) == 6
    stock = next(iter(datasets.load_dataset(str(skeletons), split="train", streaming=True)))
    np.testing.assert_array_equal(stock["joints.npy"], walking_skeleton(10))
    assert stock["json"]["columns"] == {"prompt": None, "gait": "steady", "synthetic": True}


def test_samples_written_together_are_stored_together_or_not_at_all(tmp_path):
    good = Sample("a", "train", None, "a", None, skeleton=Skeleton(walking_skeleton(5), 30, False))
    good.metadata["gait"] = "steady"
    with ShardWriter(tmp_path, name="walks", job={}, classes={"gait": ["steady"]}, shard_bytes=1) as writer:
        for changes, message in (
            ({"key": "a"}, "already holds"),
            ({"metadata": {"gait": "hopping"}}, "none of steady"),
            ({"skeleton": Skeleton(np.full((5, 25, 3), np.nan), 30, False)}, "not finite"),
            ({"video": make_sample(0).video}, "both"),
        ):
            with pytest.raises(SynthGaitError, match=message):
                writer.write(good, replace(good, **{"key": "b"} | changes))
            assert not len(writer)
        writer.write(good, replace(good, key="b", split="test"), replace(good, key="c"))
    assert [np.asarray(row["joints"]).shape for row in load_dataset(tmp_path, split="all")] == [
        (5, 25, 3)
    ] * 3


def test_leaving_one_subject_out_needs_subjects(release):
    with pytest.raises(SynthGaitError, match="a subject in every row"):
        next(leave_one_subject_out(load_dataset(release.folder)))
