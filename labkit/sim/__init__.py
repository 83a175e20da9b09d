"""The PTX simulator: PTX in, observations out. It knows no op, widget or GPU."""

from labkit.sim.decode import load
from labkit.sim.engine import run_blocks
from labkit.sim.memory import TensorMemory
from labkit.sim.program import Program
from labkit.sim.search import misses_probes, sample, scout, search
from labkit.sim.state import Event, Simulation, unravel
from labkit.sim.trace import Trace, follow

__all__ = [
    "Event",
    "Program",
    "Simulation",
    "TensorMemory",
    "Trace",
    "follow",
    "load",
    "misses_probes",
    "run_blocks",
    "sample",
    "scout",
    "search",
    "unravel",
]
