import json
import pickle
import shutil
import tarfile

import datasets
import pytest
from torch.utils.data import DataLoader

from synthgait_data import LABELS, SynthGaitError, Video, load_dataset, shard_urls
from synthgait_data.cache import built_dataset_path
from tests.data.standins.release import labels_of, sample_members, walker_video, write_manifest, write_tar
from tests.data.standins.samples import make_sample, write_dataset


def keys(dataset):
    return [row["key"] for row in dataset]


@pytest.mark.parametrize("streaming", [False, True])
def test_the_release_reads_exactly_in_every_tar_dialect(release, streaming):
    splits = load_dataset(release.folder, streaming=streaming)
    assert isinstance(splits, datasets.IterableDatasetDict if streaming else datasets.DatasetDict)
    for name in ("train", "validation"):
        assert keys(splits[name]) == release.keys(name)
        assert all(release.holds(row) for row in splits[name])


def test_a_row_of_the_release(release, tmp_path):
    row = load_dataset(release.folder, split="train", view="side")[0]
    assert (row["key"], row["walk"], row["view"]) == ("vid_00001_saggital", "vid_00001", "side")
    assert row["subject"] is row["prompt"] is row["smpl"] is None
    assert {name: row[name] for name in LABELS} == labels_of(1)
    assert row["left_heel_strikes_s"] == [0.1, 1.3, 2.5]
    assert row["extra"] == {"video": {"fps": 16}, "field_of_view": 51}
    assert row["video"].frames().shape == (25, 64, 96, 3)
    assert row["video"].fps == 16
    assert row["video"].save(tmp_path / "clip.mp4").read_bytes() == row["video"].read()


def test_streaming_and_map_style_rows_are_equal(release, walks):
    for source in (release.folder, walks):
        for split in ("train", "train[3:9]"):
            rows = list(load_dataset(source, split=split, streaming=True))
            assert rows == list(load_dataset(source, split=split))


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("Side", {"side"}),
        ("saggital", {"side"}),
        ("frontal", {"front", "back"}),
        (["back", "side"], {"back", "side"}),
    ],
)
def test_views_by_any_spelling(walks, view, expected):
    assert set(load_dataset(walks, split="train", view=view)["view"]) == expected


@pytest.mark.parametrize("streaming", [False, True])
def test_a_view_that_is_lacking_lists_the_others(release, walks, streaming):
    with pytest.raises(SynthGaitError, match=r"no view 'front'.*frontal, random, side"):
        load_dataset(release.folder, view="front", streaming=streaming)
    with pytest.raises(SynthGaitError, match=r"no view 'top'.*back, front, side"):
        load_dataset(walks, view=["side", "top"], streaming=streaming)


def test_a_view_of_one_split_only_is_never_an_empty_set(tmp_path):
    write_dataset(tmp_path, [make_sample(0), make_sample(1, split="validation")])
    assert list(load_dataset(tmp_path, view="front")) == ["validation"]
    assert len(shard_urls(tmp_path, view="front")) == 1
    with pytest.raises(SynthGaitError, match=r"Split train .* no view 'front'"):
        load_dataset(tmp_path, split="train", view="front")


@pytest.mark.parametrize(
    ("selection", "numbers"),
    [
        ({"split": "train[:50%]"}, range(9)),
        ({"split": "train[-2:]+validation[:1]"}, [16, 17, 18]),
        ({"split": "train[:2]", "view": "front"}, [1, 4]),
        ({"split": "all", "cadence": (105, 108)}, [15, 16, 17, 18]),
        ({"split": "train", "cadence": (None, 91.5)}, [0, 1]),
        ({"split": "all", "subject": ["s0", "s3"], "view": "side"}, [0, 3, 18, 21]),
        ({"split": "train", "subject": ("s0", "s2"), "seed": [1, 7, 13]}, [1, 13]),
        ({"split": "train", "cadence": (500, None)}, []),
    ],
)
@pytest.mark.parametrize("streaming", [False, True])
def test_selections(walks, selection, numbers, streaming):
    assert keys(load_dataset(walks, streaming=streaming, **selection)) == [f"walk{n:03d}" for n in numbers]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"split": "test"}, "no split 'test'.*train, validation"),
        ({"split": "train[a]"}, "not a slice"),
        ({"cadense": 100}, "no column 'cadense'.*cadence"),
        ({"cadence": "fast"}, "Cannot filter cadence"),
        ({"cadence": (120, 100)}, "is empty"),
        ({"subject": "s9"}, "No row has subject='s9'.*s0, s1"),
        ({"label_audit": "okay"}, "No row has label_audit='okay'"),
        ({"revision": "main"}, "Only datasets on the Hub"),
    ],
)
def test_a_mistaken_selection_says_what_is_possible(walks, selection, message):
    with pytest.raises(SynthGaitError, match=message):
        load_dataset(walks, **selection)


def test_the_audit_is_a_column_to_filter_on(release):
    train = load_dataset(release.folder, split="train", view="side")
    flagged = {row["walk"]: row["label_audit"] for row in train if row["label_audit"] != "ok"}
    assert flagged == dict.fromkeys(["vid_00005", "vid_00010"], "strikes_not_alternating")
    assert len(load_dataset(release.folder, split="train", view="side", label_audit="ok")) == 10


