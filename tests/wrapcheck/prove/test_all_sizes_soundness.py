"""`all_sizes` and `safe_if` are never wrong: generated kernels with narrow types, at every size in range.

The oracle works out each thread's index in Python. Set LABKIT_SEEDS to try more seeds than CI does.
"""

import itertools
import operator
import os
import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from labkit import Launcher, Tensor, check_kernel
from wrapcheck import Kernel, Step, prove_sizes
from wrapcheck.check.size_check import size_check

pytestmark = pytest.mark.every_case

QUICK_SEEDS = 24
SEEDS = int(os.environ.get("LABKIT_SEEDS", QUICK_SEEDS + 200))
MOST = 24  # of each size
RANGES = dict.fromkeys("ab", (1, MOST))
TYPES = {"signed char": np.int8, "unsigned char": np.uint8, "short": np.int16, "long long": np.int64}
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "==": operator.eq,
}


class Expression(NamedTuple):
    """`value` takes the variables, and whether casts wrap."""

    text: str
    value: Callable

    def by(self, sign, other):
        if isinstance(other, int):
            other = Expression(f"{other}LL", lambda *_, number=other: np.int64(number))
        return Expression(
            f"({self.text} {sign} {other.text})",
            lambda *given: OPERATORS[sign](self.value(*given), other.value(*given)),
        )

    def cast(self, type_):
        def value(variables, wraps):
            exact = np.asarray(self.value(variables, wraps))
            return exact.astype(TYPES[type_]).astype(np.int64) if wraps else exact

        return Expression(f"(long long)({type_}){self.text}", value)


def variable(name):
    return Expression(name, lambda variables, _: variables[name])


A, B, THREAD = map(variable, "abi")
COUNT = A.by("*", B)


def index_of(draw):
    """Only what has not been cast is divided, so that C and Python agree."""

    def cast(expression):
        return expression.cast(draw.choice([*TYPES, *["long long"] * 6]))

    row, column = cast(THREAD.by("/", B)), cast(THREAD.by("%", B))
    right = [
        THREAD,
        cast(row.by("*", B)).by("+", column),
        cast(column.by("*", A)).by("+", row),
        cast(A.by("-", row).by("-", 1).by("*", B)).by("+", column),
        cast(COUNT).by("-", THREAD).by("-", 1),
        THREAD.by("*", A).by("%", COUNT),
    ]
    doubtful = [
        cast(row.by("*", A)).by("+", column),
        row.by("*", column),
        row.by("*", row),
        THREAD.by("+", A.by("*", B).by("/", 500)),
        THREAD.by("/", 4).by("*", 4).by("+", 3),
    ]
    return cast(draw.choice(right * 3 + doubtful))


class Case(NamedTuple):
    threads: int
    blocks: Expression
    guard: Expression
    indices: tuple  # the first is used where `special` holds, and the second elsewhere
    special: Expression
    loops: bool

    @classmethod
    def drawn(cls, seed):
        draw = random.Random(seed)
        threads, loops = draw.choice([4, 7, 32]), draw.random() < 0.3
        whole = COUNT.by("+", threads - 1).by("/", threads)
        blocks = draw.choice([A, A.by("/", 3).by("+", 1)] if loops else [whole, whole, A])
        limit = draw.choice([COUNT] * 6 + [COUNT.cast("unsigned char"), COUNT.by("+", B.by("/", MOST))])
        special = draw.choice(
            [
                B.by("%", 4).by("==", 0),
                A.by("==", draw.randint(1, MOST)),
                COUNT.by("<", draw.choice([127, 128, 129, 130, 256, 257, 258])),
                A.by("<", B),
            ]
        )
        return cls(threads, blocks, THREAD.by("<", limit), (index_of(draw), index_of(draw)), special, loops)

    @property
    def source(self):
        head = f"if {self.guard.text}"
        if self.loops:
            head = f"for (; {self.guard.text}; i += gridDim.x * {self.threads}LL)"
        kernels = (
            f"__global__ void {name}(char* x, long long a, long long b) {{\n"
            f"long long i = blockIdx.x * {self.threads}LL + threadIdx.x;\n{head} x[{index.text}] = 1;\n}}\n"
            for name, index in zip(("special", "usual"), self.indices, strict=True)
        )
        call = f"<<<{self.blocks.text}, {self.threads}>>>(x, a, b);"
        return (
            f"{''.join(kernels)}void launch(char* x, long long a, long long b) {{\n"
            f"if {self.special.text} special{call}\nelse usual{call}\n}}"
        )

    def fails(self, a, b):
        sizes = {"a": np.int64(a), "b": np.int64(b)}
        count = 2 * MOST**2 if self.loops else self.blocks.value(sizes, True) * self.threads
        variables = sizes | {"i": np.arange(count)}
        runs = self.guard.value(variables, True)
        index = self.indices[0 if self.special.value(sizes, True) else 1]
        held, exact = (index.value(variables, wraps)[runs] for wraps in (True, False))
        skips = (runs != self.guard.value(variables, False)).any()
        return bool(skips or (held != exact).any() or (held < 0).any() or (held >= a * b).any())


def launch(a, b):
    return Launcher("launch", {"x": Tensor([a, b], "int8"), "a": a, "b": b})


def failing(case):
    return [{"a": a, "b": b} for a, b in itertools.product(range(1, MOST + 1), repeat=2) if case.fails(a, b)]


def proof_of(case, ranges=RANGES):
    code = Kernel.from_text(case.source).function("launch")
    return prove_sizes(lambda sizes: [Step(code, launch(**sizes).args)], ranges)


def seeds(count):
    return [
        pytest.param(seed, marks=[pytest.mark.slow] if seed >= QUICK_SEEDS else []) for seed in range(count)
    ]


@pytest.mark.parametrize("seed", seeds(SEEDS))
def test_no_failing_size_is_proved(seed):
    """The prover is asked directly, since the sizes that a search also tries could hide its mistakes."""
    case = Case.drawn(seed)
    proof, wrong = proof_of(case), failing(case)
    assert not wrong or proof.first_risk, f"{wrong[0]} fails:\n{case.source}"
    smallest = min(wrong, key=lambda sizes: sizes["a"] * sizes["b"], default=None)
    if smallest and (bounds := size_check(proof, RANGES, partial(proof_of, case), smallest)):
        assert not [sizes for sizes in wrong if all(bound.holds(sizes) for bound in bounds)], case.source


@pytest.mark.parametrize("seed", seeds(SEEDS)[::4])
def test_a_search_agrees_with_the_oracle(seed):
    case = Case.drawn(seed)
    search, wrong = check_kernel(case.source, launch, vary=["a", "b"], up_to=MOST).search, failing(case)
    assert not (search.all_sizes and wrong), case.source
    if search.safe_if:
        assert not [sizes for sizes in wrong if all(bound.holds(sizes) for bound in search.bounds)], (
            case.source
        )


def test_the_generated_kernels_are_of_both_kinds_and_most_right_ones_are_proved():
    right = [case for case in map(Case.drawn, range(QUICK_SEEDS)) if not failing(case)]
    assert QUICK_SEEDS // 5 <= len(right) <= QUICK_SEEDS * 4 // 5
    assert sum(not proof_of(case).first_risk for case in right) > len(right) // 2
