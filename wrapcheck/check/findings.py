"""Turns a simulation's events into findings, each with its thread's trace and one plain sentence."""

import itertools
from dataclasses import replace

from wrapcheck import interp
from wrapcheck.check.launcher import Called
from wrapcheck.model import words
from wrapcheck.model.launch import Launch
from wrapcheck.model.report import Finding, Site, State, TraceStep, Variable
from wrapcheck.model.verdict import Unproved

_MAX_FINDINGS = 5


def explain(
    events: list[tuple[interp.Simulation, interp.Event]],
    called: Called | None,
    main_file: str,
    started: interp.Started | None = None,
) -> tuple[list[Finding], list[TraceStep]]:
    """One finding for each line to blame, and the trace of the first, which begins in the launcher."""
    causes: dict[object, list[tuple[interp.Simulation, interp.Event]]] = {}
    for simulation, event in sorted(events, key=lambda pair: pair[1].question):
        site = simulation.site(event.origin) if event.origin else None
        causes.setdefault((site.file, site.line) if site else event.fault, []).append((simulation, event))
    findings: list[Finding] = []
    trace: list[TraceStep] = []
    for shared in list(causes.values())[:_MAX_FINDINGS]:
        simulation, event = min(shared, key=lambda pair: _remoteness(*pair))
        finding, steps = _follow(simulation, event, called, started, traced=not findings)
        findings.append(replace(finding, message=_sentence(finding, event, main_file)))
        trace = trace or step_over_headers(steps, main_file)
    return findings, trace


def questions(events: list[tuple[interp.Simulation, interp.Event]]) -> tuple[Unproved, ...]:
    """An entry for each line whose wrap may be intentional."""
    sites = (simulation.site(event.origin) for simulation, event in events if event.question)
    places = dict.fromkeys((site.file, site.line) for site in sites)
    return tuple(
        Unproved(*place, "a value wraps, and the line is not marked", "wrap", blocking=True)
        for place in places
    )


def _remoteness(simulation: interp.Simulation, event: interp.Event) -> tuple[bool, ...]:
    """Of all that one wrap leads to, tell the fault, or else the first use that is no mere store.

    A kernel's use goes before its launcher's, which may only have picked another grid that serves as well.
    """
    picks_a_grid = simulation.host and event.sink in ("comparison", "handed_on")
    return not event.fault, event.question, event.at_origin, event.sink == "store", picks_a_grid


def _follow(
    simulation: interp.Simulation,
    event: interp.Event,
    called: Called | None,
    started: interp.Started | None,
    traced: bool,
) -> tuple[Finding, list[TraceStep]]:
    launch, use = simulation.launch, event.instruction
    in_launcher = called is not None and simulation is called.simulation
    finding = Finding(
        kind=event.fault or "overflow",
        line=use.line,
        file=use.file,
        block=None if simulation.host else interp.unravel(event.block, launch.grid),
        thread=None if simulation.host else interp.unravel(event.thread, launch.block),
        sink="handed_on" if in_launcher and event.sink == "store" else event.sink,
        use_file=use.file,
        use_line=use.line,
        tensor=event.tensor,
        index=event.machine if event.sink == "address" and event.tensor and not event.at_origin else None,
        question=event.question,
        undefined=event.at_origin and simulation.program.instructions[event.origin - 1].must_not_wrap,
    )
    site = simulation.site(event.origin) if event.origin else None
    if not (site or traced):
        return finding, []
    if called and in_launcher:
        trace = called.follow(event)
    else:
        ending = "the launcher returns" if simulation.host else "the thread ends"
        trace = interp.follow(simulation, event.block, event.thread, event, ending=ending)
    steps, wrap = trace.steps, trace.wrap
    if called and not in_launcher:
        origin = called.origins.get(site, 0) if site else 0
        before = called.follow(interp.Event(use, 0, 0, origin) if origin else None, started)
        steps, wrap = before.steps + steps, before.wrap or wrap
        if origin in called.simulation.argument_values:  # the launcher's own parameter narrowed it
            assert site
            true, held = called.simulation.argument_values[origin]
            wrap = Variable(site.variable or "", held, true, site.bits)
    if site:
        exact, machine = simulation.argument_values.get(event.origin, (event.exact, event.machine))
        if not event.at_origin and wrap and isinstance(wrap.exact, int) and isinstance(wrap.value, int):
            exact, machine, site = (
                wrap.exact,
                wrap.value,
                replace(site, bits=wrap.bits or 32, variable=wrap.name or None),
            )
        finding = _at(finding, site, exact, machine)
    return finding, steps


def _at(finding: Finding, site: Site, exact: int | None, machine: int | None) -> Finding:
    place = replace(finding, kind=site.kind, file=site.file, line=site.line, bits=site.bits)
    return replace(place, variable=site.variable, expression=site.expression, exact=exact, machine=machine)


