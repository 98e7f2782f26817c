"""The page itself: one HTML file that needs nothing from the internet."""

import base64
import hashlib
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from datasets import Dataset
from tqdm import tqdm

from synthgait_data.errors import SynthGaitError
from synthgait_data.files import atomic_write
from synthgait_data.preview.content import overview, row_content, table_of

_SIGNATURE = b"<!doctype html><!-- synthgait preview -->"


def render_page(content: dict[str, Any]) -> str:
    """`content` is an `overview`. With `rows`, a list of each one's content, the page needs no server."""
    html, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = jinja2.Template(html, autoescape=True)
    return _SIGNATURE.decode() + template.render(content=content, script=script, script_digest=digest)


def save_preview(dataset: Dataset, out: str | os.PathLike[str], *, limit: int = 24) -> int:
    """Write a page that holds up to `limit` rows, spread evenly over `dataset`. Returns how many."""
    table = table_of(dataset)
    if os.path.lexists(out):
        with Path(out).open("rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                raise SynthGaitError(f"{os.fspath(out)} exists and is not a preview. Choose another name.")
    table = table.take(np.linspace(0, len(table) - 1, min(limit, len(table))).round().astype(int))
    rows = [
        row_content(row) for row in tqdm(table.to_pylist(), "Reading", unit="clip", delay=1, disable=None)
    ]
    page = render_page({**overview(dataset, table), "rows": rows})
    with atomic_write(out) as file:
        file.write(page.encode())
    return len(rows)
