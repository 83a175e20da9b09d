"""What each integer operator means. The interpreter and the prover both read this table.

`apply` takes arrays of one integer type. On a register's own type it gives the machine's result, and on 64
bits the exact one. Sums and products also take Python's integers, and the prover's symbolic ones.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


class Role(Enum):
    """What an operator does with a value that has wrapped."""

    SIGNLESS = auto()  # the result is congruent to the exact one, whichever sign the operands have
    READS = auto()  # it reads its operands with a sign, so a wrap changes the result
    MASKS = auto()
    MIXES = auto()
    SELECTS = auto()
    CONVERTS = auto()
    COMPARES = auto()  # each comparison brings its own relation


@dataclass(frozen=True, eq=False)
class Operator:
    role: Role
    apply: Callable[..., Any]
    # It is linear while one of these operands stays fixed. (): always. None: never.
    linear_if_fixed: tuple[int, ...] | None = None
    overflows: bool = False  # a result that does not fit is an overflow, and otherwise a narrowing
    grows: bool = False  # in a loop, its result may move towards an edge of its type
    sums: bool = False  # it can keep a running total
    turns: bool = False  # it is linear only until its operands change places


def _quotient(a: Array, b: Array) -> Array:
    """Rounds towards zero."""
    if a.dtype.kind == "u" or (a.min(initial=0) >= 0 and b.min(initial=0) >= 0):
        return a // b
    return (a - np.fmod(a, b)) // b


def _or_all_ones(result: Array, divisor: Array) -> Array:
    return result if divisor.all() else np.where(divisor == 0, ~divisor, result)


def _places(a: Array, count: Array) -> Array:
    """A shift's count is unsigned, and the width or more shifts everything out."""
    return np.minimum(count.astype(np.uint32, copy=False), np.uint32(8 * a.itemsize)).astype(a.dtype)


OPERATORS = {
    "add": Operator(Role.SIGNLESS, operator.add, (), overflows=True, grows=True, sums=True),
    "sub": Operator(Role.SIGNLESS, operator.sub, (), overflows=True, grows=True, sums=True),
    "mul": Operator(Role.SIGNLESS, operator.mul, (0, 1), overflows=True, grows=True),
    "mad": Operator(Role.SIGNLESS, lambda a, b, c: a * b + c, (0, 1), overflows=True, grows=True, sums=True),
    "shl": Operator(Role.SIGNLESS, lambda a, n: a << _places(a, n), (1,), overflows=True, grows=True),
    "neg": Operator(Role.SIGNLESS, operator.neg, (), overflows=True),
    "not": Operator(Role.SIGNLESS, operator.invert, (), overflows=True),
    "or": Operator(Role.SIGNLESS, np.bitwise_or, overflows=True),
    "div": Operator(Role.READS, lambda a, b: _or_all_ones(_quotient(a, b), b)),
    "rem": Operator(Role.READS, lambda a, b: _or_all_ones(a - _quotient(a, b) * b, b)),
    "shr": Operator(Role.READS, lambda a, n: a >> _places(a, n)),
    "abs": Operator(Role.READS, np.abs, overflows=True),
    "min": Operator(Role.READS, np.minimum, (), turns=True),
    "max": Operator(Role.READS, np.maximum, (), turns=True),
    "and": Operator(Role.MASKS, np.bitwise_and),
    "xor": Operator(Role.MIXES, np.bitwise_xor),
    "selp": Operator(Role.SELECTS, lambda a, b, choice: np.where(choice, a, b), ()),
    "cvt": Operator(Role.CONVERTS, lambda a: a, (), grows=True),
    "setp": Operator(Role.COMPARES, lambda relation, *operands: relation(*operands), (), turns=True),
}
# These only rearrange or count bits, so their results always fit. Nothing follows exact values through them.
BIT_OPERATIONS = frozenset(
    ("popc", "clz", "bfind", "fns", "prmt", "bfe", "bfi", "brev", "bmsk", "lop3", "shf", "szext", "cnot")
) | {"set", "slct"}
