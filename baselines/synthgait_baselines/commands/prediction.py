"""The `predict` and `app` commands."""

import json
import logging
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from synthgait_baselines.commands.options import AsJson, Device, NumberFormat
from synthgait_baselines.extras import require_baselines
from synthgait_data.errors import DataError, SynthGaitError, require_extra

logger = logging.getLogger(__name__)

Model = Annotated[
    str | None, Option(help="A GaitXFormer checkpoint. By default the official one, from the Hub.")
]


def predict(
    videos: Annotated[
        list[Path], Argument(metavar="VIDEO...", help="Filmed by a still camera, at true speed.")
    ],
    model: Model = None,
    out: Annotated[
        Path, Option(help="The folder for the annotated videos. Nothing is overwritten.")
    ] = Path(),
    annotate: Annotated[bool, Option(help="Write NAME.gait.mp4 for each video with a walk.")] = True,
    treadmill: Annotated[
        bool, Option("--treadmill", help="The walk stays in one place. It gives no speed or step length.")
    ] = False,
    mirror_check: Annotated[bool, Option(help="Leave out windows whose cadence differs in a mirror.")] = True,
    device: Device = None,
    precision: NumberFormat = "auto",
    as_json: AsJson = False,
) -> None:
    """Measure the gait of each walker in ordinary videos. For research only."""
    require_baselines()
    from synthgait_baselines.checkpoint import OFFICIAL
    from synthgait_baselines.outputs import write_numbered
    from synthgait_baselines.prediction.predictor import Predictor

    predictor = Predictor(
        model or OFFICIAL, device=device, precision=precision, treadmill=treadmill, mirror_check=mirror_check
    )
    measured = 0
    for video in videos:
        try:
            measurement, target = predictor.measure(video), None
            if annotate and measurement.walkers:
                target = write_numbered(
                    out / f"{video.stem}.gait.mp4", predictor.annotate(video, measurement)
                )
        except DataError as error:
            if len(videos) == 1:
                raise
            logger.warning("skipped %s", error)
            continue
        measured += bool(measurement.walkers)
        if as_json:
            print(
                json.dumps({**measurement.to_json(), "annotated_video": target and str(target)}), flush=True
            )
        else:
            print(measurement, f"Annotated video: {target}\n" if target else "", sep="\n", flush=True)
    if not measured:
        raise SynthGaitError("No walk could be measured.")


def app(
    model: Model = None,
    host: Annotated[
        str, Option(help="Any other address lets whoever reaches it use the page.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=1, max=65535, help="By default the first free one from 7860.")
    ] = None,
    device: Device = None,
    precision: NumberFormat = "auto",
) -> None:
    """Serve a page that measures a recorded or uploaded walk. For research only."""
    require_baselines()
    require_extra("baselines", "gradio")
    from synthgait_baselines.checkpoint import OFFICIAL
    from synthgait_baselines.prediction.app import serving
    from synthgait_baselines.prediction.predictor import Predictor

    predictor = Predictor(model or OFFICIAL, device=device, precision=precision)
    # So that the folder of uploads is removed however the server is stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with serving(predictor, host, port) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)
        threading.Event().wait()
