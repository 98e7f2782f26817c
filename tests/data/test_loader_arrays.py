import pytest
import torch

from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.torch import Augment, loader
from tests.data.standins.samples import flip_bit, make_sample, write_dataset


def test_arrays_come_without_reading_video(walks_copy):
    rows = load_dataset(walks_copy, split="validation")
    for video in rows["video"]:
        flip_bit(walks_copy / video.member.shard, video.member.offset + 100)
    (batch,) = loader(rows, batch_size=8, video=False, arrays=["joints_2d", "smpl.poses"], num_workers=1)
    assert set(batch) == {"key", "labels", "joints_2d", "smpl.poses"}
    for number, joints, poses in zip(range(18, 23), batch["joints_2d"], batch["smpl.poses"], strict=True):
        assert torch.equal(joints, torch.from_numpy(make_sample(number).arrays["joints_2d"]))
        assert poses.shape == (4, 72) and (poses == number).all()


def test_a_missing_array_names_the_sample_and_can_be_skipped(tmp_path):
    rows = load_dataset(write_dataset(tmp_path, [make_sample(0), make_sample(1, smpl=None)]), split="train")
    with pytest.raises(SynthGaitError, match=r"'walk000' has no array 'smpl.pose'. It has: smpl.poses"):
        list(loader(rows, batch_size=2, video=False, arrays=["smpl.pose"]))
    batches = loader(rows, batch_size=2, arrays=["smpl.poses"], skip_errors=True, size=(32, 32))
    (batch,) = batches
    assert (batch["key"], len(batch["video"]), len(batch["smpl.poses"])) == (["walk000"], 1, 1)
    assert batches.skipped == {"walk001": "Sample 'walk001' has no array 'smpl.poses'."}


def test_arrays_are_never_given_with_a_mirrored_clip(walks):
    rows = load_dataset(walks, split="validation")
    with pytest.raises(SynthGaitError, match="flip=0"):
        loader(rows, batch_size=2, arrays=["boxes"], augment=True)
    batch = next(iter(loader(rows, batch_size=2, arrays=["boxes"], augment=Augment(flip=0), size=(32, 32))))
    assert not batch["flipped"].any()
