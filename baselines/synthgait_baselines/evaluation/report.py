"""An evaluation's folder: one page that needs no other file, the JSON, and each method's predictions."""

import os
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader

from synthgait_baselines.evaluation import plots
from synthgait_baselines.evaluation.predictions import as_csv
from synthgait_baselines.evaluation.tables import benchmark_tables
from synthgait_baselines.outputs import write_folder

if TYPE_CHECKING:
    from synthgait_baselines.evaluation.benchmark import Evaluation

REPORT_FILES = ("results.json", "predictions-*.csv", "report.html")


def render(template: str, **values: object) -> str:
    environment = Environment(loader=PackageLoader("synthgait_baselines"), autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(values)


def write_report(evaluation: "Evaluation", folder: str | os.PathLike[str]) -> None:
    results, protocol = evaluation.results, evaluation.protocol
    reference, pictures = np.where(protocol.preferred, protocol.reference, np.nan), []
    files = {"results.json": evaluation.to_json()}
    for number, (method, estimates) in enumerate(
        zip(results["methods"], evaluation.estimates, strict=True), 1
    ):
        files[f"predictions-{number}.csv"] = as_csv(evaluation.keys, estimates)
        pictures += [
            (f"{method['name']}: estimate against reference", plots.scatter(reference, estimates)),
            (
                f"{method['name']}: Bland–Altman",
                plots.bland_altman(reference, estimates, method["preferred"]),
            ),
        ]
    if evaluation.other_labels is not None:
        names = [str(results[data]["name"]) for data in ("data", "other_data")]
        pictures.append(
            ("Label distributions", plots.distributions([protocol.reference, evaluation.other_labels], names))
        )
    files["report.html"] = render("report.html.jinja", tables=benchmark_tables(results), pictures=pictures)
    write_folder(folder, files)
