"""Runs every thread of a generated kernel in plain Python. It must share no code with the checker.

Each value is computed twice: as the machine does, and with no limits. A kernel is broken if the two differ at
a sink, if the result of a signed overflow reaches a sink, or if an access faults. The sinks are addresses,
the results of comparisons, divisors, and integers that are stored in a tensor.
"""

import contextlib
import operator
from dataclasses import dataclass
from typing import NamedTuple

import tests.wrapcheck.prove.language as cuda
from tests.wrapcheck.prove.language import BITS, BLOCKS, RANGES, THREADS

MAX_EXACT_BITS = 4096  # a loop that squares a value would fill the memory


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"/": quotient, "%": lambda a, b: a - quotient(a, b) * b, "min": min, "max": max},
    **{
        "&": operator.and_,
        "|": operator.or_,
        "^": operator.xor,
        "<<": operator.lshift,
        ">>": operator.rshift,
    },
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, "==": operator.eq, "!=": operator.ne},
}


@dataclass
class Outcome:
    """A kernel is right if it has neither a `harm` nor a `doubt`, and `x` holds the bytes that it wrote."""

    harm: str = ""  # why it is broken
    doubt: str = ""  # why the checker may give any verdict, if there is no harm
    written: range | None = None  # from the first to the last byte, counted from `x + shift`


class Broken(Exception):
    pass


class TooLarge(Exception):
    pass


class Leave(Exception):
    """A `break`."""


class Value(NamedTuple):
    machine: int
    exact: int
    undefined: bool = False  # signed arithmetic overflowed on the way

    def to(self, type):
        held = RANGES[type]
        if self.machine in held:
            return self
        return Value((self.machine - held.start) % 2 ** BITS[type] + held.start, self.exact, self.undefined)

    @property
    def wrong(self):
        return self.machine != self.exact or self.undefined

    def at_sink(self, node):
        if self.wrong:
            raise Broken(f"{node} is {self}")
        return self.exact


def given(number):
    return Value(number, number)


def run(kernel, typed=True):
    """Without `typed`, what the checker is documented not to see in an untyped build is a doubt, not a harm.

    That is a wrap among constants other than a signed overflow, and the signedness of a store.
    """
    outcome = run_once(kernel, typed, constants_wrap=True)
    if outcome.harm and not typed:  # the PTX has only a constant's bits, so both readings must do harm
        return run_once(kernel, typed, constants_wrap=False)
    return outcome


def run_once(kernel, typed, constants_wrap):
    launch = Launch(kernel, typed, constants_wrap)
    try:
        launch.run()
    except Broken as error:
        launch.outcome.harm = str(error)
    except TooLarge:
        launch.outcome.doubt = "an exact value is too large to follow"
    return launch.outcome


def is_undefined(constant):
    """Whether a signed overflow is part of an expression that has only constants."""
    return Thread(Launch(None, True), {}, {}).value(constant).undefined


class Launch:
    def __init__(self, kernel, typed, constants_wrap=True):
        self.kernel, self.typed, self.constants_wrap, self.outcome = kernel, typed, constants_wrap, Outcome()

    def run(self):
        tensors = {array: Memory(map(given, values)) for array, values in self.kernel.tensors.items()}
        for constant in self.kernel.constants:
            if Thread(self, {}, {}).wraps_anywhere(cuda.Cast(constant.type, constant.value)):
                self.outcome.doubt = f"the wrap in {constant} counts where it is used, even with no sink"
        for block in range(BLOCKS):
            shared = dict(tensors)
            places = ({"blockIdx.x": given(block), "threadIdx.x": given(k)} for k in range(THREADS))
            threads = [Thread(self, variables, shared) for variables in places]
            for statement in self.kernel.body:  # all threads finish each one, so barriers hold
                for thread in threads:
                    thread.execute(statement)
        for array, memory in tensors.items():
            for total in memory.values:
                total.at_sink(f"a total in {array.name}")

    def write(self, place, index, value):
        size = BITS[place.type] // 8
        first = place.skew + index * size
        if first % size:
            raise Broken(f"{place} is misaligned")
        so_far = self.outcome.written or range(first, first + size)
        self.outcome.written = range(min(so_far.start, first), max(so_far.stop, first + size))
        if not self.typed and not value.undefined:
            # The tensor's dtype gives the signedness if it has this width. Otherwise either one will do.
            types = [type for type in BITS if BITS[type] == BITS[place.type]]
            types = [self.kernel.dtype] if self.kernel.dtype in types else types
            if value.wrong != all(value.to(type).wrong for type in types):
                self.outcome.doubt = f"the signedness of {place} is not in the PTX"
                return
        value.at_sink(f"what is stored in {place}")


class Memory:
    def __init__(self, values):
        self.values = list(values)
        self.extremes = {}  # by index: the least and the greatest total that any order of the atomics gives


