"""The benchmark: statistics, the protocol of views, sources of predictions, and reports."""
