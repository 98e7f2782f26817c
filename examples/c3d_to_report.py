"""From a folder of C3D files to a dataset with its card, a trained model, and a report. It needs no GPU.

python examples/c3d_to_report.py recordings study --subject-pattern 'patient-([0-9]+)'
"""

from pathlib import Path

import typer

from gait2vid.backends.render import RenderBackend
from gait2vid.generate import generate_dataset
from synthgait_baselines import evaluate
from synthgait_baselines.gaitxformer.training import train_gaitxformer
from synthgait_data import load_dataset


def main(
    recordings: Path,
    out: Path,
    subject_pattern: str | None = None,
    size: tuple[int, int] = (416, 240),
    preset: str = "small",
) -> None:
    # Fits and labels each walk, films it from three views, and holds out a fifth of the subjects.
    generate_dataset(
        recordings, out / "walks", backend=RenderBackend(), size=size, subject_pattern=subject_pattern
    )
    walks = load_dataset(out / "walks")

    train_gaitxformer(walks["train"], walks["validation"], out / "model", preset=preset)

    evaluation = evaluate(out / "model", walks["validation"])
    evaluation.save(out / "report")
    print(evaluation)
    for page in ("walks/README.md", "model/README.md", "report/report.html"):
        print("Wrote", out / page)


if __name__ == "__main__":
    typer.run(main)
