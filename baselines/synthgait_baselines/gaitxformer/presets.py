"""The paper's run, each of its ablations, and two that suit a CPU."""

from dataclasses import dataclass, field, replace
from typing import Literal

from synthgait_baselines.gaitxformer.config import GaitXFormerConfig
from synthgait_baselines.gaitxformer.weights import VJEPA2
from synthgait_baselines.training.settings import Schedule
from synthgait_data.errors import SynthGaitError
from synthgait_data.torch import Augment


@dataclass(frozen=True)
class Preset:
    model: GaitXFormerConfig = field(default_factory=GaitXFormerConfig)
    schedule: Schedule = Schedule(epochs=100, batch_size=16, learning_rate=1e-4, weight_decay=0.01)  # noqa: RUF009
    encoder: str | None = VJEPA2
    """V-JEPA 2 weights to start from, or None for random ones."""
    tuning: Literal["full", "frozen", "lora"] = "full"
    lora_rank: int | None = None
    data_share: float = 1.0
    augment: Augment | None = None
    """The paper names none."""
    signal_weight: float = 0.0
    """Of a second loss, on each frame's pose. See `signals`."""

    def __post_init__(self) -> None:
        if (self.tuning == "lora") != bool(self.lora_rank):
            raise SynthGaitError('lora_rank goes with tuning="lora", and is needed there.')
        if self.tuning == "frozen" and (self.augment or self.signal_weight):
            raise SynthGaitError(
                "A frozen encoder's features are cached, so they cannot be augmented or trained."
            )
        if self.signal_weight and (self.encoder or self.model.stem != "convolutions"):
            raise SynthGaitError(
                "signal_weight needs the convolutional stem, which pretrained encoders lack."
            )


_PAPER = Preset()
_SMALL = GaitXFormerConfig(
    height=96,
    width=64,
    stem="convolutions",
    channels=128,
    layers=2,
    heads=4,
    decoder_layers=1,
    decoder_heads=4,
)

PRESETS = {
    "paper": _PAPER,
    "decoder-average": Preset(GaitXFormerConfig(decoder="average")),
    "decoder-transformer": Preset(GaitXFormerConfig(decoder="transformer")),
    "frozen": Preset(tuning="frozen"),
    **{f"lora-{rank}": Preset(tuning="lora", lora_rank=rank) for rank in (16, 32, 64)},
    **{f"frames-{count}": Preset(GaitXFormerConfig(num_frames=count)) for count in (16, 64)},
    **{f"data-{percent}": Preset(data_share=percent / 100) for percent in (25, 50, 75)},
    "small": Preset(
        _SMALL,
        Schedule(epochs=20, batch_size=16, learning_rate=1.5e-3, weight_decay=0.05, anneal=True, clip_norm=2),
        encoder=None,
        augment=Augment(colour=0.35, box_jitter=0.06),
        signal_weight=2.0,
    ),
    "smoke": Preset(
        GaitXFormerConfig(8, 32, 32, channels=48, layers=2, heads=2, decoder_layers=1, decoder_heads=2),
        replace(_PAPER.schedule, epochs=2, batch_size=4, learning_rate=1e-3),
        encoder=None,
    ),
}


def find_preset(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise SynthGaitError(f"There is no preset {name!r}. The presets are: {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]
