"""The demo: model walks go through the whole pipeline, and come back through the public loaders."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gait2vid.backends.render import RenderBackend
from gait2vid.body import load_body
from gait2vid.contact_sheet import contact_sheet
from gait2vid.generate import generate_dataset
from gait2vid.parametric import Walker
from synthgait_data import LABELS, load_dataset
from synthgait_data.cache import built_dataset_path
from synthgait_data.files import atomic_write
from synthgait_data.torch import loader

NAME = "synthgait-demo"
WALKERS = 5
TERMS = "Made by synthgait-data from its own gait model and body, with no recording of a person. MIT licence."


def run_demo(out: Path | None = None) -> None:
    folder = out or built_dataset_path(NAME)
    body, rng = load_body(), np.random.default_rng(0)
    walkers = {f"walker{number + 1}": Walker.draw(rng) for number in range(WALKERS)}
    with TemporaryDirectory(prefix="synthgait-") as scratch:
        for subject, walker in walkers.items():
            walker.motion(body).save(Path(scratch) / f"parametric_{subject}.npz")
        count = generate_dataset(
            [scratch],
            folder,
            backend=RenderBackend(),
            subject_pattern=r"(walker\d+)\.npz$",
            name=NAME,
            terms=TERMS,
        )
    print(f"Wrote {count} rendered videos of {WALKERS} model walkers to {folder}")

    source = str(out) if out else NAME
    splits = load_dataset(source)
    print(f"load_dataset({source!r}): " + ", ".join(f"{len(rows)} {name}" for name, rows in splits.items()))
    streamed = load_dataset(source, split="train", view="side", streaming=True)
    batch = next(iter(loader(streamed, batch_size=4)))
    print(f"Streamed side views: video {tuple(batch['video'].shape)}, labels {tuple(batch['labels'].shape)}")

    rows = sorted((row for split in splits.values() for row in split), key=lambda row: row["key"])
    print("Largest difference between a measured label and the model's own value:")
    for label in LABELS:
        worst = max(abs(row[label] - walkers[row["subject"]].labels[label]) for row in rows)
        print(f"  {label:20}{worst:.4f}")

    sheet = folder / "preview.png"
    if not sheet.exists():
        # One video of each walker, with the views in turn.
        picture = contact_sheet([rows[3 * number + number % 3] for number in range(WALKERS)], body)
        with atomic_write(sheet) as file:
            picture.save(file, "PNG")
    print(f"Contact sheet: {sheet}")
