"""Plain HTTP and S3: what is sent, what is cached, and the index."""

import re
import shutil
import socket
import subprocess

import fsspec
import pytest
import webdataset
from filelock import FileLock

from synthgait_data import SynthGaitError, download_dataset, load_dataset, save_index, scanning, shard_urls
from synthgait_data.sources.locate import open_source
from synthgait_data.sources.members import read_ahead
from tests.data.standins.release import build_release
from tests.data.standins.samples import make_sample, write_dataset
from tests.data.standins.servers import FileServer

NGINX_CONFIG = """
daemon off; master_process off; pid {home}/pid; events {{}}
http {{
    access_log off; client_body_temp_path {home}; proxy_temp_path {home}; fastcgi_temp_path {home};
    uwsgi_temp_path {home}; scgi_temp_path {home};
    server {{
        listen 127.0.0.1:{port};
        location /release/ {{ alias {folder}/; }}
        location /no-ranges/ {{ alias {folder}/; max_ranges 0; }}
    }}
}}
"""


def shard_requests(server):
    return [request for request in server.requests if request.path.endswith(".tar")]


def requested_bytes(request):
    first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
    return last - first + 1


@pytest.fixture
def nginx(release, tmp_path, free_port, wait_until):
    program = shutil.which("nginx") or pytest.skip("needs nginx")
    (tmp_path / "conf").write_text(NGINX_CONFIG.format(home=tmp_path, port=free_port, folder=release.folder))
    with subprocess.Popen([program, "-c", tmp_path / "conf", "-e", tmp_path / "log"]) as process:
        try:
            wait_until(lambda: socket.create_connection(("127.0.0.1", free_port)).close() is None)
            yield f"http://127.0.0.1:{free_port}"
        finally:
            process.terminate()


def test_nginx(release, nginx):
    rows = load_dataset(f"{nginx}/release/", split="train", view="side")
    assert list(rows["key"]) == release.keys("train", "saggital")
    assert all(release.holds(row) for row in rows)
    assert len(list(webdataset.WebDataset(shard_urls(f"{nginx}/release"), shardshuffle=False))) == 47
    with pytest.raises(SynthGaitError, match="ignores range requests"):
        load_dataset(f"{nginx}/no-ranges")


def test_s3(release, s3):
    fsspec.filesystem("s3", **s3).put(str(release.folder), "bucket/release", recursive=True)
    rows = load_dataset("s3://bucket/release", split="validation", storage_options=s3)
    assert list(rows["key"]) == release.keys("validation")
    assert all(release.holds(row) for row in rows)
    with pytest.raises(SynthGaitError, match="has no dataset_manifest"):
        load_dataset("s3://bucket/nothing", storage_options=s3)


def test_writing_to_s3_resumes(s3):
    for count in (2, 4):
        write_dataset("s3://bucket/walks", map(make_sample, range(count)), storage_options=s3)
    rows = load_dataset("s3://bucket/walks", split="train", storage_options=s3)
    assert [row["video"].read() for row in rows] == [make_sample(i).video for i in range(4)]
    assert not [name for name in fsspec.filesystem("s3", **s3).find("bucket/walks") if "unfinished" in name]


def test_labels_cost_under_a_hundredth_and_a_view_its_share(tmp_path):
    release = build_release(tmp_path, {"train": 1}, walks_per_shard=6, clip_bytes=2_000_000)
    with FileServer(release.folder) as server:
        side = load_dataset(server.url, split="train", view="side")
        side.filter(lambda row: row["cadence"] > 92).select([0]).map(lambda row: {"fast": True})
        assert server.bytes_sent < 0.01 * release.size_bytes
        assert len(shard_requests(server)) <= 17 + 2
        assert all(release.holds(row) for row in side)
        assert server.bytes_sent <= 0.36 * release.size_bytes


def test_only_the_splits_asked_for_are_indexed_and_only_once(server):
    load_dataset(server.url, split="validation")
    assert {request.path for request in shard_requests(server)} == {"/data/validation-00000-of-00001.tar"}
    server.requests.clear()
    load_dataset(server.url, split="validation", view="side")
    list(load_dataset(server.url, split="validation", streaming=True))
    assert not shard_requests(server)


def test_an_interrupted_scan_resumes(release_copy):
    last = release_copy.shards[2]
    with FileServer(release_copy.folder) as server:
        last.rename(last.with_suffix(".away"))
        with pytest.raises(SynthGaitError, match=last.name):
            list(load_dataset(server.url, split="train", streaming=True))
        last.with_suffix(".away").rename(last)
        server.requests.clear()
        assert len(load_dataset(server.url, split="train")) == 35
        assert {request.path for request in shard_requests(server)} == {f"/data/{last.name}"}


