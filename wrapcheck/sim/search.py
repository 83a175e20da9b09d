"""Chooses the blocks to run. Near a threshold one thread overflows, so fixed samples are only the start."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from wrapcheck.launch import Dim3
from wrapcheck.sim.coverage import Coverage, Gap
from wrapcheck.sim.engine import batch_size, run_batch, run_blocks
from wrapcheck.sim.memory import Footprint
from wrapcheck.sim.state import MAX_STEPS, Simulation, unravel

# How hard to look: search only if a sample misses a probe; always search; or scout as well.
Effort = Literal["probes", "search", "scout"]
FULL_THREADS = 2**16  # a launch up to this size runs every block, if its steps allow
_SCATTERED = 6
_ROUNDS = 32
_TABLE_ROUNDS = 3  # for a table's largest entry, which no thread need read
_SEARCH_STEPS = MAX_STEPS // 4  # no new round starts after this many


def explore(simulation: Simulation, hints: Iterable[int], effort: Effort) -> Coverage:
    """Runs the blocks that are most likely to show a bug, among them `hints`."""
    _sample(simulation, hints)
    finished = True
    if effort != "probes" or (simulation.outputs and any(_missed(simulation, n) for n in simulation.tensors)):
        finished = _search(simulation)
    if effort == "scout":
        _scout(simulation)
    coverage = simulation.coverage
    return coverage if finished else replace(coverage, gaps=coverage.gaps | Gap.SEARCH)


def _sample(simulation: Simulation, hints: Iterable[int]) -> None:
    """Runs the first, middle and last block on each axis, a few more, and `hints`."""
    launch = simulation.launch
    corners = itertools.product(*({0, size // 2, size - 1} for size in launch.grid))
    blocks = {_ravel(corner, launch.grid) for corner in corners} | {max(launch.blocks - 2, 0), *hints}
    draw = random.Random(0)
    run_blocks(simulation, blocks | {draw.randrange(launch.blocks) for _ in range(_SCATTERED)})
    each = simulation.steps / max(len(simulation.ran), 1)
    if launch.blocks * launch.threads <= FULL_THREADS and launch.blocks * each < MAX_STEPS // 2:
        run_blocks(simulation, range(launch.blocks))


def _search(simulation: Simulation) -> bool:
    """Runs more blocks: those that touch each tensor's end or a probe, and those where the work changes.

    False if it ran out of steps.
    """
    climbed: set[int] = set()
    for round_ in range(_ROUNDS):
        if simulation.coverage.stopped:
            break
        blocks = set(_bisect(simulation)) if round_ < _ROUNDS // 3 else set()
        # Once there is a bug, the question left is whether some block also strays.
        for name, memory in simulation.tensors.items() if round_ == 0 or not simulation.bugs() else ():
            footprint, last = memory.footprint, memory.tensor.size - 1
            aimed = set(_aim(footprint, [last])) if footprint.reach != last and round_ < 2 else set()
            if footprint.reach != last and not aimed - simulation.ran:
                aimed = set(_climb(footprint, simulation.launch.grid, climbed))
            due = round_ < _TABLE_ROUNDS or memory.tensor.set or name in simulation.outputs
            blocks |= aimed | set(_aim(footprint, _missed(simulation, name) if due else []))
        blocks = {block for block in blocks if 0 <= block < simulation.launch.blocks} - simulation.ran
        if not blocks:
            break
        if simulation.steps > _SEARCH_STEPS:
            return False
        run_blocks(simulation, blocks)
    return True


def _scout(simulation: Simulation) -> None:
    """For when blocks are shuffled, so that no search leads to a large tensor's end: runs one thread of as
    many blocks as the steps allow, and then the whole of those that went wrong or got furthest."""
    total, furthest = simulation.launch.blocks, dict[str, tuple[int, int]]()
    large = (memory for memory in simulation.tensors.values() if memory.nbytes > 2**31)
    unfinished = {m.name for m in large if 0 < (m.footprint.reach or 0) < m.tensor.size - 1}
    coverage = simulation.coverage
    if not unfinished or coverage.stopped or simulation.bugs() or not coverage.sampled:
        return
    quick = simulation.again(scouting=True)
    batches = -(-total // batch_size(quick))
    for first in range(batches):
        batch = run_batch(quick, range(first, total, batches))
        for memory, highest in batch.highest.items():
            found = int(highest.max()), batch.blocks[int(highest.argmax())]
            furthest[memory.name] = max(furthest.get(memory.name, found), found)
            memory.forget_stores()
        if quick.coverage.stopped or quick.bugs():
            break
    leads = {furthest[name][1] for name in unfinished & furthest.keys()}
    run_blocks(simulation, leads | {event.block for event in quick.bugs()})


def _missed(simulation: Simulation, name: str) -> list[int]:
    memory = simulation.tensors[name]
    outputs = set(simulation.outputs.get(name, ()))
    if outputs:
        written = memory.stored()[0]
        outputs = {p for p in outputs if p not in written[written.searchsorted(p) :][:1]}
    return sorted(outputs | memory.unread)[:32]


def _ravel(position: Iterable[int], grid: Dim3) -> int:
    x, y, z = position
    return x + grid[0] * (y + grid[1] * z)


def _bisect(simulation: Simulation) -> Iterator[int]:
    """Between neighbours that did different amounts of work, the narrowest gaps first."""

    def work(block: int) -> tuple[int | bool, ...]:
        return simulation.work[block], *(block in m.footprint.highest for m in simulation.tensors.values())

    pairs = itertools.pairwise(sorted(simulation.ran))
    gaps = sorted((b - a, a) for a, b in pairs if b - a > 1 and work(a) != work(b))
    for width, start in gaps[:2]:
        yield from (start + width * k // 8 for k in range(1, 8))


def _climb(footprint: Footprint, grid: Dim3, climbed: set[int]) -> Iterator[int]:
    """Around the block that got furthest into a tensor, at every power of two on every axis."""
    best = max(footprint.highest, key=lambda block: footprint.highest[block], default=None)
    if best is None or best in climbed:
        return
    climbed.add(best)
    position = unravel(best, grid)
    for axis, size in enumerate(grid):
        for sign, power in itertools.product((1, -1), range(size.bit_length())):
            moved = position[axis] + sign * 2**power
            if 0 <= moved < size:
                yield best + (moved - position[axis]) * math.prod(grid[:axis])


def _aim(footprint: Footprint, elements: list[int]) -> Iterator[int]:
    """Interpolates between blocks whose first accesses lie either side of an element's first trip."""
    for instruction, starts in list(footprint.starts.items())[:4]:
        lowest, stride = min(starts.values()), footprint.strides.get(instruction)
        for element in elements:
            for target in {element, lowest + (element - lowest) % stride if stride else element}:
                pairs = itertools.pairwise(sorted(starts.items()))
                around = ((a, at, b, to) for (a, at), (b, to) in pairs if min(at, to) <= target < max(at, to))
                for a, at, b, to in itertools.islice(around, 2):
                    guess = a + (b - a) * (target - at) // (to - at)
                    yield from (guess, guess + 1, (a + b) // 2)
