"""The commands that build datasets."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from gait2vid.commands.options import BodyFile, require_generation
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
