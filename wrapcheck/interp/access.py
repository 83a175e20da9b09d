"""Loads, stores and atomics: finds each address's region, checks its bounds, and notes the footprint."""

import re
from collections.abc import Callable

import numpy as np

from wrapcheck.interp.coverage import Gap
from wrapcheck.interp.memory import Region, Scratch, TensorMemory, window_of
from wrapcheck.interp.reading import Reading
from wrapcheck.interp.state import Batch
from wrapcheck.interp.values import NO_ORIGIN, Group, Lanes, Value, spread
from wrapcheck.ir import isa
from wrapcheck.ir.program import WINDOW_BITS, WINDOWS, Instruction

_MAX_RUNS = 48
_MAX_PRINTED_LINES = 1000
_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d+)?)(hh|h|ll|l|z)?([diuxXocpsfFeEgG%])")


def access(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value] | None:
    """The loaded values, or None if the group was changed and has run the instruction in parts."""
    seen = batch.rules.read(inputs[0], False, instruction, as_address=True)
    base = 0
    if instruction.space in WINDOWS:
        window = WINDOWS[instruction.space]
    else:
        window = int(window_of(seen.machine[:1])[0])
        base = window << WINDOW_BITS
    region = batch.regions.get(window)
    if region and batch.simulation.is_on_device(region):
        verb = "reads" if instruction.kind == "load" else "writes"
        raise isa.Unsupported(f"a launcher that {verb} `{region.name}` itself ({instruction.place})")
    if region in batch.simulation.unfilled:
        raise isa.Unsupported(batch.simulation.unfilled[region])
    shift = instruction.offset - (region.start if isinstance(region, TensorMemory) else base)
    offsets = seen.machine + shift
    size, span = isa.width(instruction.type) // 8, instruction.span
    low, high = int(offsets.min()), int(offsets.max())
    if region:
        fixed = low if low == high and batch.places.get(instruction, (region, low)) == (region, low) else None
        batch.places[instruction] = region, fixed
    else:
        batch.places.pop(instruction, None)
    crooked = np.bitwise_or.reduce(seen.machine + instruction.offset) % span
    if crooked and region is batch.local and batch.simulation.program.debug:
        batch.simulation.crooked.add(instruction)  # when optimized, such an array is mostly in registers
        crooked = 0
    seen = seen._replace(machine=offsets, exact=offsets if seen.blame is None else seen.exact + shift)
    inside = any(first <= low and high + span <= stop for first, stop in batch.extents(instruction, region))
    if region is None or crooked or not (inside or _inside(batch, instruction, region, offsets).all()):
        _divide(batch, instruction, inputs[0], seen, span)
        return None
    batch.rules.reaches(instruction, "address", seen)
    if instruction.kind != "store" and region in batch.holed and (region is not batch.local or fixed is None):
        batch.gaps |= Gap.VALUES
    if isinstance(region, TensorMemory) and not batch.simulation.in_place:
        _note_footprint(batch, instruction, region, offsets, span)
    if batch.races and region is batch.shared:
        batch.races.access(instruction, offsets, inputs[1:])
    if isinstance(region, TensorMemory):
        region.kinds.add(instruction.kind)
    return _transfer(batch, instruction, region, offsets, inputs[1:], size)


def _inside(batch: Batch, instruction: Instruction, region: Region | None, offsets: Lanes) -> Lanes:
    inside = np.zeros(len(offsets), bool)
    for first, stop in batch.extents(instruction, region):
        inside |= (first <= offsets) & (offsets <= stop - instruction.span)
    return inside


def _transfer(
    batch: Batch, instruction: Instruction, region: Region, offsets: Lanes, data: list[Value], size: int
) -> list[Value]:
    lanes = batch.group.lanes
    load: Callable[[Lanes, int], Value]
    store: Callable[[Lanes, Value], None]
    rows = NO_ORIGIN
    if isinstance(region, Scratch):
        rows = lanes if region is batch.local else lanes // batch.threads if region is batch.shared else rows
        load, store = lambda at, n: region.load(rows, at, n), lambda at, v: region.store(rows, at, v)
    else:
        load, store = region.load, region.store
    if instruction.kind == "load":
        if isinstance(region, Scratch):
            for value in region.hidden(rows, offsets, instruction.span, size):
                batch.rules.reaches(instruction, "bits", batch.rules.either_way(value))
        loaded = [load(offsets + k * size if k else offsets, size) for k in range(len(instruction.targets))]
        unsigned = isinstance(region, TensorMemory) and region.tensor.dtype == np.uint64
        if unsigned and any(value.has_top_bit for value in loaded):  # an exact value cannot hold it
            batch.log.loses_track()
        return loaded
    batch.rewrites += region is batch.shared or (isinstance(region, TensorMemory) and region.was_read)
    for k, value in enumerate(data):
        if value.bits.itemsize > size:
            data[k] = batch.rules.narrow(value, size, instruction)
        if isinstance(region, TensorMemory):
            region.accumulates |= instruction.kind == "atomic"
            batch.rules.store(instruction, data[k], region.tensor.dtype)
    if instruction.kind == "store":
        for k, value in enumerate(data):
            store(offsets + k * size if k else offsets, value)
        return []
    assert instruction.operation
    offsets = spread(offsets, len(lanes))
    operands = [spread(value.bits, len(lanes)) for value in data]
    slots = rows.astype(np.int64) * (region.nbytes + 8) + offsets
    before, after = instruction.operation.run(slots, spread(load(offsets, size).bits, len(lanes)), *operands)
    store(offsets, Value(after))
    if instruction.counts:
        _check_count(batch, instruction, region, Value(before), data[0], Value(after))
    elif any(value.shadow for value in data):
        batch.log.loses_track()
    return [Value(before).as_number() if instruction.type[0] == "s" else Value(before)]


