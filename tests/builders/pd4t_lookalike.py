"""A download in PD4T's layout, in which a white figure crosses the picture once in each trial."""

from tests.data.standins.corridor import route_video
from tests.data.standins.release import WhiteFigureDetector


def write_pd4t(root, trials):
    video, rows = route_video([(0, -1, 5), (2, 1, 5)]), {"train": "", "test": ""}
    for number in range(trials):
        subject, visit = f"{number % 30:03d}", f"14-{number:06d}"
        (path := root / f"Videos/Gait/{subject}/{visit}.mp4").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(video)
        rows["train" if number % 3 else "test"] += f"{visit}_{subject},21,{number % 4}\n"
    (root / "Annotations/Gait").mkdir(parents=True)
    for split, text in rows.items():
        (root / f"Annotations/Gait/{split}.csv").write_text(text)
    return root


class WithTheWhiteFigureDetector:
    """Arguments that put that detector in DETR's place when the command's process unpickles them."""

    def __init__(self, arguments):
        self.arguments = arguments

    def __reduce__(self):
        return _replace_detr, (self.arguments,)


def _replace_detr(arguments):
    from synthgait_data import video

    video.Detr = lambda _: WhiteFigureDetector()
    return arguments
