"""Watches a running loop, to skip iterations in which nothing new can happen, and to notice a hang."""

from collections.abc import Hashable

import numpy as np

from wrapcheck.interp.coverage import Gap
from wrapcheck.interp.exact import settle
from wrapcheck.interp.horizon import NEVER, Horizon, Iteration, Seen, among
from wrapcheck.interp.induction import Facts, analyse
from wrapcheck.interp.memory import TensorMemory
from wrapcheck.interp.reading import Reading
from wrapcheck.interp.stale import Loss, losses_of
from wrapcheck.interp.state import LANES_PER_STEP, MAX_STEPS, Batch
from wrapcheck.interp.values import Group, Lanes, Value
from wrapcheck.ir.program import ACCESSES, Instruction, Loop

_FIRST_LOOK = 3  # iterations before a loop is analysed
_PATIENCE = 64  # iterations before skipping one that data may end or steer
_LOOK_STEPS = 40  # what working out one jump costs
_SMALL_LAUNCH = 2**22  # in threads, and in twice the largest tensor's bytes
# The instructions that a first jump must save. Skipping loses more in some loops than in others.
_WORTH = 1_000
_WORTH_IF_LOSSY = 20_000  # the launch is small, data may end the loop, or its results are to be compared
# Where skipping would lose a value that matters, a loop runs whole if it takes few enough steps.
_WHOLE_STEPS = MAX_STEPS * 9 // 20
_ALL_STEPS = MAX_STEPS * 3 // 4  # with those taken so far
_ALL_STEPS_IF_NOT_CLEAN = MAX_STEPS // 5  # once there is a bug, or such a value has been lost
_MOST_LAUNCHES = 256  # iterations of a launcher's loop that run whole
_LONGEST_CYCLE = 2048  # iterations to wait for a ring's index to come round


def _most_of(iterations: Lanes) -> Lanes:
    return iterations - (iterations + 3) // 4


class _Stops:
    """Numbers each lane's iterations from its entry to a loop, so that those in `Simulation.stops` run."""

    def __init__(self, iterations: set[int], lanes: int) -> None:
        self.iterations = np.array(
            [*sorted(iteration for iteration in iterations if iteration < NEVER), NEVER]
        )
        self.now, self.next = np.zeros((2, lanes), np.int64)

    def begin_iteration(self, lanes: Lanes) -> None:
        self.now[lanes], self.next[lanes] = self.next[lanes], 0  # where it stays if the lane leaves

    def end_iteration(self, lanes: Lanes) -> None:
        self.next[lanes] = self.now[lanes] + 1

    def cut(self, lanes: Lanes, jump: Lanes) -> Lanes:
        iteration = self.next[lanes]
        return np.minimum(jump, self.iterations[self.iterations[:-1].searchsorted(iteration)] - iteration)


class _Cycle:
    """Notices when registers that depend only on each other come round. Each of their values has then run."""

    def __init__(self) -> None:
        self.complete: frozenset[str] = frozenset()
        self.first: tuple[Lanes, list[Lanes]] | None = None

    def note(self, names: frozenset[str], group: Group) -> None:
        now = [group.registers[name].bits for name in sorted(names) if name in group.registers]
        if self.first is None or len(self.first[0]) != len(group.lanes) or len(self.first[1]) != len(now):
            self.first = group.lanes, now
        elif all((a == b).all() for a, b in zip(self.first[1], now, strict=True)):
            self.complete = names


