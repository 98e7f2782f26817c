"""GaitXFormer: a video transformer whose six queries each estimate one gait parameter."""
