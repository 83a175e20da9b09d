"""Loads, stores and atomics for every thread at once.

A thread's own local memory is followed cell by cell. Of what threads share, only bounds are known: a load
from shared memory, or from a tensor that the kernel writes, may give anything that is stored there.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from wrapcheck.ir.isa import width
from wrapcheck.ir.program import WINDOW_BITS, WINDOWS, Instruction
from wrapcheck.model import binding
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.launch import UNFILLED
from wrapcheck.prove.arithmetic import limits, modulo, term_of
from wrapcheck.prove.compute import Step
from wrapcheck.prove.ledger import Access, NoProof, Place, places_of
from wrapcheck.prove.problem import Problem
from wrapcheck.prove.ranges import Range, Stores, is_late, overlaps, union
from wrapcheck.prove.tables import Table, TableOfAnySize
from wrapcheck.prove.terms import Term, any_of, number, truth, unknown
from wrapcheck.prove.values import Cell, Kind, Number, Path, Taint, literal, one_of

_MAX_CHOICES = 512  # cells that one load may pick from
_MAX_GUESSED = 32  # likewise while a loop is guessed at, when an index may reach the whole frame
_OTHERS = "shared with other threads"
_ARGUMENT_BYTES = 2**15  # CUDA's limit
LOCAL, SHARED = WINDOWS["local"], WINDOWS["shared"]


class Echo(NamedTuple):
    """A load or an atomic that gives back some value which the kernel has stored."""

    value: Term
    access: Access


@dataclass
class Memory:
    problem: Problem
    changing: frozenset[int]  # the windows whose contents are not those described
    stored: frozenset[tuple[Place, Kind]]  # what the kernel may put in memory that is not followed
    read: set[Place] = field(default_factory=set)  # where a load has relied on that
    tables: dict[int, Table] = field(default_factory=dict)
    trusted: set[int] = field(default_factory=set)  # those whose description a load has relied on
    lost: bool = False  # some address is not known to point into any region
    earlier: Stores | None = None  # what the walk before this one found
    so_far: Stores = field(default_factory=Stores)  # in shared memory, by the instructions walked until now
    reads_back: set[int] = field(default_factory=set)  # the windows whose bounds a load could have used
    echoes: list[Echo] = field(default_factory=list)  # the loads that did use them
    latest: Access = field(init=False)
    choices: int = 0  # what loads at an unknown place have cost, in instructions

    def extent(self, window: int) -> tuple[int, Term, str]:
        """A region's first address, its bytes and its name."""
        if region := self.problem.regions.get(window):
            return region.start, term_of(region.tensor.nbytes), f"`{region.name}`"
        space = next(name for name, own in WINDOWS.items() if own == window)
        size = number(self.problem.program.sizes[space])
        if space == "shared":
            size += self.problem.dimensions[6]
        elif space == "local" and self.problem.host:
            size = number(self.buffer + _ARGUMENT_BYTES)
        return window << WINDOW_BITS, size, "the parameters" if space == "param" else f"{space} memory"

    @property
    def buffer(self) -> int:
        """Where in local memory a launcher gathers the arguments of a launch."""
        return (self.problem.program.sizes["local"] // 256 + 1) * 256

    @property
    def threads(self) -> int:
        """The most that a block may have."""
        return math.prod(size.high for size in self.problem.dimensions[3:6])

    def table(self, window: int, wants_floats: bool) -> Table | None:
        """What is known of a tensor's elements when the launch begins."""
        region, changed = self.problem.regions.get(window), self.problem.uncertain
        if region is None or not (changed.get(region.name) if region.name in changed else region.described):
            return None
        kind, tensor = TableOfAnySize if self.problem.sizes else Table, region.tensor
        if bounds := changed.get(region.name):
            tensor = replace(tensor.holding(UNFILLED), range=bounds)
        return kind(tensor, wants_floats, region.numbers)

    def initial(self, window: int, size: int) -> Range | None:
        """The bounds of its integers then."""
        table = self.table(window, False)
        anywhere = unknown(0, max(self.extent(window)[1].high // size - 1, 0)) * size
        first = table and table.load(self.problem.guard(), anywhere, size)
        return Range.of(first) if first else None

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
        bypasses = SHARED in windows and not ledger.divergent <= {*guard.condition.members}
        loaded = []
        for window in windows:
            start, nbytes, _ = self.extent(window)
            offset = (address - start).within(0, nbytes.high - instruction.span)
            entry = Access(
                instruction,
                window,
                guard.condition,
                address - start,
                ledger.iterations,
                tuple(data),
                times,
                bypasses,
            )
            ledger.entries.append(entry)
            self.latest = entry
            if instruction.kind == "atomic" and instruction.targets and len(windows) == 1:
                before = self.read_back(step, window, size)
                loaded += [[before]] if before else []
            if data and window == SHARED and ledger.mode != "guess" and not is_late(entry):
                self.so_far.add(entry)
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
        place, count = step.ledger.thread, math.prod(size.high for size in self.problem.dimensions[:6])
        for _, iteration in reversed(step.ledger.iterations):
            place, count = (
                place + (iteration - iteration.low) * count,
                count * (iteration.high - iteration.low + 1),
            )
        place = step.guard.tighten(place)
        return place.high - place.low + 1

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

    def extents(self, access: Instruction, window: int) -> list[tuple[int, Term, str]]:
        """Those of the arrays that an access may go to, or else that of the whole region."""
        base, size, name = self.extent(window)
        return [
            (
                base + array.start,
                (size if array.stop is None else number(array.stop)) - array.start,
                f"`{array.name}`",
            )
            for array in access.arrays
            if WINDOWS[array.space] == window
        ] or [(base, size, name)]

    def require_inside(self, step: Step, address: Term, windows: list[int]) -> None:
        instruction = step.instruction
        extents = [extent for window in windows for extent in self.extents(instruction, window)]
        inside = any_of((address - start).between(0, size - instruction.span) for start, size, _ in extents)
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
            places = (
                places if 0 <= offset.low <= offset.high <= self.extent(window)[1].high - size else range(0)
            )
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
        if window not in self.changing and (
            table := self.tables.get(window) or self.table(window, step.program.rounds_floats)
        ):
            self.tables[window] = table
            if known := table.load(step.guard, offset, size):
                self.trusted.add(window)
                return known
        if known := self.read_back(step, window, size):
            return known
        if region and region.numbers and size == region.tensor.dtype.itemsize:
            signed = region.tensor.dtype.kind == "i"
            return Number.of(8 * size, unknown(*limits(8 * size, signed)), plain=False)
        return self.anything(step, window, size)

    def read_back(self, step: Step, window: int, size: int) -> Number | None:
        """An integer from memory that the kernel writes, if an earlier walk has bounded what it stores there.

        With no race, a load from shared memory sees only the stores that come before it.
        """
        instruction, places = step.instruction, places_of(step.instruction, window)
        self.reads_back.add(window)
        if self.earlier is None or not (window == SHARED or window in self.problem.regions):
            return None
        if instruction in self.earlier.unset:
            return None
        if window != SHARED:
            ranges = [self.initial(window, size), *self.earlier.at(places)]
        elif instruction.kind == "load" and not instruction.volatile and step.program.meets_in_order:
            ranges = [*self.so_far.at(places), *self.earlier.at(places, only_late=True)]
        else:
            ranges = self.earlier.at(places)
        bounds = union(ranges)
        if bounds is None or bounds.bits != 8 * size:
            return None
        if instruction.counts == "add" and bounds.high < limits(bounds.bits, True)[1]:
            added = self.latest.stored[0].exact  # the sum is within the bounds too, since it cannot wrap
            if added.fits(0, bounds.high - bounds.low):
                bounds = bounds._replace(high=bounds.high - added.low)
        value = bounds.number()
        self.echoes.append(Echo(value.exact, self.latest))
        return value

    def anything(self, step: Step, window: int, size: int, taints: tuple[Taint, ...] = ()) -> Number:
        places = places_of(step.instruction, window)
        self.read.update(places)
        kinds = {kind for place, kind in self.stored if any(overlaps(place, own) for own in places)}
        return Number.stored_as(8 * size, kinds, taints)

    def argument(self, step: Step, at: int, size: int) -> Number:
        at -= at % size
        if started := self.problem.started:
            return self.cell(step, Path(step.guard, dict(started.passed.items())), at, size).tightened(
                step.guard
            )
        for (own, length), varying in self.problem.cells.items():
            if varying.varies and own < at + size and at < own + length:
                return self.varying(step, varying, at - own, size)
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

    def varying(self, step: Step, cell: binding.Cell, at: int, size: int) -> Number:
        """All or part of an argument that depends on the sizes."""
        if cell.exact is not None and at >= 0 and at + size <= cell.size:
            term = step.guard.tighten(term_of(cell.exact))
            whole = Number(8 * cell.size, term, term, origin=step.instruction)
            return whole if size == cell.size else step.piece(whole, 8 * at, 8 * size)
        if cell.exact is not None:
            raise NoProof("a size is read together with the bytes beside it", step.instruction)
        return Number.any(8 * size)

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
            ledger.let_go(guard, instruction, _OTHERS, value, either_sign=True)
        else:
            self.output(step, value, self.problem.regions[window].tensor.dtype)

    def move(self, step: Step, path: Path, to: Number, source: Number, count: Number) -> None:
        """A `memcpy` within a launcher's own variables. Each cell moves whole."""
        if to.constant is None or source.constant is None or count.constant is None:
            raise NoProof("the launcher copies memory whose place or size is not fixed", step.instruction)
        start, target = (pointer - (LOCAL << WINDOW_BITS) for pointer in (source.constant, to.constant))
        size, last = count.constant, self.extent(LOCAL)[1].high - count.constant
        if not (0 <= start <= last and 0 <= target <= last):
            raise NoProof("the launcher copies memory that is not its own", step.instruction)
        cells = {cell: _number(path, cell) for cell in _overlapping(path, start, start + size)}
        old = list(_overlapping(path, target, target + size))
        for first, some in ((start, cells), (target, old)):
            if not all(first <= at <= first + size - n and (target - start) % n == 0 for at, n in some):
                raise NoProof("the launcher copies a part of a number", step.instruction)
        for cell in old:
            del path.held[cell]
        for (at, length), value in cells.items():
            path.held[target + at - start, length] = value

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


def _number(path: Path, cell: Cell) -> Number:
    value = path.held[cell]
    assert isinstance(value, Number)
    return value


def _overlapping(path: Path, start: int, stop: int) -> Iterator[Cell]:
    near = ((at, n) for n in (1, 2, 4, 8) for at in range(start - start % n, stop, n))
    for cell in near if stop - start <= 64 else list(path.held):
        if isinstance(cell, tuple) and cell in path.held and start < sum(cell) and cell[0] < stop:
            yield cell
