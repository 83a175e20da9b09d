"""The simulator: runs a decoded program's blocks, and says what it saw and what it covered."""

from wrapcheck.sim import unknown
from wrapcheck.sim.coverage import Coverage, Gap
from wrapcheck.sim.engine import run_blocks
from wrapcheck.sim.memory import TensorMemory
from wrapcheck.sim.runtime import Runtime, Started
from wrapcheck.sim.signs import Overflows
from wrapcheck.sim.state import MAX_STEPS, Batch, Event, Simulation, unravel
from wrapcheck.sim.trace import Trace, follow
from wrapcheck.sim.values import Group, Value

__all__ = [
    "MAX_STEPS",
    "Batch",
    "Coverage",
    "Event",
    "Gap",
    "Group",
    "Overflows",
    "Runtime",
    "Simulation",
    "Started",
    "TensorMemory",
    "Trace",
    "Value",
    "follow",
    "run_blocks",
    "unknown",
    "unravel",
]
