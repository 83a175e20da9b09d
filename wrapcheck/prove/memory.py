"""Loads, stores and atomics for every thread at once.

A thread's own local memory is followed cell by cell. What threads share is not: a load from shared memory, or
from a tensor that the kernel writes, may give anything.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wrapcheck.ir.isa import width
from wrapcheck.ir.program import WINDOW_BITS, WINDOWS, Instruction
from wrapcheck.model.launch import is_float
from wrapcheck.prove.arithmetic import limits, modulo, wrapped
from wrapcheck.prove.compute import Step
from wrapcheck.prove.ledger import Access, Obligation, Place, places_of
from wrapcheck.prove.problem import Problem
from wrapcheck.prove.tables import Table
from wrapcheck.prove.terms import Guard, Term, any_of, number, truth, unknown
from wrapcheck.prove.values import Cell, Kind, Number, Path, Taint, literal, one_of

_MAX_CHOICES = 512  # cells that one load may pick from
_MAX_GUESSED = 32  # likewise while a loop is guessed at, when an index may reach the whole frame
_SHARED = "shared with other threads"
LOCAL = WINDOWS["local"]


@dataclass
class Memory:
    problem: Problem
    changing: frozenset[int]  # the windows whose contents are not those described
    stored: frozenset[tuple[Place, Kind]]  # what the kernel may put in memory that is not followed
    read: set[Place] = field(default_factory=set)  # where a load has relied on that
    tables: dict[int, Table] = field(default_factory=dict)
    trusted: set[int] = field(default_factory=set)  # those whose description a load has relied on
    lost: bool = False  # some address is not known to point into any region
    choices: int = 0  # what loads at an unknown place have cost, in instructions

    def extent(self, window: int) -> tuple[int, int, str]:
        """A region's first address, its bytes and its name."""
        if region := self.problem.regions.get(window):
            return region.start, region.tensor.nbytes, f"`{region.name}`"
        space = next(name for name, own in WINDOWS.items() if own == window)
        size = self.problem.program.sizes[space] + self.problem.launch.shared * (space == "shared")
        return window << WINDOW_BITS, size, "the parameters" if space == "param" else f"{space} memory"

    def pointing(self, value: Number) -> Number:
        """With the window that a constant lies in."""
        window = (value.machine.offset + 2 ** (WINDOW_BITS - 1)) >> WINDOW_BITS
        known = window in self.problem.regions or window in WINDOWS.values()
        return replace(value, into=frozenset([window])) if known and value.constant is not None else value

    def access(self, step: Step, path: Path, pointer: Number, data: Sequence[Number]) -> list[Number]:
        instruction, ledger, guard = step.instruction, step.ledger, step.guard
        size, space = width(instruction.type) // 8, WINDOWS.get(instruction.space)
        pointer = step.read(pointer, signed=pointer.bits == 64)
        address = pointer.machine + instruction.offset + ((space or 0) << WINDOW_BITS)
        windows = [space] if space else self.windows(pointer, address)
        own = instruction.library and windows and not any(map(self.is_users, windows))
        if not own:  # the math library's tables and arrays are its own affair
            ledger.sink(guard, instruction, "used as an address", pointer)
            self.require_inside(step, address, windows)
            self.lost |= not windows
        data = [step.narrow(value, 8 * size) for value in data]
        times = self.executions(step) if instruction.counts else 0
        loaded = []
        for window in windows:
            start, nbytes, _ = self.extent(window)
            offset = (address - start).within(0, nbytes - instruction.span)
            ledger.entries.append(
                Access(
                    instruction,
                    window,
                    guard.condition,
                    address - start,
                    ledger.iterations,
                    tuple(data),
                    times,
                )
            )
            for k, value in enumerate(data):
                at = offset + k * size if instruction.kind == "store" else offset
                self.store(step, path, window, at, value, surely=len(windows) == 1)
            if instruction.kind == "load":
                count = len(instruction.targets)
                loaded.append([self.load(step, path, window, offset + k * size, size) for k in range(count)])
        if len(loaded) == 1:
            return loaded[0]
        which = unknown(0, len(loaded))
        return [
            one_of([(guard.condition & which.equals(k), value) for k, value in enumerate(values)])
            for values in zip(*loaded, strict=True)
        ] or [replace(Number.any(8 * size), plain=instruction.type[0] != "s") for _ in instruction.targets]

    def executions(self, step: Step) -> int:
        """How often an instruction can run: once for each thread and iteration that its guard lets by."""
        launch, place = self.problem.launch, step.ledger.thread
        count = launch.blocks * launch.threads
        for _, iteration in reversed(step.ledger.iterations):
            place, count = (
                place + (iteration - iteration.low) * count,
                count * (iteration.high - iteration.low + 1),
            )
        place = step.guard.tighten(place)
        return place.high - place.low + 1

    def in_one_block(self, access: Access) -> int:
        return self.problem.launch.threads * math.prod(k.high - k.low + 1 for _, k in access.iterations)

    def is_argument(self, window: int) -> bool:
        return (
            window == WINDOWS["shared"] or self.problem.regions.get(window) in self.problem.tensors.values()
        )

    def is_users(self, window: int) -> bool:
        return self.is_argument(window) or (
            window in self.problem.regions and window in self.problem.program.named_windows
        )

    def windows(self, pointer: Number, address: Term) -> list[int]:
        into, half = sorted(pointer.into), 2 ** (WINDOW_BITS - 1)
        near = [w for w in into if address.low - half <= w << WINDOW_BITS <= address.high + half]
        return near or into

    def extents(self, access: Instruction, window: int) -> list[tuple[int, int, str]]:
        """Those of the arrays that an access may go to, or else that of the whole region."""
        base, size, name = self.extent(window)
        arrays = [(array, *array.extent(size)) for array in access.arrays if WINDOWS[array.space] == window]
        return [(base + start, stop - start, f"`{array.name}`") for array, start, stop in arrays] or [
            (base, size, name)
        ]

    def require_inside(self, step: Step, address: Term, windows: list[int]) -> None:
        instruction = step.instruction
        extents = [extent for window in windows for extent in self.extents(instruction, window)]
        inside = any_of(address.between(start, start + size - instruction.span) for start, size, _ in extents)
        names = " or ".join(name for _, _, name in extents)
        why = f"an access may leave {names}" if names else "an address is not known to be in any tensor"
        step.ledger.require(step.guard, ~inside, instruction, why, "out_of_bounds")
        if windows != [LOCAL] or not step.program.debug:  # see interp/access.py
            crooked = modulo(address, instruction.span) > 0
            step.ledger.require(
                step.guard, crooked, instruction, "an access may be misaligned", "out_of_bounds"
            )

    def load(self, step: Step, path: Path, window: int, offset: Term, size: int) -> Number:
        if window == LOCAL and offset.constant is not None:
            return self.cell(step, path, offset.constant, size)
        if window in (LOCAL, WINDOWS["param"]):
            spacing = offset.spacing or 1
            places = range(offset.low + (offset.offset - offset.low) % spacing, offset.high + 1, spacing)
            places = places if 0 <= offset.low <= offset.high <= self.extent(window)[1] - size else range(0)
            most = _MAX_GUESSED if step.ledger.mode == "guess" else _MAX_CHOICES
            if window == LOCAL and (len(places) > most or step.instruction.library):
                cells = _overlapping(path, offset.low, offset.high + size)
                return self.anything(step, LOCAL, size, step.hidden([path.held[cell] for cell in cells]))
            self.choices += len(places) * 2
            values = [
                self.cell(step, path, at, size) if window == LOCAL else self.argument(step, at, size)
                for at in places
            ]
            whens = (step.guard.condition & offset.equals(at) for at in places)
            return one_of(list(zip(whens, values, strict=True))) if values else Number.any(8 * size)
        region = self.problem.regions.get(window)
        if region and region.tensor.dtype.kind in "iu" and len(step.instruction.targets) == 1:
            whole = region.tensor.dtype.itemsize
            if size < whole and modulo(offset, whole).constant == 0:  # a compiler has folded a cast into it
                return step.narrow(self.load(step, path, window, offset, whole), 8 * size)
        if region and region.described and window not in self.changing:
            table = self.tables.setdefault(
                window, Table(region.tensor, step.program.rounds_floats, region.numbers)
            )
            if known := table.load(step.guard, offset, size):
                self.trusted.add(window)
                return known
        if region and region.numbers and size == region.tensor.dtype.itemsize:
            signed = region.tensor.dtype.kind == "i"
            return Number.of(8 * size, unknown(*limits(8 * size, signed)), plain=False)
        return self.anything(step, window, size)

    def anything(self, step: Step, window: int, size: int, taints: tuple[Taint, ...] = ()) -> Number:
        places = places_of(step.instruction, window)
        self.read.update(places)
        kinds = {kind for place, kind in self.stored if any(overlaps(place, own) for own in places)}
        return Number.stored_as(8 * size, kinds, taints)

    def argument(self, step: Step, at: int, size: int) -> Number:
        at -= at % size
        bits = int.from_bytes(self.problem.parameters[at : at + size], "little")
        held, cell = self.pointing(literal(8 * size, bits)), self.problem.cells.get((at, size))
        if cell is None:
            cut = any(own < at + size and at < own + n for own, n in self.problem.wrapped_cells)
            why = "a member of a struct does not fit its type"
            return replace(held, taints=step.taint(truth(cut), why, "overflow"))
        if cell.exact is None:
            return held
        exact = self.problem.base(cell) + cell.exact
        if (exact - bits) % 2 ** (8 * size):  # host code has wrapped it
            return replace(held, exact=number(exact), plain=False, origin=step.instruction)
        if exact < 0 or exact != held.exact.offset:
            return replace(held, machine=(term := number(exact)), exact=term, plain=False)
        return held

    def cell(self, step: Step, path: Path, at: int, size: int) -> Number:
        cells = {cell: _number(path, cell) for cell in _overlapping(path, at, at + size)}
        if len(cells) == 1 and (at, size) in cells:
            return cells[at, size]
        if len(cells) == 1 and (around := next(iter(cells)))[0] <= at <= sum(around) - size:
            return step.piece(cells[around], 8 * (at - around[0]), 8 * size)
        starts = sorted(cells)
        edges = itertools.accumulate([n for _, n in starts], initial=at)
        if [*(a for a, _ in starts), at + size] == list(edges):
            return self.pointing(step.joined([cells[cell] for cell in starts]))
        return self.anything(step, LOCAL, size, step.hidden(list(cells.values())))

    def store(self, step: Step, path: Path, window: int, offset: Term, value: Number, surely: bool) -> None:
        instruction, ledger, guard, size = step.instruction, step.ledger, step.guard, value.bits // 8
        if window == LOCAL:
            surely = surely and offset.constant is not None and instruction.kind == "store"
            if instruction.library and offset.high - offset.low > 256:
                return
            if ledger.mode == "guess" and not surely:  # its index is not bounded yet, so it would hit all
                return
            for cell in list(_overlapping(path, offset.low, offset.high + size)):
                old, covered = (
                    _number(path, cell),
                    surely and offset.low <= cell[0] <= offset.low + size - cell[1],
                )
                del path.held[cell]
                if surely and not covered:
                    rest = (
                        at for at in range(cell[0], sum(cell)) if not offset.low <= at < offset.low + size
                    )
                    path.held |= {(at, 1): step.piece(old, 8 * (at - cell[0]), 8) for at in rest}
                elif not surely:
                    ledger.let_go(guard, instruction, "kept in an array", old)
            if surely and offset.low % size:  # cells are aligned
                path.held |= {(offset.low + k, 1): step.piece(value, 8 * k, 8) for k in range(size)}
            elif surely:
                path.held[offset.low, size] = value
            else:
                ledger.let_go(guard, instruction, "kept in an array", value)
        elif not self.is_argument(window) or window == WINDOWS["shared"]:
            ledger.let_go(guard, instruction, _SHARED, value, either_sign=True)
        else:
            self.output(step, value, self.problem.regions[window].tensor.dtype)

    def output(self, step: Step, value: Number, dtype: np.dtype[Any]) -> None:
        """An integer that goes into a tensor must fit its type, whatever the tensor's dtype."""
        instruction = step.instruction
        signed = instruction.stores_signed(dtype)
        if value.plain or (value.opaque and signed is None and is_float(dtype)):  # a float is no index
            taints = tuple(t for t in value.taints if not (t.kind == "rounding" and value.opaque))
            value = replace(value, taints=taints)
        elif signed is None:
            taints = value.hidden(step.guard, instruction, signed_only=True)
            if instruction.signedness == "?":
                taints += step.taint(value.exact < 0, "a value may be negative, and its type may be unsigned")
            value = replace(value, taints=taints)
        elif instruction.counts == "add":  # it subtracts by adding a negative number; `totals` bounds the sum
            value = replace(value, taints=value.hidden(step.guard, instruction))
        else:
            value = step.read(value, signed)
        step.ledger.sink(step.guard, instruction, "stored", value)

    def totals(self, accesses: Sequence[Access]) -> Iterator[Obligation]:
        """Atomic sums of integers. Each is bounded as if every thread added to one element."""
        sums = [a for a in accesses if _may_count_on(a)]
        for window in dict.fromkeys(access.window for access in sums):
            own = [access for access in sums if access.window == window]
            bits, region = width(own[0].instruction.type), self.problem.regions.get(window)
            least, most = min(a.offset.low for a in own), max(a.offset.high for a in own)
            starts = [
                wrapped(value.machine, value.bits, True) if value.plain else value.exact
                for a in accesses
                if a.window == window and a not in own and a.offset.low <= most and a.offset.high >= least
                for value in a.stored
            ]
            if region:
                known = region.described and region.name not in self.problem.uncertain
                table = Table(region.tensor, False)
                first = table.load(Guard(), unknown(0, region.tensor.nbytes), bits // 8) if known else None
                starts.append((first or Number.any(bits)).machine)
            low, high = min([0, *(t.low for t in starts)]), max([0, *(t.high for t in starts)])
            for access in own:
                step = wrapped(access.stored[0].machine, bits, True)
                if access.instruction.counts != "add":
                    step = number(1 if access.instruction.counts == "inc" else -1)
                elif not access.stored[0].plain:
                    step = access.stored[0].exact
                times = access.times if region else min(access.times, self.in_one_block(access))
                low += min(step.low, 0) * times
                high += max(step.high, 0) * times
            unsigned = region is not None and region.tensor.dtype == f"uint{bits}"
            floor, ceiling = limits(bits, not unsigned)
            if low < floor or high > ceiling:
                why = f"an atomic sum may not fit in {bits} bits"
                for access in own:
                    marked = access.instruction in self.problem.program.on_lines(self.problem.policy.lines)
                    yield Obligation(
                        access.when, access.instruction, why, "marked" if marked else "total", ()
                    )


def overlaps(a: Place, b: Place) -> bool:
    return a[0] == b[0] and (a[1] == b[1] or None in (a[1], b[1]))


def _may_count_on(access: Access) -> bool:
    """`atomicInc` and `atomicDec` count round a limit. One below the type's own is an explicit modulus."""
    if access.instruction.counts in ("inc", "dec"):
        return access.stored[0].constant in (None, 2**32 - 1)
    return access.instruction.counts is not None


def _number(path: Path, cell: Cell) -> Number:
    value = path.held[cell]
    assert isinstance(value, Number)
    return value


def _overlapping(path: Path, start: int, stop: int) -> Iterator[Cell]:
    near = ((at, n) for n in (1, 2, 4, 8) for at in range(start - start % n, stop, n))
    for cell in near if stop - start <= 64 else list(path.held):
        if isinstance(cell, tuple) and cell in path.held and start < sum(cell) and cell[0] < stop:
            yield cell
