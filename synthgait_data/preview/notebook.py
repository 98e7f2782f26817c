"""HTML for a notebook's output cell."""

import base64
from html import escape
from typing import Any

from synthgait_data.handles import Joints, Video
from synthgait_data.preview.content import row_content, shown_fields
from synthgait_data.preview.page import render_page
from synthgait_data.preview.playable import playable
from synthgait_data.video import VideoReader


def video_html(video: Video) -> str:
    with VideoReader(data := video.read(), video.member.label) as reader:
        mp4 = base64.b64encode(playable(data, reader)[0]).decode()
    style = "max-width:480px;max-height:360px"
    return f'<video controls autoplay loop muted style="{style}" src="data:video/mp4;base64,{mp4}"></video>'


def skeleton_html(joints: Joints, row: dict[str, Any] | None = None) -> str:
    timing = {name: (row or {}).get(name) for name in ("arrays", "fps")}
    content = {**row_content({**timing, "joints": joints.address}), "fields": []}
    alone = {"name": "", "keys": [""], "groups": [], "measures": [], "rows": [content], "bare": True}
    page = escape(render_page(alone))
    return (
        f'<iframe sandbox="allow-scripts" width="400" height="270" style="border:0" srcdoc="{page}"></iframe>'
    )


def row_html(row: dict[str, Any]) -> str:
    shown = (
        video_html(row["video"]) if isinstance(row.get("video"), Video) else skeleton_html(row["joints"], row)
    )
    fields = [(name, row[name]) for name in ("key", "prompt") if row.get(name)] + shown_fields(row)
    lines = "".join(f"<tr><th>{escape(name)}</th><td>{escape(str(text))}</td></tr>" for name, text in fields)
    # The classes keep Jupyter from typesetting what stands between two dollar signs.
    return f'{shown}<table class="tex2jax_ignore mathjax_ignore">{lines}</table>'
