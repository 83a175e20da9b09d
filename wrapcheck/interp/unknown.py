"""Follows the values that are not known: an `Unknown` fill's, and the results of tensor cores.

The machine computes on with made-up numbers. That does no harm until one of them picks an address, unless
that is of a load from a tensor and the launch is proved.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wrapcheck.interp.memory import Scratch, TensorMemory
from wrapcheck.interp.state import Batch
from wrapcheck.interp.values import Group, Lanes, Value
from wrapcheck.ir import flow, pointers
from wrapcheck.ir.program import ACCESSES, WINDOW_BITS, BasicBlock, Instruction, Program
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.launch import Unknown


class Tainted(Exception):
    """An unknown value decides what a thread does next. The message is a whole sentence."""


@dataclass(frozen=True)
class Source:
    what: str  # ends a sentence, and adds advice
    whole: bool  # it is an integer, which may be a count or a bound


@dataclass(frozen=True)
class _Choice:
    """What hangs on a branch."""

    branch: Instruction
    accesses: tuple[Instruction, ...]  # to tensors
    results: frozenset[str]  # registers set under it and used after it
    stores: frozenset[Instruction]
    fatal: bool  # it ends a loop, or leads to a trap


def attach(batch: Batch) -> None:
    simulation = batch.simulation
    unknown = any(isinstance(memory.tensor.fill, Unknown) for memory in simulation.tensors.values())
    if unknown or _computes_unknowns(simulation.program):
        batch.observers.append(_Follower(batch).observe)


@lru_cache(maxsize=32)
def _computes_unknowns(program: Program) -> bool:
    return any(instruction.kind == "unknown" for instruction in program.instructions)


@lru_cache(maxsize=32)
def _uses(program: Program) -> tuple[dict[str, list[Instruction]], dict[str, list[BasicBlock]]]:
    """By register, the accesses that have it for an address, and the blocks whose branch it decides."""
    addresses, branches = defaultdict(list), defaultdict(list)
    for block in program.basic_blocks:
        if block.branch:
            branches[block.branch.sources[0]].append(block)
    # The math library looks up tables of its own by a float's exponent.
    for access, numbers in pointers.bases(program).items():
        if numbers or not _is_math(program, access):
            addresses[access.sources[0]].append(access)
    return dict(addresses), dict(branches)


def _is_math(program: Program, access: Instruction) -> bool:
    """Triton's own loads from tensors are never `.nc`, and it keeps nothing in local memory."""
    return access.library or (program.triton and (access.space == "local" or ".nc" in access.opcode))


@lru_cache(maxsize=4096)
def _choice(program: Program, block: BasicBlock) -> _Choice:
    assert block.branch
    under = flow.under(block, program.basic_blocks)
    code = [instruction for part in under for instruction in part.instructions]
    after = {successor for part in (block, *under) for successor in part.successors} - under
    live = frozenset().union(*(part.live for part in after))
    return _Choice(
        block.branch,
        tuple(sorted((i for i in code if pointers.bases(program).get(i)), key=lambda i: i.id)),
        frozenset(target for i in code for target in i.targets if target in live),
        frozenset(i for i in code if i.kind in ("store", "atomic")),
        (block in under and not block.branch.library) or any(i.kind == "trap" for i in code),
    )


class _Follower:
    """A register that has held an unknown value stays unknown for good. Memory is followed by the byte."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.simulation = batch, batch.simulation
        self.addresses, self.branches = _uses(self.simulation.program)
        self.registers: dict[str, Source] = {}
        self.stores: dict[Instruction, Source] = {}  # those that an unknown value may or may not let happen
        self.bytes: dict[Scratch, Lanes] = {}  # for each, a place in `sources`
        self.sources: list[Source | None] = [None] * 3  # none; the last float stored; the last integer

    def observe(self, instruction: Instruction, group: Group, inputs: list[Value]) -> None:
        source = None
        for name in instruction.sources:
            source = _worse(source, self.registers.get(name))
        if instruction.kind in ACCESSES:
            source = self.access(instruction, group, inputs[0], source or self.stores.get(instruction))
        elif instruction.kind == "unknown":
            whole = "f32" not in instruction.opcode
            source = Source(f"the result of {instruction.place}, which is not worked out.", whole)
        for target in instruction.targets if source else ():
            self.mark(target, source)

    def mark(self, register: str, source: Source | None) -> None:
        old = self.registers.get(register)
        if source is None or _worse(old, source) is old:
            return
        self.registers[register] = source
        for access in self.addresses.get(register, ()):
            reads_a_tensor = access.kind == "load" and pointers.bases(self.simulation.program)[access]
            if not (reads_a_tensor and self.simulation.proved):
                raise Tainted(f"An address on {access.place} depends on {source.what}")
        for block in self.branches.get(register, ()):
            choice = _choice(self.simulation.program, block)
            why = f"What {choice.branch.place} does depends on {source.what}"
            if choice.fatal or (source.whole and choice.accesses and not self.simulation.proved):
                raise Tainted(why)
            self.stores |= dict.fromkeys(choice.stores, source)
            for store in choice.stores:  # it may never run here
                self.taint(store, source)
            for result in sorted(choice.results):
                self.mark(result, source)

    def taint(self, store: Instruction, source: Source) -> None:
        for number in pointers.bases(self.simulation.program)[store]:
            for cell in self.simulation.arguments[number].cells:
                if cell.tensor:
                    self.simulation.tainted.setdefault(cell.tensor, source.what)

    def access(self, access: Instruction, group: Group, at: Value, source: Source | None) -> Source | None:
        """What it loads. `source` is that of what it stores."""
        region = self.batch.places.get(access, (None,))[0]
        if isinstance(region, TensorMemory):
            held = self.held(region, access, at) if access.kind != "store" else None
            if access.kind != "load" and (stored := source or held):
                self.simulation.tainted.setdefault(region.name, stored.what)
            return _worse(source, held)
        if region is None or (region not in self.bytes and not source):
            return source
        if region not in self.bytes:
            self.bytes[region] = np.zeros(len(region.data), np.uint8)
        rows = group.lanes if region is self.batch.local else group.lanes // self.batch.threads
        start = rows * region.pitch + (at.machine(False) + access.offset) % 2**WINDOW_BITS
        marks, where = self.bytes[region], start[:, None] + np.arange(access.span)
        if access.kind != "store":
            source = _worse(source, self.sources[int(marks[where].max())])
        if access.kind != "load":
            mark = 1 + source.whole if source else 0
            marks[where], self.sources[mark] = mark, source
        return source

    def held(self, memory: TensorMemory, access: Instruction, at: Value) -> Source | None:
        fill, whole = memory.tensor.fill, not is_float(memory.tensor.dtype)
        if memory.name in self.simulation.tainted:
            return Source(self.simulation.tainted[memory.name], whole)
        if not isinstance(fill, Unknown):
            return None
        if memory.was_written or fill.known:
            first = (at.machine(False) + access.offset - memory.start) // memory.itemsize
            index = (first[:, None] + np.arange(max(access.span // memory.itemsize, 1))).ravel()
            known = fill.known(index) if fill.known else np.zeros(len(index), bool)
            if access.kind == "load" and memory.was_written:
                known = known | np.isin(index, memory.stored()[0])
            if known.all():
                return None
        return Source(f"`{memory.name}`, {fill.why}", whole)


def _worse(a: Source | None, b: Source | None) -> Source | None:
    return b if b and (a is None or (b.whole and not a.whole)) else a
