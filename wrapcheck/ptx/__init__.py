"""From the text of PTX to one decoded Program, which is all that the rest of the checker interprets."""

from wrapcheck.ptx.decode import load
from wrapcheck.ptx.program import Program

__all__ = ["Program", "load"]
