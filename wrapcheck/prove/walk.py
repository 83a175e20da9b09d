"""Walks a kernel once for all its threads. Paths part at a branch, and are joined where they meet."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wrapcheck.ir.isa import width
from wrapcheck.ir.program import ACCESSES, FIRST_TENSOR_WINDOW, WINDOW_BITS, WINDOWS, BasicBlock, Instruction
from wrapcheck.prove import loops
from wrapcheck.prove.arithmetic import floor, limits, modulo
from wrapcheck.prove.bits import counter
from wrapcheck.prove.compute import Step
from wrapcheck.prove.launcher import Runtime
from wrapcheck.prove.ledger import Ledger, NoProof
from wrapcheck.prove.memory import Memory
from wrapcheck.prove.products import expanded
from wrapcheck.prove.ranges import Range, union
from wrapcheck.prove.terms import (
    FALSE,
    TRUE,
    Condition,
    Guard,
    Term,
    Unknown,
    all_of,
    either_way,
    truth,
    unknown,
    unknowns_in,
)
from wrapcheck.prove.values import Held, Number, Path, Taint, literal

MAX_WALKED = 60_000  # instructions, with each pass over a loop counted
_OTHERS = "shared with other threads"
Ways = dict[BasicBlock, list[Path]]


class Walk:
    def __init__(self, ledger: Ledger, memory: Memory) -> None:
        self.ledger, self.memory, self.program = ledger, memory, memory.problem.program
        problem, self.guard = memory.problem, memory.problem.guard()
        self.runtime = Runtime(memory) if problem.host else None
        grid, block, shared = problem.dimensions[:3], problem.dimensions[3:6], problem.dimensions[6]
        self.since = Unknown(0, 0).age
        self.block = [unknown(0, size.high - 1) for size in grid]
        thread = [unknown(0, size.high - 1) for size in block]
        if self.program.triton and block[0].high.bit_count() == 1:
            thread[0] = counter(block[0].high)
        self.thread = thread
        started = all_of(
            index < size for index, size in zip([*self.block, *thread], [*grid, *block], strict=True)
        )
        self.guard = self.guard.given(started) or Guard(FALSE)
        flat = thread[0] + expanded(thread[1] + expanded(thread[2], block[1]), block[0])
        # Only where no size varies are these two the numbers of a block and of a thread.
        self.place = self.block[0] + (self.block[1] + self.block[2] * grid[1].high) * grid[0].high
        ledger.thread = (
            self.place * memory.threads + thread[0] + (thread[1] + thread[2] * block[1].high) * block[0].high
        )
        special = {"%laneid": modulo(flat, 32), "%warpid": floor(flat, 32), "%dynamic_smem_size": shared}
        sizes = {"tid": thread, "ctaid": self.block, "ntid": block, "nctaid": grid}
        special |= {f"%{name}.{axis}": own[k] for name, own in sizes.items() for k, axis in enumerate("xyz")}
        self.given: dict[str, Held] = {
            name: Number.of(32, term, plain=False) for name, term in special.items()
        }
        self.walked = 0
        self.halves: dict[object, list[Number]] = {}  # of the 64-bit numbers that were shuffled

    def run(self) -> None:
        self.through(self.program.basic_blocks, Path(self.guard, {}))

    def through(self, blocks: Sequence[BasicBlock], start: Path) -> Ways:
        """Runs these blocks once. Gives the paths that leave them, or come back to the first."""
        waiting: Ways = {blocks[0]: [start]}
        for block in blocks:
            if block in waiting:
                path = Path.join(waiting.pop(block))
                inner = block.heads if block is not blocks[0] else None
                for to, paths in (
                    loops.run(self, inner, path) if inner else self.block_of(block, path)
                ).items():
                    waiting.setdefault(to, []).extend(paths)
        if any(block in waiting for block in blocks[1:]):
            raise NoProof("a loop can be entered in its middle", self.first_of(blocks))
        return waiting

    def first_of(self, blocks: Sequence[BasicBlock]) -> Instruction:
        return next((i for block in blocks for i in block.steps), self.program.instructions[0])

    def block_of(self, block: BasicBlock, path: Path) -> Ways:
        self.walked += len(block.steps)
        if self.walked + self.memory.choices > MAX_WALKED:
            raise NoProof(
                f"the prover reached its limit of {MAX_WALKED:,} instructions", self.first_of([block])
            )
        for instruction in block.instructions:
            step = Step(self.ledger, self.program, path.guard, instruction)
            results = self.execute(step, path, [self.operand(path, name) for name in instruction.sources])
            if results is None:
                return {}
            for name, value in zip(instruction.targets, results, strict=False):
                if isinstance(value, Number):
                    type_ = instruction.type or (
                        instruction.operation.results[0] if instruction.operation else "b"
                    )
                    value = step.widen(value, 8 * self.program.registers[name].itemsize, type_[0] == "s")
                    if instruction.names_signed and self.program.sets_literal(instruction):
                        value = replace(value, plain=False)
                    elif instruction.names_unsigned and value.bits == 32 and value.may_be_negative:
                        value = step.below_zero(value)
                path.held[name] = value
        whens = [TRUE]
        if block.branch:
            choice = self.operand(path, block.branch.sources[0])
            if isinstance(choice, Number):
                choice = self.ledger.read(path.guard, choice, False, block.branch)
                self.ledger.sink(path.guard, block.branch, "compared", choice)
                whens = [choice.machine.equals(k) for k in range(len(block.successors))]
            else:
                whens = [~choice, choice]
        ways: Ways = {}
        for to, when in zip(block.successors, whens, strict=False):
            if guard := path.guard.given(when) if block.branch else path.guard:
                ways.setdefault(to, []).append(path.fork(guard, to.live))
        return ways

    def operand(self, path: Path, name: str) -> Held:
        value = path.held.get(name) or self.given.get(name)
        if value is None and name in self.program.constants:
            bits = self.program.constants[name]
            held = truth(bits[0]) if bits.dtype == bool else literal(8 * bits.itemsize, int(bits[0]))
            value = self.given[name] = self.memory.pointing(held) if isinstance(held, Number) else held
        elif value is None:
            dtype = self.program.registers.get(name)
            value = either_way() if dtype == bool else Number.any(8 * dtype.itemsize if dtype else 32)  # noqa: E721
            path.held[name] = value
        return value.tightened(path.guard) if isinstance(value, Number) else value

    def execute(self, step: Step, path: Path, inputs: list[Any]) -> Sequence[Held] | None:
        """The values of its targets, or None if no thread goes on."""
        instruction, kind = step.instruction, step.instruction.kind
        if kind == "compute":
            return step.compute(inputs)
        if kind == "move":
            return (
                inputs
                if isinstance(inputs[0], Condition)
                else [step.narrow(inputs[0], width(instruction.type))]
            )
        if kind in ACCESSES:
            return self.memory.access(step, path, inputs[0], inputs[1:])
        if kind == "pack":
            halves = [value.half for value in inputs if value.half and value.bits == 32]
            if [k for _, k in halves] == [0, 1] and len(inputs) == 2 and halves[0][0] is halves[1][0]:
                return [halves[0][0]]
            return [self.memory.pointing(step.joined(inputs))]
        if kind == "unpack":
            return _unpacked(step, inputs[0], len(instruction.targets))
        if kind == "shuffle":
            return [self.shuffled(step, *inputs), either_way()]
        if kind == "in_space":
            wanted, term = WINDOWS.get(instruction.space), inputs[0].machine
            return [
                _in_window(term, wanted, wanted) if wanted else _in_window(term, FIRST_TENSOR_WINDOW, 2**11)
            ]
        if instruction.folded:
            accepted = instruction in self.ledger.marked and not instruction.folded.signed
            own = "overflow" if instruction.folded.signed else "wrap"
            why = "arithmetic among constants overflows"
            if not instruction.folded.evaluated:
                why = "a constant could not be worked out, so its arithmetic may wrap"
            self.ledger.require(path.guard, TRUE, instruction, why, "marked" if accepted else own)
            return []
        if kind == "call" and self.runtime:
            return self.runtime.call(step, path, inputs)
        if kind == "trap":
            self.ledger.require(path.guard, TRUE, instruction, "an assertion may fail", "lead")
            return None
        if kind in ("wait", "tally") and self.ledger.mode == "prove":
            self.barrier(instruction, path.guard.condition)
        if kind in ("exchange", "unknown", "collective", "tally", "print", "start", "wait"):
            return self.exchange(step, inputs)
        if self.ledger.mode != "guess" and not self.ledger.solver.never(path.guard.condition):
            raise NoProof(f"the prover does not follow {instruction.opcode}", instruction)
        return None

    def barrier(self, instruction: Instruction, when: Condition) -> None:
        ledger = self.ledger
        ledger.barriers.append((instruction, when))
        common = {u for term in (*self.block, *(k for _, k in ledger.iterations)) for u in term.unknowns}
        common |= {loop.count for loop in ledger.loops}

        def may_differ(u: Unknown) -> bool:
            """Between the threads of a block, other than through the unknowns that it is made from."""
            return u.age > self.since and u not in common and u.meaning is TRUE and not u.factors[1:]

        ledger.divergent.update(
            member for member in when.members if any(map(may_differ, unknowns_in(member)))
        )

    def exchange(self, step: Step, inputs: list[Held]) -> list[Held]:
        """What comes from other threads, or from a tensor core, may be anything."""
        instruction = step.instruction
        taints: tuple[Taint, ...] = ()
        for value in inputs[: None if instruction.kind == "exchange" else 1]:
            if isinstance(value, Number) and instruction.kind != "print":
                self.ledger.let_go(step.guard, instruction, _OTHERS, value)
        if instruction.opcode == "unknown.s32":
            taints = step.taint(TRUE, "a tensor core's sum of integers may not fit", "overflow")
        if instruction.name == "redux" and ".add." in instruction.opcode and isinstance(inputs[0], Number):
            large = ~inputs[0].machine.between(*limits(27, True))  # of which 32 may not fit
            self.ledger.require(step.guard, large, instruction, "a sum over a warp may not fit", "overflow")
        results: list[Held] = []
        for dtype in (self.program.registers[name] for name in instruction.targets):
            value = (
                Number.of(32, unknown(0, 1024))
                if instruction.kind == "tally"
                else Number.any(8 * dtype.itemsize)
            )
            results.append(either_way() if dtype.kind == "b" else replace(value, taints=taints))
        return results

    def shuffled(self, step: Step, sent: Number, *choice: Number) -> Number:
        """The lane that it comes from is at the same shuffle, so what bounds this lane's number bounds it."""
        if sent.half and sent.bits == 32:
            whole, k = sent.half
            key = whole, step.instruction.opcode, *(value.machine.key for value in choice)
            if key not in self.halves:
                self.halves[key] = _unpacked(step, self.shuffled(step, whole), 2)
            return self.halves[key][k]
        self.ledger.let_go(step.guard, step.instruction, _OTHERS, sent, either_sign=True)
        idle = Range(0, 0, sent.bits, True)  # what a lane that takes no part is apt to give
        bounds = union([Range.of(replace(sent, opaque=False)), idle])
        if not (bounds and (self.program.triton or self.program.meets_in_order)):
            return Number.stored_as(sent.bits, sent.kinds)
        value = replace(bounds.number(), opaque=sent.opaque)
        self.ledger.senders |= dict.fromkeys(value.exact.unknowns, value.exact.equals(sent.exact))
        return value


def _unpacked(step: Step, whole: Number, count: int) -> list[Number]:
    bits = whole.bits // count
    pieces = [step.piece(whole, k * bits, bits) for k in range(count)]
    return [replace(piece, half=(whole, k)) for k, piece in enumerate(pieces)] if bits == 32 else pieces


def _in_window(address: Term, first: int, last: int) -> Condition:
    return address.between((2 * first - 1) << WINDOW_BITS - 1, ((2 * last + 1) << WINDOW_BITS - 1) - 1)