class Thread:
    def __init__(self, launch, variables, shared):
        self.launch, self.variables, self.shared, self.local = launch, variables, shared, {}

    def value(self, node):
        match node:
            case cuda.Variable():
                return self.variables[node.name]
            case cuda.Number():
                return given(node.value)
            case cuda.Binary():
                return self.binary(node)
            case cuda.Element():
                return self.load(node)
            case cuda.Cast():
                return self.value(node.value).to(node.type)
            case cuda.Choice():
                return self.value(node.yes if self.holds(node.test) else node.no).to(node.type)
            case cuda.Constant():
                value = self.value(node.value).to(node.type)
                return value if self.launch.constants_wrap else value._replace(exact=value.machine)
            case cuda.Atomic():
                return self.atomic(node)
        raise TypeError(node)

    def binary(self, node):
        a, b = self.value(node.left).to(node.type), self.value(node.right).to(node.type)
        if node.operator in ("/", "%"):
            if self.launch.typed or (b.machine == b.exact and not b.undefined):
                b.at_sink(node.right)
            else:  # the harm counts where the quotient reaches another sink
                self.launch.outcome.doubt = f"NVRTC drops {node} if its result is not used"
                return b
            if quotient(a.machine, b.machine) not in RANGES[node.type]:
                self.launch.outcome.doubt = f"{node} is undefined, even as a remainder"
        function = OPERATORS[node.operator]
        machine, exact = function(a.machine, b.machine), function(a.exact, b.exact)
        if exact.bit_length() > MAX_EXACT_BITS:
            raise TooLarge
        overflows = node.operator in "+-*/" and node.type[0] == "i" and machine not in RANGES[node.type]
        return Value(machine, exact, overflows or a.undefined or b.undefined).to(node.type)

    def holds(self, test):
        a, b = self.value(test.left).to(test.type), self.value(test.right).to(test.type)
        relation = OPERATORS[test.operator]
        if relation(a.machine, b.machine) != relation(a.exact, b.exact) or a.undefined or b.undefined:
            raise Broken(f"{test} compares {a} with {b}")
        return relation(a.exact, b.exact)

    def wraps_anywhere(self, node):
        """In an expression that has only constants."""
        parts = (getattr(node, name) for name in ("left", "right", "value") if hasattr(node, name))
        inner = not isinstance(node, cuda.Number) and any(map(self.wraps_anywhere, parts))
        return inner or self.value(node).wrong

    def index(self, node):
        """An address has 64 bits, so an unsigned index of that width can go backwards."""
        return self.value(node).to("int64").at_sink(node)

    def locate(self, element):
        array, index = element.array, self.index(element.index)
        if not 0 <= index < array.length * BITS[array.type] // BITS[element.type]:
            raise Broken(f"{element} is out of bounds, at index {index}")
        return (self.local if array.space == "local" else self.shared)[array], index

    def load(self, element):
        (memory, index), own = self.locate(element), BITS[element.array.type]
        if element.type == element.array.type:
            return memory.values[index]
        whole = sum(value.machine % 2**own << own * k for k, value in enumerate(memory.values))
        return given(given(whole >> index * BITS[element.type]).to(element.type).machine)

    def atomic(self, node):
        (memory, index), operand = self.locate(node.target), self.value(node.operand).to(node.type)
        old = memory.values[index]
        if node.operator == "Inc" and operand.machine != 2**32 - 1:  # the limit is an explicit modulus
            memory.values[index] = given(0 if old.machine >= operand.machine else old.machine + 1)
            return old
        step, sign = given(1) if node.operator == "Inc" else operand, -1 if node.operator == "Sub" else 1
        machine, exact = old.machine + sign * step.machine, old.exact + sign * step.exact
        memory.values[index] = Value(machine, exact, old.undefined or step.undefined).to(node.type)
        least, greatest = memory.extremes.get(index, (old.exact, old.exact))
        extremes = least + min(sign * step.exact, 0), greatest + max(sign * step.exact, 0)
        memory.extremes[index] = extremes
        if any(total not in RANGES[node.type] for total in extremes):
            self.launch.outcome.doubt = f"the total of {node} wraps in some order of the threads"
        return old

    def execute(self, *statements):
        for node in statements:
            match node:
                case cuda.Assign():
                    self.assign(node.target, self.value(node.value).to(node.target.type))
                case cuda.If():
                    self.execute(*(node.yes if self.holds(node.test) else node.no))
                case cuda.For():
                    self.execute(node.start)
                    with contextlib.suppress(Leave):
                        while self.holds(node.test):
                            self.execute(*node.body, node.step)
                case cuda.Break():
                    if self.holds(node.test):
                        raise Leave
                case cuda.Declare():
                    self.declare(node.array, node.values)
                case cuda.Barrier():
                    pass
                case _:
                    self.value(node)

    def assign(self, target, value):
        if isinstance(target, cuda.Variable):
            self.variables[target.name] = value
        elif isinstance(target, cuda.Output):
            self.launch.write(target, self.index(target.index), value)
        else:
            memory, index = self.locate(target)
            memory.values[index] = value

    def declare(self, array, nodes):
        if array.space == "shared":
            self.shared.setdefault(array, Memory([None] * array.length))
        else:
            values = [self.value(node).to(array.type) for node in nodes]
            self.local[array] = Memory(values + [given(0)] * (array.length - len(values)))
