"""Runs a launch on a backend, and makes the report."""
