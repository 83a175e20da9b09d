"""Where a launch's tensors and a program's variables lie. The prover and the interpreter share it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wrapcheck.ir.decode import literal_bits
from wrapcheck.ir.parse import Declaration
from wrapcheck.ir.program import FIRST_TENSOR_WINDOW, WINDOW_BITS, Program
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.binding import Argument
from wrapcheck.model.launch import Launch, Tensor


@dataclass(frozen=True, eq=False)
class Allocation:
    """A tensor, or a `__device__` or `__constant__` variable, alone in its window of addresses."""

    name: str
    tensor: Tensor
    window: int
    symbol: Declaration | None = None  # of a variable to which the launch gives no value
    described: bool = True  # the user or the source says what it holds
    numbers: bool = False  # its elements are integers of its dtype, and not merely bytes or floats

    @property
    def start(self) -> int:
        return (self.window << WINDOW_BITS) + self.tensor.offset * self.tensor.dtype.itemsize


def lay_out(
    program: Program, launch: Launch, arguments: Sequence[Argument], first: int = 0
) -> list[Allocation]:
    """The variables, and then the tensors in the launch's order, from the window `first` at the earliest."""
    allocations, given = [], {}
    for window, symbol in enumerate(program.symbols, FIRST_TENSOR_WINDOW):
        name = cpp_name(symbol.name)
        if name in launch.constants:
            given[name] = window
        else:
            described = not _host_may_set(program, symbol, window)
            allocations.append(Allocation(name, _initial(symbol), window, symbol, described))
    declared = {cell.tensor: one.parameter.dtype for one in arguments for cell in one.cells}
    first = max(first, FIRST_TENSOR_WINDOW + len(program.symbols))
    for window, (name, tensor) in enumerate(launch.tensors.items(), first):
        dtype, pointee = tensor.dtype, declared.get(name)
        numbers = dtype.kind in "iu" and (dtype.itemsize > 1 or (pointee is not None and pointee == dtype))
        allocations.append(Allocation(name, tensor, given.get(name, window), None, tensor.described, numbers))
    return allocations


def _host_may_set(program: Program, symbol: Declaration, window: int) -> bool:
    """A name with a `$` is the compiler's own. The tables of CUDA's libraries are not the host's either."""
    settable = symbol.name in program.settable or (symbol.initial is None and not program.host)
    return settable and "$" not in symbol.name and window in program.named_windows


def _initial(symbol: Declaration) -> Tensor:
    size = int(symbol.type[1:]) // 8
    data = np.zeros(symbol.size // size, f"u{size}")
    given = [literal_bits(text, symbol.type) for text in re.findall(r"[^{},\s]+", symbol.initial or "")]
    data[: len(given)] = [bits % 256**size for bits in given]
    return Tensor.of(data.view(np.uint8))
