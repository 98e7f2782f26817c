"""The options that commands which read motion capture share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gait2vid.extras import require_generation

if TYPE_CHECKING:
    from gait2vid.mocap.standardize import ReadOptions

Inputs = Annotated[
    list[Path],
    typer.Argument(metavar="FILE_OR_DIR...", help="C3D, BVH, TRC, AMASS-style npz or Warmerdam recordings."),
]
BodyFile = Annotated[
    Path | None, typer.Option("--body", help="Your SMPL model (.pkl or .npz), in place of the built-in body.")
]
MarkerFile = Annotated[
    Path | None, typer.Option("--markers", help="A CSV table from your marker names to landmarks.")
]
Unit = Annotated[
    Literal["m", "cm", "mm", "adult"] | None,
    typer.Option(
        "--unit",
        case_sensitive=False,
        help="Length unit, where a file lacks it or has it wrong. `adult` is for skeletons of no usual size.",
    ),
]
SubjectPattern = Annotated[
    str | None, typer.Option(help="A regular expression that finds the subject in each file's path.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Rate = Annotated[float | None, typer.Option("--rate", help="Frames a second, likewise.")]


def read_options(markers: Path | None, unit: str | None, rate: float | None) -> "ReadOptions":
    require_generation()
    from gait2vid.mocap.marker_table import read_marker_table
    from gait2vid.mocap.standardize import ReadOptions

    return ReadOptions(read_marker_table(markers) if markers else None, unit, rate)
