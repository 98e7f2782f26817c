import itertools
import json

import numpy as np
import pytest
import torch
from datasets.distributed import split_dataset_by_node
from hypothesis import given, settings
from hypothesis import strategies as st

from synthgait_data import LABELS, SynthGaitError, load_dataset
from synthgait_data.errors import DataError, NoPersonError
from synthgait_data.torch import Augment, loader
from synthgait_data.torch.order import Schedule, epoch_order
from tests.data.standins.release import WhiteFigureDetector, labels_of, walker_video
from tests.data.standins.samples import flip_bit, make_sample, write_dataset

SMALL = {"size": (32, 24), "num_frames": 8}
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture
def train(walks):
    return load_dataset(walks, split="train")


def keys(batches):
    return [key for batch in batches for key in batch["key"]]


def ranks(dataset, world_size, **options):
    return [loader(dataset, rank=r, world_size=world_size, **SMALL, **options) for r in range(world_size)]


def test_a_batch_holds_each_rows_own_video_labels_and_times(train):
    batch = next(iter(loader(train, batch_size=4, shuffle=True, columns=["subject"])))
    assert (batch["video"].dtype, batch["video"].shape) == (torch.uint8, (4, 3, 32, 256, 192))
    assert (batch["labels"].dtype, batch["labels"].shape) == (torch.float32, (4, 6))
    for i, key in enumerate(batch["key"]):
        number = int(key[4:])
        assert batch["labels"][i].tolist() == pytest.approx([labels_of(number)[name] for name in LABELS])
        assert batch["subject"][i] == f"s{number // 6}"
        assert batch["video"][i, :, 9, 128, 5].tolist() == pytest.approx([10 * (number % 16)] * 3, abs=3)
    assert batch["video"][:, :, :10, 128, 96].min() > 240
    assert not batch["video"][:, :, 10:].any()
    assert batch["times"][0, :10].tolist() == [80 * i // 31 / 16 for i in range(10)]
    assert batch["times"][:, 10:].isnan().all()


def test_a_world_size_without_any_rank_is_refused(walks):
    with pytest.raises(SynthGaitError, match="give rank too"):
        loader(load_dataset(walks, split="train"), batch_size=1, world_size=2)


def test_a_missing_label_is_nan(tmp_path):
    write_dataset(tmp_path, [make_sample(0, labels={"cadence": 100})])
    (batch,) = loader(load_dataset(tmp_path, split="train"), batch_size=1, **SMALL)
    assert batch["labels"].isnan().tolist() == [[False] + [True] * 5]


@given(
    count=st.integers(1, 60),
    batch_size=st.integers(1, 6),
    world_size=st.integers(1, 7),
    mode=st.sampled_from(["train", "drop_last", "evaluation"]),
)
@settings(max_examples=400, derandomize=True, deadline=None)
def test_ranks_are_level_disjoint_and_complete(count, batch_size, world_size, mode):
    schedules = [
        Schedule(count, batch_size, rank, world_size, mode == "drop_last", mode != "evaluation")
        for rank in range(world_size)
    ]
    steps = [list(schedule.steps(0)) for schedule in schedules]
    assert [schedule.length(0) for schedule in schedules] == list(map(len, steps))
    dealt = sorted(position for rank in steps for step in rank for position in step.positions)
    sizes = {len(step.positions) for rank in steps for step in rank}
    can_be_level = count >= world_size and (batch_size > 1 or count % world_size == 0)
    if mode == "drop_last":
        assert dealt == list(range(count - count % (batch_size * world_size)))
        assert sizes <= {batch_size}
    else:
        assert dealt == list(range(count + schedules[0].repeats))
        assert sizes <= set(range(1, batch_size + 1))
        assert schedules[0].repeats == 0 or (mode == "train" and not can_be_level)
    if mode != "evaluation" or can_be_level:
        assert len({tuple(step.end for step in rank) for rank in steps}) == 1
    for schedule, rank in zip(schedules, steps, strict=True):
        for done, step in enumerate(rank, 1):
            assert list(schedule.steps(step.end)) == rank[done:]


def test_the_order_mixes_seed_and_epoch():
    orders = {tuple(epoch_order(30, seed, epoch)) for seed in range(4) for epoch in range(4)}
    assert len(orders) == 16
    assert all(sorted(order) == list(range(30)) for order in orders)


@pytest.mark.parametrize("streaming", [False, True])
def test_one_filtered_shard_is_shared_by_more_ranks_and_workers(walks, streaming):
    side = load_dataset(walks, split="train", view="side", streaming=streaming)
    loaders = ranks(
        side.filter(lambda row: row["cadence"] > 90), 2, batch_size=2, shuffle=True, num_workers=2
    )
    batches = [list(each) for each in loaders]
    assert [len(each) for each in loaders] == [len(each) for each in batches] == [2, 2]
    assert sorted(keys(batches[0] + batches[1])) == [f"walk{n:03d}" for n in (3, 6, 9, 12, 15)]


def test_evaluation_never_repeats_and_training_says_when_it_must(train, caplog):
    scored = [key for each in ranks(train, 4, batch_size=1, evaluation=True) for key in keys(each)]
    assert sorted(scored) == list(train["key"])
    assert not caplog.text
    assert [len(keys(each)) for each in ranks(train, 4, batch_size=1)] == [5] * 4
    assert "repeats 2 samples" in caplog.text


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_live_workers_follow_the_epochs_over_http(release, server, context):
    rows = load_dataset(server.url, split="validation")
    assert release.holds(rows[0])
    options = {"batch_size": 5, "shuffle": True, "augment": True, "detector": WhiteFigureDetector(), **SMALL}
    working = loader(rows, num_workers=2, multiprocessing_context=context, **options)
    epochs = [list(working) for _ in range(2)]
    assert keys(epochs[0]) != keys(epochs[1])
    serial = loader(rows, **options)
    for epoch in epochs:
        for ours, expected in zip(epoch, serial, strict=True):
            assert ours["key"] == expected["key"]
            assert torch.equal(ours["video"], expected["video"])


def test_s3_is_read_by_forked_workers_after_the_parent_used_it(s3):
    write_dataset("s3://bucket/forked", map(make_sample, range(4)), storage_options=s3)
    rows = load_dataset("s3://bucket/forked", split="train", storage_options=s3)
    assert keys(loader(rows, batch_size=2, num_workers=2, timeout=60, **SMALL)) == list(rows["key"])


def test_resuming_at_every_step_gives_the_rest(train):
    options = {"batch_size": 4, "shuffle": True, "seed": 3, "augment": True, **SMALL}
    straight, batches, states = loader(train, num_workers=2, **options), [], []
    for _ in range(2):
        for batch in straight:
            batches.append(batch)
            states.append(json.dumps(straight.state_dict()))
    for done, state in enumerate(states[:-1], 1):
        resumed = loader(train, **options)
        resumed.load_state_dict(json.loads(state))
        resumed.set_epoch(done // 5)
        expected = batches[done : 5 * (done // 5 + 1)]
        assert (len(resumed), resumed.batches_per_epoch) == (len(expected), 5)
        for ours, theirs in zip(resumed, expected, strict=True):
            assert ours["key"] == theirs["key"]
            assert torch.equal(ours["video"], theirs["video"])


def test_resuming_at_another_world_size_and_from_a_stream(train, walks):
    before = ranks(train, 2, batch_size=3, shuffle=True)
    seen = [key for each in before for key in keys(itertools.islice(each, 1))]
    assert before[0].state_dict() == before[1].state_dict()
    after = ranks(load_dataset(walks, split="train", streaming=True), 3, batch_size=2, shuffle=True)
    for each in after:
        each.load_state_dict(before[0].state_dict())
        seen += keys(each)
    assert sorted(seen) == list(train["key"])


def test_a_pass_left_early_is_followed_by_the_next_epoch(train):
    batches, other = (loader(train, batch_size=6, shuffle=True, **SMALL) for _ in range(2))
    list(zip(range(2), batches, strict=False))
    other.set_epoch(1)
    assert keys(batches) == keys(other)
    assert batches.epoch == 2


def test_one_look_at_the_first_batch_costs_nothing_but_looks_do_not_repeat_for_ever(train):
    batches, other = (loader(train, batch_size=4, shuffle=True, **SMALL) for _ in range(2))
    next(iter(other))
    batches.load_state_dict(other.state_dict())
    next(iter(batches))
    assert len(batches) == len(other) - 1
    assert keys(batches) == keys(other)[4:]
    assert len({tuple(next(iter(batches))["key"]) for _ in range(4)}) == 3


def test_a_transform_is_not_passed_over_in_silence(train):
    with pytest.raises(SynthGaitError, match="with_transform"):
        loader(train.with_transform(dict), batch_size=2)


def test_state_from_other_data_is_refused(train):
    state = loader(train, batch_size=2, shuffle=True).state_dict()
    for dataset, seed, name in (
        (train, 1, "seed"),
        (train.select(range(9)), 0, "rows"),
        (train.shuffle(0), 0, "keys"),
    ):
        with pytest.raises(SynthGaitError, match=f"has {name}=.* this loader {name}="):
            loader(dataset, batch_size=2, shuffle=True, seed=seed).load_state_dict(state)


def test_the_global_generators_are_left_alone(train):
    before = torch.get_rng_state()
    list(loader(train, batch_size=9, shuffle=True, augment=True, **SMALL))
    assert torch.equal(before, torch.get_rng_state())


def test_a_flip_mirrors_the_clip_swaps_the_sides_and_keeps_the_labels(train):
    options = {"batch_size": 18, "crop": "frame", "columns": ["left_heel_strikes_s"], **SMALL}
    (plain,) = loader(train, **options)
    (mixed,) = loader(train, augment=Augment(flip=0.5, colour=0, box_jitter=0), **options)
    assert 0 < mixed["flipped"].sum() < 18
    assert torch.equal(mixed["labels"], plain["labels"])
    for i, flipped in enumerate(mixed["flipped"]):
        assert torch.equal(mixed["video"][i], plain["video"][i].flip(-1) if flipped else plain["video"][i])
        assert mixed["left_heel_strikes_s"][i] == ([0.7] if flipped else [0.1, 1.3])


def test_colour_and_jitter_keep_time_padding_and_the_whole_walker(train):
    rows = train.select(range(5, 11))
    (plain,) = loader(rows, batch_size=6)
    (moved,) = loader(rows, batch_size=6, augment=Augment(flip=0, colour=0, box_jitter=0.1))
    (tinted,) = loader(rows, batch_size=6, augment=Augment(flip=0, colour=0.3, box_jitter=0))
    for batch in (moved, tinted):
        assert all(not torch.equal(a, b) for a, b in zip(batch["video"], plain["video"], strict=True))
        np.testing.assert_array_equal(batch["times"], plain["times"])
        assert not batch["video"][:, :, 10:].any()
    assert moved["video"][:, :, :, [0, -1]].max() < 200


@pytest.fixture
def spoiled(tmp_path):
    """Six rows, of which the first is damaged and the third shows nobody."""
    samples = [make_sample(3 * i) for i in range(6)]
    samples[2] = make_sample(6, video=walker_video(0, walker=False), arrays={})
    flip_bit(write_dataset(tmp_path, samples) / "data/train-side-00000.tar", 1000)
    return load_dataset(tmp_path, split="train")


@pytest.mark.parametrize("num_workers", [0, 1])
def test_bad_samples_raise_unless_skipped_and_then_are_counted(spoiled, num_workers):
    options = {"batch_size": 2, "num_workers": num_workers, "detector": WhiteFigureDetector(), **SMALL}
    with pytest.raises(DataError, match=r"^walk000\.mp4 in .*train-side-00000\.tar is damaged"):
        list(loader(spoiled, **options))
    with pytest.raises(NoPersonError, match="walk006"):
        list(loader(spoiled.select([1, 2]), **options))
    skipping = loader(spoiled, skip_errors=True, **options)
    batches = list(skipping)
    assert keys(batches) == ["walk003", "walk009", "walk012", "walk015"]
    assert [len(batch["video"]) for batch in batches] == [1, 1, 2]
    assert batches[0]["video"][0, 0, 1, 16, 1] == pytest.approx(30, abs=3)
    assert list(skipping.skipped) == ["walk000", "walk006"]


def test_skipping_keeps_ranks_level(spoiled):
    loaders = ranks(spoiled, 2, batch_size=1, skip_errors=True, detector=WhiteFigureDetector())
    assert [len(list(each)) for each in loaders] == [3, 3]


def test_mistakes_are_named_before_any_work(walks, train):
    stream = load_dataset(walks, split="train", streaming=True)
    for dataset, options, message in [
        (load_dataset(walks), {}, "one split"),
        (train.select([]), {}, "no rows"),
        (train.remove_columns("cadence"), {}, "lacks the columns cadence"),
        (train, {"columns": ["age"]}, "lacks the columns age"),
        (train, {"crop": "face"}, "'person' or 'frame'"),
        (train, {"rank": 2, "world_size": 2}, "not 2 of 2"),
        (train, {"evaluation": True, "drop_last": True}, "excludes"),
        (train.select([0]), {"drop_last": True}, "no batch"),
        (split_dataset_by_node(stream, 0, 2), {}, "split_dataset_by_node"),
    ]:
        with pytest.raises(SynthGaitError, match=message):
            loader(dataset, batch_size=2, **options)
