"""Watches a running loop, to skip trips in which nothing new can happen and to notice one that never ends."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from labkit.sim import isa
from labkit.sim.exact import Reading, settle
from labkit.sim.induction import Facts, analyse
from labkit.sim.memory import TensorMemory
from labkit.sim.program import Instruction, Loop
from labkit.sim.state import LANES_PER_STEP, Batch
from labkit.sim.values import Group, Lanes, Value, spread

_FIRST_LOOK = 3  # trips before a loop is analysed
_PATIENCE = 64  # trips before skipping one that data may end or steer
_WORTH = 1_000  # instructions that a first jump must save
_WORTH_IF_SMALL = 20_000  # ... in a launch of few threads, or a loop that data may end or steer
_SMALL_LAUNCH = 4096
_LOOK_STEPS = 40  # what working out one jump costs
_WORTH_IF_DRIFTS = 150_000  # ... in one that a running total steers, since the result is then inconclusive
_FAR = 2**62


class _Trip(NamedTuple):
    lanes: Lanes
    registers: dict[str, Value]  # at its end
    seen: dict[Instruction, tuple[Lanes, list[Value]]]  # the first time each watched instruction ran


class Watch:
    def __init__(self, batch: Batch, loop: Loop) -> None:
        self.batch, self.loop = batch, loop
        self.accesses = [
            i for b in loop.body for i in b.instructions if i.kind in ("load", "store", "atomic")
        ]
        self.analysed: tuple[Hashable, Facts] | None = None
        self.watched: frozenset[Instruction] = frozenset()
        self.first_look = _FIRST_LOOK
        self.continuing = False
        self.history: list[_Trip] = []
        self.seen: dict[Instruction, tuple[Lanes, list[Value]]] = {}

    def begin_trip(self) -> None:
        if not self.continuing:
            self.trips, self.next_look, self.jumped = 0, self.first_look, False
            self.states: set[Hashable] = set()
            self.forget()
        self.continuing, self.began = False, self.batch.instructions_run

    def end_trip(self) -> bool:
        """False if the running group can be shown never to leave."""
        batch, group = self.batch, self.batch.group
        self.continuing, self.trips = True, self.trips + 1
        _, present, counts = batch.segments(group.lanes)
        batch.trips[present] += counts
        if self.trips < self.first_look:
            return True
        facts = self.facts()
        if self.repeats(facts, group):
            self.report_hang(facts, group)
            return False
        if self.trips < self.next_look or batch.simulation.in_place:
            return True
        if (facts.drifts or facts.data_exit) and self.trips < _PATIENCE:
            return True
        if self.history and not _covers(self.history[-1].lanes, group.lanes):
            self.forget()
        if self.observe not in batch.observers:
            batch.observers.append(self.observe)
        self.remember(facts, group)
        if len(self.history) == 3 and self.out_of_reach(facts, group.lanes):
            self.report_hang(facts, group)
            return False
        if len(self.history) == 3:
            self.skip(facts, group)
        return True

    def facts(self) -> Facts:
        places = [self.batch.places.get(instruction) for instruction in self.accesses]
        if self.analysed is None or self.analysed[0] != tuple(places):
            facts = analyse(self.loop, self.batch.places)
            self.analysed, self.watched = (
                (tuple(places), facts),
                facts.comparisons | facts.arithmetic | facts.accesses,
            )
        return self.analysed[1]

    def observe(self, instruction: Instruction, group: Group, inputs: list[Value]) -> None:
        if instruction in self.watched and instruction not in self.seen:
            computes = instruction.kind == "compute" and instruction.name not in ("setp", "min", "max")
            self.seen[instruction] = (
                group.lanes,
                [group.registers[instruction.targets[0]]] if computes else inputs[:2],
            )

    def remember(self, facts: Facts, group: Group) -> None:
        registers = {name: group.registers[name] for name in facts.linear if name in group.registers}
        self.history.append(_Trip(group.lanes, registers, self.seen))
        self.seen = {}

    def forget(self) -> None:
        self.history, self.seen = [], {}
        if self.observe in self.batch.observers:
            self.batch.observers.remove(self.observe)

    def repeats(self, facts: Facts, group: Group) -> bool:
        """Whether all that decides the first lane's branches has been just so before."""
        if facts.waits or self.batch.rules.exact_path:
            return False
        batch, lane = self.batch, int(group.lanes[0])
        state: list[Hashable] = [lane]
        state += (
            int(group.registers[n].bits[0]) & m for n, m in facts.control.items() if n in group.registers
        )
        if facts.reads_memory:
            state += [
                batch.rewrites,
                hash(batch.local.data[lane * batch.local.pitch :][: batch.local.pitch].tobytes()),
            ]
        before = len(self.states)
        self.states.add(tuple(state))
        return len(self.states) == before

    def out_of_reach(self, facts: Facts, lanes: Lanes) -> bool:
        """Whether the only way out is for a 32-bit counter, now twice round, to pass a larger bound."""
        program = self.batch.simulation.program
        for test, _, old, new in self.both(facts.comparisons & facts.only_exit, lanes):
            for counter, bound in ((0, 1), (1, 0)):
                widener = program.producer(test.sources[counter])
                narrow = isinstance(widener, Instruction) and widener.opcode in ("cvt.u64.u32", "cvt.s64.s32")
                fixed = old[bound].bits[0] == new[bound].bits[0] and new[bound].machine(True)[0] >= 2**32
                if narrow and fixed and new[counter].exact[0] > max(2**33, new[bound].exact[0]):
                    return not self.batch.rules.exact_path
        return False

    def report_hang(self, facts: Facts, group: Group) -> None:
        shadows = [group.registers[name].shadow for name in sorted(facts.control) if name in group.registers]
        blame = next((s.left_both for s in shadows if s and s.left_both[0]), None)
        steps = [i for block in sorted(self.loop.body, key=lambda block: block.rank) for i in block.steps]
        test = next(
            (i for i in steps if i.kind == "branch"), (steps or self.batch.simulation.program.instructions)[0]
        )
        self.batch.record(
            test, 0, None, "hang", None if blame is None else Reading(blame * 0, blame * 0, blame)
        )

    def skip(self, facts: Facts, group: Group) -> None:
        batch, simulation, lanes = self.batch, self.batch.simulation, group.lanes
        simulation.steps += _LOOK_STEPS * (1 + len(lanes) // LANES_PER_STEP)
        risky = facts.drifts or facts.data_exit
        strides, steady = self.strides(facts, lanes)
        flip, wrap = self.horizons(facts, lanes)
        # With no flip ahead, only a wrap can change the loop's course; if data can end it, that is a guess.
        bounded = (flip < _FAR) | ((wrap < _FAR) & bool(facts.compared) & (not risky))
        horizon = np.where(steady & bounded, np.minimum(flip, wrap), 0)
        small = simulation.launch.blocks * batch.threads <= _SMALL_LAUNCH and not simulation.host
        worth = _WORTH_IF_DRIFTS if facts.drifts else _WORTH_IF_SMALL if risky or small else _WORTH
        worth *= not self.jumped
        ahead = int(np.where(bounded, flip, 0).max())
        if ahead * (batch.instructions_run - self.began) <= worth or not (steady & bounded).any():
            self.next_look = self.trips + max(ahead if steady.any() else 0, self.trips // 2) + 1
            self.first_look = max(self.first_look, min(self.next_look, _PATIENCE))
            self.forget()
            return
        horizon = np.minimum(horizon, self.to_probes_and_ends(facts, lanes))
        jump = np.maximum(horizon - (horizon + 3) // 4 if facts.curved else horizon - 1, 0)
        starts, present, counts = batch.segments(lanes)
        if facts.together:
            jump = np.repeat(np.minimum.reduceat(jump, starts), counts)
        if not jump.any():
            del self.history[0]
            return
        batch.trips[present] += np.add.reduceat(jump, starts)
        jump = jump[:1] if (jump == jump[0]).all() else jump
        for name, (bits, exact) in strides.items():
            old = group.registers[name]
            moved = old.bits + jump.astype(bits.dtype) * bits
            group.registers[name] = Value(moved, None, old.noise)
            if old.shadow:
                group.registers[name] = settle(moved, old.exact + jump * exact, 0, [old.shadow], old.noise)
        self.jumped = simulation.skipped = True
        self.first_look = 1
        simulation.stale |= facts.stale or len(strides) < len(self.history[-1].registers)
        simulation.blind |= any(self.probes(instruction) is not None for instruction in facts.erratic)
        simulation.drifted |= facts.drifts
        batch.holed |= facts.stored
        if batch.on_skip:
            batch.on_skip(group, jump)
        self.history = []
        self.remember(facts, group)

    def strides(self, facts: Facts, lanes: Lanes) -> tuple[dict[str, tuple[Lanes, Lanes]], Lanes]:
        """Each linear register's change a trip, in bits and exactly; and the lanes where all held."""
        strides, steady = {}, np.ones(len(lanes), bool)
        for name in self.history[-1].registers:
            if not all(name in trip.registers for trip in self.history):
                continue
            a, b, c = (_at(trip.lanes, trip.registers[name], lanes) for trip in self.history)
            if c.bits.dtype == bool:
                even = (a.bits == b.bits) & (b.bits == c.bits)
            else:
                even = (c.bits - b.bits == b.bits - a.bits) & (c.exact - b.exact == b.exact - a.exact)
            if name in facts.steering:
                steady &= even
            if c.bits.dtype != bool and (name in facts.steering or even.all()):
                strides[name] = c.bits - b.bits, c.exact - b.exact
        return strides, steady

    def both(
        self, instructions: frozenset[Instruction], lanes: Lanes
    ) -> Iterator[tuple[Instruction, Lanes, list[Value], list[Value]]]:
        """Those that ran in both of the last two trips: with their lanes, and their values in each."""
        then, now = self.history[1].seen, self.history[2].seen
        for instruction in instructions & then.keys() & now.keys():
            (early, old), (late, new) = then[instruction], now[instruction]
            ran = _among(early, lanes) & _among(late, lanes)
            yield instruction, ran, [_at(early, v, lanes) for v in old], [_at(late, v, lanes) for v in new]

    def horizons(self, facts: Facts, lanes: Lanes) -> tuple[Lanes, Lanes]:
        """How many more trips pass before any comparison flips, and before any value wraps."""
        flip, wrap = np.full((2, len(lanes)), _FAR)
        exact_path = self.batch.rules.exact_path
        for instruction, ran, old, new in self.both(facts.comparisons, lanes):
            signed = instruction.opcode.rpartition(".")[2][0] != "u"
            a, b, c, d = (value.exact if exact_path else _number(value, signed) for value in old + new)
            flip = np.where(ran, np.minimum(flip, _trips_before(d - c, (c - d) - (a - b))), flip)
        for instruction, ran, (before,), (value,) in self.both(facts.arithmetic, lanes):
            half, step = 1 << 8 * value.bits.itemsize - 1, value.exact - before.exact
            to_edge = np.where(step > 0, half - value.exact % half, -1 - value.exact % half)
            trips = _trips_before(to_edge, step)
            if instruction in facts.compared and not exact_path:  # just after a wrap, look again
                trips = trips * (value.exact // half == before.exact // half)
            else:  # only its first wraps matter, and a hash's none
                ran = ran & (np.abs(value.exact) < 2 * half) & (np.abs(step) < half // 64) & (not value.noise)
            wrap = np.where(ran, np.minimum(wrap, trips), wrap)
        return flip, wrap

    def probes(self, instruction: Instruction) -> Lanes | None:
        """The addresses of the probes in the tensor that this instruction touches."""
        region = self.batch.places.get(instruction, (None,))[0]
        if not isinstance(region, TensorMemory) or not (
            found := self.batch.simulation.probes.get(region.name)
        ):
            return None
        return np.array(found) * region.itemsize + region.start - instruction.offset

    def to_probes_and_ends(self, facts: Facts, lanes: Lanes) -> Lanes:
        """How many more trips pass before an access lands on a probe, or leaves its tensor."""
        nearest = np.full(len(lanes), _FAR)
        for instruction, ran, old, new in self.both(facts.accesses, lanes):
            address = spread(new[0].machine(False), len(lanes))
            step = address - old[0].machine(False)
            span = (
                isa.width(instruction.type) // 8 * max(len(instruction.targets), len(instruction.sources) - 1)
            )
            region = self.batch.places.get(instruction, (None,))[0]
            if isinstance(region, TensorMemory) and instruction not in facts.erratic:
                to_end = region.start + np.where(step > 0, region.nbytes, -1) - address - instruction.offset
                nearest = np.where(ran, np.minimum(nearest, _trips_before(to_end, step)), nearest)
            for probe in () if (probes := self.probes(instruction)) is None else probes:
                trips = (probe - address + (step < 0) * (1 - span)) // np.where(step == 0, 1, step)
                miss = probe - (address + trips * step)
                lands = ((miss >= 0) & (miss < span)) | (instruction in facts.inner)
                nearest = np.where(
                    ran & lands & (trips > 0) & (step != 0), np.minimum(nearest, trips - 1), nearest
                )
        return nearest


def _number(value: Value, signed: bool) -> Lanes:
    """The machine's value. An unsigned one past int64 is merely very large."""
    number = value.machine(signed)
    return number if signed or value.bits.itemsize < 8 else np.where(number < 0, _FAR - 1, number)


def _trips_before(distance: Lanes, step: Lanes) -> Lanes:
    """How many steps can be taken without covering `distance`. Any number, if they lead away from it."""
    towards = np.sign(distance) == np.sign(step)
    trips = np.where(
        towards, np.minimum((np.abs(distance) - 1) // np.maximum(np.abs(step), 1), _FAR - 1), _FAR
    )
    return np.where(step == 0, _FAR, np.where(distance == 0, 0, trips))


def _among(these: Lanes, lanes: Lanes) -> Lanes:
    if these is lanes:
        return np.ones(1, bool)
    found: Lanes = these[np.searchsorted(these, lanes).clip(max=len(these) - 1)] == lanes
    return found


def _covers(these: Lanes, lanes: Lanes) -> bool:
    return bool(_among(these, lanes).all())


def _at(these: Lanes, value: Value, lanes: Lanes) -> Value:
    """A value that was held for `these` lanes, for `lanes`."""
    return value if these is lanes else value.take(np.searchsorted(these, lanes).clip(max=len(these) - 1))
