"""Runs a launch in full on real arrays: NumPy's in the simulator, CuPy's on their GPU."""

from labkit import gpu, sim
from labkit.binding import bind
from labkit.check import findings
from labkit.check.launcher import launch_of, plan, program_of, refusal_in
from labkit.check.simulate import simulate
from labkit.check.step import Step
from labkit.errors import LabkitError
from labkit.kernel import Kernel
from labkit.launch import Launch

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
    if any(gpu.is_device_array(tensor.fill) for tensor in tensors.values()):
        if host:
            raise LabkitError("a CPU loop takes NumPy arrays, not CuPy's")
        _on_gpu(kernel, launch, debug)
        return
    if max((tensor.size for tensor in tensors.values()), default=0) > MAX_SIMULATED_ELEMENTS:
        raise LabkitError(f"the simulator runs arrays of up to {MAX_SIMULATED_ELEMENTS:,} elements in full")
    described = program_of(kernel, True, arch)
    program = described if debug or host else program_of(kernel, False, arch)
    arguments = bind(kernel.name or kernel.file, described.parameters, launch)
    simulation = sim.Simulation(program, launch, arguments, host=host, in_place=True)
    sim.run_blocks(simulation, range(launch.blocks))
    if simulation.fault:
        raise LabkitError(findings.explain([(simulation, simulation.fault)], None, kernel.file)[0][0].message)
    if why := simulation.gave_up or refusal_in(simulation):
        raise LabkitError(why)


def _on_gpu(kernel: Kernel, launch: Launch, debug: bool) -> None:
    """An illegal address would break CUDA for the caller's whole process, so the simulator goes first."""
    simulated = simulate(kernel, launch, arch=gpu.require().arch, quick=True)
    report = simulated.report
    if report.verdict != "clean":
        why = report.findings[0].message if report.findings else report.message
        raise LabkitError(f"not launched in this process. {why} Use backend='gpu' to run it in another.")
    gpu.launch_here(
        simulated.jobs.get("debug" if debug else "optimized") or next(iter(simulated.jobs.values()))
    )
