"""Bodies in SMPL's layout: the built-in open one, and a user's own SMPL file."""

from gait2vid.extras import require_generation

require_generation()

from gait2vid.body.files import load_body  # noqa: E402
from gait2vid.body.model import Body  # noqa: E402

__all__ = ["Body", "load_body"]