def _check_count(
    batch: Batch, atomic: Instruction, region: Region, before: Value, operand: Value, after: Value
) -> None:
    """An atomic sum wraps in memory, so it is the origin and the sink at once."""
    signed = atomic.type[0] == "s"
    if isinstance(region, TensorMemory) and region.allocation.numbers:
        signed = region.tensor.dtype.kind == "i"
    step = operand.exact
    if atomic.counts != "add":  # any limit but the type's own is an explicit modulus
        step = np.where(operand.machine(True) == -1, 1 if atomic.counts == "inc" else -1, 0)
    typed = isinstance(region, TensorMemory) and region.allocation.numbers and after.bits.itemsize < 8
    if not typed and (before.has_top_bit or after.has_top_bit):
        batch.log.loses_track()
    exact, machine = before.machine(signed) + step, after.machine(signed)
    blame = np.where((exact != machine) & (step != 0), atomic.id, 0)
    if (blame * ~batch.rules.marks.accept(blame)).any():
        batch.rules.read_signed.setdefault(atomic.id, signed)
        seen = Reading(machine, exact, blame, signed)
        batch.rules.reaches(atomic, "store", seen)


def _divide(batch: Batch, instruction: Instruction, pointer: Value, seen: Reading, span: int) -> None:
    """Runs lanes that point into different regions apart, and ends the blocks that go out of bounds."""
    group = batch.group
    address = pointer.machine(False) + instruction.offset
    windows = window_of(address)
    if instruction.space not in WINDOWS and (windows != windows[0]).any():
        parts = [group.part(windows == windows[0]), group.part(windows != windows[0])]
        for batch.group in parts:
            batch.execute(batch, instruction)
        merged = Group.merge([part for part in parts if len(part.lanes)] or parts[:1])
        batch.group, group.lanes, group.registers = group, merged.lanes, merged.registers
        return
    region = batch.places.get(instruction, (None,))[0]
    outside = ~_inside(batch, instruction, region, seen.machine)
    bad = outside if outside.any() else address % span != 0
    verb = "reads" if instruction.kind == "load" else "writes"
    batch.log.record(
        instruction,
        int(bad.argmax()),
        "address",
        "out_of_bounds" if bad is outside else "misaligned",
        seen,
        verb,
    )
    if isinstance(region, TensorMemory) and bad is outside:
        strays = seen.machine[bad]
        ends = (strays.min(), strays.max() + (span - 1 if strays.max() >= 0 else 0))
        found = (int(end) // region.itemsize for end in ends)
        region.footprint.strays += [index for index in found if not 0 <= index < region.tensor.size]
    batch.kill(bad)
    if len(group.lanes):
        batch.execute(batch, instruction)


def _note_footprint(
    batch: Batch, instruction: Instruction, region: TensorMemory, offsets: Lanes, span: int
) -> None:
    lanes, footprint = batch.group.lanes, region.footprint
    starts, present, counts = batch.segments(lanes)
    offsets = spread(offsets, len(lanes))
    last = (np.maximum.reduceat(offsets, starts) + span - 1) // region.itemsize
    if region not in batch.highest:
        batch.highest[region] = np.full(len(batch.blocks), -1)
    batch.highest[region][present] = np.maximum(batch.highest[region][present], last)
    visit = batch.visits[instruction] = batch.visits.get(instruction, 0) + 1
    if visit <= 2 and instruction.kind == "load" and len(footprint.runs) < _MAX_RUNS:
        first = np.minimum.reduceat(offsets, starts) // region.itemsize
        solid = (last - first + 1) * region.itemsize == counts * span
        footprint.runs.append((first, np.where(solid, last, first)))


def printf(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    lanes, printed = batch.group.lanes, batch.simulation.printed
    formats, pointers = (spread(value.machine(False), len(lanes)) for value in inputs)
    for k in range(min(len(lanes), _MAX_PRINTED_LINES - len(printed))):
        row = batch.local.row(lanes[k])
        printed.append(
            _format(batch, batch.string_at(int(formats[k])), row[int(pointers[k]) % 2**WINDOW_BITS :])
        )
    return [Value.of(0, 4)]


def _format(batch: Batch, template: str, arguments: bytes) -> str:
    at = 0

    def convert(match: re.Match[str]) -> str:
        nonlocal at
        flags, length, letter = match.groups()
        if letter == "%":
            return "%"
        size = 8 if length in ("l", "ll", "z") or letter in "psfFeEgG" else 4
        at += -at % size + size
        raw = arguments[at - size : at].ljust(size, b"\0")
        number = int.from_bytes(raw, "little", signed=letter in "di")
        flags = re.sub(r"\d{4,}", "999", flags)
        if letter == "s":
            return f"%{flags}s" % batch.string_at(number % 2**63)
        if letter in "fFeEgG":
            return f"%{flags}{letter}" % np.frombuffer(raw, np.float64)[0]
        return (
            hex(number)
            if letter == "p"
            else f"%{flags}{letter}" % (number % 256 if letter == "c" else number)
        )

    return _CONVERSION.sub(convert, template)
