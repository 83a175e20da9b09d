"""Runs blocks to their end: always the lanes at the earliest instruction, so that diverged lanes rejoin."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from wrapcheck.interp import unknown, warps
from wrapcheck.interp.execute import WARP, execute, run
from wrapcheck.interp.loops import Watch
from wrapcheck.interp.state import LANES_PER_STEP, MAX_STEPS, Batch, Simulation, unravel
from wrapcheck.interp.values import Group, Value
from wrapcheck.ir.isa import Unsupported
from wrapcheck.ir.program import BasicBlock, Loop

BATCH_LANES = 16_384
MAX_LOCAL_BYTES = 2**14  # a thread
_BATCH_BYTES = 2**23  # of local and shared memory; their exact values can take several times that


def run_blocks(
    simulation: Simulation, blocks: Iterable[int], prepare: Callable[[Batch], None] | None = None
) -> None:
    """Runs those of these blocks that have not run, until one faults."""
    todo = sorted(set(blocks) - simulation.ran)
    at_once = batch_size(simulation)
    for start in range(0, len(todo), at_once):
        if simulation.coverage.stopped:
            return
        run_batch(simulation, todo[start : start + at_once], prepare)


def batch_size(simulation: Simulation) -> int:
    """How many blocks run side by side."""
    launch, sizes = simulation.launch, simulation.program.sizes
    threads = launch.threads
    per_block = sizes["local"] * threads + sizes["shared"] + launch.shared
    return max(1, min(BATCH_LANES // threads, _BATCH_BYTES // (per_block + 1)))


def run_batch(
    simulation: Simulation, blocks: Sequence[int], prepare: Callable[[Batch], None] | None = None
) -> Batch:
    batch = Batch(simulation, blocks, execute, run)
    unknown.attach(batch)
    if prepare:
        prepare(batch)
    try:
        if simulation.program.sizes["local"] > MAX_LOCAL_BYTES and not simulation.host:
            raise Unsupported(f"threads with more than {MAX_LOCAL_BYTES:,} bytes of local memory")
        with np.errstate(all="ignore"):
            gave_up = _run(batch)
    except Unsupported as error:
        gave_up = f"The simulator cannot run {error}."
    except unknown.Tainted as error:
        gave_up, simulation.lacks_data = str(error), True
    simulation.finish(batch, gave_up)
    return batch


def _run(batch: Batch) -> str | None:
    """Returns why it gave up, if it did."""
    simulation, entry = batch.simulation, batch.simulation.program.basic_blocks[0]
    batch.group.registers = {name: _special(batch, name) for name in entry.live if name not in batch.initial}
    ready: dict[BasicBlock, list[Group]] = {entry: [batch.group]}
    parked: dict[BasicBlock, list[Group]] = {}  # at a barrier
    meeting: dict[BasicBlock, list[Group]] = {}  # waiting for lanes of their warp
    met: list[tuple[BasicBlock, Group]] = []
    released: set[BasicBlock] = set()
    watches: dict[Loop, Watch] = {}
    most = MAX_STEPS // 8 if simulation.brief else MAX_STEPS
    limit = min(MAX_STEPS // 4, most)
    while ready or parked or meeting or met:
        if meeting and not (ready or met):
            met = warps.release(batch, meeting, parked)
        elif not (ready or met):
            ready, parked, released = parked, {}, set(parked)
        if has_met := bool(met):
            block, group = met.pop(0)
        else:
            block = min(ready, key=lambda block: block.rank)
            group = Group.merge(ready.pop(block) + parked.pop(block, []) + meeting.pop(block, []))
        batch.group = group
        if not batch.alive.all():
            batch.kill(np.array([False]))  # drops the lanes of blocks that faulted elsewhere
        if block.instructions and block.instructions[0].names_lanes:
            if not has_met and warps.misses_lanes(batch, block, group, ready, parked, meeting):
                meeting[block] = [group]
                continue
        elif block.instructions and block.instructions[0].kind == "wait" and block not in released:
            _, present, counts = batch.segments(group.lanes)
            if (counts < batch.alive[present]).any():
                parked[block] = [group]
                continue
        released.discard(block)
        if block.heads:
            if block.heads not in watches:
                watches[block.heads] = Watch(batch, block.heads)
            watches[block.heads].begin_iteration()
        for instruction in block.instructions:
            if len(group.lanes):
                execute(batch, instruction)
        if not len(group.lanes):
            continue
        simulation.steps += block.cost * (1 + len(group.lanes) // LANES_PER_STEP)
        batch.instructions_run += len(block.instructions) + 1
        if block.closes and block.closes in watches and not watches[block.closes].end_iteration():
            return None
        # Once there is a bug, only its outcome is at stake, and that is worth fewer steps.
        if simulation.steps > limit and not simulation.in_place:
            if limit >= most or simulation.bugs():
                return f"The simulator reached its limit of {limit:,} steps."
            limit = min(limit + MAX_STEPS // 4, most)
        for successor, part in _branch(batch, block, group):
            ready.setdefault(successor, []).append(part)
    return None


def _branch(batch: Batch, block: BasicBlock, group: Group) -> list[tuple[BasicBlock, Group]]:
    if not block.successors:
        _, present, counts = batch.segments(group.lanes)
        batch.alive[present] -= counts
        return []
    target = block.successors[0]
    if block.branch:
        name = block.branch.sources[0]
        choice = (group.registers.get(name) or batch.initial[name]).bits
        low, high = int(choice.min()), int(choice.max())
        if low != high:
            ways = [(successor, choice == k) for k, successor in enumerate(block.successors)]
            return [(to, group.part(mask, to.live)) for to, mask in ways if mask.any()]
        target = block.successors[low]
    if block.instructions:
        group.registers = {name: value for name, value in group.registers.items() if name in target.live}
    return [(target, group)]


def _special(batch: Batch, name: str) -> Value:
    """%tid.x and its kin."""
    launch = batch.simulation.launch
    thread = batch.group.lanes % batch.threads
    kind, _, axis = name[1:].partition(".")
    values: Any = 0
    if axis:
        k = "xyz".index(axis)
        if kind == "tid":
            values = unravel(thread, launch.block)[k] if launch.block[k] > 1 else 0
        elif kind == "ctaid":
            values = unravel(np.array(batch.blocks), launch.grid)[k]
            values = values[:1] if (values == values[0]).all() else np.repeat(values, batch.threads)
        else:
            values = (launch.block if kind == "ntid" else launch.grid)[k]
    elif kind.startswith("lanemask"):
        bit = 1 << thread % WARP
        values = {"eq": bit, "lt": bit - 1, "le": 2 * bit - 1, "ge": -bit, "gt": -2 * bit}[kind[-2:]]
    else:
        values = {"laneid": thread % WARP, "warpid": thread // WARP, "dynamic_smem_size": launch.shared}[kind]
    return Value(np.atleast_1d(values).astype(np.uint32))
