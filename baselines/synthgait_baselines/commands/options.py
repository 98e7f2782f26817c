"""The options that several of these commands share."""

from typing import Annotated, Literal

from typer import Option

Data = Annotated[str, Option(help="A name such as synthgait-19k, a folder, a URL or a Hub repository.")]
Device = Annotated[str | None, Option(help="Such as cpu or cuda:1. By default a GPU, if there is one.")]
Workers = Annotated[int, Option(help="Processes that decode video.")]
Seed = Annotated[int, Option(help="Fixes everything that is random.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
NumberFormat = Annotated[
    Literal["auto", "float32", "bfloat16"],
    Option("--precision", help="auto is bfloat16 where the hardware has it."),
]
Up = Annotated[
    Literal["auto", "z", "y", "-y"],
    Option(help="The up axis of the SMPL files. auto takes it from each walk's direction and hips."),
]
