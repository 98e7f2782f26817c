"""Kills, full disks and twin runs of the commands that read a dataset and write something."""

import hashlib
import random

import pytest

from synthgait_data import load_dataset
from tests.data.fuzzing import TARGETS, only_refuses
from tests.data.standins.release import build_release
from tests.data.standins.samples import make_sample, write_dataset
from tests.data.standins.servers import FileServer
from tests.stress.mishaps import Run, digests, small_disk, survives_mishaps

SMALL_CLIPS = ["--crop", "frame", "--num-frames", 4, "--size", 32, 32]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return build_release(tmp_path_factory.mktemp("release"), {"train": 3, "validation": 1})


@pytest.fixture(scope="module")
def url(release):
    with FileServer(release.folder, delay_s=0.005) as server:
        yield server.url


def visible(folder):
    """A kill in the instant of writing may leave a hidden partial file beside a single output."""
    return {name: digest for name, digest in digests(folder).items() if not name.endswith(".partial")}


def test_prepare(tmp_path):
    walks = write_dataset(tmp_path / "walks", map(make_sample, range(30)))
    survives_mishaps(lambda out: ["prepare", walks, "--out", out / "clips", *SMALL_CLIPS], tmp_path)


def test_prepare_from_a_server(url, tmp_path):
    survives_mishaps(lambda out: ["prepare", url, "--out", out, *SMALL_CLIPS], tmp_path)


def test_index_and_its_cache(url, tmp_path):
    survives_mishaps(lambda out: ["index", url, "--out", out / "index.parquet"], tmp_path, visible)


def test_preview_to_a_file(url, tmp_path):
    survives_mishaps(lambda out: ["preview", url, "--out", out / "page.html"], tmp_path, visible)


def test_download(url, release, tmp_path):
    def read(out):
        downloads = visible(out.parent / "my caché/downloads")
        rows = load_dataset(url, split="all", cache_dir=out.parent / "my caché")
        assert all(row["video"].member.identity in downloads and release.holds(row) for row in rows)
        return downloads

    survives_mishaps(lambda _: ["download", url], tmp_path, read)


def test_a_small_full_or_damaged_cache_changes_no_result(url, tmp_path, monkeypatch):
    def pages(count):
        outs = [tmp_path / f"{chance.random()}.html" for _ in range(count)]
        for run in [Run(["preview", url, "--limit", 47, "--out", out], tmp_path / "cache") for out in outs]:
            run.succeeds()
        return {hashlib.sha256(out.read_bytes()).hexdigest() for out in outs}

    chance = random.Random(0)
    monkeypatch.setenv("SYNTHGAIT_CACHE_LIMIT", "1MB")
    with small_disk(tmp_path / "cache") as leave_free:
        leave_free(0)
        wanted = pages(1)
        for free in (50_000, 500_000, 2**30):
            leave_free(free)
            assert pages(2) == wanted
        assert sum(path.stat().st_size for path in (tmp_path / "cache/members").iterdir()) <= 1e6
        for path in (path for path in (tmp_path / "cache").rglob("*") if path.is_file()):
            data = path.read_bytes()
            path.write_bytes(chance.choice([data[: len(data) // 2], bytes(len(data)), data[::-1]]))
        assert pages(2) == wanted


@pytest.mark.parametrize("target", TARGETS)
def test_a_mutated_file_is_read_or_refused(target, tmp_path):
    only_refuses(*TARGETS[target](tmp_path), count=20_000)
