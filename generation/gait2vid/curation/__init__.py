"""Checking that a video shows the walk that its labels describe, from a camera that stands still."""

from gait2vid.curation.curator import SCORES, Curator, Limits, Scores
from gait2vid.curation.pose import PoseEstimator, VitPose

__all__ = ["SCORES", "Curator", "Limits", "PoseEstimator", "Scores", "VitPose"]
