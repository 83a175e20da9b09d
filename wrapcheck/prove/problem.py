"""What the prover is given: a program, and a launch of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wrapcheck.ir.layout import Allocation, lay_out
from wrapcheck.ir.program import Program
from wrapcheck.model.binding import Argument, Cell
from wrapcheck.model.launch import Launch
from wrapcheck.model.policy import Policy


@dataclass(frozen=True, eq=False)
class Problem:
    program: Program
    launch: Launch
    arguments: Sequence[Argument]
    policy: Policy = field(default_factory=Policy)  # with its lines as the program names them
    uncertain: frozenset[str] = frozenset()  # the tensors that an earlier launch has changed

    @cached_property
    def regions(self) -> dict[int, Allocation]:
        """By window."""
        return {one.window: one for one in lay_out(self.program, self.launch, self.arguments)}

    @cached_property
    def tensors(self) -> dict[str, Allocation]:
        return {one.name: one for one in self.regions.values() if one.symbol is None}

    @cached_property
    def cells(self) -> dict[tuple[int, int], Cell]:
        """The arguments' scalars and pointers, by their offset in the parameters and their size."""
        pairs = zip(self.arguments, self.program.parameter_offsets, strict=True)
        return {(start + cell.offset, cell.size): cell for one, start in pairs for cell in one.cells}

    @cached_property
    def parameters(self) -> bytes:
        data = bytearray(self.program.sizes["param"] + 8)
        for (at, size), cell in self.cells.items():
            data[at : at + size] = ((self.base(cell) + cell.bits) % 256**size).to_bytes(size, "little")
        return bytes(data)

    def base(self, cell: Cell) -> int:
        return 0 if cell.tensor is None else self.tensors[cell.tensor].start

    @cached_property
    def wrapped_cells(self) -> list[tuple[int, int]]:
        """Those of the cells whose value fits neither signedness."""
        numbers = ((place, c.exact) for place, c in self.cells.items() if c.exact and c.tensor is None)
        return [(at, size) for (at, size), exact in numbers if not -(256**size) // 2 <= exact < 256**size]
