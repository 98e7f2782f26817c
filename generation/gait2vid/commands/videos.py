"""Commands that make videos, and that say how faithful they are."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gait2vid.commands import generation
from gait2vid.commands.generation import chosen_backend, chosen_curator, chosen_prompts, given
from gait2vid.commands.options import (
    AsJson,
    BodyFile,
    MarkerFile,
    Rate,
    SubjectPattern,
    Unit,
    read_options,
)
from gait2vid.extras import require_generation
from synthgait_data.commands import Index, Revision, Source, Split, View, Where, select_rows
from synthgait_data.errors import SynthGaitError


def generate(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="FILE_OR_DIR...",
            help="Recordings; or one dataset of skeletons, which --split, --where and --limit select from.",
        ),
    ],
    out: generation.Out = None,
    backend: generation.BackendName = "vace",
    prompt: generation.Prompt = None,
    prompts: generation.PromptFile = None,
    seed: generation.Seed = 0,
    size: generation.Size = None,
    workers: generation.Workers = None,
    ray: generation.Ray = None,
    dry_run: generation.DryRun = False,
    subject_pattern: SubjectPattern = None,
    split: Split = "all",
    where: Where = None,
    limit: generation.Limit = None,
    terms: Annotated[str | None, Option(help="The terms of use to state in the dataset.")] = None,
    body: BodyFile = None,
    markers: MarkerFile = None,
    unit: Unit = None,
    rate: Rate = None,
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
    """Turn motion capture into a labelled video dataset."""
    options = read_options(markers, unit, rate)
    from gait2vid.generate import generate_dataset, plan_dataset

    maker = chosen_backend(backend, model, steps, guidance, step_cache, offload, compile, device)
    texts = chosen_prompts(prompt, prompts)
    curator = chosen_curator(maker, curate, attempts, accept, pose_model)
    job = given(backend=maker, size=size, seed=seed, body_path=body, subject_pattern=subject_pattern)
    sources = _rows_or_files(inputs, split, where, limit)
    if dry_run:
        print(plan_dataset(sources, options=options, workers=None if ray else workers, **job))
        return
    run = given(prompts=texts, curation=curator, workers=workers, ray=ray)
    count = generate_dataset(sources, _required(out), options=options, terms=terms, **job, **run)
    print(f"{out}: {count} videos")


def regenerate(
    source: Source,
    out: generation.Out = None,
    split: Split = "all",
    view: View = None,
    where: Where = None,
    limit: generation.Limit = None,
    revision: Revision = None,
    index: Index = None,
    backend: generation.BackendName = "vace",
    prompt: generation.Prompt = None,
    prompts: generation.PromptFile = None,
    seed: generation.Seed = 0,
    new_cameras: Annotated[
        bool, Option("--new-cameras", help="Draw new cameras of the same views. It needs stored motion.")
    ] = False,
    size: generation.Size = None,
    workers: generation.Workers = None,
    ray: generation.Ray = None,
    dry_run: generation.DryRun = False,
    body: BodyFile = None,
    depth_model: Annotated[
        str | None, Option(help="For rows without motion: the Hub id or folder of a Depth Anything model.")
    ] = None,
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
    """Make new videos of a dataset's walks, with the same labels and splits."""
    require_generation()
    from gait2vid.regenerate import plan_regeneration, regenerate_dataset
    from gait2vid.video_depth import DepthEstimator

    maker = chosen_backend(backend, model, steps, guidance, step_cache, offload, compile, device)
    texts = chosen_prompts(prompt, prompts)
    curator = chosen_curator(maker, curate, attempts, accept, pose_model)
    if not dry_run:
        out = _required(out)
        if backend == "vace" and ray is None:
            maker.check()  # before a remote source is scanned
    rows = _first(select_rows(source, split, view, where, revision, index), limit)
    job = given(backend=maker, size=size, new_cameras=new_cameras)
    if dry_run:
        print(plan_regeneration(rows, **job))
        return
    run = given(prompts=texts, curation=curator, workers=workers, ray=ray)
    estimator = DepthEstimator(**given(model=depth_model))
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
    as_json: AsJson = False,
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


def _required(out: str | None) -> str:
    if not out:
        raise SynthGaitError("Say where to write with --out, or look at the plan with --dry-run.")
    return out
