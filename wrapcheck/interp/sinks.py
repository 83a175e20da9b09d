"""Where a difference between the exact value and the machine's does harm: comparisons, addresses, stores."""

from typing import Any

import numpy as np

from wrapcheck.interp.intent import SMALL_TENSOR, origins_of
from wrapcheck.interp.reading import Reading, Readings, operation_of
from wrapcheck.interp.values import (
    Lanes,
    Noise,
    Value,
    noise_of,
)
from wrapcheck.ir.isa import Operation
from wrapcheck.ir.program import Instruction

INDEX_DTYPES = ("int32", "int64", "uint64")  # a wrap that is stored in any other is excused


class Sinks(Readings):
    def compare(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        operation, narrow = operation_of(instruction), inputs[0].bits.itemsize < 8
        signed, pair = operation.sign == "s", inputs[:2]
        if not (pair[0].shadow or pair[1].shadow or (narrow and operation.ordered and not signed)):
            return Value(bits)
        if (
            narrow and not operation.ordered and not self.host
        ):  # only the bits are compared, so no sign is wrong
            blames = [v.shadow.left_both if v.shadow and v.shadow.left_both.any() else None for v in pair]
            exacts = [np.where(v.full_shadow.left_both != 0, v.exact, v.machine(False)) for v in pair]
            seen = list(map(Reading, (v.machine(False) for v in pair), exacts, blames))
        else:
            seen = [self.read(value, signed, instruction, k) for k, value in enumerate(pair)]
        x, y = seen
        if (x.blame is None and y.blame is None) or self.round_trip(operation, x, y):
            return Value(bits)
        numbers = [reading.exact for reading in seen]
        assert operation.relation
        rest = [value.bits for value in inputs[2:]]
        flipped = (
            operation.relation(*numbers, *rest) != bits
            if narrow
            else operation.exactly(*numbers, *rest) != bits
        )
        kinds = (Noise.PACKED | Noise.DISTANCE | Noise.SCRAMBLED * (not operation.ordered)) * narrow
        rule = self.excuses.rule_for(noise_of(pair), Noise.NEGATIVE, kinds)
        for value, reading in zip(pair, seen, strict=True):
            if reading.blame is not None and flipped.any():
                reading = self.forgives(reading._replace(blame=reading.blame * flipped), rule)
                reading = reading if signed else self.without_negatives(value, reading)
                if narrow and not operation.ordered and not self.host and reading.blame is not None:
                    counters = list(filter(self.excuses.counts, origins_of(reading.blame)))
                    reading = self.forgives(reading, "counter", np.isin(reading.blame, counters))
                if self.exact_path and reading.blame is not None:
                    return Value(bits ^ flipped)
                self.reaches(instruction, "comparison", reading)
        return Value(bits)

    def round_trip(self, operation: Operation, x: Reading, y: Reading) -> bool:
        """`int(n) == n` in host code, which asks whether a size fits."""
        if not self.host or operation.ordered or (x.exact != y.exact).any():
            return False
        blames = [int(seen.blame[0]) for seen in (x, y) if seen.blame is not None]
        return any([i.id] == blames and i.name in ("cvt", "mov", "ld") for i in self.program.instructions)

    def address(self, instruction: Instruction, seen: Reading, inside: Lanes, nbytes: int) -> None:
        """An access that stayed in its region. `inside`: the exact address would have too."""
        assert seen.blame is not None
        rings = self.excuses.lands_inside
        rings |= {origin: rings.get(origin, True) for origin in origins_of(seen.blame)}
        rings |= dict.fromkeys(origins_of(seen.blame, inside | (nbytes >= SMALL_TENSOR)), False)
        self.reaches(instruction, "address", seen)

    def store(self, instruction: Instruction, value: Value, source: str, dtype: np.dtype[Any]) -> None:
        """A value on its way into a tensor."""
        if not value.shadow or dtype.kind not in "iu":
            return
        size, rule = value.bits.itemsize, None
        seen = self.read(value, dtype.kind == "i" or size == 8, instruction)
        if dtype.name not in INDEX_DTYPES or dtype.itemsize != size:
            rule = self.excuses.rule_for(value.noise) or "small_type"
        elif size == 4 and (value.noise & Noise.PACKED or self.made_by(source, "or")):
            rule = "bits" if self.made_by(source, "or") or not value.shadow.left_both.any() else None
        scrambled = Noise.SCRAMBLED * (size == 4 and self.excuses.from_data(source))
        self.reaches(
            instruction,
            "store",
            self.forgives(seen, rule or self.excuses.rule_for(value.noise, scrambled, Noise.NEGATIVE)),
        )
