"""The commands that build datasets."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from gait2vid.commands import generation
from gait2vid.commands.options import BodyFile
from gait2vid.extras import require_generation
from synthgait_data.errors import require_extra

build = Typer(name="build", help="Turn a download, or your own videos, into a dataset.", no_args_is_help=True)

Raw = Annotated[Path, Argument(help="The download: a folder, or a ZIP or tar archive. It is only read.")]
Out = Annotated[
    str | None,
    Option(
        help="A new or empty folder, or one to resume; by default in the cache. It then loads by its name."
    ),
]
Workers = Annotated[int | None, Option(min=1, help="Inputs at a time; by default one a core, up to eight.")]


@build.command("pathological-gait")
def pathological_gait(
    raw: Annotated[Path | None, Argument(help="A copy of the repository. By default it is fetched.")] = None,
    out: Out = None,
    workers: Workers = None,
) -> None:
    """Kinect skeletons of six acted gaits."""
    from synthgait_builders.pathological_gait import build_pathological_gait

    print(build_pathological_gait(raw, out, workers=workers))


@build.command()
def gpjatk(raw: Raw, out: Out = None, workers: Workers = None, body: BodyFile = None) -> None:
    """The benchmark: real video, labelled from its motion capture."""
    require_generation()
    from synthgait_builders.gpjatk import build_gpjatk

    print(build_gpjatk(raw, out, workers=workers or min(8, os.cpu_count() or 1), body_path=body))


@build.command("gpjatk-vace")
def gpjatk_vace(
    raw: Annotated[
        Path | None, Argument(help="A built GPJATK, or its download. By default the one that was built last.")
    ] = None,
    out: Out = None,
    backend: generation.BackendName = "vace",
    prompt: generation.Prompt = None,
    prompts: generation.PromptFile = None,
    seed: generation.Seed = 0,
    workers: generation.Workers = None,
    ray: generation.Ray = None,
    dry_run: generation.DryRun = False,
    body: BodyFile = None,
    model: generation.Model = None,
    steps: generation.Steps = None,
    guidance: generation.Guidance = None,
    step_cache: generation.StepCache = None,
    offload: generation.Offload = None,
    compile: generation.Compile = None,
    device: generation.Device = None,
    curate: generation.Curate = None,
    attempts: generation.Attempts = None,
    accept: generation.Accept = None,
    pose_model: generation.PoseModel = None,
) -> None:
    """GPJATK's motions and cameras, filmed again. Another backend gives another name."""
    require_generation()
    from gait2vid.regenerate import plan_regeneration
    from synthgait_builders.gpjatk_vace import build_gpjatk_vace, staged_rows

    maker = generation.chosen_backend(backend, model, steps, guidance, step_cache, offload, compile, device)
    texts = generation.chosen_prompts(prompt, prompts)
    curator = generation.chosen_curator(maker, curate, attempts, accept, pose_model)
    if dry_run:
        print(plan_regeneration(staged_rows(raw, body), backend=maker))
        return
    run = {"prompts": texts, "curation": curator, "seed": seed, "workers": workers, "ray": ray}
    print(build_gpjatk_vace(raw, out, backend=maker, body_path=body, **run))


@build.command()
def pd4t(
    raw: Raw,
    out: Out = None,
    workers: Workers = None,
    device: Annotated[str, Option(help="Where the person detector runs, such as cuda.")] = "cpu",
) -> None:
    """Parkinson's gait trials with their scores, cut into straight-walking clips."""
    require_extra("torch", "torch", "transformers")
    from synthgait_builders.pd4t import build_pd4t
    from synthgait_data.video import Detr

    print(build_pd4t(raw, out, detector=Detr(device), workers=workers))


@build.command()
def videos(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder or archive of clips. It is only read.")],
    out: Out = None,
    labels: Annotated[Path | None, Option(help="A CSV or XLSX table with a row for each video.")] = None,
    name: Annotated[str | None, Option(help="What it loads by; by default its folder's name.")] = None,
    terms: Annotated[
        str | None, Option(help="Terms of use. With 'no redistribution', push refuses it.")
    ] = None,
    workers: Workers = None,
) -> None:
    """Your own clips and spreadsheet."""
    from synthgait_builders.videos import build_videos

    print(build_videos(folder, out, labels=labels, name=name, terms=terms, workers=workers))


COMMANDS = [build]
