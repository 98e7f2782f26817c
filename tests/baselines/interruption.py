"""Breaking off a run, and comparing two."""

from contextlib import contextmanager

import pytest
import torch
from safetensors.torch import load_file

from synthgait_baselines.training.loop import Trainer


def _stop():
    raise KeyboardInterrupt


@contextmanager
def interrupted(step, before_validation=False, how=_stop):
    """The run inside the block is broken off once it has made `step` updates."""
    name = "_end_epoch" if before_validation else "update"
    method = getattr(Trainer, name)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, name, lambda self, given: how() if self.step == step else method(self, given))
        yield


def assert_same_weights(run, other):
    torch.testing.assert_close(
        *(load_file(path / "model.safetensors") for path in (run, other)), rtol=0, atol=0
    )
