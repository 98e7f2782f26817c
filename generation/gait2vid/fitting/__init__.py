"""Fitting SMPL parameters to markers."""

from gait2vid.fitting.fit import Fit, fit_markers

__all__ = ["Fit", "fit_markers"]
