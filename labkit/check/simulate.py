"""Simulates a launch in both builds, and decides the verdict. The debug build says whether the source has
a bug, and where; the optimized build says what a GPU will do with it."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from labkit import sim
from labkit.binding import bind
from labkit.check import findings, reference
from labkit.check.build import FAULTS, SimulatedBuild
from labkit.check.launcher import GRID_SLOTS, Planned, launch_of, plan, program_of, refusal_in
from labkit.check.step import Step
from labkit.errors import LabkitError
from labkit.gpu import Job
from labkit.kernel import Kernel, compile_kernel
from labkit.kernel.source import MAX_SOURCE_BYTES
from labkit.launch import Expect, Launch
from labkit.report import BUILDS, Build, Evidence, Finding, Outcome, Report, Verdict
from labkit.text import read_text

_USUAL_SHARED = 48 * 1024  # what every GPU gives a block without being asked for more
_MAX_SHARED = 227 * 1024  # the most that any GPU so far gives a block


@dataclass(frozen=True)
class Simulated:
    report: Report
    jobs: Mapping[Build, Job] = field(default_factory=dict)  # what a GPU can safely be asked to confirm


def simulate_step(step: Step, arch: str | None = None) -> Simulated:
    planned = plan(step) if step.has_launcher else None
    if planned and (step.args is None or planned.stopped or "blocks" not in planned.slots):
        return Simulated(_launcher_report(step, planned))
    kernel, launch = launch_of(step, planned)
    return simulate(kernel, launch, step.expect, arch, planned=planned, host=step.host)


def simulate(
    kernel: Kernel,
    launch: Launch,
    expect: Mapping[str, Expect] | None = None,
    arch: str | None = None,
    *,
    planned: Planned | None = None,
    host: bool = False,
    quick: bool = False,
) -> Simulated:
    """`quick` leaves out the optimized build, whose outcome is then unknown, and the scouting."""
    expect = expect or {}
    program = program_of(kernel, True, None if host else arch)
    assumed = []
    if program.dynamic_shared and not launch.shared:
        launch = replace(launch, shared=_USUAL_SHARED - program.sizes["shared"])
        assumed.append(
            f'The launch has no "shared", so {launch.shared:,} bytes of dynamic shared memory were given.'
        )
    arguments = bind(kernel.name or kernel.file, program.parameters, launch)
    main: Build = "debug" if program.debug else "optimized"  # a .ptx file is the one or the other
    ptx = compile_kernel(kernel, True, None if host else arch)
    evidence = Evidence(
        "sim", 0, max(launch.blocks, 0), ptx.arch, ptx.compiler, reference=bool(expect), host_only=host
    )
    report = Report(kernel.name or kernel.file, "bug", {}, evidence, sources=_sources(kernel, program))
    report = replace(report, handed_on=planned.handed_on() if planned else ())
    builds = () if host else (main,) if kernel.is_ptx else BUILDS
    inputs = frozenset(launch.tensors.keys() - expect.keys() if expect else ())
    jobs = {build: Job(kernel, launch, arguments, expect, inputs, build == "debug") for build in builds}
    if refusal := _refusal(launch, program):
        return Simulated(_refused(report, refusal, launch, expect, planned), jobs if launch.refusal() else {})

    first = SimulatedBuild(program, launch, arguments, expect, host, thorough=not quick)
    events = [(first.simulation, event) for event in first.simulation.bugs()]
    if planned:  # a grid that wrapped is harmless if a loop makes up for it
        events = findings.launcher_events(planned, GRID_SLOTS if first.outcome != "ok" else ()) + events
    outcome: dict[Build, Outcome] = dict.fromkeys(BUILDS, first.outcome if host else "unknown")
    outcome[main], notes, bad = first.outcome, first.notes(), first.comparison.bad
    if len(builds) == 2 and not quick and (events or first.simulation.gave_up is None):
        second = SimulatedBuild(program_of(kernel, False, arch), launch, arguments, expect, host, first)
        outcome["optimized"] = second.outcome
        if not (events or bad) and second.outcome not in ("ok", "unknown"):
            outcome["debug"] = "unknown" if first.simulation.skipped else first.outcome
            notes.append("Only the optimized build was seen to fail, so lines are approximate.")
            events, bad = (
                [(second.simulation, e) for e in second.simulation.bugs() if e.fault],
                second.comparison.bad,
            )
        elif second.simulation.gave_up:
            notes.append(f"Optimized build: {second.simulation.gave_up}")
    found, trace = findings.explain(events, planned, next(iter(report.sources)))
    found += [findings.against_reference(*element) for element in bad]
    message = refusal_in(first.simulation) or first.doubt or ""
    verdict: Verdict = "bug" if found else "inconclusive" if first.doubt else "clean"
    if verdict == "inconclusive":
        outcome = dict.fromkeys(BUILDS, "unknown")
    simulation = first.simulation
    report = replace(
        report,
        verdict=verdict,
        outcome=outcome,
        evidence=replace(evidence, blocks_run=len(simulation.trips), trips_skipped=simulation.skipped),
        findings=tuple(found),
        message=message,
        notes=(*assumed, *notes),
        trace=tuple(trace),
        tensors=tuple(first.comparison.maps),
        answer=first.comparison.answer,
        printed="" if refusal_in(simulation) else "".join(simulation.printed),
    )
    inputs -= {name for name, memory in simulation.tensors.items() if memory.was_written}
    # A GPU poisons its outputs, but not one that the kernel updates in place.
    kept = {
        n: replace(e, preset=True) for n, e in expect.items() if e.filled or simulation.tensors[n].was_read
    }
    jobs = {build: replace(job, read_only=inputs, expect={**expect, **kept}) for build, job in jobs.items()}
    return Simulated(report, {} if "hang" in outcome.values() else jobs)


def _refusal(launch: Launch, program: sim.Program) -> str | None:
    if program.max_threads and launch.threads > program.max_threads:
        return f"a block has {launch.threads:,} threads, and __launch_bounds__ allows {program.max_threads:,}"
    if (shared := launch.shared + program.sizes["shared"]) > _MAX_SHARED:
        return (
            f"a block asks for {shared:,} bytes of shared memory, and no GPU gives more than {_MAX_SHARED:,}"
        )
    return launch.refusal()


def _refused(
    report: Report, why: str, launch: Launch, expect: Mapping[str, Expect], planned: Planned | None
) -> Report:
    message, main_file = f"The launch is refused: {why}.", next(iter(report.sources))
    found, trace = findings.explain(
        findings.launcher_events(planned, GRID_SLOTS) if planned else [], planned, main_file
    )
    untouched = reference.untouched(launch.tensors, expect)
    return replace(
        report,
        outcome=dict.fromkeys(BUILDS, "launch_failed"),
        findings=tuple(found) or (Finding("launch", message=message),),
        message=message if found else "",
        trace=tuple(trace),
        tensors=tuple(untouched.maps),
        answer=untouched.answer,
    )


def _launcher_report(step: Step, planned: Planned) -> Report:
    """The result when no kernel starts: there is none, or the launcher refused, died or had nothing to do."""
    simulation = planned.simulation
    refusal = refusal_in(simulation)
    found, trace = findings.explain(findings.launcher_events(planned, None), planned, step.kernel.file)
    untouched = reference.untouched(step.tensors, step.expect)
    outcome: Outcome
    if refusal is not None:
        outcome = "launch_failed" if found else "rejected"
    elif simulation.stopped:
        outcome = FAULTS[simulation.fault.fault] if simulation.fault else "unknown"
    else:
        found += [findings.against_reference(*element) for element in untouched.bad]
        outcome = "wrong" if found else "ok"
    doubt = simulation.gave_up or simulation.program.unsupported
    verdict: Verdict = "bug" if found else "inconclusive" if doubt else "clean"
    ptx = compile_kernel(step.kernel.using(step.plan), True, None)
    return Report(
        step.plan,
        verdict,
        dict.fromkeys(BUILDS, outcome),
        Evidence("sim", 0, 0, ptx.arch, ptx.compiler, simulation.skipped, bool(step.expect), host_only=True),
        tuple(found),
        refusal or doubt or "",
        sources=step.kernel.texts,
        trace=tuple(trace),
        tensors=tuple(untouched.maps),
        handed_on=planned.handed_on(),
        answer=untouched.answer if outcome != "rejected" else None,
    )


def _sources(kernel: Kernel, program: sim.Program) -> dict[str, str]:
    """PTX from nvcc names its source files, which may still be there."""
    texts = {}
    for file in dict.fromkeys(instruction.file for instruction in program.instructions):
        if file not in kernel.texts and PurePath(file).suffix in (
            ".cu",
            ".cuh",
            ".h",
            ".hpp",
            ".cpp",
            ".inl",
        ):
            with contextlib.suppress(LabkitError):
                texts[file] = read_text(file, MAX_SOURCE_BYTES)
    return texts | kernel.texts if kernel.is_ptx else kernel.texts | texts
