"""Bodies in SMPL's layout: the built-in open one, and a user's own SMPL file."""

from gait2vid.body.files import load_body
from gait2vid.body.model import Body

__all__ = ["Body", "load_body"]
