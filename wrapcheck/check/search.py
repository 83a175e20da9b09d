"""Chooses the blocks to run: a fixed sample, and then those that the prover points to."""

import itertools
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from wrapcheck import interp
from wrapcheck.check import counters
from wrapcheck.prove import Problem, Proof, Witness

FULL_THREADS = 2**16  # a launch up to this size runs every block, if its steps allow
_SCATTERED = 6
_MAX_WITNESSES = 24  # in one replay
_MAX_FILLS = 4  # replays that each need other values in a tensor with a range
_MAX_PROBES = 32  # of one tensor, that the prover is asked about
_MAX_AT_END = 4  # elements at the end of an output, likewise
_MAX_BESIDES = 256  # blocks that a question can leave out


def problem_of(simulation: interp.Simulation) -> Problem:
    return Problem(
        simulation.program, simulation.launch, simulation.arguments, simulation.policy, simulation.uncertain
    )


class Search:
    """`simulation` is the run that has shown most."""

    def __init__(self, simulation: interp.Simulation) -> None:
        self.simulation, self.problem = simulation, problem_of(simulation)
        self.never: set[tuple[str, int | None]] = set()  # shown to be touched by no thread: None is all of it
        self.aimed: set[int] = set()  # the blocks that the prover pointed to
        self.cautions: tuple[str, ...] = ()

    @cached_property
    def proof(self) -> Proof:
        return Proof(self.problem)

    @cached_property
    def _wrapped(self) -> Proof:
        return Proof(self.problem, follow_wraps=True)

    @property
    def _can_go_on(self) -> bool:
        return not (self.simulation.coverage.stopped or self.simulation.coverage.whole)

    def sample(self, hints: Iterable[int]) -> None:
        """Runs the first, middle and last block on each axis, a few more, and `hints`."""
        simulation, launch = self.simulation, self.simulation.launch
        corners = itertools.product(*({0, size // 2, size - 1} for size in launch.grid))
        blocks = {x + launch.grid[0] * (y + launch.grid[1] * z) for x, y, z in corners}
        draw = random.Random(0)
        blocks |= {
            max(launch.blocks - 2, 0),
            *hints,
            *(draw.randrange(launch.blocks) for _ in range(_SCATTERED)),
        }
        interp.run_blocks(simulation, blocks)
        each = simulation.steps / max(len(simulation.ran), 1)
        if launch.blocks * launch.threads <= FULL_THREADS and launch.blocks * each < interp.MAX_STEPS // 2:
            interp.run_blocks(simulation, range(launch.blocks))

    def hunt(self) -> None:
        """Replays the prover's candidate counterexamples. After a wrap, it looks for a fault that follows."""
        has_range = any(tensor.range for tensor in self.simulation.launch.tensors.values())
        if not self.simulation.found() and (
            self._can_go_on or (has_range and self.simulation.coverage.whole)
        ):
            self.replay(self.candidates())
        if self.simulation.found() and (self._can_go_on or (has_range and not self.simulation.bugs())):
            self.replay(self.candidates())

    def count(self) -> None:
        """Replays the blocks that may go wrong once an atomic counter has grown."""
        old = self.simulation
        if old.found() or old.coverage.whole or not any(i.counts for i in old.program.instructions):
            return
        for count in itertools.islice(self.proof.counts(), _MAX_FILLS):
            if (
                count.tensor not in old.uncertain
                and (count.endless or not old.coverage.stopped)
                and (shown := counters.replay(old, count))
            ):
                self.simulation, self.cautions = shown[0], (shown[1],)
                return

    @property
    def _guide(self) -> Proof:
        return self._wrapped if self.simulation.found() else self.proof

    def candidates(self) -> list[Witness]:
        return list(itertools.islice(self._guide.candidates(), _MAX_WITNESSES))

    def find_probes(self) -> None:
        """Runs a block that writes each probe of an output, and one that reads each `set` element."""
        wanted = [
            (name, element, writes)
            for name, memory in self.simulation.tensors.items()
            for writes, elements in ((True, self._unwritten(name)), (False, sorted(memory.unread)))
            for element in elements[:_MAX_PROBES]
        ]
        self._find(wanted)
        for name in self.simulation.outputs if wanted and self._can_go_on else ():
            left = self._unwritten(name)[:_MAX_PROBES]
            self.never |= {
                (name, at) for at in left if (name, at) in self.never or self.passes_over(name, at)
            }

    def find_unwritten_end(self) -> None:
        """After a wrap has led to a fault, the last few elements of each output that no thread writes."""
        simulation = self.simulation
        for name in simulation.outputs if simulation.fault and simulation.fault.origin else ():
            size = simulation.tensors[name].tensor.size
            last = range(size - 1, max(size - 1 - _MAX_AT_END, -1), -1)
            never = itertools.takewhile(partial(self._is_never_written, name), last)
            self.never |= {(name, element) for element in never}

    def _is_never_written(self, name: str, element: int) -> bool:
        return self._wrapped.touching(name, element, writes=True) == "no"

    def find_untouched(self) -> list[str]:
        """Runs a block that touches each tensor that none has. Gives those that are still in doubt."""
        given = {cell.tensor for argument in self.simulation.arguments for cell in argument.cells}

        def untouched() -> list[str]:
            memories = self.simulation.tensors.items() if self._can_go_on else ()
            names = (n for n, m in memories if n in given and m.nbytes and not m.was_touched)
            return [name for name in names if (name, None) not in self.never]

        idle = not any(m.was_touched for n, m in self.simulation.tensors.items() if n in given)
        if not (untouched() and (idle or self.proof.open)):
            return []
        self._find([(name, None, None) for name in untouched()])
        return untouched()

    def passes_over(self, name: str, element: int) -> bool:
        """Whether it is sure that no thread writes an element which none was seen to write."""
        simulation, coverage = self.simulation, self.simulation.coverage
        met = element in simulation.outputs.get(name, ()) and coverage.meets_probes
        if coverage.whole or (met and not coverage.sampled):
            return True
        besides = simulation.ran if met and len(simulation.ran) <= _MAX_BESIDES else self._settled
        return self._guide.touching(name, element, True, besides) == "no"

    @property
    def _settled(self) -> set[int]:
        """The blocks that need not be asked about, since all that they do has been seen."""
        ran = self.simulation.ran
        return set() if self.simulation.coverage.trips_skipped or len(ran) > _MAX_BESIDES else ran

    def _unwritten(self, name: str) -> list[int]:
        probes = self.simulation.outputs.get(name, ())
        written = self.simulation.tensors[name].stored()[0] if probes else np.zeros(0)
        return [probe for probe in probes if probe not in written[written.searchsorted(probe) :][:1]]

    def _find(self, wanted: Sequence[tuple[str, int | None, bool | None]]) -> None:
        if wanted and self._can_go_on:
            answers = [self._guide.touching(*one, self._settled) for one in wanted]
            pairs = zip(wanted, answers, strict=True)
            self.never |= {
                (n, at) for (n, at, writes), answer in pairs if answer == "no" and writes is not False
            }
            self.replay([replace(a, data={}) for a in answers if isinstance(a, Witness)])

    def replay(self, witnesses: Sequence[Witness]) -> None:
        """A witness is only a suspicion: the simulator is the one source of findings."""
        plain = [witness for witness in witnesses if not witness.data]
        self.aimed |= {witness.block for witness in plain}
        if self._can_go_on and plain:
            self._run(plain)
        for witness in [witness for witness in witnesses if witness.data][:_MAX_FILLS]:
            if not self.simulation.bugs():
                self._run([witness])

    def _run(self, witnesses: Sequence[Witness]) -> None:
        """Runs them afresh beside the blocks so far, and keeps that run unless it shows less."""
        old, data = self.simulation, witnesses[0].data
        tensors, blocks = old.launch.tensors, {witness.block for witness in witnesses}
        iterations = [pair for witness in witnesses for pair in witness.iterations]
        if not (data or iterations) and old.steps < interp.MAX_STEPS // 8:
            interp.run_blocks(old, blocks)
        if (
            not (data or blocks - old.ran or (iterations and old.coverage.trips_skipped))
            or old.coverage.stopped
        ):
            return
        changed = {name: replace(tensors[name], set={**tensors[name].set, **data[name]}) for name in data}
        new = old.again(launch=replace(old.launch, args=tensors | changed) if data else None)
        for loop, iteration in iterations:
            new.stops.setdefault(loop, set()).add(iteration)
        interp.run_blocks(new, blocks | old.ran)
        shows_more = new.fault or (new.bugs() and not old.bugs()) or (new.found() and not old.found())
        if shows_more or not (data or new.coverage.gave_up or (old.found() and not new.found())):
            self.simulation = new
