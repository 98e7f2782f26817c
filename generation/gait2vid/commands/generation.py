"""Commands that make videos, and that say how faithful they are."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from gait2vid.commands.options import (
    BodyFile,
    MarkerFile,
    Rate,
    SubjectPattern,
    Unit,
    read_options,
    require_generation,
)
from synthgait_data.commands import Index, Revision, Source, Split, View, Where, select_rows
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


def generate(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="FILE_OR_DIR...",
            help="Recordings; or one dataset of skeletons, which --split, --where and --limit select from.",
        ),
    ],
    out: Out = None,
    backend: BackendName = "vace",
    prompt: Prompt = None,
    prompts: PromptFile = None,
    seed: Seed = 0,
    size: Size = None,
    workers: Workers = None,
    ray: Ray = None,
    dry_run: DryRun = False,
    subject_pattern: SubjectPattern = None,
    split: Split = "all",
    where: Where = None,
    limit: Limit = None,
    terms: Annotated[str | None, Option(help="The terms of use to state in the dataset.")] = None,
    body: BodyFile = None,
    markers: MarkerFile = None,
    unit: Unit = None,
    rate: Rate = None,
    model: Model = None,
    steps: Steps = None,
    guidance: Guidance = None,
    step_cache: StepCache = None,
    offload: Offload = None,
    compile: Compile = None,
    device: Device = None,
    curate: Curate = None,
    attempts: Attempts = None,
    accept: Accept = None,
    pose_model: PoseModel = None,
) -> None:
    """Turn motion capture into a labelled video dataset."""
    options = read_options(markers, unit, rate)
    from gait2vid.generate import generate_dataset, plan_dataset

    maker = chosen_backend(backend, model, steps, guidance, step_cache, offload, compile, device)
    texts, curator = (
        chosen_prompts(prompt, prompts),
        chosen_curator(maker, curate, attempts, accept, pose_model),
    )
    job = _given(backend=maker, size=size, seed=seed, body_path=body, subject_pattern=subject_pattern)
    sources = _rows_or_files(inputs, split, where, limit)
    if dry_run:
        print(plan_dataset(sources, options=options, workers=None if ray else workers, **job))
        return
    run = _given(prompts=texts, curation=curator, workers=workers, ray=ray)
    count = generate_dataset(sources, _required(out), options=options, terms=terms, **job, **run)
    print(f"{out}: {count} videos")


def regenerate(
    source: Source,
    out: Out = None,
    split: Split = "all",
    view: View = None,
    where: Where = None,
    limit: Limit = None,
    revision: Revision = None,
    index: Index = None,
    backend: BackendName = "vace",
    prompt: Prompt = None,
    prompts: PromptFile = None,
    seed: Seed = 0,
    new_cameras: Annotated[
        bool, Option("--new-cameras", help="Draw new cameras of the same views. It needs stored motion.")
    ] = False,
    size: Size = None,
    workers: Workers = None,
    ray: Ray = None,
    dry_run: DryRun = False,
    body: BodyFile = None,
    depth_model: Annotated[
        str | None, Option(help="For rows without motion: the Hub id or folder of a Depth Anything model.")
    ] = None,
    model: Model = None,
    steps: Steps = None,
    guidance: Guidance = None,
    step_cache: StepCache = None,
    offload: Offload = None,
    compile: Compile = None,
    device: Device = None,
    curate: Curate = None,
    attempts: Attempts = None,
    accept: Accept = None,
    pose_model: PoseModel = None,
) -> None:
    """Make new videos of a dataset's walks, with the same labels and splits."""
    require_generation()
    from gait2vid.regenerate import plan_regeneration, regenerate_dataset
    from gait2vid.video_depth import DepthEstimator

    maker = chosen_backend(backend, model, steps, guidance, step_cache, offload, compile, device)
    texts, curator = (
        chosen_prompts(prompt, prompts),
        chosen_curator(maker, curate, attempts, accept, pose_model),
    )
    if not dry_run:
        out = _required(out)
        if backend == "vace" and ray is None:
            maker.check()  # before a remote source is scanned
    rows = _first(select_rows(source, split, view, where, revision, index), limit)
    job = _given(backend=maker, size=size, new_cameras=new_cameras)
    if dry_run:
        print(plan_regeneration(rows, **job))
        return
    run = _given(prompts=texts, curation=curator, workers=workers, ray=ray)
    estimator = DepthEstimator(**_given(model=depth_model))
    count = regenerate_dataset(
        rows, _required(out), seed=seed, body_path=body, depth_estimator=estimator, **job, **run
    )
    print(f"{out}: {count} videos")


def fidelity(
    source: Source,
    split: Split = "all",
    view: View = None,
    where: Where = None,
    pose_model: Annotated[
        str | None, Option(help="Measure with this ViTPose model, even where scores are stored.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how closely a dataset's videos follow their motion, with 95 % intervals over walks."""
    require_generation()
    from gait2vid.curation import VitPose
    from gait2vid.curation.report import fidelity_report, format_report

    rows = select_rows(source, split, view, where, None, None)
    report = fidelity_report(rows, VitPose(pose_model) if pose_model else None)
    print(
        json.dumps({name: mean._asdict() for name, mean in report.items()})
        if as_json
        else format_report(report)
    )


def _rows_or_files(inputs: list[str], split: str, where: Where, limit: int | None) -> Any:
    from synthgait_data.known import known_datasets
    from synthgait_data.shards.manifest import MANIFEST_NAME

    first = inputs[0]
    by_name = not Path(first).exists() and ("://" in first or first.lower() in known_datasets())
    if len(inputs) == 1 and (by_name or Path(first, MANIFEST_NAME).is_file()):
        return _first(select_rows(first, split, None, where, None, None), limit)
    if split != "all" or where or limit:
        raise SynthGaitError(
            "--split, --where and --limit select from a dataset of skeletons, not from files."
        )
    return inputs


def _first(rows: Any, limit: int | None) -> Any:
    return rows.take(min(limit or len(rows), len(rows)))


def _given(**options: Any) -> dict[str, Any]:
    """The options that were set. The others keep the defaults of whatever they are passed to."""
    return {name: value for name, value in options.items() if value is not None}


def _required(out: str | None) -> str:
    if not out:
        raise SynthGaitError("Say where to write with --out, or look at the plan with --dry-run.")
    return out


def chosen_backend(name: str, *vace_values: Any) -> "Backend":
    from gait2vid.backends.depth import DepthBackend
    from gait2vid.backends.render import RenderBackend
    from gait2vid.backends.vace import VaceBackend

    names = ("model", "steps", "guidance", "step_cache", "offload", "compile", "device")
    settings = _given(**dict(zip(names, vace_values, strict=True)))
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
        return Curator(
            VitPose(**_given(model=model)), Limits.parse(accept or []), **_given(attempts=attempts)
        )
    if attempts is not None or accept or model:
        raise SynthGaitError("--attempts, --accept and --pose-model need curation. Add --curate.")
    return False
