"""Replays a block with an atomic counter at a value that it reaches only after many other blocks."""

from dataclasses import replace

import numpy as np

from wrapcheck import interp
from wrapcheck.prove import Count

_MAX_BLOCKS = 16  # whose additions are measured


def replay(old: interp.Simulation, count: Count) -> tuple[interp.Simulation, str] | None:
    """The run and a sentence about it, if that shows a wrap or a fault."""
    tensor = old.launch.tensors[count.tensor]
    first = int(tensor.at(np.array([count.index]))[0])
    start, reason = count.value, "A loop takes one value after another from it, and has not ended by then."
    if not count.endless:
        start = min(start, _reach(old, count, first) - _added(old, count, count.block, first))
        reason = "It gets that far if every block adds as much as the sampled block that added least."
    if start <= first:
        return None
    changed = {
        count.tensor: replace(tensor, set={**tensor.set, count.index: start}, range=None, fill=tensor.at)
    }
    new = old.again(launch=replace(old.launch, args=old.launch.tensors | changed))
    interp.run_blocks(new, [count.block])
    said = f"The block was run with the counter {count.tensor}[{count.index:,}] at {start:,}. {reason}"
    return (new, said) if new.found() else None


def _reach(old: interp.Simulation, count: Count, first: int) -> int:
    """A low estimate of the counter's last value. The last block may be only partly full."""
    last = old.launch.blocks - 1
    others = sorted(old.ran - {last})
    sample = {*others[:: len(others) // _MAX_BLOCKS + 1], *others[-1:]}
    least = min((_added(old, count, block, first) for block in sample), default=0)
    return first + least * last + _added(old, count, last, first)


def _added(old: interp.Simulation, count: Count, block: int, first: int) -> int:
    alone = old.again()
    interp.run_blocks(alone, [block])
    index, values = alone.tensors[count.tensor].stored()
    held = values[index == count.index]
    return int(held[0]) - first if len(held) and not alone.coverage.stopped else 0
