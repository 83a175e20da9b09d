"""From the text of PTX to one decoded Program, which is all that the rest of the checker interprets."""

from wrapcheck.ir.decode import load
from wrapcheck.ir.program import Program

__all__ = ["Program", "load"]