class Watch:
    def __init__(self, batch: Batch, loop: Loop) -> None:
        self.batch, self.loop = batch, loop
        self.code = [i for block in sorted(loop.body, key=lambda block: block.rank) for i in block.steps]
        self.accesses = [instruction for instruction in self.code if instruction.kind in ACCESSES]
        self.analysed: tuple[Hashable, Facts] | None = None
        self.watched: frozenset[Instruction] = frozenset()
        self.first_look = _FIRST_LOOK
        self.continuing = False
        self.history: list[Iteration] = []
        self.seen: Seen = {}
        stops = batch.simulation.stops.get(loop)
        self.stops = _Stops(stops, batch.count) if stops else None

    def begin_iteration(self) -> None:
        if self.stops:
            self.stops.begin_iteration(self.batch.group.lanes)
        if not self.continuing:
            self.iterations, self.next_look, self.jumped = 0, self.first_look, False
            self.states: set[Hashable] = set()
            self.cycle = _Cycle()
            self.forget()
        self.continuing, self.began = False, self.batch.instructions_run
        self.steps_before = self.batch.simulation.steps

    def end_iteration(self) -> bool:
        """False if the running group can be shown never to leave."""
        group = self.batch.group
        self.continuing, self.iterations = True, self.iterations + 1
        if self.stops:
            self.stops.end_iteration(group.lanes)
        if self.iterations < self.first_look:
            return True
        facts = self.facts()
        if facts.closed and not self.jumped:
            self.cycle.note(facts.closed, group)
        horizon = self.look(facts, group)
        if self.repeats(facts, group) or (horizon and horizon.exit_is_out_of_reach()):
            self.report_hang(facts, group)
            return False
        if horizon:
            self.skip(facts, group, horizon)
        return True

    def facts(self) -> Facts:
        """Analysed again whenever more has been learned of which memory the loop touches."""
        places = tuple(self.batch.places.get(instruction) for instruction in self.accesses)
        if self.analysed is None or self.analysed[0] != places:
            facts = analyse(self.loop, self.batch.places)
            self.analysed = places, facts
            self.watched = facts.comparisons | facts.arithmetic | facts.accesses
        return self.analysed[1]

    def look(self, facts: Facts, group: Group) -> Horizon | None:
        """Notes this iteration if it is time to, and gives the horizon once there are three in a row."""
        patience = _PATIENCE if facts.drifts or facts.data_exit else 0
        if self.copies_parameters():
            patience = self.batch.simulation.parameters.nbytes + 1
        if self.iterations < max(self.next_look, patience) or self.batch.simulation.in_place:
            return None
        if self.history and not among(self.history[-1].lanes, group.lanes).all():
            self.forget()
        if self.observe not in self.batch.observers:
            self.batch.observers.append(self.observe)
        self.remember(facts, group)
        return Horizon(self.batch, facts, self.history) if len(self.history) == 3 else None

    def copies_parameters(self) -> bool:
        """A debug build copies a large struct argument to local memory so. All that follows rests on it."""
        batch = self.batch
        places = {batch.places.get(access, (None,))[0] for access in self.accesses}
        return places == {batch.simulation.parameters, batch.local}

    def stores_in_parts(self) -> bool:
        """As `memcpy` does, so that a jump can leave an element with only some of its bytes."""
        stores = ((i, self.batch.places.get(i, (None,))[0]) for i in self.accesses if i.kind == "store")
        return any(isinstance(region, TensorMemory) and i.span < region.itemsize for i, region in stores)

    def observe(self, instruction: Instruction, group: Group, inputs: list[Value]) -> None:
        if instruction in self.watched and instruction not in self.seen:
            computes = instruction.operator and not instruction.operator.turns
            values = [group.registers[instruction.targets[0]]] if computes else inputs[:2]
            self.seen[instruction] = group.lanes, values

    def remember(self, facts: Facts, group: Group) -> None:
        registers = {name: group.registers[name] for name in facts.linear if name in group.registers}
        self.history = [*self.history[-2:], Iteration(group.lanes, registers, self.seen)]
        self.seen = {}

    def forget(self) -> None:
        self.history, self.seen = [], {}
        if self.observe in self.batch.observers:
            self.batch.observers.remove(self.observe)

    def repeats(self, facts: Facts, group: Group) -> bool:
        """Whether all that decides the first lane's branches has been just so before."""
        if facts.waits or self.batch.rules.exact_path:
            return False
        lane, registers = int(group.lanes[0]), group.registers
        state = [
            lane,
            *(int(registers[n].bits[0]) & mask for n, mask in facts.control.items() if n in registers),
        ]
        if facts.reads_memory:
            state += [self.batch.rewrites, hash(self.batch.local.row(lane))]
        before = len(self.states)
        self.states.add(tuple(state))
        return len(self.states) == before

    def report_hang(self, facts: Facts, group: Group) -> None:
        shadows = [group.registers[name].shadow for name in sorted(facts.control) if name in group.registers]
        blames = (shadow.left_both for shadow in shadows if shadow and shadow.left_both[0])
        seen = next((Reading(blame * 0, blame * 0, blame) for blame in blames), None)
        code = self.code or self.batch.simulation.program.instructions
        branches = [instruction for instruction in code if instruction.kind == "branch"]
        if not any(self.batch.stale.explains(branch, 0, None) for branch in branches):
            self.batch.log.record((branches or code)[0], 0, None, "hang", seen)

    def skip(self, facts: Facts, group: Group, horizon: Horizon) -> None:
        batch, lanes = self.batch, group.lanes
        each = batch.simulation.steps - self.steps_before
        batch.simulation.steps += _LOOK_STEPS * (1 + len(lanes) // LANES_PER_STEP)
        (strides, steady), flip, wrap = horizon.strides(), horizon.to_flip(), horizon.to_wrap()
        # With no flip ahead, only a wrap can change the loop's course; if data can end it, that is a guess.
        wraps_count = bool(facts.compared) and not (facts.drifts or facts.data_exit)
        bounded = (flip < NEVER) | ((wrap < NEVER) & wraps_count)
        ahead = int(np.where(bounded, flip, 0).max())
        if ahead * (batch.instructions_run - self.began) <= self.worth(facts) or not (steady & bounded).any():
            self.next_look = self.iterations + max(ahead if steady.any() else 0, self.iterations // 2) + 1
            self.first_look = max(self.first_look, min(self.next_look, _PATIENCE))
            self.forget()
            return
        flags = {name for name in facts.linear if batch.simulation.program.registers[name].kind == "b"}
        losses = losses_of(facts, facts.carried - strides.keys() - flags - self.cycle.complete)
        if self.must_run(facts, losses, ahead, each):
            self.next_look = self.iterations + self.iterations // 2 + 1
            self.forget()
            return
        safe, access = np.minimum(flip, wrap), horizon.to_probe_or_end()
        if facts.curved:
            safe = _most_of(safe)
            access = np.where(horizon.addresses_go_straight(), access - 1, _most_of(access))
        jump = np.maximum(np.minimum(safe, access) - (not facts.curved), 0) * (steady & bounded)
        starts, _, counts = batch.segments(lanes)
        if self.stops:
            jump = self.stops.cut(lanes, jump)
        if facts.together:
            jump = np.repeat(np.minimum.reduceat(jump, starts), counts)
        if jump.any():
            if horizon.may_miss_a_probe():
                batch.gaps |= Gap.PROBES
            batch.stale.note(losses)
            self.advance(facts, group, strides, jump[:1] if (jump == jump[0]).all() else jump)

    def worth(self, facts: Facts) -> int:
        if self.jumped:
            return 0
        simulation = self.batch.simulation
        small = simulation.largest_index <= _SMALL_LAUNCH
        loses_values = facts.stale and bool(simulation.outputs)
        return _WORTH_IF_LOSSY if facts.drifts or facts.data_exit or small or loses_values else _WORTH

    def must_run(self, facts: Facts, losses: frozenset[Loss], ahead: int, each: int) -> bool:
        """Whether to run the iterations `ahead`, of `each` steps, so that no value goes out of date."""
        simulation = self.batch.simulation
        if any(instruction.kind == "call" for instruction in self.code):  # each launch is needed for a proof
            return not self.jumped and self.iterations + ahead <= _MOST_LAUNCHES
        if self.jumped or simulation.proved or simulation.hurried or simulation.fault:
            return False
        most = _ALL_STEPS_IF_NOT_CLEAN if simulation.stale or simulation.bugs() else _ALL_STEPS
        left = min(most - simulation.steps, _WHOLE_STEPS)
        patient = self.iterations < _LONGEST_CYCLE and self.iterations * each < left // 3
        may_come_round = facts.closed - self.cycle.complete and patient
        affordable = ahead * each <= left or bool(may_come_round)
        return affordable and bool(self.batch.stale.matter(losses))

    def advance(
        self, facts: Facts, group: Group, strides: dict[str, tuple[Lanes, Lanes]], jump: Lanes
    ) -> None:
        batch = self.batch
        for name, (bits, exact) in strides.items():
            old = group.registers[name]
            moved = old.bits + jump.astype(bits.dtype) * bits
            group.registers[name] = Value(moved, None, old.flags)
            if old.shadow:
                group.registers[name] = settle(moved, old.exact + jump * exact, 0, [old.shadow], old.flags)
        if self.stops:
            self.stops.next[group.lanes] += jump
        batch.gaps |= Gap.ITERATIONS
        behind = len(strides) < len(self.history[-1].registers)
        if facts.stale or facts.data_exit or behind or self.stores_in_parts():
            batch.gaps |= Gap.VALUES
        batch.holed |= facts.stored
        if batch.races and any(i.kind == "wait" for i in facts.graph.code):
            batch.races.barrier(whole_block=True)
        if batch.on_skip:
            batch.on_skip(group, jump)
        self.jumped, self.first_look, self.history = True, 1, []
        self.remember(facts, group)
