"""Commands that make videos."""

from typing import Annotated, Literal

import typer

from gait2vid.commands.options import BodyFile, Inputs, MarkerFile, Rate, Unit, read_options


def generate(
    inputs: Inputs,
    out: Annotated[str, typer.Option(help="A new or empty folder. An interrupted run in it is resumed.")],
    backend: Annotated[
        Literal["vace", "render"], typer.Option(help="vace: diffusion, on a GPU. render: shaded, on the CPU.")
    ] = "vace",
    seed: Annotated[int, typer.Option(min=0, help="Decides splits, cameras, prompts and looks.")] = 0,
    workers: Annotated[int, typer.Option(min=1, help="Local processes.")] = 1,
    subject_pattern: Annotated[
        str | None, typer.Option(help="A regular expression that finds the subject in each file's path.")
    ] = None,
    body: BodyFile = None,
    markers: MarkerFile = None,
    unit: Unit = None,
    rate: Rate = None,
) -> None:
    """Turn motion capture into a labelled video dataset."""
    options = read_options(markers, unit, rate)
    from gait2vid.backends.render import RenderBackend
    from gait2vid.backends.vace import VaceBackend
    from gait2vid.generate import generate_dataset

    count = generate_dataset(
        inputs,
        out,
        backend=RenderBackend() if backend == "render" else VaceBackend(),
        seed=seed,
        workers=workers,
        body_path=body,
        options=options,
        subject_pattern=subject_pattern,
    )
    print(f"{out}: {count} videos")
