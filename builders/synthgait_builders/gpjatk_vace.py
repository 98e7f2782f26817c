"""GPJATK's motions and cameras, filmed again by Gait2Vid under the keys of the real clips."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset

from gait2vid.backends import Backend
from gait2vid.backends.vace import VaceBackend
from gait2vid.camera import HEIGHT, WIDTH, Camera
from gait2vid.regenerate import regenerate_dataset
from synthgait_builders import gpjatk
from synthgait_builders.build import Built, Out, destination, remember
from synthgait_data import load_dataset, load_manifest
from synthgait_data.errors import SynthGaitError
from synthgait_data.shards.manifest import MANIFEST_NAME
from synthgait_data.shards.rows import Row

CARD = "gpjatk-vace"


def build_gpjatk_vace(
    source: str | Path | None = None, out: Out = None, *, backend: Backend | None = None, **options: Any
) -> Built:
    """The dataset is named after its backend, so only `vace` gives `gpjatk-vace`.

    Args:
        source: A built GPJATK, or its download, which is built first. By default `gpjatk`.
        **options: For `regenerate_dataset`: prompts, curation, seed, workers, ray and body_path.
    """
    backend = backend or VaceBackend()
    name = f"gpjatk-{backend.name}"
    target = destination(name, out, source)
    if not options.get("ray"):
        backend.check()
    rows = staged_rows(source, options.get("body_path"))
    count = regenerate_dataset(rows, target, backend=backend, name=name, card=CARD, keep_keys=True, **options)
    remember(name, target)
    made = set(load_dataset(target, split="all")["key"])
    return Built(
        name, target, count, {key: "no video of it could be made" for key in rows["key"] if key not in made}
    )


def staged_rows(source: str | Path | None = None, body_path: Path | None = None) -> Dataset:
    """The real rows, with cameras of the size that the diffusion model was trained on."""
    if source and not Path(source, MANIFEST_NAME).is_file():
        source = gpjatk.build_gpjatk(source, body_path=body_path).out
    if load_manifest(source or gpjatk.NAME).card != gpjatk.NAME:
        raise SynthGaitError(f"{source} is a dataset, but not one from `synthgait build gpjatk`.")
    return load_dataset(source or gpjatk.NAME, split="all").map(_fitted_camera, input_columns="camera")


def _fitted_camera(stored: dict[str, Any]) -> Row:
    """All of the real picture stays in view, about the same centre."""
    camera = Camera.from_json(stored)
    scale = min(WIDTH / camera.width, HEIGHT / camera.height)
    margins = (WIDTH - scale * camera.width) / 2, (HEIGHT - scale * camera.height) / 2
    intrinsics = np.array([[scale, 0, margins[0]], [0, scale, margins[1]], [0, 0, 1]]) @ camera.intrinsics
    fitted = replace(camera, intrinsics=intrinsics, width=WIDTH, height=HEIGHT)
    return {"camera": {**stored, **fitted.to_json(), "kappa1": 0.0}, "width": WIDTH, "height": HEIGHT}
