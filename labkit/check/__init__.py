"""Runs a launch on a backend and makes the report."""

from labkit.check.arrays import execute, execute_step
from labkit.check.confirm import confirm, with_measurements
from labkit.check.launcher import kernel_of
from labkit.check.run import combine, ends_the_run, run_steps, target
from labkit.check.simulate import Simulated, simulate, simulate_step
from labkit.check.step import Slot, Step

__all__ = [
    "Simulated",
    "Slot",
    "Step",
    "combine",
    "confirm",
    "ends_the_run",
    "execute",
    "execute_step",
    "kernel_of",
    "run_steps",
    "simulate",
    "simulate_step",
    "target",
    "with_measurements",
]
