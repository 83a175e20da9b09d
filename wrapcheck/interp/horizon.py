"""From a loop's last three iterations, works out how many more can pass before anything new happens."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wrapcheck.interp.induction import Facts
from wrapcheck.interp.memory import TensorMemory
from wrapcheck.interp.state import Batch
from wrapcheck.interp.values import Flag, Lanes, Value, spread
from wrapcheck.ir.program import Instruction

NEVER = 2**62
# The lanes that first ran each watched instruction in an iteration, and its result or its operands.
Seen = dict[Instruction, tuple[Lanes, list[Value]]]


class Iteration(NamedTuple):
    lanes: Lanes
    registers: dict[str, Value]  # the linear ones, at its end
    seen: Seen


class Horizon:
    """Each answer is a number of iterations for each lane of the last iteration."""

    def __init__(self, batch: Batch, facts: Facts, iterations: Sequence[Iteration]) -> None:
        self.batch, self.facts, self.iterations, self.lanes = batch, facts, iterations, iterations[-1].lanes
        self.exact_path = batch.rules.exact_path

    def strides(self) -> tuple[dict[str, tuple[Lanes, Lanes]], Lanes]:
        """Each linear register's change an iteration, in bits and exactly; and the lanes where all held."""
        strides, steady = {}, np.ones(len(self.lanes), bool)
        for name in self.iterations[-1].registers:
            if not all(name in iteration.registers for iteration in self.iterations):
                continue
            a, b, c = (self._now(iteration.lanes, iteration.registers[name]) for iteration in self.iterations)
            is_flag, steers = c.bits.dtype == bool, name in self.facts.steering
            if is_flag:
                even = (a.bits == b.bits) & (b.bits == c.bits)
            else:
                even = (c.bits - b.bits == b.bits - a.bits) & (c.exact - b.exact == b.exact - a.exact)
            if steers:
                steady &= even
            if not is_flag and (steers or even.all()):
                strides[name] = c.bits - b.bits, c.exact - b.exact
        return strides, steady

    def to_flip(self) -> Lanes:
        """Before any comparison gives the other answer."""
        nearest = np.full(len(self.lanes), NEVER)
        for instruction, ran, old, new in self._last_two(self.facts.comparisons):
            signed = bool(instruction.operation and instruction.operation.sign != "u")
            a, b, c, d = (value.exact if self.exact_path else _number(value, signed) for value in old + new)
            np.minimum(nearest, _iterations_before(d - c, (c - d) - (a - b)), out=nearest, where=ran)
        return nearest

    def to_wrap(self) -> Lanes:
        """Before any narrow value passes an edge of its type, signed or unsigned."""
        nearest = np.full(len(self.lanes), NEVER)
        for instruction, ran, (before,), (value,) in self._last_two(self.facts.arithmetic):
            half, step = 1 << 8 * value.bits.itemsize - 1, value.exact - before.exact
            if instruction in self.facts.compared and not self.exact_path:
                to_edge = np.where(step > 0, half - value.exact % half, -1 - value.exact % half)
                just_wrapped = value.exact // half != before.exact // half  # so its step is not to be trusted
                iterations = _iterations_before(to_edge, step) * ~just_wrapped
            else:  # only its first wraps matter, and a hash's none
                edge = np.where(step < 0, -half - 1, np.where(value.exact < half, half, 2 * half))
                iterations = _iterations_before(edge - value.exact, step)
                orderly = (np.abs(step) < half // 64) | (instruction in self.facts.straight)
                ran = ran & orderly & (not value.flags & Flag.MIXED and half > 2**15)
            np.minimum(nearest, iterations, out=nearest, where=ran)
        return nearest

    def to_probe_or_end(self) -> Lanes:
        """Before any access lands on a probe, or leaves its tensor."""
        nearest = np.full(len(self.lanes), NEVER)
        for instruction, ran, old, new in self._last_two(self.facts.accesses):
            region, span = self._tensor(instruction), instruction.span
            if region is None:
                continue
            offset = spread(new[0].machine(False), len(self.lanes)) + instruction.offset - region.start
            step = new[0].machine(False) - old[0].machine(False)
            if instruction not in self.facts.erratic:
                to_end = np.where(step > 0, region.nbytes, -1) - offset
                np.minimum(nearest, _iterations_before(to_end, step), out=nearest, where=ran)
            for probe in self.batch.simulation.probes.get(region.name, ()):
                ahead = probe * region.itemsize - offset
                iterations = (ahead + (step < 0) * (1 - span)) // np.where(step == 0, 1, step)
                miss = ahead - iterations * step
                lands = ((miss >= 0) & (miss < span)) | (instruction in self.facts.inner)
                np.minimum(
                    nearest, iterations - 1, out=nearest, where=ran & lands & (iterations > 0) & (step != 0)
                )
        return nearest

    def addresses_go_straight(self) -> Lanes:
        """The lanes in which each address that may bend took two equal steps."""
        even = np.ones(len(self.lanes), bool)
        for instruction in self.facts.erratic:
            if not all(instruction in iteration.seen for iteration in self.iterations):
                return np.zeros_like(even)
            seen = (iteration.seen[instruction] for iteration in self.iterations)
            a, b, c = (self._now(lanes, values[0]).machine(False) for lanes, values in seen)
            even &= c - b == b - a
        return even

    def addresses(self, access: Instruction) -> Lanes | None:
        """Where an access first went in each of the last two iterations, if it moves and ran in both."""
        for _, _, old, new in self._last_two(self.facts.accesses & {access}):
            both = [spread(values[0].machine(False), len(self.lanes)) for values in (old, new)]
            return np.stack(both) + access.offset
        return None

    def may_miss_a_probe(self) -> bool:
        tensors = filter(None, map(self._tensor, self.facts.erratic))
        return any(self.batch.simulation.probes.get(tensor.name) for tensor in tensors)

    def exit_is_out_of_reach(self) -> bool:
        """Whether the only way out is for a 32-bit counter, now twice round, to pass a larger bound."""
        program = self.batch.simulation.program
        for test, _, old, new in self._last_two(self.facts.comparisons & self.facts.only_exit):
            for counter, bound in ((0, 1), (1, 0)):
                widener = program.producer(test.sources[counter])
                narrow = isinstance(widener, Instruction) and widener.widens("su")
                fixed = old[bound].bits[0] == new[bound].bits[0] and new[bound].machine(True)[0] >= 2**32
                if narrow and fixed and new[counter].exact[0] > max(2**33, new[bound].exact[0]):
                    return not self.exact_path
        return False

    def _tensor(self, access: Instruction) -> TensorMemory | None:
        region = self.batch.places.get(access, (None,))[0]
        return region if isinstance(region, TensorMemory) else None

    def _last_two(
        self, instructions: frozenset[Instruction]
    ) -> Iterator[tuple[Instruction, Lanes, list[Value], list[Value]]]:
        """Those that ran in both of the last two iterations: with their lanes, and their values in each."""
        then, now = self.iterations[-2].seen, self.iterations[-1].seen
        for instruction in instructions & then.keys() & now.keys():
            (early, old), (late, new) = then[instruction], now[instruction]
            ran = among(early, self.lanes) & among(late, self.lanes)
            yield instruction, ran, [self._now(early, v) for v in old], [self._now(late, v) for v in new]

    def _now(self, lanes: Lanes, value: Value) -> Value:
        """A value that was held for `lanes`, for the lanes of the last iteration."""
        return value if lanes is self.lanes else value.take(_places(lanes, self.lanes))


def among(these: Lanes, lanes: Lanes) -> Lanes:
    """For each of `lanes`, whether it is one of `these`."""
    return np.ones(1, bool) if these is lanes else np.equal(these[_places(these, lanes)], lanes)


def _places(these: Lanes, lanes: Lanes) -> Lanes:
    return np.searchsorted(these, lanes).clip(max=len(these) - 1)


def _number(value: Value, signed: bool) -> Lanes:
    """The machine's value. An unsigned one past int64 is merely very large."""
    number = value.machine(signed)
    return number if signed or value.bits.itemsize < 8 else np.where(number < 0, NEVER - 1, number)


def _iterations_before(distance: Lanes, step: Lanes) -> Lanes:
    """How many steps can be taken without covering `distance`. Any number, if they lead away from it."""
    iterations = np.minimum((np.abs(distance) - 1) // np.maximum(np.abs(step), 1), NEVER - 1)
    iterations = np.where(np.sign(distance) == np.sign(step), iterations, NEVER)
    return np.where(step == 0, NEVER, np.where(distance == 0, 0, iterations))
