"""Measuring gait in an ordinary video: from the command line, from Python, and on a page."""
