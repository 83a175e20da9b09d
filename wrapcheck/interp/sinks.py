"""Where a difference between the exact value and the machine's does harm: comparisons and stores."""

from typing import Any

import numpy as np

from wrapcheck.interp.reading import Reading, Readings, operation_of
from wrapcheck.interp.values import Flag, Lanes, Value, flags_of
from wrapcheck.ir import idioms
from wrapcheck.ir.program import Instruction


class Sinks(Readings):
    def compare(self, instruction: Instruction, inputs: list[Value], bits: Lanes) -> Value:
        operation, pair = operation_of(instruction), inputs[:2]
        signed, flags = operation.sign == "s", flags_of(pair)
        if self.program.hides_a_sign(instruction):
            self.listener.loses_track()
        if not (pair[0].shadow or pair[1].shadow or (operation.ordered and not signed and flags)):
            return Value(bits)
        if operation.ordered:
            seen = [self.read(value, signed, instruction) for value in pair]
        else:
            seen = [self.either_way(value) for value in pair]
        if all(reading.blame is None for reading in seen):
            return Value(bits)
        assert operation.relation
        numbers, rest = [reading.exact for reading in seen], [value.bits for value in inputs[2:]]
        if pair[0].bits.itemsize < 8 or flags & Flag.NEGATIVE:
            flipped = operation.relation(*numbers, *rest) != bits
        else:
            flipped = operation.exactly(*numbers, *rest) != bits
        if idioms.tests_fit(self.program, instruction):
            flipped &= pair[0].exact != pair[1].exact
            if seen[0].blame is not None and seen[1].blame is not None:  # it wrapped before it was tested
                flipped = flipped | ((seen[0].blame != 0) & (seen[1].blame != 0))
        for reading in seen:
            if reading.blame is not None and (blame := reading.blame * flipped).any():
                if self.exact_path:
                    return Value(bits ^ flipped)
                self.reaches(instruction, "comparison", reading._replace(blame=blame))
        return Value(bits)

    def either_way(self, value: Value) -> Reading:
        """A test of equality compares only bits, so a value that fits either signedness is right."""
        machine, blame = value.machine(False), value.full_shadow.left_both
        if self.marks.ids:
            blame = blame * ~self.marks.accept(blame)
        exact, mixed = np.where(blame != 0, value.exact, machine), bool(value.flags & Flag.MIXED)
        return Reading(machine, exact, blame if blame.any() else None, False, mixed)

    def store(self, instruction: Instruction, value: Value, dtype: np.dtype[Any]) -> None:
        """An integer on its way into a tensor of any dtype."""
        if not (value.shadow or value.flags & Flag.NEGATIVE):
            return
        signed = instruction.stores_signed(dtype)
        if signed is not None and instruction.counts != "add":  # an atomic subtracts by adding a negative
            self.reaches(instruction, "store", self.read(value, signed, instruction))
            return
        seen = self.either_way(value)
        self.reaches(instruction, "store", seen._replace(machine=value.machine(True), signed=True))
        if value.shadow or instruction.signedness == "?":
            self.listener.loses_track()
