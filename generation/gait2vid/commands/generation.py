"""The options of every command that makes videos, and the objects that they choose."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from synthgait_data.errors import SynthGaitError

if TYPE_CHECKING:
    from gait2vid.backends import Backend
    from gait2vid.curation import Curator
    from gait2vid.prompts import Prompts

Out = Annotated[
    str | None, Option(help="A new or empty folder, or an fsspec URL. An interrupted run in it is resumed.")
]
BackendName = Annotated[
    Literal["vace", "render", "depth"],
    Option(
        help="vace: diffusion, on a GPU. render: shaded, on the CPU. "
        "depth: export the conditioning videos, for other tools."
    ),
]
Prompt = Annotated[str | None, Option(help="One prompt for every video, in place of the built-in bank.")]
PromptFile = Annotated[
    Path | None,
    Option("--prompts", help="A text file with one prompt a line, or a CSV with a `prompt` column."),
]
Seed = Annotated[int, Option(min=0, help="Decides everything that is drawn at random.")]
Size = Annotated[tuple[int, int] | None, Option(metavar="WIDTH HEIGHT", help="By default 832 480.")]
Workers = Annotated[
    int | None, Option(min=1, help="Processes, each with its own GPU for vace. By default 1, or all on Ray.")
]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto.")]
Limit = Annotated[int | None, Option(min=1, help="Only the first so many rows.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan, disk and GPU-hours, and make nothing.")]
Model = Annotated[str | None, Option(help="vace: 14b (the default), 1.3b, a Hub id or a folder.")]
Steps = Annotated[int | None, Option(help="vace: denoising steps, by default 50.")]
Guidance = Annotated[float | None, Option(help="vace: by default 5. At 1, a step costs half.")]
StepCache = Annotated[float | None, Option(help="vace: TeaCache's threshold, by default 0.3. 0 is off.")]
Offload = Annotated[
    Literal["auto", "none", "model", "blocks"] | None,
    Option(help="vace: what waits in main memory. By default, as little as fits."),
]
Compile = Annotated[bool | None, Option("--compile", help="vace: compile the transformer's blocks.")]
Device = Annotated[Literal["cuda", "cpu"] | None, Option(help="vace: cpu is only for trying a tiny model.")]
Curate = Annotated[
    bool | None, Option(help="Check each video's pose and camera, and retry. By default on for vace only.")
]
Attempts = Annotated[int | None, Option(help="Curation: candidates for each video, by default 3.")]
Accept = Annotated[
    list[str] | None,
    Option(metavar="SCORE=LIMIT", help="Curation: another limit, such as pose_error=9. May be repeated."),
]
PoseModel = Annotated[str | None, Option(help="Curation: the Hub id or folder of a ViTPose model.")]


def given(**options: Any) -> dict[str, Any]:
    """The options that were set. The others keep the defaults of whatever they are passed to."""
    return {name: value for name, value in options.items() if value is not None}


def chosen_backend(name: str, *vace_values: Any) -> "Backend":
    from gait2vid.backends.depth import DepthBackend
    from gait2vid.backends.render import RenderBackend
    from gait2vid.backends.vace import VaceBackend

    names = ("model", "steps", "guidance", "step_cache", "offload", "compile", "device")
    settings = given(**dict(zip(names, vace_values, strict=True)))
    if name == "vace":
        return VaceBackend(**settings)
    if settings:
        raise SynthGaitError(
            f"--{next(iter(settings)).replace('_', '-')} is for the vace backend, not {name}."
        )
    return RenderBackend() if name == "render" else DepthBackend()


def chosen_prompts(text: str | None, path: Path | None) -> "Prompts":
    from gait2vid.prompts import Prompts

    if text is not None and path is not None:
        raise SynthGaitError("Give --prompt or --prompts, not both.")
    return Prompts.from_file(path) if path else Prompts.given(text)


def chosen_curator(
    backend: "Backend", curate: bool | None, attempts: int | None, accept: list[str] | None, model: str | None
) -> "Curator | bool":
    from gait2vid.curation import Curator, Limits, VitPose
    from gait2vid.production import choose_curator

    if choose_curator(curate, backend):
        return Curator(VitPose(**given(model=model)), Limits.parse(accept or []), **given(attempts=attempts))
    if attempts is not None or accept or model:
        raise SynthGaitError("--attempts, --accept and --pose-model need curation. Add --curate.")
    return False
