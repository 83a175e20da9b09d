"""The small part of CUDA C++ in which kernels are generated: its nodes, their types and their text."""

from __future__ import annotations

from dataclasses import dataclass
from textwrap import indent
from typing import Literal

BLOCKS, THREADS = 5, 4
BITS = {f"{sign}int{bits}": bits for bits in (8, 16, 32, 64) for sign in ("", "u")}
RANGES = {
    type: range(2**bits) if type[0] == "u" else range(-(2 ** (bits - 1)), 2 ** (bits - 1))
    for type, bits in BITS.items()
}
SUFFIXES = {"int32": "", "uint32": "u", "int64": "ll", "uint64": "ull"}


def common(*types):
    """C++'s usual arithmetic conversions."""
    return max(("int32", *types), key=lambda type: RANGES[type].stop)


@dataclass(frozen=True)
class Number:
    value: int
    type: str = "int32"

    def __str__(self):
        text = f"{self.value}{SUFFIXES[self.type]}"
        return f"({text})" if self.value < 0 else text


@dataclass(frozen=True)
class Variable:
    name: str
    type: str

    def __str__(self):
        return self.name


@dataclass(frozen=True)
class Constant:
    """A name for a value that the compiler works out."""

    name: str
    type: str
    value: Expression
    form: Literal["macro", "const", "constexpr", "function"]

    def __str__(self):
        return self.name

    def definition(self):
        if self.form == "macro":
            return f"#define {self.name} (({self.type}_t){self.value})"
        if self.form == "function":
            function = f"__host__ __device__ constexpr {self.type}_t of_{self.name}()"
            variable = f"constexpr {self.type}_t {self.name} = of_{self.name}();"
            return f"{function} {{ return {self.value}; }}\n{variable}"
        return f"{self.form} {self.type}_t {self.name} = {self.value};"


@dataclass(frozen=True)
class Cast:
    type: str
    value: Expression

    def __str__(self):
        return f"({self.type}_t){self.value}"


@dataclass
class Binary:
    operator: str
    left: Expression
    right: Expression

    def __post_init__(self):
        shifts = self.operator in ("<<", ">>")
        self.type = common(self.left.type) if shifts else common(self.left.type, self.right.type)

    def __str__(self):
        if self.operator in ("min", "max"):
            return f"{self.operator}({Cast(self.type, self.left)}, {Cast(self.type, self.right)})"
        return f"({self.left} {self.operator} {self.right})"


class Comparison(Binary):
    """Its `type` is the one in which it compares."""


@dataclass
class Choice:
    test: Comparison
    yes: Expression
    no: Expression

    def __post_init__(self):
        self.type = self.yes.type if self.yes.type == self.no.type else common(self.yes.type, self.no.type)

    def __str__(self):
        return f"({self.test} ? {self.yes} : {self.no})"


@dataclass(frozen=True)
class Array:
    """A "table" is a tensor that is only read, and "totals" is one that only atomics change."""

    name: str
    type: str
    length: int
    space: Literal["table", "totals", "shared", "local"]


@dataclass(frozen=True)
class Element:
    """A table may be read as another `type` than its own."""

    array: Array
    index: Expression
    type: str

    def __str__(self):
        if self.type == self.array.type:
            return f"{self.array.name}[{self.index}]"
        return f"((const {self.type}_t*){self.array.name})[{self.index}]"


@dataclass(frozen=True)
class Output:
    """A place in the tensor `x`, counted from `shift + skew` bytes after its start."""

    type: str
    index: Expression
    skew: int = 0
    through_integer: bool = False

    def __str__(self):
        start = "(int64_t)x" if self.through_integer else "x"
        skew = f" + {self.skew}" if self.skew else ""
        return f"(({self.type}_t*)({start} + shift{skew}))[{self.index}]"


@dataclass(frozen=True)
class Atomic:
    operator: Literal["Add", "Sub", "Inc"]
    target: Element
    operand: Expression

    @property
    def type(self):
        return self.target.type

    def __str__(self):
        return f"atomic{self.operator}(&{self.target}, {self.operand})"


Expression = Number | Variable | Constant | Cast | Binary | Choice | Element | Atomic


@dataclass(frozen=True)
class Assign:
    target: Variable | Element | Output
    value: Expression
    declares: bool = False

    def __str__(self):
        declaration = f"{self.target.type}_t " if self.declares else ""
        return f"{declaration}{self.target} = {self.value}"


@dataclass(frozen=True)
class Declare:
    array: Array
    values: tuple[Expression, ...] = ()  # of a local array's first elements; the others are zero

    def __str__(self):
        text = f"{self.array.type}_t {self.array.name}[{self.array.length}]"
        if self.array.space == "shared":
            return f"__shared__ {text}"
        return f"{text} = {{{', '.join(str(Cast(self.array.type, value)) for value in self.values)}}}"


@dataclass(frozen=True)
class Barrier:
    def __str__(self):
        return "__syncthreads()"


@dataclass(frozen=True)
class Break:
    test: Comparison

    def __str__(self):
        return f"if {self.test} break"


@dataclass(frozen=True)
class If:
    test: Comparison
    yes: list[Statement]
    no: list[Statement]

    def __str__(self):
        return f"if {self.test} {braced(self.yes)} else {braced(self.no)}"


@dataclass(frozen=True)
class For:
    start: Assign
    test: Comparison
    step: Assign
    body: list[Statement]

    def __str__(self):
        return f"for ({self.start}; {self.test}; {self.step}) {braced(self.body)}"


Statement = Assign | Declare | Barrier | Break | If | For | Atomic


def braced(statements):
    lines = (f"{one}\n" if isinstance(one, If | For) else f"{one};\n" for one in statements)
    return "{\n" + indent("".join(lines), "  ") + "}"


@dataclass(frozen=True)
class Kernel:
    """It has no races, and its barriers are outside all branches and loops."""

    constants: list[Constant]
    body: list[Statement]
    tensors: dict[Array, list[int]]  # all but `x`
    dtype: str  # of `x`
    one_line: bool = False

    def definitions(self):
        return "".join(f"{constant.definition()}\n" for constant in self.constants)

    def code(self):
        return " ".join(braced(self.body).split()) if self.one_line else braced(self.body)


def source(kernels):
    """One `__global__` function, so that one compilation serves them all. `which` picks a kernel."""
    tensors = (
        f"{'const ' if array.space == 'table' else ''}{array.type}_t* {array.name}"
        for array in kernels[0].tensors
    )
    head = f"__global__ void k({', '.join(tensors)}, char* x, int64_t shift, int which) {{\n"
    bodies = (f"if (which == {which})\n{kernel.code()}\n" for which, kernel in enumerate(kernels))
    return "".join([*(kernel.definitions() for kernel in kernels), head, *bodies, "}\n"])
