"""The commands of PGcGAN: its two trainers, `sample` and `structure`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from synthgait_baselines.commands.options import Seed
from synthgait_baselines.commands.training import Out, TrainSplit, train
from synthgait_baselines.extras import require_baselines
from synthgait_data.commands import Where, select_rows

Data = Annotated[
    str, Option(help="Kinect skeletons with gaits: a name, a folder, a URL or a Hub repository.")
]
Epochs = Annotated[int | None, Option(help="Each is 250 updates.")]
Model = Annotated[str, Argument(help="A folder from `synthgait train pgcgan`.")]
Preset = Literal["default", "paper"]
SOURCE = "pathological-gait"


@train.command()
def pgcgan(
    out: Out,
    data: Data = SOURCE,
    preset: Annotated[Preset, Option(help="Ours, which draws gait cycles, or the paper's GAN.")] = "default",
    split: TrainSplit = "train",
    where: Where = None,
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Train a generator of pathological gait."""
    require_baselines()
    from synthgait_baselines.pathology.generator_training import train_pgcgan

    rows = select_rows(data, split, None, where, None, None)
    result = train_pgcgan(rows, out, preset=preset, epochs=epochs, seed=seed)
    print(f"{out}: the {preset} preset, after {result['steps']:,} updates on {len(rows):,} sequences")


@train.command()
def classifier(
    out: Out,
    data: Data = SOURCE,
    protocol: Annotated[
        Literal["loso", "random"],
        Option(help="Leave one subject out; or fifths of the sequences, which leaks and flatters."),
    ] = "loso",
    model: Annotated[
        Literal["default", "gru", "lstm", "cnn"], Option(help="Ours or the paper's.")
    ] = "default",
    train_on: Annotated[
        Literal["real", "synthetic", "both"], Option(help="Each fold trains a generator of its own.")
    ] = "real",
    generator: Annotated[Preset, Option(help="The preset of those generators.")] = "default",
    train_subjects: Annotated[int | None, Option(help="Train each fold on only so many people.")] = None,
    where: Where = None,
    epochs: Annotated[int, Option(help="Each is 250 updates.")] = 2,
    generator_epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Train a classifier of pathological gait, and score it on people that it has not seen."""
    require_baselines()
    from synthgait_baselines.evaluation.tables import Table, as_text
    from synthgait_baselines.pathology.classification import train_classifier
    from synthgait_baselines.pathology.classifier_training import Recipe

    recipe = Recipe(model, train_on, generator, epochs, generator_epochs, seed)
    rows = select_rows(data, "all", None, where, None, None)
    results = train_classifier(rows, out, protocol=protocol, recipe=recipe, train_subjects=train_subjects)
    accuracies = [*results["by_subject"].items(), ("all", results["accuracy"])]
    confusion = [[gait, *map(str, counts.values())] for gait, counts in results["confusion"].items()]
    tables = [
        Table(f"Accuracy (%), {protocol}", rows=[[name, f"{value:.2f}"] for name, value in accuracies]),
        Table("Each gait, and what it was taken for", ["", *results["confusion"]], confusion),
    ]
    print(as_text(tables))


def sample(
    model: Model,
    out: Annotated[Path, Option(help="A new or empty folder, or one to resume.")],
    count: Annotated[int, Option(help="Sequences of each gait.")] = 100,
    gait: Annotated[list[str] | None, Option(help="By default all. May be repeated.")] = None,
    frames: Annotated[int | None, Option(help="At 30 fps. By default 120, or 60 for the paper's.")] = None,
    seed: Seed = 0,
) -> None:
    """Draw synthetic skeleton sequences, as a dataset with a page of animations."""
    require_baselines()
    from synthgait_baselines.pathology.generator import PGcGAN
    from synthgait_baselines.pathology.sampling import sample_dataset
    from synthgait_data import load_dataset
    from synthgait_data.preview.page import save_preview

    total = sample_dataset(
        PGcGAN.from_pretrained(model), out, count=count, gaits=gait, frames=frames, seed=seed
    )
    if not (page := out / "animations.html").exists():
        save_preview(load_dataset(out, split="all"), page)
    print(f"{out}: {total:,} synthetic sequences. Watch some in {page}")


def structure(
    model: Model,
    out: Annotated[Path, Option(help="A new or empty folder, for the report.")],
    data: Data = SOURCE,
    seed: Seed = 0,
) -> None:
    """Compare a generator's sequences with real ones, from its training people and from others."""
    require_baselines()
    from synthgait_baselines.evaluation.tables import as_text
    from synthgait_baselines.pathology.generator import PGcGAN
    from synthgait_baselines.pathology.report import structural_report, structure_table

    generator, rows = PGcGAN.from_pretrained(model), select_rows(data, "all", None, None, None, None)
    print(as_text([structure_table(structural_report(generator, rows, out, seed=seed))]))
    print(f"The plots are in {out / 'report.html'}")
