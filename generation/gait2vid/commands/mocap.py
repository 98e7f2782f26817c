"""Commands that measure motion capture."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from gait2vid.commands.options import (
    AsJson,
    BodyFile,
    Inputs,
    MarkerFile,
    Rate,
    SubjectPattern,
    Unit,
    read_options,
)
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait import LABELS, UNITS

if TYPE_CHECKING:
    from gait2vid.walks import Walk

Result = TypeVar("Result")


def labels(
    inputs: Inputs,
    as_json: AsJson = False,
    body: BodyFile = None,
    markers: MarkerFile = None,
    unit: Unit = None,
    rate: Rate = None,
) -> None:
    """Print the six gait labels and the heel strikes of each walk."""
    read = _reader(body, markers, unit, rate)
    for path, walks in _each(_files(inputs), read):
        for walk in walks:
            record = _describe(path, walk)
            print(json.dumps(record) if as_json else _as_text(record), flush=True)


def fit(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="A folder that is new, empty, or holds only fitted motions.")],
    subject_pattern: SubjectPattern = None,
    body: BodyFile = None,
    markers: MarkerFile = None,
    unit: Unit = None,
    rate: Rate = None,
) -> None:
    """Fit SMPL motion to each walk, and save it as AMASS-style npz."""
    options = read_options(markers, unit, rate)
    from gait2vid.body import load_body
    from gait2vid.motion_folder import MotionFolder, claim, common_folder

    paths, out = _files(inputs), out.expanduser()
    # If `out` lies in a given folder, a rerun must not take its own motions for recordings.
    paths = [path for path in paths if not path.resolve().is_relative_to(out.resolve())] or paths
    folder = MotionFolder(out, common_folder(paths), load_body(body), options, subject_pattern)
    with claim(out):
        for _, saved in _each(paths, folder.add):
            for target, motion in saved.items():
                error = (
                    f", mean marker error {motion.fit_error_m * 1000:.1f} mm" if motion.fit_error_m else ""
                )
                print(f"{target}: {len(motion.poses)} frames{error}", flush=True)


def validate(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="FILE_OR_DIR...", help="C3D files with force plates.")
    ],
    as_json: AsJson = False,
    body: BodyFile = None,
    markers: MarkerFile = None,
    unit: Unit = None,
) -> None:
    """Score the detected heel strikes against force plates."""
    read = _reader(body, markers, unit, None)
    from gait2vid.validation import score_contacts, summarize

    scored = []
    for path, contacts in _each(_files(inputs), lambda path: score_contacts(path, read(path))):
        scored += contacts
        for contact in contacts:
            text = f"{path}: plate at {contact.onset_s:.3f} s, strike {contact.error_ms:+.0f} ms"
            print(json.dumps({"file": str(path), **vars(contact)}) if as_json else text, flush=True)
    summary = summarize(scored)
    text = "\n".join(f"{name.replace('_', ' ')}: {value}" for name, value in summary.items())
    print(json.dumps({"summary": summary}) if as_json else text)


def _reader(
    body: Path | None, markers: Path | None, unit: str | None, rate: float | None
) -> Callable[[Path], "list[Walk]"]:
    options = read_options(markers, unit, rate)
    from gait2vid.body import load_body
    from gait2vid.walks import read_walks

    model = load_body(body)
    return lambda path: read_walks(path, model, options)


def _files(inputs: Sequence[Path]) -> list[Path]:
    from gait2vid.mocap.formats import find_files

    return find_files(inputs)


def _each(paths: Sequence[Path], work: Callable[[Path], Result]) -> Iterator[tuple[Path, Result]]:
    """`work` on each file. One that fails is named, and costs only itself."""
    from tqdm import tqdm

    from gait2vid.walks import report_skipped

    refusals = []
    for path in tqdm(paths, unit="file", delay=2, disable=None, leave=False):
        try:
            result = work(path)
        except SynthGaitError as error:
            refusals.append(error)
            continue
        with tqdm.external_write_mode():
            yield path, result
    report_skipped(refusals, any_kept=len(refusals) < len(paths))


def _describe(path: Path, walk: "Walk") -> dict[str, Any]:
    motion, strikes = walk.motion, walk.gait.strikes
    return {
        "file": str(path),
        **walk.gait.labels,
        "left_heel_strikes_s": (motion.start_s + strikes.left_s).round(4).tolist(),
        "right_heel_strikes_s": (motion.start_s + strikes.right_s).round(4).tolist(),
        "fit_error_m": motion.fit_error_m,
        "start_s": round(motion.start_s, 4),
        "end_s": round(motion.start_s + motion.duration_s, 4),
        "path": walk.gait.path,
    }


def _as_text(record: dict[str, Any]) -> str:
    lines = [f"{record['file']}: {record['start_s']:.2f}–{record['end_s']:.2f} s, {record['path']}"]
    for label in LABELS:
        value = record[label]
        lines.append(f"  {label:20}{'not given' if value is None else f'{value:.3f} {UNITS[label]}'}")
    for side in ("left", "right"):
        times = " ".join(f"{time:.3f}" for time in record[f"{side}_heel_strikes_s"])
        lines.append(f"  {side + ' heel strikes':20}{times} s")
    if record["fit_error_m"] is not None:
        lines.append(f"  {'mean marker error':20}{record['fit_error_m'] * 1000:.1f} mm")
    return "\n".join(lines)
