"""Runs a list of steps on a backend, as one report."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from wrapcheck.check import written
from wrapcheck.check.confirm import confirm
from wrapcheck.check.host import simulate_launcher
from wrapcheck.check.launcher import arguments_of, call
from wrapcheck.check.reports import combine
from wrapcheck.check.simulate import Simulated, simulate
from wrapcheck.check.started import kernel_of
from wrapcheck.check.step import Step
from wrapcheck.frontend import Kernel, compile_kernel
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Launch
from wrapcheck.model.report import Report


def target(backend: str, arch: str | None, guards: bool = True) -> str | None:
    """The target to simulate for this backend: a GPU run is compared with that GPU's own."""
    if backend not in ("sim", "gpu"):
        raise LabkitError(f"unknown backend {backend!r}: use sim or gpu, or for an op also recorded")
    if backend == "sim" and not guards:
        raise LabkitError("only the gpu backend has guards to switch off")
    if backend == "gpu" and arch:
        raise LabkitError("a GPU runs its own target: choose one only with the sim backend")
    if backend == "sim":
        return arch
    from wrapcheck import gpu

    return gpu.require().arch


def run_steps(
    steps: Sequence[Step],
    backend: str,
    arch: str | None,
    guards: bool = True,
    progress: Callable[[str], None] | None = None,
) -> Report:
    def report(step: Step) -> Report:
        simulated = simulate_step(step, arch)
        whole = {name: tensor for name, tensor in step.tensors.items() if tensor.written}
        simulated = replace(simulated, report=written.judged(simulated.report, whole, simulated.runs))
        return confirm(simulated, guards, progress) if backend == "gpu" else simulated.report

    return combine(map(report, steps))


def simulate_step(step: Step, arch: str | None = None, quick: bool = False) -> Simulated:
    """`quick` leaves out the optimized build, whose outcome is then unknown."""
    if step.has_launcher:
        return simulate_launcher(step, arch, quick)
    return simulate(step.kernel, launch_of(step), step.expect, arch, quick=quick, policy=step.policy)


def launch_of(step: Step) -> Launch:
    """That of a step with no launcher. A CPU loop is one thread."""
    if step.cpu:
        return Launch(1, 1, arguments_of(step, compile_kernel(step.kernel)))
    return Launch(step.grid, step.block, step.args, step.shared, step.constants)


def kernels_of(step: Step) -> list[Kernel]:
    """Those that the step launches, with the template arguments that its launcher picks."""
    if not step.has_launcher:
        return [] if step.cpu else [step.kernel]
    called = call(step)
    return list(dict.fromkeys(kernel_of(called, started) for started in called.launches))
