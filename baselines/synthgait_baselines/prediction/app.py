"""The page: record or upload a walk, and see its measurement."""

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from synthgait_baselines.cards import RESEARCH_ONLY
from synthgait_baselines.evaluation.report import render
from synthgait_baselines.evaluation.tables import Table, model_line
from synthgait_baselines.prediction.predictor import Predictor
from synthgait_data.errors import SynthGaitError

LONGEST_S, LARGEST_MB = 60, 300
_SWEEP_EVERY_S, _SWEEP_OLDER_S = 60, 900  # for an upload whose page was closed before its turn came
_INTRODUCTION = f"""# Gait from a video
**{RESEARCH_ONLY}**

Hold the camera still, and film the whole body walking straight for two to {LONGEST_S} seconds, best from the
side. The video is deleted as soon as it has been measured."""


def build_page(predictor: Predictor) -> gr.Blocks:
    def measure(upload: str | None) -> tuple[Any, Any]:
        if upload is None:
            return gr.skip(), gr.skip()
        path, video = Path(upload), None
        try:
            measurement = predictor.measure(path, name=path.name, longest_s=LONGEST_S)
            tables = measurement.tables()
            # It travels inside the page, so that no file of it is written.
            if measurement.walkers:
                video = base64.b64encode(predictor.annotate(path, measurement)).decode()
        except SynthGaitError as error:
            tables = [Table("This video cannot be measured", notes=[str(error)])]
        finally:
            path.unlink(missing_ok=True)
        return None, render("measurement.html.jinja", tables=tables, video=video)

    sweep = (_SWEEP_EVERY_S, _SWEEP_OLDER_S)
    with gr.Blocks(analytics_enabled=False, title="Gait from a video", delete_cache=sweep) as page:
        gr.Markdown(_INTRODUCTION)
        camera = gr.WebcamOptions(mirror=False, constraints={"video": {"facingMode": "environment"}})
        upload = gr.Video(
            sources=["upload", "webcam"], label="Your walk", webcam_options=camera, include_audio=True
        )
        waiting = Table("No video yet", notes=[f"Model: {model_line(predictor.model)}"])
        text = render("measurement.html.jinja", tables=[waiting])
        result = gr.HTML(text, elem_id="result", apply_default_css=False, padding=False)
        upload.change(measure, upload, [upload, result], api_visibility="private")
    return page


@contextmanager
def serving(predictor: Predictor, host: str = "127.0.0.1", port: int | None = None) -> Iterator[str]:
    """Yields the page's address. Uploads wait in a private folder, which goes when the server does."""
    with TemporaryDirectory(prefix="synthgait-app-") as uploads:
        os.environ.update(GRADIO_TEMP_DIR=uploads, GRADIO_ANALYTICS_ENABLED="False")
        page = build_page(predictor)
        _, address, _ = page.launch(
            server_name=host,
            server_port=port,
            share=False,
            quiet=True,
            prevent_thread_lock=True,
            max_file_size=f"{LARGEST_MB}mb",
            theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
        )
        try:
            yield address
        finally:
            page.close(verbose=False)
