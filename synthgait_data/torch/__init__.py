"""Training batches for PyTorch."""

from synthgait_data.errors import require_extra

require_extra("torch", "torch")

from synthgait_data.torch.augment import Augment  # noqa: E402
from synthgait_data.torch.epochs import Loader  # noqa: E402
from synthgait_data.torch.loading import loader  # noqa: E402

__all__ = ["Augment", "Loader", "loader"]