def test_many_ranks_scan_once(server, python, tmp_path):
    program = """
import os, sys, time
from synthgait_data import load_dataset
print("ready", flush=True)
while not os.path.exists(sys.argv[2]):
    time.sleep(0.01)
print(len(load_dataset(sys.argv[1], split="train")))
"""
    server.delay_s = 0.02
    ranks = [python(program, server.url, tmp_path / "go") for _ in range(2)]
    assert [rank.stdout.readline() for rank in ranks] == ["ready\n"] * 2
    (tmp_path / "go").touch()
    assert [rank.communicate()[0] for rank in ranks] == ["35\n"] * 2
    assert len(shard_requests(server)) <= 35 + 2 * 3


def test_a_lock_that_is_never_released_only_delays(server, monkeypatch):
    monkeypatch.setattr(scanning, "_LOCK_TIMEOUT_S", 0.1)
    source, manifest = open_source(server.url)
    with FileLock(scanning.index_path(source, manifest.shards_of("validation")).with_suffix(".lock")):
        assert len(load_dataset(server.url, split="validation")) == 12


def test_streaming_yields_before_the_scan_ends(release, server):
    server.faults = [None, None] + [404] * 100
    rows = iter(load_dataset(server.url, split="train", streaming=True))
    assert next(rows)["key"] == release.keys("train")[0]
    with pytest.raises(SynthGaitError, match="404"):
        list(rows)


def test_a_saved_index_spares_a_colleague_the_scan(release, server, walks, tmp_path):
    saved = tmp_path / "index.parquet"
    assert [save_index(release.folder, saved, split="train") for _ in range(2)] == [35, 35]
    assert str(release.folder).encode() not in saved.read_bytes()
    rows = load_dataset(server.url, split="train", index=saved)
    assert not shard_requests(server)
    assert all(release.holds(row) for row in rows)
    assert len(load_dataset(server.url, index=saved)["validation"]) == 12
    with pytest.raises(SynthGaitError, match="another dataset or revision"):
        load_dataset(walks, index=saved)
    with pytest.raises(SynthGaitError, match="exists already"):
        save_index(release.folder, saved)
    with pytest.raises(SynthGaitError, match="not a synthgait index"):
        load_dataset(server.url, index=release.shards[0])


def test_neighbours_are_fetched_in_one_request(release, server):
    rows = load_dataset(server.url, split="train[:3]")
    server.requests.clear()
    fetching = read_ahead(row[column].member for row in rows for column in ("video", "arrays"))
    assert all(release.holds(row) and row["arrays"].load() for row in rows)
    assert len(fetching) == len(server.requests) == 1


def test_a_stream_reads_ahead_only_what_is_being_read(release, server, wait_until):
    def video_requests():
        return sum(requested_bytes(request) >= 100_000 for request in shard_requests(server))

    stream = load_dataset(server.url, split="train[:]", view="side", streaming=True)
    assert len(list(stream.filter(lambda row: row["cadence"] > 95))) == 7
    assert video_requests() == 0
    rows = iter(stream)
    assert all(release.holds(next(rows)) for _ in range(5))
    wait_until(lambda: video_requests() > 5)
    assert all(release.holds(row) for row in rows)
    assert video_requests() == 12


def test_the_cache_keeps_recent_members_within_its_limit(release, server, synthgait_cache, monkeypatch):
    monkeypatch.setenv("SYNTHGAIT_CACHE_LIMIT", "0.55MB")
    rows = load_dataset(server.url, split="train")
    for row in rows:
        assert release.holds(row)
        assert sum(path.stat().st_size for path in (synthgait_cache / "members").iterdir()) <= 550_000
    server.requests.clear()
    assert release.holds(rows[-1])
    assert not server.requests
    assert release.holds(rows[0])
    assert len(server.requests) == 1


def test_downloads_are_outside_the_limit_and_serve_without_the_server(release, monkeypatch, caplog):
    monkeypatch.setenv("SYNTHGAIT_CACHE_LIMIT", "0")
    with FileServer(release.folder) as server:
        first = download_dataset(load_dataset(server.url, split="train[:4]", view="side"))
        second = download_dataset(load_dataset(server.url, split="train", view="side"))
    assert second.bytes_added == second.bytes_total - first.bytes_total > 0
    assert all(release.holds(row) for row in load_dataset(server.url, split="train", view="side"))
    assert "Cannot reach" in caplog.text


def test_secrets_in_an_address_reach_the_server_but_no_row(release, server):
    server.signature = "key=hunter2"
    row = load_dataset(server.url.replace("//", "//me:hunter2@") + "?key=hunter2", split="validation")[0]
    assert release.holds(row)
    assert "hunter2" not in str(row["video"])
    assert server.requests[-1].headers["Authorization"].startswith("Basic ")
