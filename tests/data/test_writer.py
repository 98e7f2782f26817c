import pickle
import random
import shutil
import signal
import subprocess

import datasets
import numpy as np
import pytest
import webdataset
from huggingface_hub import DatasetCard

from synthgait_data import LABELS, SynthGaitError, load_dataset, load_manifest, shard_urls, verify_dataset
from synthgait_data.shards import ShardWriter
from synthgait_data.shards.folder import Folder
from synthgait_data.terms import UNSTATED, UNSTATED_OF_RECORDINGS
from tests.data.standins.samples import flip_bit, folder_contents, make_sample, write_dataset

SMALL_SHARDS = {"shard_bytes": 30_000}


class Interrupted(BaseException):
    pass


def test_a_sample_comes_back_whole(tmp_path):
    sample = pickle.loads(pickle.dumps(make_sample(3)))
    row = load_dataset(write_dataset(tmp_path, [sample]), split="train")[0]
    assert (row["key"], row["walk"], row["subject"], row["view"]) == ("walk003", "walk001", "s0", "side")
    assert {name: row[name] for name in LABELS} == sample.labels
    assert {name: row[name] for name in sample.metadata} == sample.metadata
    assert (row["fps"], row["num_frames"], row["width"], row["height"]) == (16, 25, 96, 64)
    assert row["left_heel_strikes_s"] == [0.1, 1.3]
    assert row["video"].read() == sample.video
    arrays = row["arrays"].load()
    assert arrays["left_heel_strikes"].tolist() == [3, 39]
    np.testing.assert_array_equal(arrays["boxes"], sample.arrays["boxes"])
    assert row["smpl"].load()["gender"] == "neutral"
    manifest = load_manifest(tmp_path)
    assert (manifest.name, manifest.terms, manifest.job) == ("walks", "Be kind.", {"seed": 0})


def test_metadata_of_any_json_shape_comes_back(tmp_path):
    metadata = [{"mixed": 1, "empty": {}, "big": 2**64 - 1}, {"mixed": "one", "rare": [1.5]}]
    rows = load_dataset(write_dataset(tmp_path, [make_sample(i, metadata=m) for i, m in enumerate(metadata)]))
    for row, expected in zip(rows["train"], metadata, strict=True):
        assert {name: row[name] for name in expected} == expected
    assert rows["train"][0]["rare"] is None


@pytest.mark.parametrize("streaming", [False, True])
def test_stock_datasets_reads_one_view_despite_missing_values(tmp_path, streaming):
    blank = {"labels": {}, "subject": None, "left_heel_strikes_s": [], "smpl": None}
    samples = [make_sample(i, **(blank if i < 18 else {})) for i in range(21)]
    out = write_dataset(tmp_path / "walks", samples)
    rows = list(datasets.load_dataset(str(out), "side", split="train", streaming=streaming))
    assert [row["__key__"] for row in rows] == [sample.key for sample in samples[::3]]
    assert [row["json"]["gait_features"]["cadence"] for row in rows] == [None] * 6 + [108]
    assert rows[-1]["mp4"] == samples[18].video
    assert rows[-1]["smpl.npz"]["gender"] == "neutral"


def test_stock_webdataset_reads_one_view(walks):
    urls = shard_urls(walks, split="train", view="SAGITTAL")
    rows = list(webdataset.WebDataset(urls, shardshuffle=False).decode())
    assert [row["json"]["view"] for row in rows] == ["side"] * 6
    assert {"mp4", "npz", "json", "smpl.npz"} <= rows[0].keys()


def test_sha256sum_accepts_the_checksums(walks):
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=walks, check=True)


