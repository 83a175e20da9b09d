"""Runs a list of steps on a backend, as one report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from wrapcheck.check.confirm import confirm
from wrapcheck.check.simulate import simulate_step
from wrapcheck.check.step import Step
from wrapcheck.errors import LabkitError
from wrapcheck.report import Report


def target(backend: str, arch: str | None, guards: bool = True) -> str | None:
    """The target to simulate for this backend: a GPU run is compared with that card's own."""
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
    simulations = (simulate_step(step, arch) for step in steps)
    return combine(confirm(s, guards, progress) if backend == "gpu" else s.report for s in simulations)


def ends_the_run(report: Report) -> bool:
    """Whether the steps after this one are left out."""
    return report.verdict != "clean" or "rejected" in report.outcome.values()


def combine(reports: Iterable[Report]) -> Report:
    """The first report that is not simply fine, or else all of them as one. Later steps are not run."""
    done: list[Report] = []
    for report in reports:
        if ends_the_run(report):
            return report
        done.append(report)
    last = next((report for report in reversed(done) if not report.evidence.host_only), done[-1])
    evidence = replace(
        last.evidence,
        blocks_run=sum(report.evidence.blocks_run for report in done),
        blocks_total=sum(report.evidence.blocks_total for report in done),
        trips_skipped=any(report.evidence.trips_skipped for report in done),
    )
    return replace(
        last,
        evidence=evidence,
        notes=tuple(dict.fromkeys(note for report in done for note in report.notes)),
        cautions=tuple(dict.fromkeys(caution for report in done for caution in report.cautions)),
        tensors=tuple({tensor.name: tensor for report in done for tensor in report.tensors}.values()),
        handed_on=tuple(variable for report in done for variable in report.handed_on),
    )
