"""Where each tensor lies in GPU memory, and how much that takes. Only arithmetic: it needs no GPU."""

import math
import os
from dataclasses import dataclass

from wrapcheck.job import Job
from wrapcheck.model.errors import Unavailable
from wrapcheck.model.expressions import whole
from wrapcheck.model.launch import Tensor

PAGE = 2**21  # the driver maps memory in multiples of this
MAX_PAGES = 2**13  # mappings for one tensor: a larger tensor gets larger pages
GUARD = 2**37  # unmapped bytes round each tensor: a 32-bit index times 32-byte elements cannot jump it
ALIGNMENT = 16
CHUNK = 2**23  # elements filled or compared at a time
WORK_BYTES = 128  # for each element of a chunk: a formula's temporaries, sixteen float64 values
NEIGHBOUR = "neighbour"


@dataclass(frozen=True)
class Piece:
    """Bytes that are mapped as one. Pieces of a region with the same `memory` are the same bytes."""

    start: int
    size: int
    memory: int


@dataclass(frozen=True)
class Region:
    """The mapped memory that holds one tensor. What the tensor leaves of it is slack."""

    tensor: Tensor
    start: int  # in the arena
    size: int
    lead: int  # the slack before the tensor
    pieces: tuple[Piece, ...]

    @property
    def distinct(self) -> list[Piece]:
        """The first piece of each memory."""
        return sorted(
            {piece.memory: piece for piece in reversed(self.pieces)}.values(), key=lambda p: p.start
        )

    def own_elements(self) -> list[range]:
        """The elements to fill; all others then repeat them."""
        tensor, runs = self.tensor, list[range]()
        for piece in self.distinct:
            start = max(0, (piece.start - self.lead) // tensor.dtype.itemsize)
            stop = min(tensor.size, (piece.start + piece.size - self.lead) // tensor.dtype.itemsize)
            runs.append(range(runs.pop().start if runs and runs[-1].stop == start else start, stop))
        return runs


@dataclass(frozen=True)
class Layout:
    regions: dict[str, Region]
    size: int  # of the arena: addresses, not memory
    neighbour: str | None  # the region that is no argument

    @property
    def mapped(self) -> int:
        return sum(piece.size for region in self.regions.values() for piece in region.distinct)


def lay_out(job: Job, guards: bool) -> Layout:
    """With guards, each tensor ends at unmapped memory. Without: the neighbour, the outputs, the inputs."""
    tensors, neighbour = job.launch.tensors, None
    if not guards and tensors:
        order = sorted(tensors, key=lambda name: (name in job.read_only, -tensors[name].nbytes))
        neighbour = NEIGHBOUR
        while neighbour in tensors:
            neighbour += "_"
        tensors = {neighbour: Tensor(2**31, tensors[order[0]].dtype)} | {
            name: tensors[name] for name in order
        }
    gap = GUARD if guards else 0
    regions, end = {}, gap
    for name, tensor in tensors.items():
        skew = tensor.offset * tensor.dtype.itemsize % ALIGNMENT
        used = _round_up(skew + tensor.nbytes, ALIGNMENT)
        # Without guards a page of slack follows, so that a small overrun is silent wherever the tensor ends.
        size = _round_up(max(used, 1), PAGE) + (0 if guards or name == neighbour else PAGE)
        lead = size - used + skew if guards else skew
        repeats = name in job.read_only and name not in job.expect
        regions[name] = Region(tensor, end, size, lead, _pieces(tensor, size, lead, repeats))
        end += size + gap
    return Layout(regions, max(end, PAGE), neighbour)


def bytes_needed(job: Job, guards: bool = True) -> int:
    """The GPU memory for a job's tensors and work space. CUDA's own context comes on top."""
    layout = lay_out(job, guards)
    largest = max((region.tensor.size for region in layout.regions.values()), default=0)
    return layout.mapped + min(largest, CHUNK) * WORK_BYTES + PAGE


def memory_limit(cap: int | None) -> int | None:
    """The lower of `cap` and LABKIT_GPU_MEMORY."""
    text = os.environ.get("LABKIT_GPU_MEMORY")
    caps = (cap, whole(text, "LABKIT_GPU_MEMORY") if text else None)
    return min((limit for limit in caps if limit is not None), default=None)


def require_room(needed: int, room: int, what: str) -> None:
    if needed > room:
        raise Unavailable(
            f"This run needs {needed:,} bytes ({needed / 1e9:.1f} GB) of GPU memory, and {what} is {room:,}. "
            "Use a smaller size or dtype, or the simulator (backend sim), which needs none."
        )


def _pieces(tensor: Tensor, size: int, lead: int, repeats: bool) -> tuple[Piece, ...]:
    """Pages whose bytes are equal share their memory. One with slack or a set element has its own."""
    entire = (Piece(0, size, 0),)
    if not repeats or not tensor.period:
        return entire
    page, itemsize = _round_up(-(-size // MAX_PAGES), PAGE), tensor.dtype.itemsize
    cycle = math.lcm(tensor.period * itemsize, page) // page
    count = -(-size // page)
    if count < 2 * cycle + 2:
        return entire
    own = {0, *range((lead + tensor.nbytes - 1) // page, count)}
    own |= {(lead + index * itemsize) // page for index in tensor.set}
    return tuple(
        Piece(k * page, min(page, size - k * page), cycle + k if k in own else k % cycle)
        for k in range(count)
    )


def _round_up(value: int, step: int) -> int:
    return value + -value % step
