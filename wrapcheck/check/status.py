"""The proof status of a simulation in which no bug was found: what is still open, and what was assumed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from wrapcheck import interp
from wrapcheck.check.inflow import Inflow
from wrapcheck.model.launch import Sampled
from wrapcheck.model.report import Excused, Report
from wrapcheck.model.verdict import Unproved
from wrapcheck.prove import Open, Proof

SMALLER = "Check a smaller launch, or run this one on a GPU with `--backend gpu`."
_SIMPLER = "Check the kernel without the part that is named, or at a smaller size."


@dataclass(frozen=True)
class Status:
    unproved: tuple[Unproved, ...] = ()
    excused: tuple[Excused, ...] = ()
    exhaustive: bool = False  # every thread ran, on all the data that matters

    def onto(self, report: Report) -> Report:
        return replace(
            report,
            unproved=tuple(dict.fromkeys(report.unproved + self.unproved)),
            excused=tuple(dict.fromkeys(report.excused + self.excused)),
        )


def examine(simulation: interp.Simulation, prove: Callable[[], Proof]) -> Status:
    """`prove` is called only if the run itself does not settle the matter."""
    code, coverage = simulation.program.instructions, simulation.coverage
    assumed = {code[origin - 1] for origin in simulation.marks.used}
    unproved: list[Unproved] = []
    inflow, exhaustive = Inflow(simulation), False
    if coverage.gave_up or (coverage.unsupported and not simulation.on_device):
        unproved = [unfinished(simulation)]
    elif not simulation.bugs():
        exhaustive = _ran_whole(simulation) and not inflow.matters()
        if not exhaustive:
            proof = prove()
            unproved = [_entry(one, inflow) for one in proof.open]
            assumed.update(proof.assumed)
    if unproved and not coverage.gave_up and (stale := coverage.out_of_date()):
        unproved.insert(0, doubt(stale, SMALLER))
    by_line = {(entry.file, entry.line, entry.kind): entry for entry in reversed(unproved)}
    excused = sorted({(instruction.file, instruction.line) for instruction in assumed})
    return Status(tuple(reversed(by_line.values())), tuple(Excused(*place) for place in excused), exhaustive)


def doubt(why: str, advice: str, blocking: bool = True) -> Unproved:
    """Something that is open in the check as a whole."""
    return Unproved("", None, why, "other", advice, blocking)


def unfinished(simulation: interp.Simulation) -> Unproved:
    coverage = simulation.coverage
    why = coverage.gave_up or f"The kernel has code that the simulator cannot run: {coverage.unsupported}."
    if simulation.lacks_data:
        advice = 'Describe those values with a `"fill"` or a `"range"`, or in `"constants"` for a variable.'
        return replace(doubt(why, advice), kind="data")
    return doubt(why, _SIMPLER)


def _ran_whole(simulation: interp.Simulation) -> bool:
    """A wrap that did no harm in a kernel's run is left to the prover, which cannot lose track of it.

    A launcher has one thread, which a size check may end. The prover does not follow its launches.
    """
    coverage = simulation.coverage
    if simulation.host:
        return not (coverage.trips_skipped or simulation.may_be_signed)
    return coverage.whole and simulation.tracked and not simulation.uninitialised


def _entry(one: Open, inflow: Inflow) -> Unproved:
    instruction = one.instruction
    if sources := inflow.undescribed(instruction):
        names = " and ".join(f"`{memory.name}`" for memory in sources)
        why = f"{one.why}. That depends on {names}, whose values were not described"
        return Unproved(instruction.file, instruction.line, why, "data", " ".join(map(_describe, sources)))
    return Unproved(instruction.file, instruction.line, one.why, "wrap" if one.markable else "other")


def _describe(memory: interp.TensorMemory) -> str:
    if memory.allocation.symbol:
        entry = f'{{"name": "{memory.name}", "dtype": DTYPE, "value": VALUE}}'
        given = f'launch the kernel with `"constants": [{entry}]`'
        return f"The host can set `{memory.name}`. Declare it `const`, or {given}."
    if isinstance(memory.tensor.fill, Sampled):
        return f"An earlier launch sets `{memory.name}`. Describe its inputs, or check this kernel alone."
    return (
        f'Say what `{memory.name}` holds: give it `"range": [LOW, HIGH]`. '
        'If it always holds the same values, give those as its `"fill"`.'
    )
