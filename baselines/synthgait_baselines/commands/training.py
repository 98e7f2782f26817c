"""The `train` commands."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Option, Typer

from gait2vid.commands.options import BodyFile
from synthgait_baselines.commands.options import Data, Seed, Up, Workers
from synthgait_baselines.extras import require_baselines
from synthgait_data.commands import View, Where, select_rows

train = Typer(name="train", help="Train a baseline. The same command resumes it.", no_args_is_help=True)

T = TypeVar("T")
Out = Annotated[Path, Option(help="A new or empty folder, or a run to resume.")]
TrainSplit = Annotated[str, Option("--split", help="The rows to learn from, such as 'train[:10%]'.")]
ValidationSplit = Annotated[str, Option("--validation", help="The rows to validate on, or none.")]
Epochs = Annotated[int | None, Option(help="Passes over the data.")]
BatchSize = Annotated[int | None, Option(help="Samples in one update, over all processes.")]
LearningRate = Annotated[float | None, Option(help="The optimiser's highest.")]
Precision = Annotated[Literal["auto", "no", "bf16", "fp16"], Option(help="Mixed precision.")]
Cpu = Annotated[bool, Option("--cpu", help="Leave a GPU unused.")]
SaveEvery = Annotated[int, Option(help="Updates between saved states, besides each epoch's end.")]


@train.command()
def gaitxformer(
    out: Out,
    data: Data = "synthgait-19k",
    preset: Annotated[
        str,
        Option(
            help="paper; an ablation: decoder-average, decoder-transformer, frozen, lora-16, lora-32, "
            "lora-64, frames-16, frames-64, data-25, data-50, data-75; small, for a CPU; or smoke, "
            "which takes seconds."
        ),
    ] = "paper",
    split: TrainSplit = "train",
    validation: ValidationSplit = "validation",
    view: View = None,
    where: Where = None,
    encoder: Annotated[
        str | None, Option(help="Other V-JEPA 2 weights: a folder or a Hub repository.")
    ] = None,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    signal_weight: Annotated[
        float | None, Option(help="Of the small preset's loss on stored motion.")
    ] = None,
    seed: Seed = 0,
    precision: Precision = "auto",
    accumulation: Annotated[int, Option(help="Batches that each update is split into, to save memory.")] = 1,
    checkpoint_activations: Annotated[
        bool, Option("--checkpoint-activations", help="Recompute activations, to save memory.")
    ] = False,
    fsdp: Annotated[bool, Option("--fsdp", help="Shard the model among the processes.")] = False,
    compile: Annotated[bool | None, Option(help="Use torch.compile. By default on a GPU only.")] = None,
    cpu: Cpu = False,
    workers: Workers = 0,
    save_every: SaveEvery = 1000,
) -> None:
    """Train GaitXFormer on video. For several processes, start it with torchrun or accelerate launch."""
    require_baselines()
    from synthgait_baselines.gaitxformer.presets import find_preset
    from synthgait_baselines.gaitxformer.training import train_gaitxformer
    from synthgait_baselines.training.settings import Machine

    chosen = find_preset(preset)
    schedule = _given(
        chosen.schedule, epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, seed=seed
    )
    chosen = _given(chosen, schedule=schedule, encoder=encoder, signal_weight=signal_weight)
    machine = Machine(
        cpu, precision, accumulation, fsdp, checkpoint_activations, compile, workers, save_every
    )
    rows = _splits(data, split, validation, view, where)
    _report(train_gaitxformer(*rows, out, preset=chosen, machine=machine), out)


@train.command()
def stt(
    out: Out,
    data: Data = "synthgait-19k",
    pose_model: Annotated[
        str | None, Option(help="A ViTPose folder or repository, whose estimates replace the stored joints.")
    ] = None,
    split: TrainSplit = "train",
    validation: ValidationSplit = "validation",
    view: View = None,
    where: Where = None,
    epochs: Epochs = None,
    patience: Annotated[int | None, Option(help="Epochs without progress before it stops.")] = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    seed: Seed = 0,
    precision: Precision = "auto",
    cpu: Cpu = False,
    save_every: SaveEvery = 1000,
) -> None:
    """Train STT's six regressors on 2D joints."""
    require_baselines()
    from synthgait_baselines.stt.training import SCHEDULE, train_stt
    from synthgait_baselines.training.settings import Machine

    schedule = _given(
        SCHEDULE,
        epochs=epochs,
        patience=patience,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
    )
    machine = Machine(cpu, precision, save_every=save_every)
    rows = _splits(data, split, validation, view, where)
    _report(train_stt(*rows, out, pose_model=pose_model, schedule=schedule, machine=machine), out)


@train.command()
def adapter(
    out: Out,
    data: Annotated[str, Option(help="A dataset that stores its motion.")],
    estimates: Annotated[Path, Option(help="A mesh-recovery method's output: KEY.npz for each video.")],
    split: TrainSplit = "train",
    validation: ValidationSplit = "validation",
    view: View = None,
    where: Where = None,
    body: BodyFile = None,
    up: Up = "auto",
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    seed: Seed = 0,
    cpu: Cpu = False,
    save_every: SaveEvery = 1000,
) -> None:
    """Train a network that refines a mesh-recovery method's SMPL output."""
    require_baselines()
    from synthgait_baselines.adapter.training import SCHEDULE, train_adapter
    from synthgait_baselines.evaluation.meshes import MeshFolder
    from synthgait_baselines.training.settings import Machine

    schedule = _given(SCHEDULE, epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, seed=seed)
    machine = Machine(cpu, "no", save_every=save_every)
    folder = MeshFolder(estimates, body, up)
    rows = _splits(data, split, validation, view, where)
    _report(train_adapter(*rows, out, estimates=folder, schedule=schedule, machine=machine), out)


def _given(settings: T, **options: Any) -> T:
    return replace(settings, **{name: value for name, value in options.items() if value is not None})  # type: ignore[type-var]


def _splits(data: str, split: str, validation: str, view: View, where: Where) -> tuple[Any, Any]:
    rows = select_rows(data, split, view, where, None, None)
    return rows, None if validation == "none" else select_rows(data, validation, view, where, None, None)


def _report(result: dict[str, Any], out: Path) -> None:
    from accelerate import PartialState

    if PartialState().is_main_process:
        print(json.dumps({"model": str(out), **result}, indent=2))
    PartialState().destroy_process_group()
