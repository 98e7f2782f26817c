"""Folders whose names mean something in a URL, a pattern or a shell."""

import shutil
from urllib.parse import quote

import pytest
import webdataset

from synthgait_builders.videos import build_videos
from synthgait_data import (
    SynthGaitError,
    Video,
    download_dataset,
    load_dataset,
    prepare_dataset,
    shard_urls,
    verify_dataset,
)
from synthgait_data.preview import save_preview
from synthgait_data.video import Recipe
from tests.data.standins.samples import folder_contents, make_sample, write_dataset
from tests.data.standins.servers import FileServer

NAMES = ["my gaït 歩行", "run #2?", "100% %41", "[ab] {1..2} (x)", "*", "a::b", "it's $HOME; `x` & y"]


def stock_videos(source):
    return [row["mp4"] for row in webdataset.WebDataset(shard_urls(source), shardshuffle=False)]


@pytest.mark.parametrize("name", NAMES)
def test_writing_reading_and_serving(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGAIT_CACHE", str(tmp_path / "caches" / name))
    monkeypatch.chdir(tmp_path)
    sample, bystander = make_sample(0), write_dataset(tmp_path / "a", [make_sample(1)])
    before = folder_contents(bystander)
    write_dataset(name, [sample])
    assert folder_contents(bystander) == before and not verify_dataset(name).problems

    with FileServer(tmp_path) as server:
        typed = name.replace("%", "%25").replace("#", "%23").replace("?", "%3F")
        for source in (
            name,
            (tmp_path / name).as_uri(),
            f"{server.url}/{quote(name)}",
            f"{server.url}/{typed}",
        ):
            rows = load_dataset(source, split="train")
            assert Video(rows.to_pandas()["video"][0]).read() == sample.video
            assert stock_videos(source) == [sample.video]
        assert download_dataset(rows).samples == 1
    out = tmp_path / "made" / name
    assert prepare_dataset(rows, out.as_uri(), recipe=Recipe("frame", 2, 16, 16)).clips == 1
    assert save_preview(load_dataset(out, split="all"), out / f"{name}.html") == 1

    (clip := tmp_path / "raw" / name / f"{name}.mp4").parent.mkdir(parents=True)
    clip.write_bytes(sample.video)
    (table := clip.with_suffix(".csv")).write_text(f'video,age\n"{clip.name}",70\n', "utf-8")
    archive = shutil.make_archive(tmp_path / "zipped" / name, "zip", clip.parent)
    for number, raw in enumerate([clip.parent, archive]):
        build_videos(raw, tmp_path / str(number) / name, labels=table, name="clinic")
        assert load_dataset("clinic", split="train")[0]["age"] == 70


def test_a_path_that_is_no_text_is_one_message(walks, tmp_path):
    with pytest.raises(SynthGaitError, match="not UTF-8"):
        load_dataset(shutil.copytree(walks, tmp_path / "caf\udce9"))
