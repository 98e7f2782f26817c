"""No fault may give wrong or missing samples in silence."""

import json
import os
import tarfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from synthgait_data import SynthGaitError, download_dataset, load_dataset, verify_dataset
from synthgait_data.errors import DataError
from synthgait_data.shards.scan import scan_tar
from synthgait_data.sources.member_cache import MemberCache
from synthgait_data.sources.retry import MAX_WAIT_S
from tests.data.standins.release import sample_members, walker_video, write_manifest, write_tar
from tests.data.standins.samples import flip_bit
from tests.data.standins.servers import FileServer


def members_of(path):
    with tarfile.open(path) as archive:
        return archive.getmembers()


def scan(data):
    return list(scan_tar(lambda offset, size: data[offset : offset + size], len(data), "shard.tar"))


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("into_member", [0, 100, 5000])
def test_a_cut_shard_is_named(release_copy, streaming, into_member):
    shard = release_copy.shards[1]
    os.truncate(shard, members_of(shard)[18].offset + into_member)
    with FileServer(release_copy.folder) as server:
        for source in (release_copy.folder, server.url):
            with pytest.raises(DataError, match=f"{shard.name}.*cut short"):
                list(load_dataset(source, split="train", streaming=streaming))


def test_a_shard_cut_after_it_was_indexed_names_the_key(release_copy):
    with FileServer(release_copy.folder) as server:
        rows = [load_dataset(source, split="validation")[-1] for source in (release_copy.folder, server.url)]
        os.truncate(release_copy.shards[3], 500_000)
        for row in rows:
            with pytest.raises(DataError, match=r"vid_00016_random\.mp4.*validation-00000.*cut short"):
                row["video"].read()


@given(data=st.data())
@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_a_tar_cut_anywhere_is_noticed_without_a_manifest(release, data):
    shard = data.draw(st.sampled_from(release.shards))
    member = data.draw(st.sampled_from(members_of(shard)))
    cut = data.draw(st.just(member.offset) | st.integers(member.offset, member.offset_data + member.size))
    with pytest.raises(DataError, match=r"shard\.tar is cut or damaged"):
        scan(shard.read_bytes()[:cut])


@given(data=st.data())
@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_any_flipped_header_bit_is_noticed(release, data):
    shard = data.draw(st.sampled_from(release.shards))
    header = data.draw(st.sampled_from(members_of(shard))).offset_data - 512
    damaged = bytearray(shard.read_bytes())
    # The checksum field's two terminators carry no information.
    damaged[header + data.draw(st.integers(0, 511).filter(lambda i: i not in (154, 155)))] ^= 1
    with pytest.raises(DataError):
        scan(bytes(damaged))


def test_a_zeroed_header_is_not_taken_for_the_end(release_copy):
    shard = release_copy.shards[1]
    with shard.open("r+b") as file:
        file.seek(members_of(shard)[18].offset)
        file.write(bytes(2048))
    with pytest.raises(
        DataError, match=f"{shard.name} is cut or damaged at or after sample 'vid_00006_random'"
    ):
        load_dataset(release_copy.folder)


@pytest.mark.parametrize("streaming", [False, True])
def test_skipping_damaged_shards_is_opt_in_and_counted(release_copy, caplog, streaming):
    os.truncate(release_copy.shards[1], 1000)
    assert (
        len(list(load_dataset(release_copy.folder, split="train", skip_damaged=True, streaming=streaming)))
        == 23
    )
    assert "Skipping a damaged shard (1 so far)" in caplog.text
    with pytest.raises(DataError):
        load_dataset(release_copy.folder, split="train")


def test_a_cut_shard_of_ours_fails_when_opened(walks_copy):
    os.truncate(walks_copy / "data/train-back-00000.tar", 10240)
    with pytest.raises(DataError, match="train-back-00000"):
        load_dataset(walks_copy)
    assert len(load_dataset(walks_copy, split="train", view="side")) == 6
    assert len(load_dataset(walks_copy, split="train", skip_damaged=True)) == 12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members[:2], "has no json member"),
        (lambda members: [*members[:2], (members[2][0], b"{")], "unusable metadata"),
        (lambda members: [members[0], (members[1][0], b"junk"), members[2]], "cannot be read"),
        (lambda members: [*members, members[0]], "occurs twice"),
    ],
)
def test_an_unusable_sample_names_shard_and_key(tmp_path, change, message):
    members = list(sample_members(1, "random", "train", walker_video(0)).items())
    write_tar(tmp_path / "data/train-0.tar", change(members))
    write_manifest(tmp_path)
    with pytest.raises(DataError, match=message) as raised:
        load_dataset(tmp_path)
    assert "train-0.tar" in str(raised.value)
    assert "vid_00001_random" in str(raised.value)


@pytest.mark.parametrize(("number", "column"), [(0, "video"), (1, "arrays"), (3, "smpl")])
def test_a_flipped_bit_fails_its_member_only(walks_copy, number, column):
    shard = walks_copy / "data/train-side-00000.tar"
    member = members_of(shard)[number]
    flip_bit(shard, member.offset_data + 200)
    rows = load_dataset(walks_copy, split="train", view="side")
    with pytest.raises(DataError, match=f"{member.name} in .*train-side-00000.tar is damaged"):
        rows[0][column].read()
    assert rows[1][column].read()
    problems = verify_dataset(walks_copy).problems
    assert [member.name in problems[0], "SHA-256" in problems[1], len(problems)] == [True, True, 2]


