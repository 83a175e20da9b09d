"""What a walk through a kernel leaves to be shown, and the readings and sinks that give rise to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from wrapcheck.ir.isa import width
from wrapcheck.ir.program import WINDOWS, Array, Instruction, Loop
from wrapcheck.prove.arithmetic import limits, wrapped
from wrapcheck.prove.solver import Solver
from wrapcheck.prove.terms import FALSE, Condition, Guard, Term, Unknown, unknown
from wrapcheck.prove.values import Cell, Kind, Number, Taint

_MAX_LAPS = 2**16  # a value that wraps again, and more often than this, is taken to be any value
Iterations = tuple[
    tuple[Loop, Term], ...
]  # the loops that a thread is in, each with the number of its iteration
Place = tuple[int, Array | None]  # a window, and one array in it


class NoProof(Exception):
    """The walk cannot go on. The message completes "Not proved, since ..."."""

    def __init__(self, why: str, instruction: Instruction) -> None:
        super().__init__(why)
        self.instruction = instruction


class Obligation(NamedTuple):
    """`when` must be impossible. A "lead" need not be, but is worth a run if it is possible."""

    when: Condition
    instruction: Instruction
    why: str
    kind: Literal["wrap", "overflow", "rounding", "out_of_bounds", "total", "lead", "marked"]
    iterations: Iterations
    taint: Taint | None = None


class Access(NamedTuple):
    instruction: Instruction
    window: int
    when: Condition
    offset: Term
    iterations: Iterations
    stored: tuple[Number, ...]
    times: int  # how often the launch can run it, if it is an atomic sum
    bypasses: bool  # its thread may have missed a barrier at which others of the block wait

    @property
    def counter(self) -> tuple[int, int]:
        """Atomic sums are bounded together if they have the same window and the same bits."""
        return self.window, width(self.instruction.type)

    @property
    def kinds(self) -> set[tuple[Place, Kind]]:
        return {
            (place, k)
            for place in places_of(self.instruction, self.window)
            for v in self.stored
            for k in v.kinds
        }


class Start(NamedTuple):
    """One `kernel<<<...>>>(...)` in a launcher."""

    instruction: Instruction
    symbol: str
    guard: Guard
    dimensions: Sequence[Term]  # as in Problem
    passed: Mapping[Cell, Number]  # the arguments, by their offset and their size
    opted_in: Condition  # cudaFuncSetAttribute has been called
    repeats: bool  # it is in a loop


class Cleared(NamedTuple):
    """A launcher's `cudaMemset`, in bytes."""

    window: int
    when: Condition
    start: Term
    length: Term
    byte: Term


def places_of(access: Instruction, window: int) -> list[Place]:
    """The shared arrays that it may go to, or else its whole window."""
    arrays = [array for array in access.arrays if WINDOWS[array.space] == window and array.space == "shared"]
    return [(window, array) for array in arrays] or [(window, None)]


@dataclass(eq=False)
class Iterated:
    """A loop whose iterations were all walked at once, as number `count`."""

    count: Unknown
    goes_on: Condition  # that iteration is followed by another
    on_leaving: tuple[Condition, ...] = ()  # what then holds of `count`, if the loop has just one way out


@dataclass
class Ledger:
    """`mode` is "prove"; "guess", which takes every value to fit and asks nothing; or "machine", which
    follows wrapped values wherever they lead, to find an out-of-bounds access."""

    solver: Solver
    marked: frozenset[Instruction]
    mode: Literal["prove", "guess", "machine"] = "prove"
    rounds: bool = False  # an integer may round when it becomes a float
    host: bool = False  # the code runs on a CPU, where a division by zero kills it
    entries: list[Obligation | Access | Start | Cleared] = field(default_factory=list)
    iterations: Iterations = ()
    thread: Term = field(default_factory=Term)  # its number in the whole grid
    loops: list[Iterated] = field(default_factory=list)
    barriers: list[tuple[Instruction, Condition]] = field(default_factory=list)  # and when each is reached
    divergent: set[Condition] = field(default_factory=set)  # what lets only some threads reach a barrier
    # For a number that came from another thread: the ways in which this thread could have sent it too.
    senders: dict[Unknown, Condition] = field(default_factory=dict)

    def require(self, guard: Guard, never: Condition, instruction: Instruction, why: str, kind: str) -> None:
        if never is not FALSE:
            self.entries.append(Obligation(guard.condition & never, instruction, why, kind, self.iterations))  # type: ignore[arg-type]

    def surely(self, guard: Guard, condition: Condition) -> bool:
        if self.mode == "guess" or ~condition is FALSE:
            return True
        holds = condition is not FALSE and self.solver.never(guard.condition & ~condition)
        if holds:
            guard.learn(condition)
        return holds

    def read(self, guard: Guard, value: Number, signed: bool, reader: Instruction) -> Number:
        """The number as an instruction of this sign sees it."""
        low, high = limits(value.bits, signed)
        term = value.machine
        if term.fits(low, high):
            return value
        if not value.plain and self.surely(guard, term.between(low, high)):
            term = term if self.mode == "guess" else term.within(low, high)
            return replace(value, machine=term, exact=value.exact if value.parted else term)
        garbled = value.parted and (term.high - term.low) >> value.bits > _MAX_LAPS
        held = _right_if_it_fits(term, low, high) if garbled else wrapped(term, value.bits, signed)
        if value.plain or self.mode == "machine":
            return replace(value, machine=held, exact=held)
        if reader in self.marked:
            self.require(guard, ~term.between(low, high), reader, "", "marked")
            return replace(value, machine=held, exact=held, taints=value.hidden(guard, reader))
        return replace(value, machine=held, origin=value.origin or reader)

    def sink(self, guard: Guard, instruction: Instruction, harm: str, *values: Number) -> None:
        """These numbers, which have been read, must be right."""
        for value in values:
            self.untainted(guard, instruction, harm, value.taints)
            if value.parted:
                self.wraps(guard, ~value.exact.equals(value.machine), value.origin or instruction, harm)

    def wraps(self, guard: Guard, when: Condition, origin: Instruction, harm: str) -> None:
        kind = "overflow" if origin.must_not_wrap else "wrap"
        self.require(guard, when, origin, f"a value may wrap, and is then {harm}", kind)

    def untainted(self, guard: Guard, instruction: Instruction, harm: str, taints: tuple[Taint, ...]) -> None:
        for taint in taints:
            if not (taint.kind == "rounding" and instruction.library and instruction.kind == "compute"):
                when, why = guard.condition & taint.when, f"{taint.why}, and is then {harm}"
                entry = Obligation(when, taint.instruction, why, taint.kind, self.iterations, taint)
                accepted = taint.kind != "overflow" and taint.instruction in self.marked
                self.entries.append(entry._replace(kind="marked") if accepted else entry)

    def let_go(
        self, guard: Guard, instruction: Instruction, where: str, value: Number, either_sign: bool = False
    ) -> None:
        """It is followed no further, so it must not have wrapped. `either_sign`: its kinds are remembered."""
        self.untainted(
            guard, instruction, where, value.hidden(guard, instruction, signed_only=not either_sign)
        )


def _right_if_it_fits(term: Term, low: int, high: int) -> Term:
    """It forgets what a wrap gives. What it keeps is enough to prove the sizes at which there is none."""
    held = unknown(low, high)
    if term.of_size:
        held.unknowns[0].meaning = ~Term(*term.key).between(low, high) | held.is_(term)
    return held
