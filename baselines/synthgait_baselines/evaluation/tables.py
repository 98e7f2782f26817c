"""Results as tables of text, for the terminal and for the report alike."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from synthgait_baselines.evaluation.statistics import FEWEST_PAIRS, Figure
from synthgait_data.gait import LABELS, UNITS
from synthgait_data.text_tables import aligned

NAMES = dict(
    zip(LABELS, ("cadence", "speed", "step length", "step width", "stoop", "arm swing"), strict=True)
)
DECIMALS = dict.fromkeys(LABELS, 3) | {"cadence": 1, "walking_speed": 2}
UNDEFINED = "-"
_HEADER = ["", *NAMES.values(), "mean"]
_CAUSES_SHOWN = 5


class Table(NamedTuple):
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    """A cell may have a second line, for an interval."""
    notes: Sequence[str] = ()


def cell(figure: Figure, decimals: int = 3, *, interval: bool = True) -> str:
    if figure.value is None:
        return UNDEFINED
    text = f"{figure.value:.{decimals}f}"
    return (
        f"{text}\n[{figure.low:.{decimals}f}, {figure.high:.{decimals}f}]"
        if interval and figure.low is not None
        else text
    )


def as_text(tables: Sequence[Table]) -> str:
    blocks = ([table.title, aligned([table.header, *table.rows]), *table.notes] for table in tables)
    return "\n\n".join("\n".join(filter(None, block)) for block in blocks)


def data_line(data: Mapping[str, Any]) -> str:
    subjects = f" of {data['subjects']:,} subjects" if data["subjects"] else ""
    made = f", made by the {' and '.join(data['backends'])} backend" if data["backends"] else ""
    return f"{data['name']}: {data['videos']:,} videos{subjects}{made}"


def model_line(model: Mapping[str, Any]) -> str:
    details = [model["kind"]]
    if model.get("trained_on"):
        details.append(f"trained on {model['trained_on']}")
    if "render" in model.get("backends", ()):
        details.append("which is rendered video")
    if model.get("joints"):
        details.append(f"reads {model['joints']} joints")
    return f"{model['name']} ({', '.join(details)})"


def _r_row(name: str, table: Mapping[str, Any], *, interval: bool = True) -> list[str]:
    figures = [*(table["labels"][label]["r"] for label in LABELS), table["mean_r"]]
    return [name, *(cell(figure, interval=interval) for figure in figures)]


def _unit_row(name: str, table: Mapping[str, Any], figure: str, *, interval: bool = True) -> list[str]:
    return [
        name,
        *(cell(table["labels"][label][figure], DECIMALS[label], interval=interval) for label in LABELS),
    ]


def _count_row(name: str, table: Mapping[str, Any], count: str) -> list[str]:
    return [name, *(str(table["labels"][label][count]) for label in LABELS)]


def benchmark_tables(results: Mapping[str, Any]) -> list[Table]:
    bootstrap = results["bootstrap"]
    intervals = (
        f"Brackets are 95 % intervals from {bootstrap['draws']:,} bootstrap draws over "
        f"{bootstrap['clusters']:,} {bootstrap['over']}. Means of r are Fisher-z means."
    )
    tables = [
        Table(
            data_line(results["data"]), notes=[intervals if bootstrap["draws"] else "There are no intervals."]
        )
    ]
    for method in results["methods"]:
        tables += _method_tables(method, results)
    for pair in results["comparisons"]:
        rows = [_r_row("r", pair), _unit_row("MAE", pair, "mae"), _count_row("common videos", pair, "n")]
        tables.append(Table(f"{pair['first']} less {pair['second']}, paired", _HEADER, rows))
    if other := results["other_data"]:
        rows = [
            [str(data["name"]), *(_spread(data["labels"][label], DECIMALS[label]) for label in LABELS)]
            for data in (results["data"], other)
        ]
        tables.append(Table("Labels: mean ± SD, and the middle 95 %", _HEADER[:-1], rows))
    return tables


def _method_tables(method: Mapping[str, Any], results: Mapping[str, Any]) -> Iterator[Table]:
    preferred = method["preferred"]
    rows = [
        _r_row("r", preferred),
        ["ICC", *(cell(preferred["labels"][label]["icc"]) for label in LABELS)],
        ["unit", *UNITS.values()],
        _unit_row("MAE", preferred, "mae"),
        _unit_row("bias", preferred, "bias"),
        _unit_row("lower limit", preferred, "lower", interval=False),
        _unit_row("upper limit", preferred, "upper", interval=False),
        _count_row("videos", preferred, "n"),
        _count_row("missing", preferred, "missing"),
    ]
    notes = missing_notes(method["missing"])
    few = [
        NAMES[label]
        for label, found in preferred["labels"].items()
        if found["n"] + found["missing"] < FEWEST_PAIRS
    ]
    if few:
        notes.append(f"The mean leaves out {', '.join(few)}: too few labelled videos have a preferred view.")
    if method.get("unused_rows"):
        notes.append(f"{method['unused_rows']} rows of the table name no video of this selection.")
    if errors := method.get("reconstruction"):
        notes.append(
            f"On {errors['n']} videos: pose error {errors['pose_error_deg']:.2f}°, "
            f"MPJPE {errors['mpjpe_mm']:.1f} mm, PA-MPJPE {errors['pa_mpjpe_mm']:.1f} mm."
        )
    yield Table(f"{model_line(method)}, preferred views", _HEADER, rows, notes)

    views = [_r_row(view, table, interval=False) for view, table in method["views"].items()]
    yield Table("r by view", _HEADER, [*views, _r_row("view-averaged", method["view_averaged"])])
    errors = [_unit_row(view, table, "mae", interval=False) for view, table in method["views"].items()]
    yield Table("MAE by view", _HEADER[:-1], errors)
    if generated := method.get("generated"):
        rows = [
            _r_row("generated", generated["preferred"]),
            _r_row("generated less these", generated["change"]),
            _count_row("pairs", generated["change"], "n"),
        ]
        yield Table(f"r on {data_line(results['generated_data'])}", _HEADER, rows)
    if occlusion := method.get("occlusion"):
        rows = [
            [*_r_row(name, test["preferred"], interval=False), cell(test["change"]["mean_r"])]
            for name, test in occlusion.items()
        ]
        yield Table("r with a quarter of the crop covered", [*_HEADER, "change"], rows)


def missing_notes(causes: Mapping[str, str]) -> list[str]:
    commonest = Counter(causes.values()).most_common(_CAUSES_SHOWN)
    notes = [f"No estimate for {count} of the videos: {cause.rstrip('.')}." for cause, count in commonest]
    rest = len(causes) - sum(count for _, count in commonest)
    return [*notes, f"No estimate for {rest} more: the JSON has each cause."] if rest else notes


def _spread(summary: Mapping[str, float] | None, decimals: int) -> str:
    if summary is None:
        return UNDEFINED
    mean, sd, low, high = (f"{summary[name]:.{decimals}f}" for name in ("mean", "sd", "low", "high"))
    return f"{mean} ± {sd}\n[{low}, {high}]"
