"""Draws kernels at random. Each has only a few of the features, so that one fault seldom hides another."""

import random

from tests.wrapcheck.prove import oracle
from tests.wrapcheck.prove.language import (
    BITS,
    RANGES,
    SUFFIXES,
    THREADS,
    Array,
    Assign,
    Atomic,
    Barrier,
    Binary,
    Break,
    Cast,
    Choice,
    Comparison,
    Constant,
    Declare,
    Element,
    For,
    If,
    Kernel,
    Number,
    Output,
    Variable,
)

FEATURES = ("atomics", "shared", "local", "tables", "pointers", "stores", "wide", "constants")
TYPES = ["int32"] * 5 + ["int64"] * 6 + ["uint32"] * 3 + list(BITS)
DTYPES = [*BITS, "bool", "float16", "bfloat16", "float32", "float64"]
OPERATORS = [*"+++***--/%&|^", "<<", ">>", "min", "max"]

SMALL = [0, 1, 2, 3, 7, 13, 60, 100, 127, 200, 1000]
SIZES = [*SMALL, 8191, 46341, 65536, 2**20 + 1, 2**29 - 1, 2**29, 2**30, 2**31 - 1, -1, -70]
WIDE_SIZES = [2**31, 2**32, 2**32 + 5, 3037000500, 2**40, 2**60, 2**61, 2**62, 2**63 - 1, -(2**62)]
GIVEN = {
    Array("sizes", "int32", len(SIZES), "table"): SIZES,
    Array("wide", "int64", len(WIDE_SIZES), "table"): WIDE_SIZES,
}
TABLES = [Array(f"table_{type}", type, 8, "table") for type in BITS]
TOTALS = [Array(f"totals_{type}", type, 4, "totals") for type in ("int32", "uint32", "uint64")]
# The atomics on the first two elements of those may come in any order. The other two are kept apart.
RING, TICKETS = Number(2), Number(3)
BLOCK, THREAD = Variable("blockIdx.x", "uint32"), Variable("threadIdx.x", "uint32")


def kernels(seed, count):
    return [Writer(random.Random(f"{seed} {which}"), which).kernel() for which in range(count)]


def at(array, index):
    return Element(array, index, array.type)