def step_over_headers(steps: list[TraceStep], main_file: str) -> list[TraceStep]:
    """Folds a visit to a header into the line that called it, unless something goes wrong there."""
    kept: list[TraceStep] = []
    for in_header, run in itertools.groupby(steps, key=lambda step: step.file != main_file):
        visit = list(run)
        if in_header and kept and not any(step.marked for step in visit):
            visit = [replace(kept[-1], changed=(), note=step.note) for step in visit]
        for step in visit:
            if kept and (step.file, step.line, step.host) == (kept[-1].file, kept[-1].line, kept[-1].host):
                last = kept.pop()
                note = "; ".join(filter(None, (last.note, step.note)))
                changed = {variable.name: variable for variable in last.changed + step.changed}
                step = replace(
                    last, changed=tuple(changed.values()), note=note, marked=last.marked or step.marked
                )
            kept.append(step)
    return kept


def _subject(finding: Finding, otherwise: str = "a value") -> str:
    name = finding.variable or finding.expression
    return f"`{name}`" if name else otherwise


def _overflow(finding: Finding, here: str, there: str) -> str:
    """For an overflow that is known by its operands, and not by a wrong value at the sink."""
    if finding.exact is None:
        return f"On {here}, signed arithmetic among constants overflows, as the compiler warns."
    values = f"should be {finding.exact:,}, but in {finding.bits} bits it is {finding.machine:,}"
    if finding.sink is None:
        return f"On {here}, a constant {values}."
    used = f"on {there} the result is {words.HARM[finding.sink]}"
    if not finding.undefined:
        return f"On {here}, {_subject(finding)} {values}, and {used}."
    return (
        f"On {here}, {_subject(finding, 'signed arithmetic')} comes to {finding.exact:,}, "
        f"which {finding.bits} bits cannot hold, and {used}. "
        "Signed overflow is undefined, even where a build happens to give the right answer."
    )


def _sentence(finding: Finding, event: interp.Event, main_file: str) -> str:
    here = words.line(main_file, finding.file, finding.line)
    there = words.line(main_file, finding.use_file, finding.use_line)
    if event.at_origin:
        return _overflow(finding, here, there)
    place = (
        f"{event.tensor}[{event.machine:,}]"
        if event.tensor and event.machine is not None
        else "an address that is in no tensor"
    )
    faults = {
        "out_of_bounds": f"{there} {event.detail} {place}"
        + (", which is out of bounds" if event.tensor else ""),
        "misaligned": f"{there} {event.detail} {place} with an access that is not aligned to its size",
        "hang": f"the loop on {there} never ends",
        "divide_by_zero": f"{there} divides by zero",
        "assert": f"the assertion `{event.detail}` on {there} fails" if event.detail else f"{there} traps",
    }
    if event.fault:
        harm = faults[event.fault]
    elif finding.sink == "address":
        harm = f"{there} uses {place} in place of {event.tensor}[{event.exact:,}]"
    else:
        harm = {
            "comparison": f"the comparison on {there} goes the wrong way",
            "float": f"{there} turns the wrong number into a float",
            "divisor": f"{there} divides by the wrong number",
            "store": f"{there} stores the wrong number",
            "bits": f"{there} works on the bits of the wrong number",
            "handed_on": f"{there} hands on {event.machine or 0:,} as `{event.tensor}`",
        }[str(finding.sink)]
    if not event.origin or finding.exact is None:
        return harm[0].upper() + harm[1:] + "."
    return (
        f"On {here}, {_subject(finding)} should be {finding.exact:,}, but in {finding.bits} bits it is "
        f"{finding.machine:,}, so {harm}."
    )


def races(race: interp.Race | None, launch: Launch, main_file: str) -> list[Finding]:
    if race is None:
        return []
    verbs = {"load": "reads", "store": "writes", "atomic": "updates"}
    first, second = (words.line(main_file, access.file, access.line) for access in (race.first, race.second))
    place = f"an element of `{race.array}`" if race.array else "a place in shared memory"
    message = (
        f"On {second}, thread {race.second_thread} {verbs[race.second.kind]} {place} that thread "
        f"{race.first_thread} {verbs[race.first.kind]} on {first}, with no barrier between. That is a race."
    )
    block, thread = interp.unravel(race.block, launch.grid), interp.unravel(race.second_thread, launch.block)
    return [
        Finding(
            "race",
            race.second.line,
            race.second.file,
            block=block,
            thread=thread,
            use_file=race.first.file,
            use_line=race.first.line,
            message=message,
        )
    ]


def against_reference(tensor: str, index: int, state: State) -> Finding:
    if state == "unwritten":
        return Finding(
            "unwritten", tensor=tensor, index=index, message=f"{tensor}[{index:,}] is never written."
        )
    return Finding(
        "wrong_value", tensor=tensor, index=index, message=f"{tensor}[{index:,}] gets the wrong value."
    )


def with_rounding(finding: Finding, simulation: interp.Simulation, main_file: str) -> Finding:
    """For a wrong result that no wrap explains. An integer that was rounded to a float may explain it."""
    if simulation.rounded is None:
        return finding
    instruction, exact, held = simulation.rounded
    here = words.line(main_file, instruction.file, instruction.line)
    cause = f"That may be because {here} turns {exact:,} into a float, which rounds it to {held:,}."
    return replace(
        finding, file=instruction.file, line=instruction.line, message=f"{finding.message} {cause}"
    )
