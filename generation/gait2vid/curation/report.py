"""A dataset's fidelity: the mean of each score, with an interval over walks."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from datasets import Dataset
from tqdm import tqdm

from gait2vid.curation.curator import SCORES, Curator
from gait2vid.curation.fidelity import SMPL_LIMB_JOINTS, Interval, mean_over_walks
from gait2vid.curation.pose import PoseEstimator, VitPose
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.skeleton import Joint


def fidelity_report(dataset: Dataset, estimator: PoseEstimator | None = None) -> dict[str, Interval]:
    """From curation's stored scores. Rows without them, or all if `estimator` is given, are measured."""
    curator = Curator(estimator or VitPose())
    scores, walks = defaultdict(list), defaultdict(list)
    for row in tqdm(dataset.with_format(None), "Scoring", unit="video", delay=1, disable=None):
        found = row if row.get("pose_error") is not None and not estimator else _measure(row, curator)
        for name in SCORES:
            if (score := found.get(name)) is not None:
                scores[name].append(score)
                walks[name].append(row["walk"])
    return {name: mean_over_walks(scores[name], walks[name]) for name in SCORES if scores[name]}


def _measure(row: Mapping[str, Any], curator: Curator) -> Mapping[str, float | None]:
    arrays = row["arrays"].load()
    if not {"joints_2d", "boxes"} <= set(arrays) or arrays["joints_2d"].shape[1] != len(Joint):
        raise SynthGaitError(f"{row['key']} stores no projected SMPL joints to compare its video with.")
    return curator.score(row["video"].frames(), arrays["joints_2d"][:, SMPL_LIMB_JOINTS], arrays["boxes"])


def format_report(report: Mapping[str, Interval]) -> str:
    lines = [f"{'score':18}{'mean':>8}  95 % interval"]
    for name, (mean, low, high) in report.items():
        lines.append(
            f"{name:18}{mean:8.2f}  " + ("needs two walks" if low is None else f"{low:.2f} to {high:.2f}")
        )
    return "\n".join(lines)
