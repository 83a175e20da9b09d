"""Repeats a small call of a Python function at larger sizes, with no launch file."""
