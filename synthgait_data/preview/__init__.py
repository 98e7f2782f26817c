"""A viewer for any dataset: served on this machine, saved as one file, or shown in a notebook."""

from synthgait_data.preview.page import save_preview
from synthgait_data.preview.server import PreviewServer, serve_preview

__all__ = ["PreviewServer", "save_preview", "serve_preview"]