def test_a_fault_is_found_in_rows_that_have_others_too(tmp_path):
    fast = {**labels_of(1), "walking_speed": 2.5}
    samples = [
        make_sample(1, labels=fast),
        make_sample(2, labels=fast, right_heel_strikes_s=[]),
        make_sample(3),
    ]
    rows = load_dataset(write_dataset(tmp_path, samples), split="train", label_audit="speed_mismatch")
    assert list(rows["key"]) == ["walk001", "walk002"]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("filters", "advice"),
    [
        ({"label_audit": "OK"}, "ok"),
        ({"subject": "s01"}, "records no subject"),
        ({"cadence": [92, 100]}, "tuple"),
    ],
)
def test_a_slip_in_a_filter_gives_no_empty_or_smaller_set(release, streaming, filters, advice):
    with pytest.raises(SynthGaitError, match=advice):
        load_dataset(release.folder, streaming=streaming, **filters)


def test_handles_survive_what_datasets_does(walks, tmp_path):
    train = load_dataset(walks, split="train")
    expected = train[0]["video"].read()
    train.save_to_disk(tmp_path / "saved")
    results = [
        train.map(lambda row: {"size": len(row["video"].read())}),
        train.map(lambda batch: batch, batched=True),
        train.filter(lambda row: row["cadence"] < 95).select([0]),
        train.shuffle(seed=0).sort("key").flatten_indices(),
        train.with_format("torch"),
        train.to_iterable_dataset(),
        datasets.concatenate_datasets([train, train]),
        datasets.load_from_disk(tmp_path / "saved"),
        pickle.loads(pickle.dumps(train)),
        train.to_pandas().to_dict("records"),
        load_dataset(walks, split="train", streaming=True).map(lambda row: {"one": 1}).with_format("torch"),
    ]
    for number, result in enumerate(results):
        assert Video(next(iter(result))["video"]).read() == expected, number
    for number, result in enumerate(results[:-2]):
        assert next(iter(result))["video"].read() == expected, number


def test_a_stream_gives_each_row_once_through_torchs_own_workers(release):
    stream = load_dataset(release.folder, split="train", streaming=True).select_columns("key")
    assert sorted(keys(DataLoader(stream, batch_size=None, num_workers=2))) == sorted(release.keys("train"))


def test_a_stream_resumes_from_its_own_state(release):
    stream = load_dataset(release.folder, split="train", streaming=True)
    rows = iter(stream)
    first = [next(rows)["key"] for _ in range(14)]
    resumed = load_dataset(release.folder, split="train", streaming=True)
    resumed.load_state_dict(stream.state_dict())
    assert first + keys(resumed) == release.keys("train")


def test_keys_end_at_the_first_dot_of_the_base_name(tmp_path):
    members = sample_members(1, "saggital", "train", walker_video(0))
    named = [(f"./v1.2/{name}", data) for name, data in members.items()]
    stray = [("./v1.2/vid_00001_saggital.depth.mp4", b"other"), ("./v1.2/._vid", b"finder"), ("README", b"")]
    write_tar(tmp_path / "data/train-0.tar", named + stray, tarfile.GNU_FORMAT)
    write_manifest(tmp_path)
    (row,) = load_dataset(tmp_path, split="train")
    assert (row["key"], row["walk"]) == ("v1.2/vid_00001_saggital", "vid_00001")
    assert row["video"].read() == walker_video(0)


def test_the_demo_by_name(walks):
    with pytest.raises(SynthGaitError, match="Run `synthgait demo`"):
        load_dataset("synthgait-demo")
    shutil.copytree(walks, built_dataset_path("synthgait-demo"))
    assert len(load_dataset("synthgait-demo", split="train")) == 18


def test_what_is_not_a_dataset(tmp_path):
    with pytest.raises(SynthGaitError, match=r"not a folder.*synthgait-19k"):
        load_dataset("synthgait-20k")
    with pytest.raises(SynthGaitError, match="has no dataset_manifest"):
        load_dataset(tmp_path)
    for text in ("", "[]", '{"shards": [{"path": "a"}]}'):
        (tmp_path / "dataset_manifest.json").write_text(text)
        with pytest.raises(SynthGaitError, match="not a dataset manifest"):
            load_dataset(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "dataset_manifest.json").write_text(json.dumps({"synthgait_format": 2}))
    with pytest.raises(SynthGaitError, match=r"format 2.*Upgrade"):
        load_dataset(tmp_path)


def test_the_index_is_rebuilt_from_the_shards(walks_copy, caplog):
    expected = list(load_dataset(walks_copy, split="all"))
    (walks_copy / "index.parquet").unlink()
    assert list(load_dataset(walks_copy, split="all")) == expected
    assert "Rebuilding" in caplog.text


def test_shard_urls_refuses_a_view_that_the_shards_cannot_give_alone(release):
    with pytest.raises(SynthGaitError, match="mix views"):
        shard_urls(release.folder, split="train", view="side")
    for view in (None, ["side", "frontal", "random"]):
        assert shard_urls(release.folder, split="train", view=view) == list(map(str, release.shards[:3]))


def test_labels_need_no_decoder_and_video_needs_no_torch_or_system_ffmpeg(walks, python):
    program = """
import os, sys
os.environ["PATH"] = ""
sys.modules.update(av=None, torch=None, torchcodec=None)
from synthgait_data import SynthGaitError, load_dataset
row = load_dataset(sys.argv[1], split="train")[0]
print(row["cadence"])
del sys.modules["av"]
print(row["video"].frames().shape)
try:
    import synthgait_data.torch
except SynthGaitError as error:
    print(error)
"""
    lines = python(program, walks).communicate()[0].splitlines()
    assert lines[:2] == ["90.0", "(25, 64, 96, 3)"]
    assert 'pip install ".[torch]"' in lines[2]
