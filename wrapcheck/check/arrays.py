"""Runs a step in full on real arrays: NumPy's in the simulator, CuPy's on their GPU."""

from collections.abc import Mapping
from dataclasses import replace

from wrapcheck import interp
from wrapcheck.check import findings, started
from wrapcheck.check.launcher import call, refusal_in
from wrapcheck.check.reports import is_cut_short
from wrapcheck.check.run import launch_of, simulate_step
from wrapcheck.check.step import Step
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Kernel
from wrapcheck.model.binding import Memset
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Launch, Tensor, is_device_array
from wrapcheck.model.report import Build

MAX_SIMULATED_ELEMENTS = 2**27


def execute_step(step: Step) -> None:
    """Writes the step's results into the arrays among its arguments."""
    tensors = step.tensors
    if _on_a_device(tensors):
        if step.cpu:
            raise LabkitError("a CPU loop takes NumPy arrays, not CuPy's")
        _on_gpu(step, "optimized")
    elif not step.has_launcher:
        execute(step.kernel, launch_of(step))
    else:
        called = call(step)
        if not called.returned:
            raise LabkitError(
                refusal_in(called.simulation) or called.doubt or "the launcher fails at this size"
            )
        if called.runtime.allocated:
            raise LabkitError("a launcher that allocates memory can be checked, but not run on arrays")
        for action in called.runtime.actions:
            if isinstance(action, interp.Written):
                raise LabkitError("a launcher that copies memory can be checked, but not run on arrays")
            if isinstance(action, Memset):
                tensors[action.tensor].fill.reshape(-1).view("u1")[action.start :][: action.count] = (
                    action.byte
                )
            else:
                kernel, launch = started.kernel_of(called, action), started.launch_of(action, tensors)
                _in_full(Subject.of(kernel, launch, {}, None, started.arguments_of(called, action)), False)


def execute(kernel: Kernel, launch: Launch, *, debug: bool = False, arch: str | None = None) -> None:
    """Runs every thread of one launch, on the arrays among its arguments."""
    if _on_a_device(launch.tensors):
        step = Step(kernel, launch.args, grid=launch.grid, block=launch.block, shared=launch.shared)
        _on_gpu(step, "debug" if debug else "optimized")
    else:
        _in_full(Subject.of(kernel, launch, {}, arch), debug)


def _on_a_device(tensors: Mapping[str, Tensor]) -> bool:
    for name, tensor in tensors.items():
        if tensor.is_array and not tensor.fill.flags.c_contiguous:
            raise LabkitError(f"{name} is not contiguous")
    return any(is_device_array(tensor.fill) for tensor in tensors.values())


def _in_full(subject: Subject, debug: bool) -> None:
    launch, kernel = subject.launch, subject.compiled.kernel
    if refusal := launch.refusal():
        raise LabkitError(f"the launch is refused: {refusal}")
    if max((tensor.size for tensor in launch.tensors.values()), default=0) > MAX_SIMULATED_ELEMENTS:
        raise LabkitError(f"the simulator runs arrays of up to {MAX_SIMULATED_ELEMENTS:,} elements in full")
    program = subject.compiled.program(subject.compiled.builds[0 if debug else -1])
    simulation = interp.Simulation(program, launch, subject.arguments, host=subject.host, in_place=True)
    interp.run_blocks(simulation, range(launch.blocks))
    if simulation.fault:
        raise LabkitError(findings.explain([(simulation, simulation.fault)], None, kernel.file)[0][0].message)
    if why := simulation.coverage.gave_up or refusal_in(simulation):
        raise LabkitError(why)


def _on_gpu(step: Step, build: Build) -> None:
    """An illegal address would break CUDA for the caller's whole process, so the simulator goes first."""
    from wrapcheck import gpu

    if step.has_launcher and (called := call(step)).returned and not called.runtime.actions:
        return
    simulated = simulate_step(replace(step, expect={}), gpu.require().arch, quick=True)
    report = simulated.report
    if "rejected" in report.outcome.values():
        raise LabkitError(report.message)
    if report.verdict == "bug" or is_cut_short(report):  # a question or an open proof is no reason to refuse
        why = report.findings[0].message if report.verdict == "bug" else report.message
        raise LabkitError(f"not launched in this process. {why} Use backend='gpu' to run it in another.")
    if simulated.jobs:
        gpu.launch_here(simulated.jobs.get(build) or next(iter(simulated.jobs.values())))
