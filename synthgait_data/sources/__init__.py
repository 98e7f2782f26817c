"""Where datasets live, and reading byte ranges from there."""