def test_a_bit_flipped_on_the_way_is_not_cached(walks):
    with FileServer(walks) as server:
        video = load_dataset(server.url, split="train")[0]["video"]
        server.faults = ["flip"]
        with pytest.raises(DataError, match="checksum"):
            video.read()
        assert video.read() == walker_video(0)


@pytest.mark.parametrize("fault", ["hang up", "short", "shifted", 500, 503])
def test_transient_faults_are_retried(release, server, waits, fault):
    row = load_dataset(server.url, split="validation")[1]
    server.faults = [fault] * 3
    assert release.holds(row)
    assert len(waits) == 3
    assert waits == sorted(waits)


def test_retry_after_is_obeyed(release, server, waits):
    server.faults = [429]
    assert len(load_dataset(server.url, split="validation")) == 12
    assert waits == [7]


@pytest.mark.parametrize(
    ("fault", "message"), [("short", "after 7 attempts"), ("ignore range", "ignores range")]
)
def test_a_lasting_fault_names_shard_and_key(server, waits, fault, message):
    row = load_dataset(server.url, split="validation")[0]
    server.faults = [fault] * 100
    with pytest.raises(SynthGaitError, match=message) as raised:
        row["video"].read()
    assert "vid_00013_frontal" in str(raised.value)
    assert "validation-00000" in str(raised.value)
    assert sum(waits) < MAX_WAIT_S


def test_cut_or_damaged_cache_files_are_never_hits(release, server, synthgait_cache):
    rows = load_dataset(server.url, split="validation[:2]")
    assert all(release.holds(row) for row in rows)
    first, second = (synthgait_cache / "members").iterdir()
    os.truncate(first, 5000)
    flip_bit(second, 5000)
    for index in (synthgait_cache / "index").glob("*.parquet"):
        flip_bit(index, 60)
    reopened = load_dataset(server.url, split="validation[:2]")
    assert list(reopened) == list(rows)
    assert all(release.holds(row) for row in reopened)


def test_a_killed_download_resumes_and_its_leftovers_go(release, server, python, synthgait_cache, wait_until):
    program = "import sys, synthgait_data as s; s.download_dataset(s.load_dataset(sys.argv[1], view='side'))"
    rows = load_dataset(server.url, split="all", view="side")
    downloads = synthgait_cache / "downloads"
    server.bytes_per_s = 1e6
    process = python(program, server.url)
    wait_until(lambda: any(downloads.glob("[!.]*")))
    process.kill()
    process.wait()
    (downloads / ".left.partial").write_bytes(b"half")
    os.utime(downloads / ".left.partial", (0, 0))
    server.bytes_per_s = None
    result = download_dataset(rows)
    assert 0 < result.bytes_added < result.bytes_total
    assert not (downloads / ".left.partial").exists()
    server.faults = [404] * 100
    assert all(release.holds(row) for row in rows)


def test_with_a_full_disk_reads_stay_right_and_downloads_fail(release, server, synthgait_cache, python):
    program = """
import hashlib, resource, sys
from synthgait_data import SynthGaitError, download_dataset, load_dataset
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
rows = load_dataset(sys.argv[1], split="validation")
print(hashlib.sha256(rows[0]["video"].read()).hexdigest())
try:
    download_dataset(rows)
except SynthGaitError as error:
    print(error)
"""
    digest, error = python(program, server.url).communicate()[0].splitlines()
    assert digest == release.videos["validation"]["vid_00013_frontal"]
    assert error.startswith("Cannot store vid_00013_frontal.mp4")
    assert not list(synthgait_cache.rglob("*.partial"))
    assert not list(synthgait_cache.glob("members/*"))


def test_no_name_in_a_dataset_writes_outside_the_cache(tmp_path):
    members = sample_members(1, "random", "train", walker_video(0)).items()
    served, cache = tmp_path / "served", tmp_path / "a/b/cache"
    named = [(prefix + name, data) for prefix in ("../../", f"{tmp_path}/") for name, data in members]
    write_tar(served / "data/train-0.tar", named)
    write_manifest(served)
    with FileServer(served) as server:
        assert download_dataset(load_dataset(server.url, cache_dir=cache)).samples == 2
        written = [path for path in tmp_path.rglob("*") if path.is_file() and served not in path.parents]
        assert all(cache in path.parents and "vid" not in path.name for path in written)

    manifest = json.loads((served / "dataset_manifest.json").read_text())
    manifest["shards"][0]["path"] = "../elsewhere.tar"
    (served / "dataset_manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(DataError, match="leaves the dataset's folder"):
        load_dataset(served)


def test_a_video_that_was_damaged_on_the_way_is_fetched_again(server):
    video = load_dataset(server.url, split="validation")[0]["video"]
    cache = MemberCache(video.member.source.cache)
    cache.put(video.member.identity, video.read()[:300])
    with pytest.raises(DataError):
        video.frames()
    assert len(video.frames()) == 25
