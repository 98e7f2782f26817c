"""One tiny specimen of everything that users store, and what reading it gives.

When a format changes, add an archive and keep the others: python -m tests.formats.specimens version-2.tar.xz
"""

import json
import sys
import tarfile
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from gait2vid.backends.render import RenderBackend
from gait2vid.body import load_body
from gait2vid.generate import generate_dataset
from gait2vid.motion import Motion
from gait2vid.parametric import Walker
from synthgait_baselines import STT, Adapter, GaitClassifier, GaitXFormer, PGcGAN
from synthgait_baselines.adapter.model import AdapterConfig
from synthgait_baselines.gaitxformer.config import GaitXFormerConfig
from synthgait_baselines.labels import LabelScale
from synthgait_baselines.pathology.classifier import ClassifierConfig
from synthgait_baselines.pathology.generator import GeneratorConfig
from synthgait_baselines.stt.model import STTConfig
from synthgait_data import load_dataset, save_index
from synthgait_data.prepare import prepare_dataset
from synthgait_data.shards import Sample, ShardWriter, Skeleton
from synthgait_data.video import Recipe

DATASETS = ("videos", "prepared", "skeletons")
GAITS = ("normal", "lurch")
KINDS = {kind.kind: kind for kind in (GaitXFormer, STT, Adapter, PGcGAN, GaitClassifier)}


def pattern(*shape, start=0):
    """Irregular values from -1 to 1 that repeat, so that weights compress to almost nothing."""
    places = (start + torch.arange(int(np.prod(shape)))) % 101
    return ((places**2 * 37 + places * 11) % 101 / 50 - 1).reshape(shape)


def models(body):
    tiny = GaitXFormerConfig(4, 32, 32, channels=24, layers=1, heads=2, decoder_layers=1, decoder_heads=2)
    return {
        **{d: GaitXFormer(replace(tiny, decoder=d)) for d in ("cross-attention", "transformer", "average")},
        "convolutions": GaitXFormer(replace(tiny, height=96, width=64, stem="convolutions")),
        "stt": STT(STTConfig(joint_channels=2)),
        "adapter": Adapter(AdapterConfig(body.name, channels=8)),
        "paper": PGcGAN(GeneratorConfig("paper", GAITS)),
        "cycles": PGcGAN(GeneratorConfig("default", GAITS)),
        "new-people": PGcGAN(GeneratorConfig("default", GAITS, new_people=True)),
        **{d: GaitClassifier(ClassifierConfig(d, GAITS)) for d in ("default", "gru", "lstm", "cnn")},
    }


def write(folder):
    body = load_body()
    replace(Walker(110, 0.6, steps=3).motion(body), terms="Ask first.").save(folder / "motion.npz")
    generate_dataset(folder / "motion.npz", folder / "videos", backend=RenderBackend(), size=(64, 48))
    save_index(folder / "videos", folder / "saved-index.parquet")
    side = load_dataset(folder / "videos", split="all", view="side")
    prepare_dataset(side, folder / "prepared", recipe=Recipe("person", 4, 32, 32))
    with ShardWriter(folder / "skeletons", name="skeletons", job={}, classes={"gait": GAITS}) as writer:
        skeleton = Skeleton(pattern(30, 25, 3).numpy(), 30, synthetic=True)
        writer.write(Sample("é", "train", None, "walk", "Zoë", metadata={"gait": "lurch"}, skeleton=skeleton))
    for name, model in models(body).items():
        for start, (key, weight) in enumerate(model.state_dict().items()):
            values = pattern(*weight.shape, start=start)
            if key.endswith(("deviation", "running_var")) or (key.endswith("weight") and weight.ndim == 1):
                weight.copy_(1 + values / 4)
            else:
                weight.copy_(values / max(np.prod(weight.shape[1:]), 9) ** 0.5)
        if isinstance(model, GaitXFormer | STT):
            model.scale = LabelScale([100, 1, 0.5, 0.1, 0.2, None], [10, 0.2, 0.1, 0.03, 0.05, 1])
        model.provenance = {"data": {"name": "a pattern"}}
        model.save_pretrained(folder / "models" / f"{model.kind}.{name}")


def sketch(array):
    """Its shape, and some values from all over it."""
    array = np.asarray(array)
    places = np.linspace(0, array.size - 1, min(array.size, 24)).astype(int)
    return {"shape": list(array.shape), "values": array.flatten()[places].tolist()}


def read_row(row):
    seen = dict(row)
    if video := row.get("video"):
        # Scaled down, so that decoders may differ by a level or two.
        seen["video"] = sketch(video.frames().mean((1, 2)) / 25_500)
    for name in ("arrays", "smpl"):
        if row.get(name):
            seen[name] = {key: sketch(array) for key, array in row[name].load().items()}
    if row.get("joints"):
        seen["joints"] = sketch(row["joints"])
    return seen


@torch.no_grad()
def read_model(path, motion):
    model = KINDS[path.stem].from_pretrained(path)
    match model:
        case GaitXFormer(config=config):
            video = 127 + 127 * pattern(1, 3, config.num_frames, config.height, config.width)
            output = model.estimate(video.to(torch.uint8))
        case STT():
            output = model.scale.to_units(model(pattern(1, 81, 25, 2)))
        case Adapter():
            output = model.refine(motion).poses
        case PGcGAN():
            output = model.sample("lurch", 2, seed=1)
        case GaitClassifier():
            windows = model.windows([pattern(70, 25, 3).numpy()])
            output = model(windows.cut(torch.tensor([0]), torch.zeros(1), 2.0))
    return {"config": asdict(model.config), "provenance": model.provenance, "output": sketch(output)}


def read(folder):
    motion, seen = Motion.load(folder / "motion.npz"), {}
    seen["motion"] = {name: sketch(value) for name, value in vars(motion).items()}
    seen["joints on its body"] = sketch(load_body().joints(motion))
    for name in DATASETS:
        rows = load_dataset(folder / name, split="all")
        seen[name] = {"terms": rows.info.license, "rows": [read_row(row) for row in rows]}
    seen["gaits"] = rows.features["gait"].names
    seen["models"] = {path.name: read_model(path, motion) for path in sorted((folder / "models").iterdir())}
    return json.loads(json.dumps(seen))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write(made := Path(temporary))
        (made / "seen.json").write_text(json.dumps(read(made)))
        with tarfile.open(Path(__file__).with_name(sys.argv[1]), "x:xz") as archive:
            archive.add(
                made, ".", filter=lambda member: member.replace(uname="", gname="", mtime=0, deep=False)
            )
