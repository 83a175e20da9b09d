"""No broken kernel is proved: generated kernels, against a run of every thread in Python.

The prover is asked directly, since the simulator would run all of so small a launch and hide its mistakes.
Set LABKIT_SEEDS to try more than the few seeds that CI does.
"""

import operator
import os
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from labkit import Launch, Tensor
from wrapcheck import interp
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Kernel
from wrapcheck.prove import Proof

BLOCKS, THREADS, ROWS = 5, 4, 8
LIMITS = {
    f"{sign}int{bits}": (int(np.iinfo(f"{sign}int{bits}").min), bits)
    for bits in (8, 16, 32, 64)
    for sign in ("", "u")
}
TYPES = ["int32"] * 5 + ["int64"] * 6 + ["uint32"] * 3 + list(LIMITS)
SIZES = [
    0,
    1,
    2,
    3,
    7,
    13,
    60,
    100,
    127,
    200,
    200,
    1000,
    8191,
    46341,
    2**20 + 1,
    2**29 - 1,
    2**29,
    2**30,
    2**31 - 1,
    -1,
    -70,
]
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: abs(a) // b * (1 if a >= 0 else -1),
    "%": lambda a, b: abs(a) % b * (1 if a >= 0 else -1),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "min": min,
    "max": max,
}
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, "==": operator.eq, "!=": operator.ne}


class Broken(Exception):
    pass


class Held(NamedTuple):
    machine: int
    exact: int  # with no limits
    undefined: bool = False  # signed arithmetic overflowed on the way

    def to(self, type):
        low, bits = LIMITS[type]
        return self._replace(machine=(self.machine - low) % 2**bits + low)

    def used(self, text):
        if self.machine != self.exact or self.undefined:
            raise Broken(f"{text} is {self}")
        return self.exact


class Code(NamedTuple):
    text: str
    run: object  # takes one thread's variables
    type: str = ""


def common(*types):
    return max(("int32", *types), key=lambda type: LIMITS[type][0] + 2 ** LIMITS[type][1])


def given(text, type, number):
    return Code(text, lambda _: Held(number, number), type)


def binary(name, a, b):
    type = common(a.type) if name in ("<<", ">>") else common(a.type, b.type)

    def run(thread):
        x, y = a.run(thread).to(type), b.run(thread).to(type)
        result = Held(ARITHMETIC[name](x.machine, y.machine), ARITHMETIC[name](x.exact, y.exact))
        overflows = name in "+-*" and type[0] == "i" and result.to(type) != result
        return result.to(type)._replace(undefined=overflows or x.undefined or y.undefined)

    call = f"{name}(({type}_t){a.text}, ({type}_t){b.text})"
    return Code(call if name.isalpha() else f"({a.text} {name} {b.text})", run, type)


def compared(name, a, b):
    def run(thread):
        x, y = (side.run(thread).to(common(a.type, b.type)) for side in (a, b))
        machine, exact = RELATIONS[name](x.machine, y.machine), RELATIONS[name](x.exact, y.exact)
        return Held(machine, exact, x.undefined or y.undefined).used(
            f"{a.text} {name} {b.text}, of {x} and {y},"
        )

    return Code(f"({a.text} {name} {b.text})", run)


class Leave(Exception):
    """A break."""


