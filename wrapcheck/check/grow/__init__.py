"""Repeats a small call of a Python function at larger sizes, with no launch file."""

DEFAULT_SECONDS = 120  # of CPU time for one call
