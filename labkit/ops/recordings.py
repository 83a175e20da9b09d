"""Outcomes recorded on a real GPU."""

from collections.abc import Sequence
from pathlib import Path

from labkit.check import Step
from labkit.errors import Unavailable
from labkit.report import Report


def recorded_report(folder: Path, steps: Sequence[Step]) -> Report:
    raise Unavailable("there is no recording for these settings: use the sim backend")
