"""Where a run that found no bug stands: proved or not, what was excused, and what only clang's build shows.

NVRTC's PTX has no signs. So where a 32-bit result may leave the range of `int`, the launch is proved or run
again on clang's PTX, which has.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from wrapcheck import interp
from wrapcheck.check import findings
from wrapcheck.check.search import Search
from wrapcheck.frontend import Built, Kernel, clang
from wrapcheck.ir.program import Instruction, Program
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError, Unavailable
from wrapcheck.model.report import Excused, Finding, Report, TraceStep, Unproved
from wrapcheck.prove import Open, Proof

_MAX_LINES = 8  # named in one sentence


@dataclass(frozen=True)
class Standing:
    unproved: tuple[Unproved, ...] = ()
    excused: tuple[Excused, ...] = ()
    findings: tuple[Finding, ...] = ()
    trace: tuple[TraceStep, ...] = ()  # of the first
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    wrong: bool = False  # a wrong number was used, which the first run did not see or took to be meant

    @property
    def proved(self) -> bool:
        return not (self.unproved or self.findings)

    def onto(self, report: Report) -> Report:
        """The outcomes still say what each build did. A finding here is the cause of any wrong value."""
        proved = report.evidence.proved and self.proved
        report = replace(
            report,
            evidence=replace(report.evidence, proved=proved),
            unproved=tuple(dict.fromkeys(report.unproved + self.unproved)),
            excused=tuple(dict.fromkeys(report.excused + self.excused)),
            cautions=report.cautions + self.cautions,
            notes=report.notes + self.notes,
        )
        if not self.findings or any(finding.exact is not None for finding in report.findings):
            return report
        if self.wrong and report.outcome["debug"] == "ok" and not report.evidence.reference:
            report = replace(report, outcome={"debug": "wrong", "optimized": "unknown"})
        message = "" if report.verdict == "inconclusive" else report.message
        blamed = {(finding.file, finding.line) for finding in self.findings}
        return replace(
            report,
            verdict="bug",
            findings=self.findings + report.findings,
            trace=self.trace or report.trace,
            message=message,
            excused=tuple(entry for entry in report.excused if (entry.file, entry.line) not in blamed),
        )


def examine(
    kernel: Kernel, first: interp.Simulation, proof: Proof | None, arch: str | None = None
) -> Standing:
    """`first` has run `kernel`. Host code that ran whole needs no `proof`: it has only the one thread."""
    excused = _excused(first, proof)
    if any(event.fault != "assert" or not first.host for event in first.bugs()) or first.coverage.gave_up:
        why = "the run did not reach its end" if first.coverage.gave_up else "a value wraps"
        at = next((event.instruction for event in first.bugs()), first.program.instructions[0])
        standing = Standing(_unproved([Open(at, why)]), excused)
        hidden = excused and first.past_int and not any(event.origin for event in first.bugs())
        program = _with_types(kernel, first, arch) if hidden and first.bugs() else ""
        if isinstance(program, str):
            return standing
        return replace(_second_opinion(standing, kernel, first, None, program, []), cautions=(), notes=())
    open_ = proof.open if proof else []
    if not proof and not (first.host and first.coverage.whole):
        why = "trips of a loop in the launcher were skipped" if first.host else "no proof was tried"
        open_ = [Open(first.program.instructions[0], why)]
    standing = Standing(_unproved(one for one in open_ if not one.needs_types), excused)
    untyped = [one for one in open_ if one.needs_types]
    if untyped or first.past_int or (first.program.has_signs and open_):
        program = _with_types(kernel, first, arch)
        if isinstance(program, str):
            standing = _unsure(standing, kernel, first, untyped, program)
        else:
            standing = _second_opinion(standing, kernel, first, proof, program, untyped)
    guesses = (
        Unproved(e.file, e.line, "a wrap is only guessed to be meant")
        for e in standing.excused
        if e.rule != "marked"
    )
    by_line = {(entry.file, entry.line): entry for entry in (*standing.unproved[::-1], *guesses)}
    return replace(
        standing,
        unproved=tuple(sorted(by_line.values(), key=lambda e: (e.file != kernel.file, e.file, e.line))),
    )


def _excused(simulation: interp.Simulation, proof: Proof | None) -> tuple[Excused, ...]:
    seen = [Excused(site.file, site.line or 0, rule) for site, rule in simulation.excused()]
    assumed = proof.assumed if proof and not simulation.bugs() else []
    seen += [Excused(instruction.file, instruction.line, "marked") for instruction in assumed]
    return tuple(sorted(set(seen), key=lambda entry: (entry.file, entry.line, entry.rule)))


def _unproved(open_: Iterable[Open], more: str = "") -> tuple[Unproved, ...]:
    return tuple(Unproved(one.instruction.file, one.instruction.line, one.why + more) for one in open_)


def _second_opinion(
    standing: Standing,
    kernel: Kernel,
    first: interp.Simulation,
    proof: Proof | None,
    program: Program,
    untyped: list[Open],
) -> Standing:
    seen = interp.Overflows()
    search = Search(first.again(program=program), seen.attach)
    interp.run_blocks(search.simulation, set().union(*first.past_int.values()), seen.attach)
    proves = proof is not None and bool(untyped or (first.program.has_signs and proof.open))
    if proves and not seen.events:
        if proof and program is first.program:
            search.proof = proof
        search.replay(search.suspects())
        standing = replace(standing, unproved=standing.unproved + _unproved(search.proof.open))
    again = search.simulation
    if seen.events:
        return replace(standing, wrong=seen.wrong, **_undefined(kernel, again, list(seen.events.values())))
    if bugs := [event for event in again.bugs() if event.origin and proves]:
        found, trace = findings.explain([(again, event) for event in bugs], None, kernel.file)
        return replace(standing, findings=tuple(found), trace=tuple(trace), wrong=True)
    if again.coverage.stopped and first.past_int:
        return _unsure(
            standing, kernel, first, [], "clang could tell, but its build could not be followed to the end"
        )
    known = {(entry.file, entry.line) for entry in standing.excused}
    more = (
        entry
        for entry in _excused(again, search.proof if proves else None)
        if (entry.file, entry.line) not in known
    )
    standing = replace(standing, excused=(*standing.excused, *more))
    if seen.seen:
        note = f"On {_lines(kernel, seen.seen)}, signed arithmetic overflows, which is undefined."
        standing = replace(
            standing, notes=(f"{note} The result was not seen to reach an address, a comparison or a store.",)
        )
    return standing


def _with_types(kernel: Kernel, first: interp.Simulation, arch: str | None) -> Program | str:
    program = first.program if first.program.has_signs else _compiled(kernel, arch)
    sizes = [argument.parameter.size for argument in first.arguments]
    if isinstance(program, Program) and [parameter.size for parameter in program.parameters] != sizes:
        return "clang could tell, but it lays out the parameters differently"
    return program


@lru_cache(maxsize=32)  # so that a search over sizes does not fail to compile at each
def _compiled(kernel: Kernel, arch: str | None) -> Program | str:
    """clang's build, or why there is none."""
    if kernel.is_ptx or isinstance(kernel, Built):  # without the project's flags, it would be other code
        return "PTX does not say which"
    try:
        return clang.compiled(kernel, arch).program()
    except Unavailable:
        return "clang could tell, but it is not installed"
    except LabkitError:
        return "clang could tell, but it cannot compile this source"


