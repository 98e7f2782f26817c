"""Film a dataset's slow walks again from the side, with new prompts. The same command resumes it.

python examples/regenerate_subset.py synthgait-19k slow-walks                    # diffusion, on a GPU
python examples/regenerate_subset.py synthgait-demo slow-walks --backend render  # shaded, on the CPU
"""

from typing import Literal

import typer

from gait2vid.backends.render import RenderBackend
from gait2vid.backends.vace import VaceBackend
from gait2vid.regenerate import regenerate_dataset
from synthgait_data import load_dataset

PROMPTS = [
    f"{person} walks {place}."
    for person in ("An old woman in a cardigan", "An old man in a dressing gown")
    for place in ("along a hospital corridor", "through a living room at dusk")
]


def main(
    source: str, out: str, fastest_m_per_s: float = 1.2, backend: Literal["vace", "render"] = "vace"
) -> None:
    slow = load_dataset(source, split="all", view="side", walking_speed=(None, fastest_m_per_s))

    # `render` records the prompts, but cannot depict them.
    regenerate_dataset(
        slow, out, prompts=PROMPTS, backend=VaceBackend() if backend == "vace" else RenderBackend()
    )

    # Each new row keeps its parent's labels, split and terms of use.
    for row in load_dataset(out, split="all"):
        print(f"{row['parent']} ({row['walking_speed']:.2f} m/s): {row['prompt']}")


if __name__ == "__main__":
    typer.run(main)
