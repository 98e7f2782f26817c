"""GaitXFormer: a video transformer whose six queries each estimate one gait parameter."""

from synthgait_baselines.extras import require_baselines

require_baselines()
