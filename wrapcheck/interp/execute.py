"""Runs one instruction on the running group. `isa` gives the machine's bits, and `exact` the rest."""

from collections.abc import Callable

import numpy as np

from wrapcheck.interp import access, exact
from wrapcheck.interp.memory import window_of
from wrapcheck.interp.state import LANES_PER_STEP, Batch
from wrapcheck.interp.values import UNSIGNED, Flag, Group, Lanes, Value, join, spread
from wrapcheck.ir import isa
from wrapcheck.ir.program import FIRST_TENSOR_WINDOW, WINDOWS, Instruction

WARP = 32
_MET = ("met", "met too")  # registers that hold what `meet` has worked out for the next instruction
_SHADOW_STEPS = 4  # what an exact value adds to the cost of an instruction


def execute(batch: Batch, instruction: Instruction) -> None:
    group, initial, types = batch.group, batch.initial, batch.simulation.program.registers
    registers = group.registers
    inputs = [registers.get(name) or initial[name] for name in instruction.sources]
    if _MET[0] in registers:
        results: list[Value] | None = [registers.pop(name) for name in _MET if name in registers]
    else:
        results = _EXECUTORS[instruction.kind](batch, instruction, inputs)
    if results is None:
        return
    for name, value in zip(instruction.targets, results, strict=False):
        size = types[name].itemsize
        if value.bits.itemsize < size:  # a register may be wider than the instruction's type
            type_ = instruction.type or (instruction.operation.results[0] if instruction.operation else "b")
            value = batch.rules.widen(value, size, type_[0] == "s", instruction)
        if value.shadow or (value.flags & Flag.NEGATIVE and instruction.names_unsigned):
            value = batch.rules.name(value, instruction)
            batch.simulation.steps += _SHADOW_STEPS * (1 + len(value.bits) // LANES_PER_STEP)
            if value.shadow and batch.simulation.tracked and value.shadow.left_both.any():
                batch.log.loses_track()
        elif instruction.names_signed and batch.simulation.program.sets_literal(instruction):
            value = value.as_number()
        group.registers[name] = value
    for observer in batch.observers:
        observer(instruction, group, inputs)


def meet(batch: Batch, parts: list[tuple[Instruction, Group]]) -> None:
    """Works out one warp instruction for lanes at several copies of it, and leaves them the results."""
    operands = [
        Group(g.lanes, {str(k): g.registers.get(n) or batch.initial[n] for k, n in enumerate(i.sources)})
        for i, g in parts
    ]
    joint = batch.group = Group.merge(operands)
    results = _EXECUTORS[parts[0][0].kind](batch, parts[0][0], list(joint.registers.values())) or []
    for _, group in parts:
        at = joint.lanes.searchsorted(group.lanes)
        group.registers |= {name: value.take(at) for name, value in zip(_MET, results, strict=False)}


def _fit(batch: Batch, instruction: Instruction, value: Value, type_: str) -> Value:
    size = isa.width(type_) // 8
    return batch.rules.narrow(value, size, instruction) if value.bits.itemsize > size > 0 else value


def _compute(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value] | None:
    operation = instruction.operation
    assert operation
    if instruction.name == "cvt":
        inputs = [_fit(batch, instruction, *pair) for pair in zip(inputs, operation.sources, strict=True)]
    bits = operation.run(*[value.bits for value in inputs])
    if isinstance(bits, tuple):
        if operation.on_integers and not instruction.library:
            batch.log.loses_track()
        return [Value(part) for part in bits]
    if batch.simulation.host and instruction.name == "cvt":
        _refuse_saturation(instruction, operation, inputs[0], bits)
    result = batch.rules.follow(instruction, inputs, bits)
    divides = instruction.name in ("div", "rem") and operation.sign
    if divides and batch.simulation.host and not batch.rules.exact_path and not inputs[1].bits.all():
        seen = batch.rules.read(inputs[1], operation.sign == "s", instruction)
        batch.log.record(instruction, 0, "divisor", "divide_by_zero", seen)
        batch.kill(inputs[1].bits == 0)
        return None
    return [result]


def _refuse_saturation(instruction: Instruction, operation: isa.Operation, value: Value, bits: Lanes) -> None:
    """A GPU clamps a float that an integer cannot hold. What a CPU does with it is undefined."""
    source, target = operation.sources[0], operation.results[0]
    if source in ("f32", "f64") and target[0] in "su":
        whole = np.trunc(value.bits.view(isa.dtype_of(source)).astype(float))
        if (whole != bits.view(isa.dtype_of(target)).astype(float)).any() and ".rzi" in instruction.opcode:
            raise isa.Unsupported(f"a float that its integer type cannot hold ({instruction.place})")


def _move(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    return [_fit(batch, instruction, inputs[0], instruction.type)]


def _pack(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    if len(inputs) != 2 or inputs[0].bits.itemsize != 4:  # only the halves of 64 bits keep their exact values
        for value in (value for value in inputs if value.shadow):
            batch.rules.reaches(instruction, "bits", batch.rules.either_way(value))
    parts = np.stack(np.broadcast_arrays(*(value.bits for value in inputs)), axis=1)
    return [exact.pack(inputs, parts.view(UNSIGNED[isa.width(instruction.type) // 8]).ravel(), instruction)]


def _unpack(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    count, bits = len(instruction.targets), np.ascontiguousarray(inputs[0].bits)
    parts = bits.view(UNSIGNED[bits.itemsize // count]).reshape(-1, count).T
    return exact.unpack(inputs[0], [part.copy() for part in parts], instruction)


def _in_space(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    window, wanted = window_of(inputs[0].machine(False)), WINDOWS.get(instruction.space)
    return [Value(window == wanted if wanted else window >= FIRST_TENSOR_WINDOW)]


def _warp_lanes(batch: Batch) -> Lanes:
    return batch.group.lanes % batch.threads % WARP


def _shuffle(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    assert instruction.operation
    lanes, lane = batch.group.lanes, _warp_lanes(batch)
    source, in_range = instruction.operation.run(lane, inputs[1].machine(False), inputs[2].machine(False))
    wanted = lanes - lane + source
    at = np.searchsorted(lanes, wanted).clip(max=len(lanes) - 1)
    # CUDA leaves the value of an absent lane undefined; here a lane then keeps its own.
    present = (lanes[at] == wanted) & (wanted // batch.threads == lanes // batch.threads)
    return [inputs[0].take(np.where(present, at, np.arange(len(lanes)))), Value(in_range)]


def _exchange(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    """A word that stays whole keeps its exact value."""
    lanes, lane, count = batch.group.lanes, _warp_lanes(batch), len(batch.group.lanes)
    pool = join(inputs, [count] * len(inputs), np.arange(count * len(inputs)))

    def fetch(result: int, half: int) -> tuple[Value, Lanes]:
        source, operand, part = isa.matrix_source(instruction.opcode, lane, result, half)
        at = np.searchsorted(lanes, lanes - lane + source).clip(max=count - 1)
        return pool.take(operand % len(inputs) * count + at), part

    def turned(result: int) -> Value:
        low, high = (word.bits >> 16 * part & 0xFFFF for word, part in (fetch(result, 0), fetch(result, 1)))
        return Value((low | high << 16).astype(np.uint32))

    results = range(len(instruction.targets))
    return [turned(k) if ".trans" in instruction.opcode else fetch(k, 0)[0] for k in results]


def _unknown(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    if batch.simulation.in_place:
        raise isa.Unsupported(f"{instruction.place} on real arrays: its result is not worked out")
    if "f32" not in instruction.opcode:
        batch.log.loses_track()
    return [Value.of(0, batch.simulation.program.registers[name].itemsize) for name in instruction.targets]


def _collective(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    assert instruction.operation
    lanes, lane = batch.group.lanes, _warp_lanes(batch)
    sums = instruction.name == "redux" and ".add." in instruction.opcode
    if any(value.shadow for value in inputs) or (sums and inputs[0].most * WARP >= 2**31):
        batch.log.loses_track()
    bits = instruction.operation.run(lanes - lane, lane, *(spread(v.bits, len(lanes)) for v in inputs))
    return [Value(part) for part in (bits if isinstance(bits, tuple) else [bits])]


def _tally(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    assert instruction.operation
    starts, _, counts = batch.segments(batch.group.lanes)
    true = np.add.reduceat(
        spread(inputs[0].bits, len(batch.group.lanes)).astype(np.uint32), starts, dtype=np.uint32
    )
    return [Value(np.repeat(instruction.operation.run(true, counts), counts))]


def _wait(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    """The engine has already gathered the block or the warp."""
    if batch.races:
        batch.races.barrier(whole_block=not inputs)
    return []


def _call(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value] | None:
    assert batch.simulation.runtime
    return batch.simulation.runtime.call(batch, instruction, inputs)


def _trap(batch: Batch, instruction: Instruction, inputs: list[Value]) -> None:
    claim = batch.string_at(int(inputs[0].bits[0])) if inputs else ""
    batch.log.record(instruction, 0, None, "assert", detail=claim)
    batch.kill(np.array([True]))


def _folded(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value]:
    batch.log.record_folded(instruction)
    return []


def run(batch: Batch, instruction: Instruction, inputs: list[Value]) -> list[Value] | None:
    """The results of an instruction on these inputs, with no register set."""
    return _EXECUTORS[instruction.kind](batch, instruction, inputs)


def _unsupported(batch: Batch, instruction: Instruction, inputs: list[Value]) -> None:
    raise isa.Unsupported(instruction.opcode)


_EXECUTORS: dict[str, Callable[[Batch, Instruction, list[Value]], list[Value] | None]] = {
    "compute": _compute,
    "move": _move,
    "pack": _pack,
    "unpack": _unpack,
    "in_space": _in_space,
    "load": access.access,
    "store": access.access,
    "atomic": access.access,
    "print": access.printf,
    "shuffle": _shuffle,
    "collective": _collective,
    "exchange": _exchange,
    "unknown": _unknown,
    "tally": _tally,
    "start": lambda *_: [],
    "wait": _wait,
    "call": _call,
    "trap": _trap,
    "folded": _folded,
    "unsupported": _unsupported,
}
