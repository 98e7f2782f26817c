"""Loading, checking, fetching and publishing. Videos are tiny, so that the cost of each row shows."""

import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.scaling import Work, case, kept
from synthgait_data import LABELS, leave_one_subject_out, load_dataset, load_manifest, save_index, shard_urls
from synthgait_data.shards import Manifest, Shard
from synthgait_data.shards.index_file import index_from_bytes, index_to_bytes
from synthgait_data.video import encode_video
from tests.data.standins.release import build_release
from tests.data.standins.samples import make_sample, write_dataset
from tests.data.standins.servers import FileServer
from tests.data.standins.uploads import TOKEN, UploadHub

os.environ.update(HF_ENDPOINT="http://127.0.0.1:9", HF_HUB_DISABLE_TELEMETRY="1", NO_PROXY="127.0.0.1")
ROWS = 19_000


@kept
def release_of(folder: Path, rows: int) -> None:
    """In the official layout, which has no index, with 190 videos to a shard."""
    build_release(folder, {"train": rows // 190}, walks_per_shard=63, clip_bytes=4000)


@kept
def walks_of(folder: Path, rows: int) -> None:
    write_dataset(folder, map(make_sample, range(rows)), terms="CC0")


@kept
def index_of(folder: Path, rows: int) -> None:
    """The rows of a smaller release, repeated with new keys, subjects and labels."""
    source, chance = release_of(1900), np.random.default_rng(0)
    save_index(source, folder / "small")
    table = index_from_bytes((folder / "small").read_bytes(), "")[0]
    table = table.take(np.arange(rows) * len(table) // rows)
    columns = {name: table[name].to_numpy() * chance.normal(1, 0.05, rows) for name in LABELS} | {
        "key": [f"vid_{row:06d}_random" for row in range(rows)],
        "walk": [f"vid_{row // 3:06d}" for row in range(rows)],
        "subject": [f"s{row % 30}" for row in range(rows)],
    }
    for name, values in columns.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values))
    (folder / "index").write_bytes(index_to_bytes(table, load_manifest(source).shards))


def opener(rows: int, **options: Any) -> Callable[[], Any]:
    source, index = release_of(1900), index_of(rows) / "index"
    return lambda: load_dataset(source, split="train", index=index, **options)


def indexed(rows: int) -> list[object]:
    return [release_of(1900), "--index", index_of(rows) / "index"]


def moving_noise(frames: int) -> np.ndarray:
    scene = np.random.default_rng(0).integers(0, 255, (30, 52, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    return np.stack([np.roll(scene, frame, axis=1) for frame in range(frames)])


@kept
def clip_of(folder: Path, frames: int) -> None:
    write_dataset(folder, [make_sample(0, video=encode_video(moving_noise(frames), fps=16), arrays={})])


@case("load_dataset", "rows, filtered by view and range", ROWS, 10 * ROWS)
def _(rows: int, out: Path) -> Work:
    return opener(rows, view="side", cadence=(100, None))


@case("load_dataset, streaming", "rows, a pass over the labels", 950, 9500)
def _(rows: int, out: Path) -> Work:
    source = release_of(rows)
    return lambda: deque(load_dataset(source, split="train", streaming=True), 0)


@case("Dataset.filter", "rows", ROWS, 10 * ROWS)
def _(rows: int, out: Path) -> Work:
    dataset = opener(rows)()
    return lambda: dataset.filter(lambda row: row["cadence"] > 100)


@case("leave_one_subject_out", "rows of 30 subjects", ROWS, 10 * ROWS)
def _(rows: int, out: Path) -> Work:
    dataset = opener(rows)()
    return lambda: deque(leave_one_subject_out(dataset), 0)


@case("shard_urls", "shards", 130, 1300)
def _(count: int, out: Path) -> Work:
    shards = tuple(Shard(f"data/{n}.tar", 1, "0" * 64, "train", "side", 1) for n in range(count))
    (out / "dataset_manifest.json").write_bytes(Manifest("walks", "CC0", shards=shards).to_bytes())
    return lambda: shard_urls(out, view="side")


@case("Video.frames", "frames of 416×240", 81, 810)
def _(frames: int, out: Path) -> Work:
    return load_dataset(clip_of(frames), split="train")[0]["video"].frames


@case("encode_video", "frames of 416×240", 81, 810)
def _(count: int, out: Path) -> Work:
    frames = moving_noise(count)
    return lambda: encode_video(frames, fps=16)


@case("loader", "clips, one shuffled epoch", 190, 1900)
def _(rows: int, out: Path) -> Work:
    from synthgait_data.torch import loader

    dataset = load_dataset(walks_of(ROWS // 10), split=f"train[:{rows}]")
    return lambda: deque(loader(dataset, batch_size=16, shuffle=True, num_frames=8, size=(64, 48)), 0)


@case("loader, labels only", "rows, one shuffled epoch", ROWS, 10 * ROWS)
def _(rows: int, out: Path) -> Work:
    from synthgait_data.torch import loader

    def epoch() -> None:
        batches = loader(dataset, batch_size=16, shuffle=True, video=False)
        deque(((len(batches), batches.state_dict()) for _ in batches), 0)

    dataset = opener(rows)()
    return epoch


@case("ShardWriter", "samples", 950, 9500)
def _(rows: int, out: Path) -> Work:
    return lambda: write_dataset(out, map(make_sample, range(rows)))


@case("synthgait info", "rows", ROWS, 10 * ROWS)
def _(rows: int, out: Path) -> Work:
    return ["info", *indexed(rows)]


@case("synthgait preview --out", "rows", ROWS, 10 * ROWS)
def _(rows: int, out: Path) -> Work:
    return ["preview", *indexed(rows), "--out", out / "page.html"]


@case("PreviewServer", "rows, until it is ready", ROWS, 10 * ROWS)
def _(rows: int, out: Path) -> Work:
    from synthgait_data.preview import PreviewServer

    dataset = opener(rows)()
    return lambda: PreviewServer(dataset).server_close()


@case("synthgait index", "rows in the official layout", ROWS // 10, ROWS)
def _(rows: int, out: Path) -> Work:
    return ["index", release_of(rows), "--out", out / "index.parquet"]


@case("synthgait verify", "rows", ROWS // 10, ROWS)
def _(rows: int, out: Path) -> Work:
    return ["verify", walks_of(rows)]


@case("synthgait download", "rows, over loopback", 950, 9500)
def _(rows: int, out: Path) -> Work:
    return ["download", FileServer(walks_of(ROWS)).url, "--split", f"train[:{rows}]"]


@case("synthgait push", "rows, over loopback", ROWS // 10, ROWS)
def _(rows: int, out: Path) -> Work:
    hub = {"HF_ENDPOINT": UploadHub().url, "HF_TOKEN": TOKEN, "HF_HOME": str(out), "HF_HUB_DISABLE_XET": "1"}
    os.environ.update(hub)
    return ["push", walks_of(rows)]


@case("synthgait prepare", "clips", 95, 950)
def _(rows: int, out: Path) -> Work:
    small = ["--num-frames", 8, "--size", 64, 48]
    return ["prepare", walks_of(ROWS // 10), "--split", f"train[:{rows}]", *small, "--out", out]