def test_users_text_stays_text_in_the_card(tmp_path):
    name = "a: [b]\n---\n<script>"
    write_dataset(tmp_path, [make_sample(0)], name=name, description="![x](y) <img src=z>")
    card = DatasetCard.load(tmp_path / "README.md")
    assert card.data.pretty_name == name
    assert r"\<script\>" in card.text
    assert r"!\[x\](y) \<img src=z\>" in card.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"key": "walk_1.2"}, "no dot"),
        ({"key": "../up"}, "no dot"),
        ({"subject": 7}, "subject is 7, which is not text"),
        ({"labels": {"cadence": "100"}}, "not all numbers"),
        ({"view": "top"}, "none of side"),
        ({"split": "a/b"}, "not a split name"),
        ({"labels": {"cadense": 1}}, "cadense is not among"),
        ({"metadata": {"cadence": 1}}, "cadence is reserved"),
        ({"metadata": {"thing": object()}}, "not JSON serializable"),
        ({"arrays": {"boxes": np.zeros((3, 4))}}, "3 frames, the video 25"),
        ({"smpl": {"poses": np.array([{}])}}, "pickle"),
        ({"video": b"not a video"}, "cannot be decoded"),
    ],
)
def test_a_bad_sample_is_refused_and_leaves_no_folder(tmp_path, changes, message):
    with pytest.raises(SynthGaitError, match=message):
        write_dataset(tmp_path / "out", [make_sample(0, **changes)])
    assert not (tmp_path / "out").exists()


def test_a_key_cannot_be_written_twice(tmp_path):
    with ShardWriter(tmp_path, name="walks", job={}) as writer:
        writer.write(make_sample(0))
        with pytest.raises(SynthGaitError, match="already holds"):
            writer.write(make_sample(0))


@pytest.mark.parametrize("name", ["notes.txt", "README.md", "data/mine.tar", "dataset_manifest.json"])
def test_a_folder_with_other_files_is_refused_untouched(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SynthGaitError, match=str(tmp_path)):
        ShardWriter(tmp_path, name="walks", job={}).__enter__()
    assert folder_contents(tmp_path) == {name: b"mine"}


def test_another_job_and_the_release_are_refused_untouched(walks_copy, release_copy):
    for folder, message in ((walks_copy, r"other settings \(seed\)"), (release_copy.folder, "other files")):
        before = folder_contents(folder)
        with pytest.raises(SynthGaitError, match=message):
            write_dataset(folder, [make_sample(99)], job={"seed": 1})
        assert folder_contents(folder) == before


def test_two_writers_cannot_share_a_folder_under_another_name_or_cache(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path / "out")
    with ShardWriter(tmp_path / "out", name="walks", job={}):
        monkeypatch.setenv("SYNTHGAIT_CACHE", str(tmp_path / "a colleague's cache"))
        for name in ("out", "link"):
            with pytest.raises(SynthGaitError, match="Another run"):
                ShardWriter(tmp_path / name, name="walks", job={}).__enter__()


def test_a_second_run_adds_its_terms_and_takes_none_away(walks_copy):
    for terms in ("No redistribution.", "Be kind.", UNSTATED, UNSTATED_OF_RECORDINGS):
        write_dataset(walks_copy, [], terms=terms)
        assert load_manifest(walks_copy).terms == "Be kind. No redistribution."


def test_a_run_that_makes_nothing_leaves_nothing_but_spares_what_was_there(walks_copy, tmp_path):
    with ShardWriter(tmp_path / "new", name="walks", job={}) as writer:
        writer.write_file("notes.json", b"{}")
    assert not (tmp_path / "new").exists()
    shutil.rmtree(walks_copy / "data")
    write_dataset(walks_copy, [])
    assert verify_dataset(write_dataset(walks_copy, [make_sample(0)])).samples == 1


def test_a_url_that_is_a_pattern_is_refused():
    with pytest.raises(SynthGaitError, match="may not hold"):
        ShardWriter("memory://walks[12]", name="walks", job={})


def test_a_writer_left_by_an_exception_publishes_nothing(tmp_path):
    with pytest.raises(Interrupted), ShardWriter(tmp_path, name="walks", job={}) as writer:
        writer.write(make_sample(0))
        raise Interrupted
    assert not list(tmp_path.glob("data/*"))
    with pytest.raises(SynthGaitError, match="unfinished"):
        load_dataset(tmp_path)


