"""A picture of generated samples: frames, the stored joints and box, the depth, and the labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gait2vid.body import Body
from gait2vid.camera import Camera
from gait2vid.conditioning import encode_depth
from gait2vid.motion import Motion
from gait2vid.scene import Ground, Performance, Scene
from synthgait_data.gait import LABELS, UNITS
from synthgait_data.gait.skeleton import PARENTS

TILE = (416, 240)
TEXT_WIDTH = 330


def contact_sheet(rows: Sequence[Mapping[str, Any]], body: Body) -> Image.Image:
    """One line for each dataset row. Everything is drawn from what the row stores."""
    sheet = Image.new("RGB", (3 * TILE[0] + TEXT_WIDTH, len(rows) * TILE[1]), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for line, row in enumerate(rows):
        top = line * TILE[1]
        for column, picture in enumerate(_pictures(row, body)):
            sheet.paste(picture.resize(TILE, Image.Resampling.LANCZOS), (column * TILE[0], top))
        left = 3 * TILE[0] + 12
        pen.text(
            (left, top + 14), f"{row['subject']}, {row['view']} view\n{row['backend']} backend", "black", font
        )
        values = ("missing" if row[label] is None else f"{row[label]:.2f} {UNITS[label]}" for label in LABELS)
        pen.text((left, top + 70), "\n".join(LABELS), "dimgray", font, spacing=9)
        pen.text((left + 170, top + 70), "\n".join(values), "black", font, spacing=9)
    return sheet


def _pictures(row: Mapping[str, Any], body: Body) -> list[Image.Image]:
    """An early frame; a late one with the joints and box; and that one's depth."""
    arrays = row["arrays"].load()
    early, late = len(arrays["boxes"]) // 4, 2 * len(arrays["boxes"]) // 3
    first, second = map(Image.fromarray, row["video"].frames([early, late]))
    pen, joints = ImageDraw.Draw(second), arrays["joints_2d"][late].tolist()
    pen.rectangle(arrays["boxes"][late].tolist(), outline="white", width=2)
    for joint, parent in list(enumerate(PARENTS))[1:]:
        pen.line([*joints[parent], *joints[joint]], "yellow", width=3)

    performance = Performance.of(Motion.from_arrays(row["smpl"].load()), body)
    moment = Performance(body, performance.vertices[[late]], performance.joints[[late]], performance.start_s)
    depth: np.ndarray = Scene(moment, Camera.from_json(row["camera"]), Ground(**row["ground"])).depth()
    return [first, second, Image.fromarray(encode_depth(depth)[0]).convert("RGB")]
