"""Stands for CUDA's runtime while a launcher is walked: it notes each launch and each memset."""

from dataclasses import replace

from wrapcheck.ir.program import WINDOW_BITS
from wrapcheck.ir.symbols import kernel_of_stub
from wrapcheck.prove.compute import Step
from wrapcheck.prove.ledger import Cleared, NoProof, Start
from wrapcheck.prove.memory import LOCAL, Memory
from wrapcheck.prove.terms import FALSE, TRUE, Term
from wrapcheck.prove.values import Number, Path, literal


class Runtime:
    """The arguments of a launch are gathered in local memory, past the launcher's own variables."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.opted_in = memory, FALSE
        self.configured: list[Number] | None = None

    def call(self, step: Step, path: Path, inputs: list[Number]) -> list[Number] | None:
        instruction, result = step.instruction, 0
        name = instruction.opcode
        if name == "wrapcheck_configure":
            self.configured = inputs
        elif name == "wrapcheck_arguments":
            result = (LOCAL << WINDOW_BITS) + self.memory.buffer
        elif name == "wrapcheck_launch":
            self._launch(step, path, inputs[0], *self.configuration(step))
        elif name == "wrapcheck_opt_in":
            self.opted_in |= step.guard.condition
        elif name == "wrapcheck_memset":
            self._memset(step, *inputs)
        elif name == "wrapcheck_move":
            self.memory.move(step, path, *inputs)
        elif name == "wrapcheck_stop":
            step.ledger.require(step.guard, TRUE, instruction, "", "lead")
            return None
        elif name != "return":
            if step.ledger.mode == "guess" or step.ledger.solver.never(step.guard.condition):
                return None
            raise NoProof("the launcher calls a function that has no body", instruction)
        sizes = (step.program.size_of(target) for target in instruction.targets)
        return [self.memory.pointing(literal(8 * size, result)) for size in sizes]

    def configuration(self, step: Step) -> list[Number]:
        """The grid of the launch that comes next. Only a launch inside another's arguments can find none."""
        if self.configured is None:
            raise NoProof("a launch is not the only one that follows its grid", step.instruction)
        sizes, self.configured = self.configured, None
        return sizes

    def _launch(self, step: Step, path: Path, kernel: Number, *sizes: Number) -> None:
        if kernel.constant is None:
            raise NoProof("the launcher picks its kernel through a pointer", step.instruction)
        passed, start = {}, self.memory.buffer
        for cell in [cell for cell in path.held if isinstance(cell, tuple) and cell[0] >= start]:
            value = path.held.pop(cell)
            assert isinstance(value, Number)
            if not all(
                window in self.memory.problem.regions and self.memory.is_argument(window)
                for window in value.into
            ):
                raise NoProof("a launch is given host memory", step.instruction)
            passed[cell[0] - start, cell[1]] = replace(value.tightened(step.guard), compared=[])
        dimensions = [self._handed_on(step, size) for size in sizes]
        symbol = kernel_of_stub(step.program.functions[kernel.constant - 1])
        repeats = any(count.parts for _, count in step.ledger.iterations)
        step.ledger.entries.append(
            Start(step.instruction, symbol, step.guard, dimensions, passed, self.opted_in, repeats)
        )

    def _memset(self, step: Step, pointer: Number, byte: Number, count: Number) -> None:
        address, size = self._handed_on(step, pointer), self._handed_on(step, count)
        if len(pointer.into) != 1 or not self.memory.is_argument(*pointer.into):
            raise NoProof("a memset is not known to be of one tensor", step.instruction)
        (window,) = pointer.into
        start, nbytes, name = self.memory.extent(window)
        outside = (size > 0) & ~(address - start).between(0, nbytes - size)
        step.ledger.require(
            step.guard, outside, step.instruction, f"a memset may leave {name}", "out_of_bounds"
        )
        step.ledger.entries.append(Cleared(window, step.guard.condition, address - start, size, byte.machine))

    def _handed_on(self, step: Step, value: Number) -> Term:
        seen = step.read(value, False)
        step.ledger.sink(step.guard, step.instruction, "handed to the runtime", seen)
        return seen.exact
