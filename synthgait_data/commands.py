"""The commands that look at, check, fetch, prepare, show and publish a dataset."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import synthgait_data
from synthgait_data.errors import SynthGaitError

Source = Annotated[str, Argument(help="A name such as synthgait-19k, a folder, a URL or a Hub repository.")]
Split = Annotated[str, Option(help="A split, or a slice such as 'train[:10%]'.")]
WholeSplit = Annotated[str, Option(help="One split only.")]
View = Annotated[
    list[str] | None, Option(help="side, front, back, frontal, oblique or random. May be repeated.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN=VALUES",
        help="Such as subject=s01,s02 or cadence=100..120 or label_audit=ok. May be repeated.",
    ),
]
Revision = Annotated[str | None, Option(help="A branch, tag or commit on the Hub.")]
Index = Annotated[Path | None, Option(help="A file from `synthgait index`, which saves the scan.")]


def info(
    source: Source,
    split: Split = "all",
    view: View = None,
    where: Where = None,
    revision: Revision = None,
    index: Index = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show counts, labels, the label audit and terms of use. Reads no video."""
    from synthgait_data.info import format_summary, summarise

    summary = summarise(select_rows(source, split, view, where, revision, index))
    print(json.dumps(summary) if as_json else format_summary(summary))


def verify(
    source: Source,
    split: WholeSplit = "all",
    revision: Revision = None,
    quick: Annotated[bool, Option("--quick", help="Check sizes, headers and counts; read no video.")] = False,
) -> None:
    """Check a dataset's sizes, counts and checksums."""
    from synthgait_data.info import format_size

    report = synthgait_data.verify_dataset(source, split=split, quick=quick, revision=revision)
    if report.problems:
        print("\n".join(report.problems))
        raise SynthGaitError(f"{source} is damaged. Problems found: {len(report.problems)}.")
    checked = "Sizes, headers and counts" if quick else "Sizes, counts and checksums"
    size = format_size(report.size_bytes)
    print(f"{checked} are right: {report.samples:,} samples in {report.shards} shards, {size}.")


def download(
    source: Source,
    split: Split = "all",
    view: View = None,
    where: Where = None,
    revision: Revision = None,
    index: Index = None,
) -> None:
    """Fetch a selection into the cache, for offline use."""
    from synthgait_data.cache import cache_root
    from synthgait_data.info import format_size

    result = synthgait_data.download_dataset(select_rows(source, split, view, where, revision, index))
    total, added = format_size(result.bytes_total), format_size(result.bytes_added)
    print(f"{result.samples:,} samples ({total}, of which {added} new) are in {cache_root()}.")


def index(
    source: Source,
    out: Annotated[Path, Option(help="The Parquet file to write.")],
    split: WholeSplit = "all",
    revision: Revision = None,
) -> None:
    """Save a dataset's index, so that colleagues need not scan it."""
    rows = synthgait_data.save_index(source, out, split=split, revision=revision)
    print(f"Wrote the index of {rows:,} samples to {out}.")


def prepare(
    source: Source,
    out: Annotated[str, Option(help="A new or empty folder, or one to resume.")],
    split: Split = "all",
    view: View = None,
    where: Where = None,
    revision: Revision = None,
    index: Index = None,
    crop: Annotated[Literal["person", "frame"], Option(help="Follow the walker, or keep all.")] = "person",
    num_frames: Annotated[int, Option(help="Frames taken from five seconds.")] = 32,
    size: Annotated[tuple[int, int], Option(metavar="HEIGHT WIDTH", help="In pixels.")] = (256, 192),
    workers: Annotated[int | None, Option(help="Clips at a time; by default one a core.")] = None,
    device: Annotated[str, Option(help="Where the person detector runs, such as cuda.")] = "cpu",
    skip_errors: Annotated[
        bool, Option("--skip-errors", help="Leave out damaged clips and those with nobody in them.")
    ] = False,
) -> None:
    """Write person-cropped training clips as a small dataset of their own."""
    from synthgait_data.video import Detr, Recipe

    recipe = Recipe(crop, num_frames, *size)
    dataset = select_rows(source, split, view, where, revision, index)
    result = synthgait_data.prepare_dataset(
        dataset, out, recipe=recipe, detector=Detr(device), workers=workers, skip_errors=skip_errors
    )
    print(f"{out} holds {result.clips:,} clips; {len(result.skipped):,} were skipped.")


def preview(
    source: Source,
    split: Split = "all",
    view: View = None,
    where: Where = None,
    revision: Revision = None,
    index: Index = None,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1; by default any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    out: Annotated[
        Path | None, Option(help="Serve nothing, and write one HTML file that holds its clips.")
    ] = None,
    limit: Annotated[int, Option(min=1, help="With --out: how many clips, spread over the selection.")] = 24,
) -> None:
    """Browse a dataset's clips, labels and skeletons in a page that works offline."""
    from synthgait_data.preview import save_preview, serve_preview

    dataset = select_rows(source, split, view, where, revision, index)
    if out:
        print(f"Wrote {save_preview(dataset, out, limit=limit):,} of {len(dataset):,} clips to {out}.")
    else:
        serve_preview(dataset, port=port, browser=browser)


def push(
    source: Annotated[str, Argument(help="A folder, or the name of a built dataset.")],
    repo: Annotated[
        str | None, Argument(help="owner/name. By default the dataset's name, in your account.")
    ] = None,
    public: Annotated[bool, Option("--public", help="Let everyone see it.")] = False,
    replace: Annotated[bool, Option("--replace", help="Allow a repository that holds other data.")] = False,
    terms_allow: Annotated[
        bool, Option("--terms-allow", help="Terms that push does not understand do allow the upload.")
    ] = False,
) -> None:
    """Upload a dataset and its card to the Hub, privately, if its terms allow it."""
    print(synthgait_data.push_dataset(source, repo, public=public, replace=replace, terms_allow=terms_allow))


def select_rows(
    source: str,
    split: str,
    view: list[str] | None,
    where: list[str] | None,
    revision: str | None,
    index: Path | None,
) -> Any:
    from synthgait_data.selection import parse_conditions

    filters = parse_conditions(where or [])
    if taken := filters.keys() & synthgait_data.load_dataset.__kwdefaults__:  # type: ignore[operator]
        raise SynthGaitError(
            f"--where cannot filter by {taken.pop()}. Use its own option, where there is one."
        )
    dataset = synthgait_data.load_dataset(
        source, split=split, view=view or None, revision=revision, index=index, **filters
    )
    if not len(dataset):
        raise SynthGaitError(f"No row of {source} matches this selection.")
    return dataset


COMMANDS: list[Callable[..., None]] = [info, verify, download, index, prepare, preview, push]