def _undefined(kernel: Kernel, simulation: interp.Simulation, events: list[interp.Event]) -> dict[str, Any]:
    by_line = {(site.file, site.line): e for e in events[::-1] for site in [simulation.site(e.origin)]}
    events = [event for event in events if event in by_line.values()]
    found, trace = findings.explain([(simulation, event) for event in events], None, kernel.file)
    told = []
    for finding, event in zip(found, events, strict=False):
        here = words.line(kernel.file, finding.file, finding.line)
        there = words.line(kernel.file, finding.use_file, finding.use_line)
        message = (
            f"On {here}, signed arithmetic comes to {event.exact:,}, which an `int` cannot hold, and on "
            f"{there} the result is {words.HARM[str(event.sink)]}. Signed overflow is undefined, even where "
            "a build happens to give the right answer."
        )
        values = replace(finding, exact=event.exact, machine=event.machine, bits=32, index=None)
        told.append(replace(values, message=message, undefined=True))
    return {"findings": tuple(told), "trace": tuple(trace)}


def _unsure(
    standing: Standing, kernel: Kernel, first: interp.Simulation, untyped: list[Open], why: str
) -> Standing:
    passed = [
        Open(instruction, "a 32-bit value of unknown sign passes 2^31 - 1") for instruction in first.past_int
    ]
    standing = replace(standing, unproved=standing.unproved + _unproved([*passed, *untyped], f" ({why})"))
    if not passed:
        return standing
    caution = (
        f"On {_lines(kernel, first.past_int)}, a 32-bit product or sum passes 2^31 - 1 or -2^31. "
        f"That is undefined if it is signed, and fine if it is unsigned; {why}."
    )
    return replace(standing, cautions=(caution,))


def _lines(kernel: Kernel, instructions: Iterable[Instruction]) -> str:
    places = sorted({(instruction.file, instruction.line) for instruction in instructions})
    named = ", ".join(words.line(kernel.file, *place) for place in places[:_MAX_LINES])
    return named + f" and {len(places) - _MAX_LINES} more" * (len(places) > _MAX_LINES)
