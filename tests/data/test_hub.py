import shutil

import pytest
from huggingface_hub import constants

from synthgait_data import SynthGaitError, download_dataset, load_dataset, shard_urls
from synthgait_data.torch import loader
from tests.data.standins.release import build_release
from tests.data.standins.servers import COMMIT, REPO


def test_the_release_by_name_through_hf_endpoint(release, hub, python):
    program = """
from synthgait_data import load_dataset
splits = load_dataset("synthgait-19k", view="side")
print(splits.num_rows, splits["train"][0]["video"].frames().shape, splits["train"].info.license)
"""
    output = python(program).communicate()[0]
    assert output.startswith("{'train': 12, 'validation': 4} (25, 64, 96, 3) Non-commercial")


def test_each_shard_is_resolved_once_for_all_workers(release, hub):
    rows = load_dataset(REPO, split="train")
    batches = loader(rows, batch_size=4, shuffle=True, num_workers=2, crop="frame", size=(16, 16))
    assert sum(len(batch["key"]) for batch in batches) == 35
    assert len(hub.shard_resolves) == 3
    assert all(COMMIT in path for path in hub.shard_resolves)


def test_shard_urls_are_pinned(hub):
    expected = f"{hub.url}/datasets/{REPO}/resolve/{COMMIT}/data/validation-00000-of-00001.tar"
    assert shard_urls("synthgait-19k", split="validation") == [expected]


def test_an_expired_address_is_renewed(release, hub):
    rows = load_dataset("synthgait-19k", split="validation")
    hub.expire_addresses()
    assert all(release.holds(row) for row in rows)
    assert len(hub.shard_resolves) == 2


def test_a_lasting_403_is_an_access_error_that_hides_the_signature(hub):
    row = load_dataset("synthgait-19k", split="validation")[0]
    hub.expire_addresses()
    hub.signs_validly = False
    with pytest.raises(SynthGaitError, match=r"vid_00013_frontal\.mp4.*validation-00000.*403") as raised:
        row["video"].read()
    assert "Signature" not in str(raised.value)


def test_a_429_is_waited_out_as_the_hub_asks(release, hub, waits):
    rows = load_dataset("synthgait-19k", split="validation")
    hub.expire_addresses()
    hub.rate_limited = 2
    assert release.holds(rows[0])
    assert waits == [42, 42]


def test_a_gated_repository_needs_a_token_that_only_the_hub_sees(release, hub, synthgait_cache, monkeypatch):
    hub.token = "hf_made_up"
    with pytest.raises(SynthGaitError, match=r"gated.*HF_TOKEN"):
        load_dataset("synthgait-19k")
    with monkeypatch.context() as patch:
        patch.setenv("HF_TOKEN", hub.token)
        assert release.holds(load_dataset("synthgait-19k", split="validation")[0])
    row = load_dataset("synthgait-19k", split="train", token=hub.token)[0]
    assert release.holds(row)
    assert hub.cdn.requests
    assert not any("Authorization" in request.headers for request in hub.cdn.requests)
    assert hub.token not in str(row["video"])
    files = [path for path in synthgait_cache.rglob("*") if path.is_file()]
    assert not any(hub.token.encode() in path.read_bytes() for path in files)
    assert {path.stat().st_mode & 0o77 for path in files if b"Signature=" in path.read_bytes()} == {0}


def test_a_token_reaches_spawned_workers(hub):
    hub.token = "hf_made_up"
    rows = load_dataset("synthgait-19k", split="validation[:3]", token=hub.token)
    hub.expire_addresses()
    batches = loader(rows, batch_size=2, num_workers=1, crop="frame", multiprocessing_context="spawn")
    assert [key for batch in batches for key in batch["key"]] == list(rows["key"])


def test_revisions_are_pinned_when_opened(release, hub, tmp_path):
    shutil.copytree(release.folder, tmp_path / "old")
    newer = build_release(tmp_path / "new", {"train": 1}, clip_bytes=50_000)
    hub.cdn.folder, hub.commits = tmp_path, {COMMIT: "old", "b" * 40: "new"}
    opened = load_dataset("synthgait-19k", split="train")
    hub.refs = {"main": "b" * 40, "v1": COMMIT}
    hub.expire_addresses()
    assert release.holds(opened[0])
    assert newer.holds(load_dataset("synthgait-19k", split="train")[0])
    assert release.holds(load_dataset("synthgait-19k", split="train", revision="v1")[1])
    assert release.holds(load_dataset(f"hf://datasets/{REPO}@{COMMIT}", split="train")[2])


def test_what_the_hub_does_not_have(hub):
    with pytest.raises(SynthGaitError, match="no folder or Hub dataset nobody/nothing"):
        load_dataset("nobody/nothing")
    with pytest.raises(SynthGaitError, match="no revision 'v9'"):
        load_dataset("synthgait-19k", revision="v9")


def test_an_unreachable_hub_is_one_clear_error():
    with pytest.raises(SynthGaitError, match=r"Cannot read .* on the Hub"):
        load_dataset("synthgait-19k")


def test_offline_serves_what_was_downloaded_and_names_what_was_not(release, hub, monkeypatch):
    download_dataset(load_dataset("synthgait-19k", split="train", view="side"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.requests.clear()
    hub.cdn.requests.clear()
    for streaming in (False, True):
        rows = list(
            load_dataset(REPO, split="train", view="sagittal", cadence=(95, None), streaming=streaming)
        )
        assert len(rows) == 8
        assert all(release.holds(row) for row in rows)
    with pytest.raises(SynthGaitError, match=r"vid_00001_frontal\.mp4.*HF_HUB_OFFLINE.*train-00000"):
        load_dataset("synthgait-19k", split="train")[0]["video"].read()
    with pytest.raises(SynthGaitError, match=r"HF_HUB_OFFLINE.*validation-00000"):
        load_dataset("synthgait-19k", split="validation")
    assert not hub.requests + hub.cdn.requests


def test_our_own_format_on_the_hub_needs_no_scan(hub, walks):
    hub.cdn.folder, hub.token = walks, "hf_made_up"
    rows = load_dataset(REPO, split="train", token=hub.token)
    assert not hub.cdn.requests
    assert rows[0]["smpl"].load()["poses"].shape == (4, 72)
