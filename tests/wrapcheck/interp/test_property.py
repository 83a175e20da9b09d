"""Generated index expressions over mixed integer types, against an oracle in Python's unbounded integers.

The oracle knows C's rules of promotion and conversion, and nothing of PTX or of the simulator.
"""

import operator
from dataclasses import dataclass

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from labkit import Launch, Tensor
from wrapcheck.check.arrays import execute
from wrapcheck.check.simulate import simulate
from wrapcheck.frontend import Kernel

TYPES = [f"{sign}int{bits}" for bits in (32, 64, 16, 8) for sign in ("", "u")]
REACH = 2**46  # the pointer is this far from either end of its tensor


def convert(value, type):
    limits = np.iinfo(type)
    return (value - limits.min) % 2**limits.bits + limits.min


def promoted(type):
    return type if np.iinfo(type).bits >= 32 else "int32"


def common(a, b):
    """The usual arithmetic conversions: the wider type, and of two equally wide the unsigned one."""
    return max(promoted(a), promoted(b), key=lambda type: np.iinfo(type).max)


def quotient(a, b):
    return abs(a) // b * (1 if a >= 0 else -1)


OPERATORS = {
    "*": operator.mul,
    "+": operator.add,
    "-": operator.sub,
    "/": quotient,
    "%": lambda a, b: a - quotient(a, b) * b,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "min": min,
    "max": max,
}


@dataclass(frozen=True)
class Value:
    text: str  # has a {} for each of `inputs`
    type: str
    machine: int  # what C gives, if signed overflow wraps
    exact: int  # what the author meant: the same with no limits
    inputs: tuple = ()
    wrapped: bool = False  # anywhere in the expression
    past_64: bool = False  # a number on the way does not fit in an int64, which only the prover follows


def loaded(type, number):
    return Value("{}", type, number, number, ((type, number),), past_64=number >= 2**63)


def literal(number):
    return Value(str(number), "int32", number, number)


def cast(type, a, written=True):
    machine = convert(a.machine, type)
    changed = machine != a.machine
    text = f"({type}_t){a.text}" if written else a.text
    return Value(text, type, machine, a.exact, a.inputs, a.wrapped or changed, a.past_64 or machine >= 2**63)


def binary(name, a, b):
    type = promoted(a.type) if name in ("<<", ">>") else common(a.type, b.type)
    a, b = (cast(type, operand, written=name.isalpha()) for operand in (a, b))
    text = f"{name}({a.text}, {b.text})" if name.isalpha() else f"({a.text} {name} {b.text})"
    result = OPERATORS[name](a.machine, b.machine)
    machine, exact = convert(result, type), OPERATORS[name](a.exact, b.exact)
    wrapped = a.wrapped or b.wrapped or machine != result
    return Value(
        text,
        type,
        machine,
        exact,
        a.inputs + b.inputs,
        wrapped,
        a.past_64 or b.past_64 or abs(exact) >= 2**63,
    )


@st.composite
def leaves(draw):
    type = draw(st.sampled_from(TYPES[:2] * 2 + TYPES))
    number = draw(
        st.sampled_from([46341, 3, 70001, 2**31 - 1, 2**30 + 7, 100, 2**32 - 5, 2**33 + 9, -9, 1000])
    )
    return loaded(type, convert(number - draw(st.integers(0, 3)), type))


@st.composite
def expressions(draw, depth=3):
    name = draw(st.sampled_from(["*", "+", "cast", *OPERATORS]))
    inner = expressions(depth - 1) if depth > 1 else leaves()
    a = draw(st.one_of(inner, leaves()))
    if name == "cast":
        return cast(draw(st.sampled_from(TYPES)), a)
    if name in ("/", "%", "<<", ">>"):  # C leaves other divisors and counts undefined
        number = draw(st.integers(1, 31))
        return binary(name, a, draw(st.sampled_from([loaded("int32", number), literal(number)])))
    return binary(name, a, draw(st.one_of(leaves(), inner, st.integers(1, 5000).map(literal))))


def build(batch, statement):
    """One kernel for the whole batch, and its inputs. `statement` has {k} and {value}."""
    tables, lines = {type: [0] for type in TYPES}, []
    for k, value in enumerate(batch):
        reads = []
        for type, number in value.inputs:
            reads.append(f"{type}[{len(tables[type])}]")
            tables[type].append(number)
        lines.append(statement.format(k=k, value=value.text.format(*reads)))
    parameters = "".join(f"{type}_t* {type}, " for type in TYPES)
    head = f"__global__ void k({parameters}uint8_t* x, int64_t* out, int which) {{"
    source = "\n".join(["#include <cstdint>", head, *lines, "}"])
    return Kernel.from_text(source), {type: np.array(numbers, type) for type, numbers in tables.items()}


def batches(test):
    """Few examples of many expressions, as compiling is the cost. A failure names its expression."""
    quick = settings(
        max_examples=8,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    return seed(31)(quick(given(st.lists(expressions(), min_size=40, max_size=40))(test)))


@batches
def test_machine_values_are_those_of_c(batch):
    kernel, tables = build(batch, "out[{k}] = {value};")
    out = np.zeros(len(batch), np.int64)
    execute(kernel, Launch(1, 1, tables | {"x": None, "out": out, "which": 0}), debug=True)
    for value, got in zip(batch, out.tolist(), strict=True):
        assert got == convert(value.machine, "int64"), value


@batches
def test_a_wrap_that_moves_an_address_is_a_bug_or_is_listed_and_nothing_else_is(batch):
    batch = list(dict.fromkeys(batch))
    kernel, tables = build(batch, f"if (which == {{k}}) (x + {REACH})[{{value}}] = 1;")
    for which, value in enumerate(batch):
        launch = Launch(1, 1, tables | {"x": Tensor([2 * REACH], "uint8"), "out": None, "which": which})
        report = simulate(kernel, launch, quick=True).report
        if not value.wrapped:
            assert report.verdict == ("clean" if abs(value.exact) < REACH else "bug"), value
        elif (value.machine - value.exact) % 2**64:
            blamed = report.findings[:1] or report.excused or report.unproved * value.past_64
            assert {entry.line for entry in blamed} == {which + 3}, value
            assert not report.evidence.proved, value