class Writer:
    """Makes one kernel's body. `sizes` and `table` are shared, and are given to the kernel as tensors."""

    def __init__(self, draw, sizes, table):
        self.draw, self.sizes, self.table = draw, sizes, table
        self.types, self.free = {"blockIdx.x": "uint32", "threadIdx.x": "uint32"}, []

    def size(self, allowed=lambda size: True):
        k = self.draw.choice([k for k, size in enumerate(self.sizes) if allowed(size)])
        return given(f"sizes[{k}]", "int32", self.sizes[k])

    def variable(self, name=None):
        name = name or self.draw.choice([*self.types, *self.free[-2:] * 2])
        return Code(name, lambda thread: thread[name], self.types[name])

    def expression(self, depth=2):
        draw = self.draw
        if depth == 0:
            return self.variable()
        kind = draw.choice([*"++**-", "cast", "cast", "table", "?", *ARITHMETIC])
        a = self.expression(depth - 1)
        if kind == "cast":
            type = draw.choice(TYPES)
            return Code(f"({type}_t){a.text}", lambda thread: a.run(thread).to(type), type)
        if kind == "table":
            at = binary("&", a, given("7", "int32", ROWS - 1))
            return Code(
                f"table[{at.text}]",
                lambda thread: Held(*[self.table[at.run(thread).used(at.text)]] * 2),
                "int32",
            )
        if kind in ("/", "%"):
            return binary(kind, a, self.size(lambda size: size > 0))
        if kind in ("<<", ">>") or (kind == "&" and draw.random() < 0.7):
            number = draw.choice(
                [1, 3, 4, 10, 20, 29] if kind != "&" else [7, 255, 65535, -8, 0x7FFFFFF0, 12]
            )
            return binary(kind, a, given(f"({number})", "int32", number))
        b = self.size() if draw.random() < 0.55 else self.expression(depth - 1)
        if kind == "?":
            test, type = self.test(), a.type if a.type == b.type else common(a.type, b.type)
            text = f"({test.text} ? {a.text} : {b.text})"
            return Code(text, lambda thread: (a if test.run(thread) else b).run(thread).to(type), type)
        return binary(kind, a, b)

    def test(self):
        other = self.size() if self.draw.random() < 0.6 else self.variable()
        return compared(self.draw.choice(list(RELATIONS)), self.expression(self.draw.randrange(2)), other)

    def assign(self, name, value, type=None):
        self.types.setdefault(name, type)
        own = self.types[name]
        text = f"{f'{type}_t ' if type else ''}{name} = {value.text}"
        return Code(text, lambda thread: thread.update({name: value.run(thread).to(own)}))

    def store(self):
        at = self.expression(self.draw.randrange(3))
        return Code(
            f"(x + shift)[{at.text}] = 1",
            lambda thread: thread["at"].append(at.run(thread).to("int64").used(at.text)),
        )

    def statement(self, depth, in_loop):
        draw = self.draw
        kind = draw.choice(
            ["store", "assign", "add", *["if", "for", "for"] * (depth > 0), *["break"] * in_loop]
        )
        name = draw.choice(self.free)
        if kind == "store":
            return self.store()
        if kind in ("assign", "add"):
            step = self.size() if draw.random() < 0.6 else self.expression(1)
            update = binary(draw.choice("+++-*"), self.variable(draw.choice([name, name, None])), step)
            return self.assign(name, update if kind == "add" else self.expression())
        if kind == "for":
            return self.loop(depth)
        test = self.test()
        if kind == "break":
            return Code(f"if {test.text} break", lambda thread: test.run(thread) and _leave())
        yes, no = self.block(depth - 1, in_loop), self.block(depth - 1, in_loop)
        return Code(
            f"if {test.text} {yes.text} else {no.text}", lambda t: (yes if test.run(t) else no).run(t)
        )

    def loop(self, depth):
        name, outer = f"k{depth}", dict(self.types)
        first = self.variable("threadIdx.x") if self.draw.random() < 0.4 else given("0", "int32", 0)
        start = self.assign(name, first, self.draw.choice(TYPES))
        test = compared("<", self.variable(name), self.size(lambda size: size <= (127 if depth == 2 else 13)))
        step = self.assign(name, binary("+", self.variable(name), self.size(lambda size: 0 < size <= 7)))
        body = self.block(depth - 1, True)
        self.types = outer

        def run(thread):
            start.run(thread)
            try:
                while test.run(thread):
                    body.run(thread)
                    step.run(thread)
            except Leave:
                pass

        return Code(f"for ({start.text}; {test.text}; {step.text}) {body.text}", run)

    def block(self, depth, in_loop):
        return together([self.statement(depth, in_loop) for _ in range(self.draw.randint(1, 2))])

    def kernel(self):
        parts = []
        for name in "ab":
            parts.append(self.assign(name, self.expression(self.draw.randrange(2)), self.draw.choice(TYPES)))
            self.free.append(name)
        return together([*parts, self.block(2, False), self.store()])


def _leave():
    raise Leave


def together(parts):
    return Code(
        "{ " + " ".join(f"{part.text};" for part in parts) + " }", lambda t: [p.run(t) for p in parts]
    )


def addresses(body):
    """Those of every thread; or none, and why, if an overflow reaches a sink in one."""
    at = []
    try:
        for block in range(BLOCKS):
            for thread in range(THREADS):
                body.run({"blockIdx.x": Held(block, block), "threadIdx.x": Held(thread, thread), "at": at})
    except Broken as error:
        return [], str(error)
    return (at, "") if max(map(abs, at)) < 2**44 else ([], "it leaves any tensor")


def outcomes(seed, count=40):
    """For each kernel: whether it is broken, whether it is proved, and its text."""
    draw = random.Random(seed)
    sizes, table = SIZES, [draw.choice(SIZES[: draw.choice([8, 19])]) for _ in range(ROWS)]
    bodies = [Writer(draw, sizes, table).kernel() for _ in range(count)]
    head = "__global__ void k(const int* sizes, const int* table, char* x, int64_t shift, int which) {"
    kernel = Kernel.from_text(
        "\n".join([head, *(f"if (which == {k}) {b.text}" for k, b in enumerate(bodies)), "}"])
    )
    for which, body in enumerate(bodies):
        at, why = addresses(body)
        # Room beyond the lowest and the highest address: much, none, or one element too little.
        below, above = (
            draw.choice([(2**44, 2**44), (0, 0), (0, 0), (-1, 2**44), (2**44, -1)]) if at else (2**44, 2**44)
        )
        shift = below - min(at or [0])
        args = {"sizes": np.array(sizes, "int32"), "table": np.array(table, "int32")}
        args |= {"x": Tensor(shift + max(at or [0]) + 1 + above, "int8"), "shift": shift, "which": which}
        subject = Subject.of(kernel, Launch(BLOCKS, THREADS, args), {}, None)
        proof = Proof(interp.Simulation(subject.compiled.program(), subject.launch, subject.arguments))
        yield (
            not at or -1 in (below, above),
            not proof.open,
            f"{why} in {body.text} with {table}, room {below, above}",
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("LABKIT_SEEDS", "3"))))
@pytest.mark.one_in(6)
def test_no_broken_kernel_is_proved(seed, either_compiler):
    found = list(outcomes(seed))
    assert [text for broken, proved, text in found if broken and proved] == []
    counts = Counter((broken, proved) for broken, proved, _ in found)
    assert counts[True, False] >= 5
    assert counts[False, True] > counts[False, False]
