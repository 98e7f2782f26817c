"""The `evaluate` command, and the `pd4t` group."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import synthgait_data
from gait2vid.commands.options import BodyFile
from synthgait_baselines.commands.options import (
    AsJson,
    Data,
    Device,
    NumberFormat,
    Seed,
    Up,
    Workers,
)
from synthgait_baselines.extras import require_baselines
from synthgait_data.commands import Split, View, Where, select_rows

pd4t = Typer(name="pd4t", help="Relate a model to clinical gait scores.", no_args_is_help=True)

METHOD_HELP = "A checkpoint, a table of predictions, or a folder of SMPL files."
Draws = Annotated[int, Option(help="Of the bootstrap over participants.")]
Score = Annotated[str, Option(help="The column that holds the clinical score.")]


def evaluate(
    methods: Annotated[list[str], Argument(metavar="METHOD...", help=f"{METHOD_HELP} Several are compared.")],
    data: Data = "gpjatk",
    split: Annotated[str | None, Option(help="By default test, or else validation, or else all.")] = None,
    view: View = None,
    where: Where = None,
    generated: Annotated[str | None, Option(help="A regeneration of the data, such as gpjatk-vace.")] = None,
    generated_estimates: Annotated[
        list[str] | None,
        Option(help="For each table or folder, in order, its like for the generated videos."),
    ] = None,
    beside: Annotated[
        str | None, Option(help="Show this dataset's training labels beside the data's.")
    ] = None,
    occlusion: Annotated[bool, Option("--occlusion", help="Also run the occlusion tests.")] = False,
    adapter: Annotated[str | None, Option(help="Also score SMPL files after this adapter.")] = None,
    body: BodyFile = None,
    up: Up = "auto",
    pose_model: Annotated[str | None, Option(help="Where STT's pose model is, if it has moved.")] = None,
    draws: Draws = 10_000,
    seed: Seed = 0,
    device: Device = None,
    precision: NumberFormat = "auto",
    workers: Workers = 0,
    compile: Annotated[bool, Option("--compile", help="On a GPU: slower to start, and then faster.")] = False,
    out: Annotated[
        Path | None, Option(help="A new folder for the HTML report, JSON and predictions.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score methods by the paper's protocol, with ICC and Bland–Altman."""
    require_baselines()
    from synthgait_baselines.evaluation import benchmark
    from synthgait_baselines.evaluation.methods import MethodOptions
    from synthgait_baselines.evaluation.report import REPORT_FILES
    from synthgait_baselines.outputs import check_folder

    if out:
        check_folder(out, *REPORT_FILES)
    evaluation = benchmark.evaluate(
        methods,
        select_rows(data, split or _first_split(data, "test", "validation"), view, where, None, None),
        generated=synthgait_data.load_dataset(generated, split="all") if generated else None,
        beside=synthgait_data.load_dataset(beside, split=_first_split(beside, "train")) if beside else None,
        generated_estimates=generated_estimates or (),
        occlusion=occlusion,
        draws=draws,
        seed=seed,
        options=MethodOptions(device, precision, workers, pose_model, body, up, adapter, compile),
    )
    print(evaluation.to_json() if as_json else evaluation)
    if out:
        evaluation.save(out)


@pd4t.command()
def classify(
    encoder: Annotated[str, Argument(help="A GaitXFormer checkpoint.")],
    vjepa2: Annotated[bool, Option("--vjepa2", help="ENCODER is V-JEPA 2's own weights instead.")] = False,
    data: Data = "pd4t",
    split: Split = "all",
    where: Where = None,
    score: Score = "score",
    draws: Draws = 10_000,
    seed: Seed = 0,
    device: Device = None,
    precision: NumberFormat = "auto",
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Classify the score from a frozen encoder, leaving one subject out."""
    require_baselines()
    from synthgait_baselines.clinical.severity import classify_severity, severity_tables

    rows = select_rows(data, split, None, where, None, None)
    result = classify_severity(
        encoder,
        rows,
        vjepa2=vjepa2,
        score=score,
        device=device,
        precision=precision,
        workers=workers,
        draws=draws,
        seed=seed,
    )
    _print(result, severity_tables(result), as_json)


@pd4t.command()
def anchors(
    method: Annotated[str, Argument(help=METHOD_HELP)],
    data: Data = "pd4t",
    split: Split = "all",
    where: Where = None,
    score: Score = "score",
    draws: Draws = 10_000,
    seed: Seed = 0,
    device: Device = None,
    precision: NumberFormat = "auto",
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Test whether estimated gait follows the score, between participants and within each."""
    require_baselines()
    from synthgait_baselines.clinical.anchors import anchor_tables, clinical_anchors
    from synthgait_baselines.evaluation.methods import MethodOptions

    rows, options = (
        select_rows(data, split, None, where, None, None),
        MethodOptions(device, precision, workers),
    )
    result = clinical_anchors(method, rows, score=score, draws=draws, seed=seed, options=options)
    _print(result, anchor_tables(result), as_json)


def _first_split(source: str, *wanted: str) -> str:
    splits = synthgait_data.load_manifest(source).splits
    return next((name for name in wanted if name in splits), "all")


def _print(result: dict[str, Any], tables: list[Any], as_json: bool) -> None:
    from synthgait_baselines.evaluation.tables import as_text

    print(json.dumps(result, default=asdict, indent=2) if as_json else as_text(tables))
