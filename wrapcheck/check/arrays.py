"""Runs a launch in full on real arrays: NumPy's in the simulator, CuPy's on their GPU."""

from wrapcheck import sim
from wrapcheck.binding import bind
from wrapcheck.check import findings
from wrapcheck.check.launcher import launch_of, plan, refusal_in
from wrapcheck.check.simulate import simulate
from wrapcheck.check.step import Step
from wrapcheck.compile import Kernel, compile_kernel
from wrapcheck.errors import LabkitError
from wrapcheck.launch import Launch, is_device_array

MAX_SIMULATED_ELEMENTS = 2**27


def execute_step(step: Step) -> None:
    """Writes the step's results into the arrays among its arguments."""
    planned = plan(step) if step.has_launcher else None
    if planned and planned.stopped:
        raise LabkitError(refusal_in(planned.simulation) or "the launcher fails at this size")
    if planned is None or "blocks" in planned.slots:
        execute(*launch_of(step, planned), host=step.host)


def execute(
    kernel: Kernel, launch: Launch, *, debug: bool = False, arch: str | None = None, host: bool = False
) -> None:
    """Writes the launch's results into the arrays among its arguments."""
    if refusal := launch.refusal():
        raise LabkitError(f"the launch is refused: {refusal}")
    tensors = launch.tensors
    for name, tensor in tensors.items():
        if tensor.is_array and not tensor.fill.flags.c_contiguous:
            raise LabkitError(f"{name} is not contiguous")
    if any(is_device_array(tensor.fill) for tensor in tensors.values()):
        if host:
            raise LabkitError("a CPU loop takes NumPy arrays, not CuPy's")
        _on_gpu(kernel, launch, debug)
        return
    if max((tensor.size for tensor in tensors.values()), default=0) > MAX_SIMULATED_ELEMENTS:
        raise LabkitError(f"the simulator runs arrays of up to {MAX_SIMULATED_ELEMENTS:,} elements in full")
    compiled = compile_kernel(kernel, arch)
    program = compiled.program("debug" if debug or host else "optimized")
    arguments = bind(kernel.name or kernel.file, compiled.parameters, launch)
    simulation = sim.Simulation(program, launch, arguments, host=host, in_place=True)
    sim.run_blocks(simulation, range(launch.blocks))
    if simulation.fault:
        raise LabkitError(findings.explain([(simulation, simulation.fault)], None, kernel.file)[0][0].message)
    if why := simulation.coverage.gave_up or refusal_in(simulation):
        raise LabkitError(why)


def _on_gpu(kernel: Kernel, launch: Launch, debug: bool) -> None:
    """An illegal address would break CUDA for the caller's whole process, so the simulator goes first."""
    from wrapcheck import gpu

    simulated = simulate(kernel, launch, arch=gpu.require().arch, quick=True)
    report = simulated.report
    if report.verdict != "clean":
        why = report.findings[0].message if report.findings else report.message
        raise LabkitError(f"not launched in this process. {why} Use backend='gpu' to run it in another.")
    gpu.launch_here(
        simulated.jobs.get("debug" if debug else "optimized") or next(iter(simulated.jobs.values()))
    )