def test_the_result_does_not_depend_on_order_or_on_growing_in_stages(tmp_path):
    samples = [make_sample(i) for i in range(14)]
    expected = folder_contents(write_dataset(tmp_path / "straight", samples, **SMALL_SHARDS))
    assert len([name for name in expected if name.startswith("data/train-side")]) > 1
    random.Random(0).shuffle(samples)
    for count in (5, 14, 14):
        write_dataset(tmp_path / "staged", samples[:count], **SMALL_SHARDS)
    assert folder_contents(tmp_path / "staged") == expected


def test_stopping_after_any_write_loses_and_doubles_nothing(tmp_path, monkeypatch):
    samples = [make_sample(3 * i) for i in range(5)]
    expected = folder_contents(write_dataset(tmp_path / "straight", samples, **SMALL_SHARDS))
    store = Folder.store
    for allowed in range(1, 100):
        # Growing a finished dataset at its front also makes the writer unpack shards.
        out = write_dataset(tmp_path / str(allowed), samples[2:], **SMALL_SHARDS)
        stored = []

        def store_then_stop(writer, path, chunks, stored=stored, allowed=allowed):
            store(writer, path, chunks)
            stored.append(path)
            if len(stored) == allowed:
                raise Interrupted

        with monkeypatch.context() as patch:
            patch.setattr(Folder, "store", store_then_stop)
            try:
                write_dataset(out, samples, **SMALL_SHARDS)
                break
            except Interrupted:
                pass
        with ShardWriter(out, name="walks", job={"seed": 0}, terms="Be kind.", **SMALL_SHARDS) as writer:
            assert len(writer) == min(5, 3 + allowed)
            for sample in samples:
                if sample.key not in writer:
                    writer.write(sample)
        assert folder_contents(out) == expected
    assert 8 < allowed < 99


def test_a_killed_writer_resumes(tmp_path, python):
    program = """
import os, signal, sys
from synthgait_data.shards import ShardWriter
from synthgait_data.terms import UNSTATED, UNSTATED_OF_RECORDINGS
from tests.data.standins.samples import make_sample
with ShardWriter(sys.argv[1], name="walks", job={"seed": 0}, terms="Be kind.") as writer:
    for number in range(3):
        writer.write(make_sample(number))
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert python(program, tmp_path / "killed").wait() == -signal.SIGKILL
    samples = [make_sample(i) for i in range(5)]
    write_dataset(tmp_path / "killed", samples[3:])
    assert folder_contents(tmp_path / "killed") == folder_contents(write_dataset(tmp_path / "whole", samples))


def test_a_full_disk_is_an_error_and_the_run_resumes(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with (
        pytest.raises(SynthGaitError, match="No space left"),
        monkeypatch.context() as patch,
        ShardWriter(tmp_path, name="walks", job={"seed": 0}) as writer,
    ):
        writer.write(make_sample(0))
        patch.setattr("os.fsync", full)
        writer.write(make_sample(1))
    assert not list(tmp_path.rglob("*.partial"))
    write_dataset(tmp_path, [make_sample(1)])
    assert verify_dataset(tmp_path).samples == 2


def test_damaged_bytes_never_get_a_fresh_checksum(walks_copy):
    flip_bit(walks_copy / "data/train-side-00000.tar", 1000)
    with pytest.raises(SynthGaitError, match=r"walk000\.mp4 .* is damaged"):
        write_dataset(walks_copy, [make_sample(99)])


def test_columns_that_only_the_lost_index_could_join_are_one_message(tmp_path):
    write_dataset(tmp_path, [make_sample(0, metadata={"note": 1}), make_sample(1, metadata={"note": "a"})])
    (tmp_path / "index.parquet").unlink()
    with pytest.raises(SynthGaitError, match=r"cannot be joined.*note"):
        load_dataset(tmp_path)
