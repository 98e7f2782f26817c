"""What a run computes, and apart from that, how this machine computes it."""

from dataclasses import dataclass
from typing import Literal

from synthgait_data.errors import SynthGaitError

Precision = Literal["auto", "no", "bf16", "fp16"]


@dataclass(frozen=True)
class Schedule:
    """A run resumes only under the schedule that it began with."""

    epochs: int
    batch_size: int
    """Samples in one update, over all processes and accumulated batches."""
    learning_rate: float
    weight_decay: float = 0.0
    anneal: bool = False
    """Warm up over the first twentieth of the run, then fall to zero along a cosine."""
    clip_norm: float | None = None
    patience: int | None = None
    """Stop after this many epochs in which the validation loss did not fall."""
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.epochs, self.batch_size, 1 if self.patience is None else self.patience) < 1:
            raise SynthGaitError("--epochs, --batch-size and --patience must be at least 1.")
        if not (0 < self.learning_rate < float("inf") and self.seed >= 0):
            raise SynthGaitError("--learning-rate must be above 0, and --seed at least 0.")


@dataclass(frozen=True)
class Machine:
    """Any of these may change when a run resumes."""

    cpu: bool = False
    """Leave a GPU unused."""
    precision: Precision = "auto"
    """Of mixed precision. `auto` is bfloat16 where the hardware has it, and otherwise float32."""
    accumulation: int = 1
    fsdp: bool = False
    checkpoint_activations: bool = False
    compile: bool | None = None
    """By default on a GPU only."""
    workers: int = 0
    save_every: int = 1000
    """Updates. The state is also saved after each epoch."""

    def __post_init__(self) -> None:
        if min(self.accumulation, self.save_every) < 1 or self.workers < 0:
            raise SynthGaitError(
                "--accumulation and --save-every must be at least 1, and --workers at least 0."
            )