class Writer:
    """Makes one kernel. `which` keeps the names of its constants apart from those of the others."""

    def __init__(self, draw, which):
        self.draw, self.which = draw, which
        self.features = draw.sample(FEATURES, draw.randint(1, 3))
        self.mild = draw.choice([0, 0.6, 0.9])  # how often a number or a type is chosen to be harmless
        self.variables, self.assignable, self.constants = [BLOCK, THREAD], [], []
        self.arrays = []  # the shared and local ones that may be read here
        self.totals = draw.choice(TOTALS)

    def chance(self, probability):
        return self.draw.random() < probability

    def type(self):
        return self.draw.choice(["int32", "int64", "int64"] if self.chance(self.mild) else TYPES)

    def contents(self, array):
        """Small numbers, or also some near the ends of the type and near its middle."""
        low, high = RANGES[array.type][0], RANGES[array.type][-1]
        choices = [number for number in SMALL if number <= high]
        if array.space == "totals" or not self.chance(self.mild):
            near = [self.draw.choice([0, 1, 19, 20, 100, 2**20]) % (high // 2) for _ in range(array.length)]
            choices = choices[::2] + [
                self.draw.choice([high - by, high - by, low + by, high // 2 - by, max(-by, low)])
                for by in near
            ]
        return self.draw.choices(choices, k=array.length)

    def size(self, allowed=None):
        """A number that the compiler does not know."""
        sizes, wide = GIVEN
        array = wide if not allowed and "wide" in self.features and self.chance(0.5) else sizes
        choices = SMALL if array is sizes and self.chance(self.mild) else GIVEN[array]
        number = self.draw.choice([number for number in choices if not allowed or allowed(number)])
        return at(array, Number(GIVEN[array].index(number)))

    def variable(self):
        return self.draw.choice(self.variables + self.assignable[-2:] * 2)

    def literal(self):
        type = self.draw.choice(["int32", "int32", "uint32", *SUFFIXES])
        choices = SMALL if self.chance(self.mild / 2) else SIZES + WIDE_SIZES
        return Number(self.draw.choice([number for number in choices if number in RANGES[type]]), type)

    def folded(self, depth):
        """An expression that has only constants."""
        if depth == 0:
            return self.draw.choice(self.constants) if self.constants and self.chance(0.3) else self.literal()
        operator, left = self.draw.choice([*"***++-&", "<<", ">>"]), self.folded(depth - 1)
        if operator in (
            "<<",
            ">>",
        ):  # shifting a negative number, or into the sign, is no constant expression
            left = Cast(self.draw.choice(["uint32", "uint64"]), left) if depth > 1 else Number(3)
            return Binary(operator, left, Number(self.draw.choice([1, 10, 20, 30])))
        return Binary(operator, left, self.folded(0))

    def constant(self):
        value = self.folded(self.draw.randint(1, 2))
        forms = ["macro", "const"] if oracle.is_undefined(value) else ["macro", "constexpr", "function"]
        type = value.type if self.chance(0.5) else self.type()
        name = f"C{self.which}_{len(self.constants)}"
        self.constants.append(Constant(name, type, value, self.draw.choice(forms)))
        return self.constants[-1]

    def operand(self):
        return self.constant() if "constants" in self.features and self.chance(0.4) else self.size()

    def index(self, length):
        """It is mostly inside an array of this length, and otherwise it is seldom far outside."""
        draw, value = self.draw, self.expression(self.draw.randrange(2))
        length += self.chance(0.08)
        kind = draw.choice(["mask", "mask", "mask", "remainder", "clamp", "thread", "size"])
        if kind == "mask":
            return Binary("&", value, Number(length - 1))
        if kind == "remainder":
            return Binary("%", value, Number(length))
        if kind == "clamp":
            return Binary("min", Binary("max", value, Number(0)), Number(length - 1))
        if kind == "thread" and length >= THREADS:
            return Binary("+", THREAD, Number(length - THREADS))
        return self.size(lambda size: 0 <= size < length)

    def load(self):
        if self.arrays and self.chance(0.8):
            array = self.draw.choice(self.arrays)
            return at(array, self.index(array.length))
        table = self.draw.choice(TABLES) if "tables" in self.features else TABLES[4]
        type = self.draw.choice(list(BITS)) if "pointers" in self.features else table.type
        return Element(table, self.index(table.length * BITS[table.type] // BITS[type]), type)

    def expression(self, depth=2):
        draw = self.draw
        if depth == 0:
            return self.variable()
        if self.chance(0.25 if self.arrays or "tables" in self.features else 0.05):
            return self.load()
        kind, left = draw.choice([*OPERATORS, "cast", "cast", "?"]), self.expression(depth - 1)
        if kind == "cast":
            return Cast(self.type(), left)
        if kind in ("/", "%"):
            odd = self.chance(0.2) and Binary("|", self.expression(depth - 1), Number(1))
            return Binary(kind, left, odd or self.size(lambda size: size > 0))
        if kind in ("<<", ">>"):
            counts = [1, 3, 4, 10, 20, 29, *([32, 40, 61] if BITS[left.type] == 64 else [])]
            return Binary(kind, left, Number(draw.choice(counts[:4] if self.chance(self.mild) else counts)))
        if kind == "&" and self.chance(0.7):
            return Binary(kind, left, Number(draw.choice([7, 255, 65535, -8, 0x7FFFFFF0, 12])))
        if kind == "?":
            return Choice(self.test(), left, self.size() if self.chance(0.5) else self.expression(depth - 1))
        return Binary(kind, left, self.operand() if self.chance(0.55) else self.expression(depth - 1))

    def test(self):
        relation = self.draw.choice(["<", "<=", ">", "==", "!="])
        left = self.expression(self.draw.randrange(2))
        return Comparison(relation, left, self.operand() if self.chance(0.6) else self.variable())

    def store(self, index=None, value=None):
        if value is None:
            value = self.expression(self.draw.randrange(3)) if "stores" in self.features else Number(1)
        if index is None:
            index = THREAD if value != Number(1) and self.chance(0.6) else None
        index = index or self.expression(self.draw.randrange(3))
        if "pointers" in self.features:
            type = self.draw.choice(TYPES)
            skew = self.draw.choice([1, 2, 4]) if self.chance(0.15) else 0
            return Assign(Output(type, index, skew, self.chance(0.3)), value)
        return Assign(Output("int8" if value == Number(1) else self.type(), index), value)

    def atomic(self, array=None):
        array = array or self.totals
        operators = {"int32": ["Add", "Sub"], "uint32": ["Add", "Sub", "Inc"], "uint64": ["Add"]}
        operator = self.draw.choice(operators[array.type])
        if operator == "Inc" and array.space == "totals" and self.chance(0.3):
            return Atomic(operator, at(array, RING), Number(self.draw.choice([6, 2**31]), "uint32"))
        target = at(array, Binary("&", self.variable(), Number(1)) if self.chance(0.5) else Number(0))
        if operator == "Inc":
            return Atomic(operator, target, Number(2**32 - 1, "uint32"))
        return Atomic(operator, target, self.draw.choice([Number(1), self.size(), self.expression(1)]))

    def ticket(self):
        """The threads get the same numbers in any order, so the index depends on nothing else of theirs."""
        ticket = Atomic("Add", at(self.totals, TICKETS), self.size(lambda size: size > 0))
        return self.store(
            Binary(self.draw.choice("+*/"), ticket, self.size(lambda size: size > 0)), Number(1)
        )

    def statement(self, depth, in_loop):
        local = [array for array in self.arrays if array.space == "local"]
        kinds = ["store", "assign", "update"]
        kinds += ["if", "for", "for"] if depth else []
        kinds += ["break"] if in_loop else []
        kinds += ["local"] * 2 if local else []
        kinds += ["atomic"] * 3 if "atomics" in self.features else []
        target = self.draw.choice(self.assignable)
        match self.draw.choice(kinds):
            case "store":
                return self.store()
            case "assign":
                return Assign(target, self.expression())
            case "update":
                start = target if self.chance(0.7) else self.variable()
                step = self.operand() if self.chance(0.6) else self.expression(1)
                return Assign(target, Binary(self.draw.choice("+++-*"), start, step))
            case "local":
                array = self.draw.choice(local)
                return Assign(at(array, self.index(array.length)), self.expression(1))
            case "atomic":
                return self.atomic()
            case "break":
                return Break(self.test())
            case "if":
                return If(self.test(), self.block(depth - 1, in_loop), self.block(depth - 1, in_loop))
        return self.loop(depth)

    def loop(self, depth):
        counter = Variable(f"k{depth}", self.type())
        start = Assign(counter, THREAD if self.chance(0.4) else Number(0), declares=True)
        test = Comparison("<", counter, self.size(lambda size: 0 <= size <= (127 if depth == 2 else 7)))
        step = Assign(counter, Binary("+", counter, self.size(lambda size: 0 < size <= 7)))
        self.variables.append(counter)
        body = self.block(depth - 1, True)
        self.variables.pop()
        return For(start, test, step, body)

    def block(self, depth, in_loop):
        return [self.statement(depth, in_loop) for _ in range(self.draw.randint(1, 2))]

    def shared_array(self, name):
        """The threads fill it together. Then each may write one element again, which may be out of bounds."""
        array = Array(name, self.type(), self.draw.choice([4, 4, 5, 8, 16]), "shared")
        counter = Variable("i", "int32")
        test, step = Comparison("<", counter, Number(array.length)), Binary("+", counter, Number(THREADS))
        fill = Assign(at(array, counter), self.expression(self.draw.randrange(3)))
        code = [Declare(array), For(Assign(counter, THREAD, True), test, Assign(counter, step), [fill])]
        if self.chance(0.4):
            offset = self.size(lambda size: 0 <= size <= array.length - THREADS + 1)
            code += [Barrier(), Assign(at(array, Binary("+", THREAD, offset)), self.expression(1))]
        self.arrays.append(array)
        return [*code, Barrier()]

    def shared_totals(self):
        array = Array("counts", self.draw.choice(TOTALS).type, THREADS, "shared")
        start = Number(max(self.draw.choice(self.contents(TOTALS[0])), 0), array.type)
        own = at(array, THREAD)
        code = [Declare(array), Assign(own, start), Barrier(), self.atomic(array), Barrier()]
        return [*code, Assign(Output(self.draw.choice([array.type, "int64"]), THREAD), own)]

    def local_array(self, name):
        array = Array(name, self.type(), self.draw.choice([2, 3, 4, 8]), "local")
        values = tuple(self.expression(self.draw.randrange(2)) for _ in range(self.draw.randint(1, 2)))
        self.arrays.append(array)
        return [Declare(array, values)]

    def kernel(self):
        draw, body = self.draw, []
        for name in "ab":
            variable = Variable(name, self.type())
            body.append(Assign(variable, self.expression(draw.randrange(2)), declares=True))
            self.variables.append(variable)
            self.assignable.append(variable)
        for feature, declare in (("shared", self.shared_array), ("local", self.local_array)):
            for k in range(draw.randint(1, 3) if feature in self.features else 0):
                body += declare(f"{feature}{k}")
        body += self.block(draw.randint(1, 2), False)
        if "atomics" in self.features:
            body += draw.choice([self.shared_totals, lambda: [self.ticket()], lambda: [self.atomic()]])()
        if "constants" in self.features:
            body.append(self.store(Binary(draw.choice("+*"), self.variable(), self.constant())))
        elif self.arrays:
            body.append(self.store(self.load()) if self.chance(0.5) else self.store(value=self.load()))
        else:
            body.append(self.store())
        tensors = GIVEN | {array: self.contents(array) for array in TABLES + TOTALS}
        return Kernel(self.constants, body, tensors, draw.choice(DTYPES), one_line=self.chance(0.1))
