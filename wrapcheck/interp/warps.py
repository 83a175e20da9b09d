"""Makes the lanes that a shuffle, a vote or `__syncwarp` names wait for each other, in whatever branch."""

from collections.abc import Iterable

import numpy as np

from wrapcheck.interp.execute import WARP, meet
from wrapcheck.interp.state import Batch
from wrapcheck.interp.values import Group, Lanes, spread
from wrapcheck.ir.program import BasicBlock

Waiting = dict[BasicBlock, list[Group]]


def misses_lanes(batch: Batch, block: BasicBlock, group: Group, *elsewhere: Waiting) -> bool:
    """Whether the mask of the block's first instruction names lanes that are in other groups."""
    others = [other for waiting in elsewhere for groups in waiting.values() for other in groups]
    if not others:
        return False
    return bool((_masks(batch, block, group) & _present(batch, others)[_seats(batch, group.lanes)[0]]).any())


def release(batch: Batch, meeting: Waiting, parked: Waiting) -> list[tuple[BasicBlock, Group]]:
    """When no lane can run: takes out of `meeting` those whose partners are all at the same kind of
    instruction, with the same mask. If there are none, CUDA promises nothing, and the earliest go alone."""
    groups = {block: Group.merge(meeting[block]) for block in sorted(meeting, key=lambda block: block.rank)}
    alive = _present(batch, [*groups.values(), *(group for some in parked.values() for group in some)])
    due = []
    for opcode in dict.fromkeys(block.instructions[0].opcode for block in groups):
        alike = {block: group for block, group in groups.items() if block.instructions[0].opcode == opcode}
        warps, bits = _seats(batch, np.concatenate([group.lanes for group in alike.values()]))
        masks = np.concatenate([_masks(batch, *pair) for pair in alike.items()])
        parties, party = np.unique(warps << WARP | masks, return_inverse=True)
        arrived = np.zeros(len(parties), np.int64)
        np.bitwise_or.at(arrived, party, bits)
        complete = masks & alive[warps] & ~arrived[party] == 0
        edges = np.cumsum([len(group.lanes) for group in alike.values()])[:-1]
        met = []
        for (block, group), goes in zip(alike.items(), np.split(complete, edges), strict=True):
            met += [(block, group.part(goes))] if goes.any() else []
            meeting[block] = [group.part(~goes)]
            if goes.all():
                del meeting[block]
        if len(met) > 1:
            meet(batch, [(block.instructions[0], group) for block, group in met])
        due += met
    first = next(iter(groups))
    return due or [(first, Group.merge(meeting.pop(first)))]


def _masks(batch: Batch, block: BasicBlock, group: Group) -> Lanes:
    name = block.instructions[0].sources[-1]
    return spread((group.registers.get(name) or batch.initial[name]).machine(False), len(group.lanes))


def _seats(batch: Batch, lanes: Lanes) -> tuple[Lanes, Lanes]:
    """Each lane's warp, named by its first lane, and its bit in a mask."""
    place = lanes % batch.threads % WARP
    return lanes - place, 1 << place


def _present(batch: Batch, groups: Iterable[Group]) -> Lanes:
    """By warp, the mask of its lanes that are in these groups."""
    warps, bits = _seats(batch, np.concatenate([group.lanes for group in groups]))
    return np.bincount(warps, bits, batch.count).astype(np.int64)
