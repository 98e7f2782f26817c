"""From a stored clip to a 32×256×192 tensor, beside torchcodec, decord, PyAV and the authors' NPZ cache.

    python -m benchmarks.decoding WALK.mp4 [MORE.mp4 ...] [--grain 4]

Each video of a walker is first made like one of the release's: 81 frames of 832×480 in 6.5 MB. That needs
the ffmpeg command, and the peers need `pip install torchcodec decord`. Times are CPU milliseconds for one
clip on one thread, the best of a few passes, with the files in the page cache.
"""

import argparse
import io
import platform
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import av
import decord
import numpy as np
import psutil
import torch
import torchcodec
from torchcodec.decoders import VideoDecoder

from synthgait_data import load_dataset, prepare_dataset
from synthgait_data.shards import Sample, ShardWriter
from synthgait_data.torch import loader
from synthgait_data.video import Recipe, VideoReader, crop_clip
from synthgait_data.video.crop import person_regions
from synthgait_data.video.tracking import fill_gaps

FRAMES, CLIP_BYTES = 81, 6_500_000
CHOSEN = Recipe().ticks.tolist()


def like_the_release(path: Path, scratch: Path, grain: int) -> Sample:
    """The video's middle, at whatever speed fills 81 frames. Its boxes are detected now, and stored."""
    with VideoReader(path.read_bytes()) as reader:
        span_s = min(reader.times[-1], 5.0)
        start_s = (reader.times[-1] - span_s) / 2
    picture = f"setpts={5.2 / span_s}*(PTS-STARTPTS),fps=16,scale=832:480,noise=alls={grain}:allf=t"
    rate = str(CLIP_BYTES * 8 * 16 // FRAMES)
    command = f"ffmpeg -v error -y -ss {start_s} -i IN -vf {picture} -frames:v {FRAMES} -an -pix_fmt yuv420p"
    out = scratch / "clip.mp4"
    arguments = [str(path) if word == "IN" else word for word in command.split()]
    subprocess.run([*arguments, "-c:v", "libx264", "-b:v", rate, out], check=True)
    with VideoReader(out.read_bytes()) as reader:
        clip = crop_clip(reader)
        boxes = fill_gaps(clip.times, clip.boxes, reader.times)
    return Sample(path.stem, "train", "side", path.stem, None, out.read_bytes(), {}, arrays={"boxes": boxes})


def cropped(frames: list[torch.Tensor], boxes: np.ndarray) -> torch.Tensor:
    """The peers' crop of uint8 (3, H, W) frames: whole pixels, no padding, and torch's fastest resize."""
    crops = []
    for frame, region in zip(frames, person_regions(boxes[CHOSEN], Recipe()), strict=True):
        x0, y0, x1, y1 = np.maximum(region, 0).astype(int)
        patch = frame[None, :, y0:y1, x0:x1]
        crops.append(torch.nn.functional.interpolate(patch, (256, 192), mode="bilinear", antialias=True)[0])
    return torch.stack(crops, 1)


def with_torchcodec(video: bytes) -> list[torch.Tensor]:
    return list(VideoDecoder(video, num_ffmpeg_threads=1).get_frames_at(CHOSEN).data)


def with_decord(video: bytes) -> list[torch.Tensor]:
    frames = decord.VideoReader(io.BytesIO(video), num_threads=1).get_batch(CHOSEN).asnumpy()
    return list(torch.from_numpy(frames).permute(0, 3, 1, 2))


def with_pyav(video: bytes) -> list[torch.Tensor]:
    with av.open(io.BytesIO(video)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        frames = (frame for number, frame in enumerate(container.decode(video=0)) if number in CHOSEN)
        return [torch.from_numpy(frame.to_ndarray(format="rgb24")).permute(2, 0, 1) for frame in frames]


def best_ms(works: dict[str, Callable[[], object]], clips: int, passes: int) -> dict[str, float]:
    """The passes take turns, so that a busy moment costs every way alike."""
    best = dict.fromkeys(works, np.inf)
    for _ in range(passes):
        for name, work in works.items():
            start = time.process_time()
            work()
            best[name] = min(best[name], (time.process_time() - start) * 1000 / clips)
    return best


def memory_growth_mb(rows: object, clips: int = 2000) -> list[int]:
    """Resident memory after each quarter of the clips, less that after the first hundred."""
    batches, sizes = loader(rows.select([n % len(rows) for n in range(clips)]), batch_size=4), []
    for _ in batches:
        sizes.append(psutil.Process().memory_info().rss)
    return [round((sizes[len(sizes) * quarter // 4 - 1] - sizes[24]) / 1e6) for quarter in range(1, 5)]


def main(paths: list[Path], scratch: Path, grain: int) -> None:
    samples = [like_the_release(path, scratch, grain) for path in paths]
    torch.set_num_threads(1)
    with ShardWriter(scratch / "raw", name="raw", job={}) as writer:
        for sample in samples:
            writer.write(sample)
    raw = load_dataset(scratch / "raw", split="train")
    start = time.process_time()
    prepare_dataset(raw, scratch / "prepared", workers=1)
    prepare_s = (time.process_time() - start) / len(raw)
    prepared = load_dataset(scratch / "prepared", split="train")
    raw_batches, prepared_batches = (loader(rows, batch_size=len(rows)) for rows in (raw, prepared))
    caches = [scratch / f"{number}.npz" for number in range(len(raw))]
    for path, video in zip(caches, next(iter(raw_batches))["video"], strict=True):
        np.savez(path, video=video.numpy().astype(np.float32) / 255)

    def peer(decode: Callable[[bytes], list[torch.Tensor]]) -> Callable[[], object]:
        return lambda: torch.stack([cropped(decode(s.video), s.arrays["boxes"]) for s in samples])

    peers = {"torchcodec": peer(with_torchcodec), "decord": peer(with_decord), "PyAV": peer(with_pyav)}
    times = best_ms({"loader, raw": lambda: list(raw_batches), **peers}, len(raw), 4)
    small = {
        "loader, prepared": lambda: list(prepared_batches),
        "authors' cache": lambda: torch.stack([torch.from_numpy(np.load(path)["video"]) for path in caches]),
    }
    times |= best_ms(small, len(raw), 30)
    print(f"{len(raw)} clips of {np.mean([len(sample.video) for sample in samples]) / 1e6:.1f} MB")
    for name, milliseconds in times.items():
        ratio = min(map(times.get, peers)) / milliseconds
        print(f"  {name:18}{milliseconds:8.1f} ms{ratio:8.2f}x the best peer")
    print(f"preparing: {prepare_s:.2f} s a clip")
    for row in prepared:
        size = row["video"].member.size
        print(f"  {row['key']}: {size / 1000:.0f} kB, {size / (18 << 20):.2%} of 18 MiB, {row['psnr_db']} dB")
    print(f"memory over 2,000 prepared clips, MB after each quarter: {memory_growth_mb(prepared)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--grain", type=int, default=0, help="noise that is new in every frame, 0 to 100")
    options = parser.parse_args()
    versions = f"torchcodec {torchcodec.__version__}, decord {decord.__version__}, PyAV {av.__version__}"
    print(platform.platform(), versions)
    with tempfile.TemporaryDirectory() as folder:
        main(options.videos, Path(folder), options.grain)
