"""Recognises the shapes of code in which bits are dropped and no bug can hide."""

from functools import lru_cache

from wrapcheck.ir.program import Instruction, Program

_MAX_DEPTH = 8  # of an expression that is compared with another


def root(program: Program, register: str) -> Instruction | str:
    """Where a value comes from, looking through moves and through conversions between integers."""
    made = program.producer(register)
    while isinstance(made, Instruction) and _converts(made):
        made = program.producer(made.sources[0])
    return made


def tests_fit(program: Program, comparison: Instruction) -> bool:
    """Whether it compares a value with its own conversion for equality, as in `i == (int)i`."""
    assert comparison.operation
    first, second = (root(program, source) for source in comparison.sources[:2])
    return not comparison.operation.ordered and _alike(program, first, second)


def _alike(program: Program, a: Instruction | str, b: Instruction | str, depth: int = 0) -> bool:
    """Whether two values are one expression, written twice."""
    if isinstance(a, str) or isinstance(b, str) or a is b or depth == _MAX_DEPTH:
        return a == b
    if (a.opcode, a.offset, len(a.sources)) != (b.opcode, b.offset, len(b.sources)):
        return False
    pairs = zip(map(program.producer, a.sources), map(program.producer, b.sources), strict=True)
    return all(_alike(program, x, y, depth + 1) for x, y in pairs)


def low_half(program: Program, instruction: Instruction) -> int | None:
    """In `(hi << 32) | lo` or `(hi << 32) + lo`, the place of `lo`; and None in any other instruction.

    The caller must still see that the result is the number from which `lo` was cut.
    """
    if instruction.name not in ("add", "or") or not _splits(program):
        return None
    for k, source in enumerate(instruction.sources):
        if _shifts_by_32(program, program.producer(source), "shl"):
            return 1 - k
    return None


def is_split(program: Program, narrowing: Instruction) -> bool:
    """Whether the program also takes the high half of the value that this instruction narrows."""
    return bool(narrowing.sources) and root(program, narrowing.sources[-1]) in _splits(program)


@lru_cache(maxsize=32)
def _splits(program: Program) -> frozenset[Instruction | str]:
    shifts = (i for i in program.instructions if _shifts_by_32(program, i, "shr"))
    return frozenset(root(program, shift.sources[0]) for shift in shifts)


def _shifts_by_32(program: Program, instruction: Instruction | str, name: str) -> bool:
    if not isinstance(instruction, Instruction) or instruction.name != name:
        return False
    count = root(program, instruction.sources[1])
    return isinstance(count, str) and count in program.constants and int(program.constants[count][0]) == 32


def _converts(instruction: Instruction) -> bool:
    return instruction.name == "cvt" and bool(instruction.operation and instruction.operation.on_integers)
