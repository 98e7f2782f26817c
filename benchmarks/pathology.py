"""Every figure of docs/pgcgan.md that leaves one subject out. It resumes, and prints a line for each run.

python benchmarks/pathology.py OUT [--data pathological-gait]
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

from synthgait_baselines.pathology.classification import train_classifier
from synthgait_baselines.pathology.classifier_training import Recipe, generator_of
from synthgait_baselines.pathology.sequences import Walks
from synthgait_baselines.pathology.structure import compare, groups_of
from synthgait_data import load_dataset
from synthgait_data.splits import subject_folds

PAPERS = ("gru", "lstm", "cnn")
SOURCES = ("real", "synthetic", "both")
# The classifier, what it learns from, the generator, the protocol, and the number of training subjects.
RUNS = [
    *product(["gru", "default", "cnn", "lstm"], SOURCES, ["default"], ["loso"], [None]),
    *product(["gru", "default"], ["real", "both"], ["default"], ["loso"], [3]),
    *product(PAPERS, SOURCES[1:], ["paper"], ["loso"], [None]),
    *product(["gru", "default"], ["real"], ["default"], ["random"], [None]),
]


def print_structure(walks: Walks, preset: str) -> None:
    """The structural report's measures, averaged over the folds."""
    recipe = Recipe(train_on="both", generator=preset)
    folds = [
        pd.DataFrame(compare(groups_of(generator_of(walks.select(train), recipe), walks)))
        for _, train, _ in subject_folds(walks.subjects)
    ]
    print(preset, (sum(folds) / len(folds)).round(3), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", default="pathological-gait")
    options = parser.parse_args()
    walks, on_real = Walks.read(load_dataset(options.data, split="all")), {}
    for run in RUNS:
        design, source, generator, protocol, subjects = run
        name, start = "-".join(map(str, run)), time.process_time()
        recipe = Recipe(design, source, generator)
        results = train_classifier(
            walks, options.out / name, protocol=protocol, recipe=recipe, train_subjects=subjects
        )
        each = np.array(list(results["by_subject"].values()))
        line = f"{name}: {results['accuracy']:.2f} %"
        line += f" (first five {each[:5].mean():.2f}, others {each[5:].mean():.2f})"
        if source == "real":
            on_real[design, protocol, subjects] = each
        elif source == "both" and (gains := each - on_real[design, protocol, subjects]).any():
            low, high = bootstrap([gains], np.mean, method="percentile", rng=0).confidence_interval
            line += f", gain {gains.mean():+.2f} [{low:+.2f}, {high:+.2f}]"
        print(f"{line}, {time.process_time() - start:.0f} CPU s", flush=True)
    for preset in ("default", "paper"):
        print_structure(walks, preset)


if __name__ == "__main__":
    main()
