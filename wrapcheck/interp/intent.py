"""Tells, from the values at hand, which wraps seem to be meant, and keeps the list of those excused."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wrapcheck.interp.values import Lanes, Noise, Value, noise_of
from wrapcheck.ir.program import Instruction, Program
from wrapcheck.model.launch import Launch
from wrapcheck.model.policy import Intent, Rule
from wrapcheck.model.report import Sink

_SCRAMBLES = 2**16  # an odd factor above this may begin a hash
_HASHES = 2**24  # and one above this wraps for inputs of one byte, as only a hash does
_SEEDS = 2**20  # an odd addend above this, after such a factor, makes a random number generator
_PACKS = 2**16  # data that is moved this far up a word is a field of it
CUTS = 2**8  # dividing a hash by this much leaves a number in a range
LAPS = 2**14  # an index is less than so many times the size that it is reduced to
NEAR = 2**24  # two counters that are compared are less than this apart
FAR = 2**50  # no tensor has so many elements
SMALL_TENSOR = 2**31  # bytes: a wrap of 32 bits lands inside a larger one by chance
_RULES: dict[int, Rule] = {
    Noise.HASH: "hash",
    Noise.PACKED: "bits",
    Noise.SHORTENED: "small_type",
    Noise.CLAMPED: "clamped",
    Noise.SCRAMBLED: "hash",
    Noise.DISTANCE: "counter",
    Noise.NEGATIVE: "below_zero",
}


def origins_of(blame: Lanes, mask: Lanes | bool = True) -> list[int]:
    blame, chosen = np.broadcast_arrays(blame, mask)
    chosen = blame[chosen]
    top = int(chosen.max(initial=0))
    found = [top] if ((chosen == top) | (chosen == 0)).all() else np.unique(chosen).tolist()
    return [origin for origin in found if origin]


def uniform(value: Value) -> int | None:
    """Its bits, if they are the same in every lane."""
    return int(value.bits[0]) if len(value.bits) == 1 or (value.bits == value.bits[0]).all() else None


def noise_in_arithmetic(name: str, inputs: list[Value]) -> int:
    """What a result inherits. A `1 << k` that scales an index, or is added to one, is a size and no mask."""
    noise = noise_of(inputs)
    if not noise & Noise.PACKED:
        return noise
    packed = (value for value in inputs if value.noise & Noise.PACKED)
    if any(v.shadow or (uniform(v) or 0).bit_count() != 1 for v in packed):
        return noise
    counts = name in ("mul", "mad") or (name in ("add", "sub") and None in map(uniform, inputs))
    return noise & ~Noise.PACKED if counts else noise


@dataclass
class Excuses:
    """What a simulation has taken to be meant so far. Origins are instructions' ids."""

    program: Program
    launch: Launch
    intent: Intent
    marked: frozenset[int]
    granted: dict[int, Rule] = field(default_factory=dict)  # by origin
    loads: set[Instruction] = field(default_factory=set)  # those seen to read a tensor or shared memory
    signed_loads: set[Instruction] = field(default_factory=set)  # those that read a signed type
    factors: dict[int, int] = field(default_factory=dict)  # of each product, if it has always been the same
    lands_inside: dict[int, bool] = field(default_factory=dict)  # by origin: only ever thanks to the wrap

    def grant(self, rule: Rule, blame: Lanes, mask: Lanes | bool = True) -> bool:
        """Lists these origins, unless only marked wraps are excused."""
        if self.intent.strict and rule != "marked":
            return False
        for origin in origins_of(blame, mask):
            self.granted.setdefault(origin, rule)
        return True

    def rule_for(self, noise: int, *kinds: int) -> Rule | None:
        """The rule that a value's noise brings, if that is a hash, shortened, or of one of these kinds."""
        counts = Noise.HASH | Noise.SHORTENED | sum(kinds)
        noise &= counts | Noise.CLAMPED * bool(counts & Noise.SCRAMBLED)
        return (
            None
            if self.intent.strict
            else next((rule for kind, rule in _RULES.items() if noise & kind), None)
        )

    def from_data(self, register: str) -> bool:
        return not self.loads.isdisjoint(self.program.behind(register))

    @cached_property
    def lengths(self) -> set[int]:
        tensors = self.launch.tensors.values()
        return {*self.launch.grid, *(n for t in tensors for n in (*t.shape, *(t.strides or ())))}

    def is_size(self, factor: int) -> bool:
        """Whether the launch has a use for it as a length or a stride."""
        tensors, lengths = self.launch.tensors.values(), self.lengths
        near = factor > _SCRAMBLES and any(abs(factor - length) <= 2 for length in lengths)
        return near or factor in lengths or any(t.size and t.size % factor == 0 for t in tensors)

    def of_product(self, instruction: Instruction, inputs: list[Value]) -> int:
        """The noise that a product gets from a factor that all lanes share. A shift is a product too."""
        bits, noise = 8 * inputs[0].bits.itemsize, 0
        for k in (1,) if instruction.name == "shl" else (1, 0):
            factor, other, source = uniform(inputs[k]), inputs[1 - k], instruction.sources[1 - k]
            if instruction.name == "shl":
                if factor is None or (uniform(other) == 1 and bits <= 32):  # it makes a mask
                    return Noise.PACKED
                factor = 2 ** min(factor, bits)
            if factor is None or factor < 2 or factor > 2**bits - min(_SCRAMBLES, 2 ** (bits // 2)):
                continue
            steady = self.factors[instruction.id] = factor * (
                self.factors.get(instruction.id, factor) == factor
            )
            recurs = bool(steady) and instruction in self.program.behind(source)
            if recurs and other.shadow and other.shadow.left_both.any():
                noise |= Noise.HASH
            elif factor & factor - 1 == 0:
                packs = factor >= 2**32 or (
                    bits == 32 and (factor >= _PACKS or recurs) and self.from_data(source)
                )
                noise |= Noise.PACKED * (packs and factor not in self.lengths)
            elif factor % 2 and (factor > _SCRAMBLES or recurs or self.from_data(source)):
                twice = other.noise & Noise.SCRAMBLED and factor > _SCRAMBLES
                kind = Noise.HASH if factor > _HASHES or twice else Noise.SCRAMBLED
                noise |= 0 if self.is_size(factor) else kind
            break
        return noise

    def of_sum(self, noise: int, addends: list[Value]) -> int:
        numbers = (uniform(value) or 0 for value in addends if not value.noise & Noise.SCRAMBLED)
        return Noise.HASH * any(n % 2 and n > _SEEDS for n in numbers) if noise & Noise.SCRAMBLED else 0

    def computes(self, origin: int) -> bool:
        """Whether arithmetic wrapped there. Otherwise a value was narrowed."""
        code = self.program.instructions
        operator = code[origin - 1].operator if origin <= len(code) else None
        return bool(operator and operator.overflows)

    def counts(self, origin: int) -> bool:
        return self.computes(origin) and self.program.instructions[origin - 1].name in ("add", "sub")

    def scatters(self, origin: int) -> bool:
        """Whether a wrap may be meant to scatter: not if it narrows, or scales an index as a stride does."""
        if not self.computes(origin):
            return False
        sources, factor = self.program.instructions[origin - 1].sources, self.factors.get(origin, 1)
        if any(map(self.from_data, sources)):
            return True
        if self.counts(origin):  # in `row * width + column`, the sum wraps a row before the product does
            terms = (self.factors.get(i.id, 0) for source in sources for i in self.program.behind(source))
            return not any(term & term - 1 and self.is_size(term) for term in terms)
        return factor == 1 or (factor % 2 == 1 and not self.is_size(factor))

    def picks_field(self, product: Instruction, divisor: int, bits: int) -> bool:
        """Whether moving a word up and then down takes a field out of it. `i * 4 / 32` only changes units."""
        factor, shifts = self.factors.get(product.id, 0), product.name == "shl"
        if bits == 64:  # what has wrapped is an earlier, narrower value
            return False
        if shifts and divisor >= 2 ** (bits - 8):  # a byte or less is left, though each trip may take another
            return True
        if not factor or factor & factor - 1 or factor > divisor:
            return False
        if factor >= CUTS and (shifts or factor not in self.lengths):  # no element is so wide
            return True
        return (shifts or divisor >= CUTS) and any(map(self.from_data, product.sources))

    def covers(self, origin: int, sink: Sink) -> bool:
        """The rule `ring`, which only a whole run can decide."""
        if self.intent.strict or not self.lands_inside.get(origin):
            return False
        return sink == "address" or any(map(self.from_data, self.program.instructions[origin - 1].sources))
