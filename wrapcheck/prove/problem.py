"""What the prover is given: a program, and a launch of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wrapcheck.ir.layout import Allocation, lay_out
from wrapcheck.ir.program import Program
from wrapcheck.model.binding import Argument, Cell
from wrapcheck.model.launch import Changed, Launch
from wrapcheck.model.policy import Policy
from wrapcheck.prove.arithmetic import term_of
from wrapcheck.prove.ledger import Start
from wrapcheck.prove.terms import Guard, Term

_SHARED_WINDOW = 1024  # past the variables of any program


@dataclass(frozen=True, eq=False)
class Problem:
    program: Program
    launch: Launch
    arguments: Sequence[Argument]
    policy: Policy = field(default_factory=Policy)  # with its lines as the program names them
    uncertain: Changed = field(default_factory=dict)
    sizes: Guard | None = None  # what is known of the sizes, if the launch has some that vary
    host: bool = False  # the program is host code, whose calls to the runtime are followed
    started: Start | None = None  # a launcher's launch, in place of this grid, block and these numbers

    @cached_property
    def dimensions(self) -> Sequence[Term]:
        """Three of the grid, three of the block, and the bytes of dynamic shared memory."""
        launch = self.launch
        own = [term_of(size) for size in (*launch.grid, *launch.block, launch.shared)]
        return [self.guard().tighten(term) for term in (self.started.dimensions if self.started else own)]

    def guard(self) -> Guard:
        """What holds when the launch begins."""
        return Guard(self.sizes.condition, dict(self.sizes.limits)) if self.sizes else Guard()

    @cached_property
    def regions(self) -> dict[int, Allocation]:
        """By window. A launcher and its kernels must agree on where the tensors are."""
        first = _SHARED_WINDOW if self.host or self.started else 0
        return {one.window: one for one in lay_out(self.program, self.launch, self.arguments, first)}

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
        numbers = ((at, c.exact) for at, c in self.cells.items() if not (c.varies or c.tensor) and c.exact)
        return [(at, size) for (at, size), exact in numbers if not -(256**size) // 2 <= exact < 256**size]
