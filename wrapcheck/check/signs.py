"""Finds signed overflow that did no harm in the simulation, but is undefined all the same.

NVRTC's PTX has no signs. So where a 32-bit result has left the range of `int`, the blocks in which it did are
run again on clang's PTX, which has.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from wrapcheck import sim, words
from wrapcheck.check import findings
from wrapcheck.compile import Kernel, clang
from wrapcheck.errors import LabkitError, Unavailable
from wrapcheck.ptx.program import Instruction, Program
from wrapcheck.report import Finding, Report, TraceStep

_MAX_LINES = 8  # named in one caution


@dataclass(frozen=True)
class Signs:
    findings: tuple[Finding, ...] = ()
    trace: tuple[TraceStep, ...] = ()  # of the first
    cautions: tuple[str, ...] = ()
    wrong: bool = False  # a wrong number was stored, which the first run took to be meant

    def onto(self, report: Report) -> Report:
        """The outcomes still say what each build did."""
        report = replace(report, cautions=report.cautions + self.cautions)
        if not self.findings:
            return report
        if self.wrong and report.outcome["debug"] == "ok" and not report.evidence.reference:
            report = replace(report, outcome={"debug": "wrong", "optimized": "unknown"})
        message = "" if report.verdict == "inconclusive" else report.message
        found = report.findings + self.findings
        return replace(
            report, verdict="bug", findings=found, trace=report.trace or self.trace, message=message
        )


def examine(kernel: Kernel, first: sim.Simulation, arch: str | None = None) -> Signs:
    """`first` has run `kernel`, which may be a host function."""
    if not first.past_int:
        return Signs()
    program = _with_signs(kernel, arch)
    if isinstance(program, str):
        return _unsure(kernel, first, program)
    if [p.size for p in program.parameters] != [argument.parameter.size for argument in first.arguments]:
        return _unsure(kernel, first, "clang could tell, but it lays out the parameters differently")
    again, seen = first.again(program=program), sim.Overflows()
    sim.run_blocks(again, set().union(*first.past_int.values()), seen.attach)
    while not (seen.events or again.coverage.stopped) and (blocks := _towards_the_first(again, first.ran)):
        sim.run_blocks(again, blocks, seen.attach)
    if seen.events:
        return replace(_undefined(kernel, again, list(seen.events.values())), wrong=seen.wrong)
    if again.coverage.stopped or again.coverage.doubt:
        return _unsure(kernel, first, "clang could tell, but its build could not be followed to the end")
    if seen.hashes:
        where = _lines(kernel, seen.hashes)
        caution = f"On {where}, what looks like a hash overflows a signed integer, which is undefined."
        return Signs(cautions=(f"{caution} Make it unsigned.",))
    return Signs()


def _towards_the_first(again: sim.Simulation, sampled: set[int]) -> set[int]:
    """Blocks that close in on where each signed overflow begins: a guard may hide all but the first few."""
    ran, blocks = again.ran | sampled, set[int]()
    for instruction, overflowing in again.past_int.items():
        if instruction.operation and instruction.operation.must_not_wrap:
            high = min(overflowing)
            low = max((block for block in ran if block < high), default=high)
            blocks |= {low + (high - low) * k // 8 for k in range(1, 8)}
    return blocks - ran


@lru_cache(maxsize=32)  # so that a search over sizes does not fail to compile at each
def _with_signs(kernel: Kernel, arch: str | None) -> Program | str:
    """clang's build, or why there is none."""
    if kernel.is_ptx:
        return "PTX does not say which"
    try:
        return clang.compiled(kernel, arch).program()
    except Unavailable:
        return "clang could tell, but it is not installed"
    except LabkitError:
        return "clang could tell, but it cannot compile this source"


def _undefined(kernel: Kernel, simulation: sim.Simulation, events: list[sim.Event]) -> Signs:
    by_line = {(site.file, site.line): e for e in events[::-1] for site in [simulation.site(e.origin)]}
    events = [event for event in events if event in by_line.values()]
    found, trace = findings.explain([(simulation, event) for event in events], None, kernel.file)
    told = []
    for finding, event in zip(found, events, strict=False):
        here = _line(kernel, finding.file, finding.line)
        there = _line(kernel, finding.use_file, finding.use_line)
        message = (
            f"On {here}, signed arithmetic comes to {event.exact:,}, which an `int` cannot hold, and on "
            f"{there} the result is {words.HARM[str(event.sink)]}. Signed overflow is undefined, even where "
            "a build happens to give the right answer."
        )
        values = replace(finding, exact=event.exact, machine=event.machine, bits=32, index=None)
        told.append(replace(values, message=message, undefined=True))
    return Signs(tuple(told), tuple(trace))


def _unsure(kernel: Kernel, first: sim.Simulation, why: str) -> Signs:
    where = _lines(kernel, first.past_int)
    caution = (
        f"On {where}, a 32-bit product or sum passes 2^31 - 1 or -2^31. That is undefined if it is signed"
    )
    return Signs(cautions=(f"{caution}, and fine if it is unsigned; {why}.",))


def _lines(kernel: Kernel, instructions: Iterable[Instruction]) -> str:
    places = sorted({(instruction.file, instruction.line) for instruction in instructions})
    named = ", ".join(_line(kernel, *place) for place in places[:_MAX_LINES])
    return named + f" and {len(places) - _MAX_LINES} more" * (len(places) > _MAX_LINES)


def _line(kernel: Kernel, file: str | None, line: int | None) -> str:
    return f"line {line}" + f" of {file}" * (file != kernel.file)
