"""The interpreter: runs a decoded program's blocks, and says what it saw and what it covered."""

from wrapcheck.interp.coverage import Coverage, Gap
from wrapcheck.interp.engine import run_blocks
from wrapcheck.interp.events import Event
from wrapcheck.interp.memory import TensorMemory
from wrapcheck.interp.races import Race
from wrapcheck.interp.runtime import Runtime, Started, Written
from wrapcheck.interp.state import MAX_STEPS, Batch, Simulation, unravel
from wrapcheck.interp.trace import Trace, follow
from wrapcheck.interp.values import Group, Value

__all__ = [
    "MAX_STEPS",
    "Batch",
    "Coverage",
    "Event",
    "Gap",
    "Group",
    "Race",
    "Runtime",
    "Simulation",
    "Started",
    "TensorMemory",
    "Trace",
    "Value",
    "Written",
    "follow",
    "run_blocks",
    "unravel",
]
