"""Cautions about fills that may not be the data that the user has in mind."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wrapcheck import sim
from wrapcheck.check.contents import steered_by
from wrapcheck.launch import Tensor, Unfilled, is_float
from wrapcheck.words import number

_CHUNK = 2**20
_WHOLE_ARRAY = 2**28  # elements; of a larger array, as of a large formula, a sample is looked at


def converted(tensors: Mapping[str, Tensor]) -> Iterator[str]:
    """For each fill with a value that its dtype cannot hold. Rounding to a float does not count."""
    for name, tensor in tensors.items():
        if isinstance(tensor.fill, Unfilled) or (tensor.is_array and tensor.fill.dtype == tensor.dtype):
            continue
        whole = tensor.is_array and tensor.size <= _WHOLE_ARRAY
        chunks = (np.arange(at, min(at + _CHUNK, tensor.size)) for at in range(0, tensor.size, _CHUNK))
        for index in chunks if whole else [tensor.sample()] * bool(tensor.size):
            with np.errstate(all="ignore"):
                given, held = np.broadcast_to(tensor.unconverted(index), index.shape), tensor.at(index)
            lost = np.isinf(held) & (abs(given) < np.inf) if is_float(tensor.dtype) else held != given
            lost &= ~np.isin(index, list(tensor.set))
            if lost.any():
                at = int(lost.argmax())
                yield (
                    f"The fill of `{name}` does not fit {tensor.dtype}, and was converted: "
                    f"{name}[{index[at]:,}] is {number(held.item(at))}, not {number(given.item(at))}."
                )
                break


def zero_tables(simulations: Sequence[sim.Simulation]) -> Iterator[str]:
    """For each tensor of integers that was given no values, and whose values reach an address."""
    for simulation in simulations:
        for name, memory in simulation.tensors.items():
            tensor = memory.tensor
            bare = isinstance(tensor.fill, Unfilled) and not (tensor.range or tensor.set)
            table = bare and tensor.dtype.kind in "iu" and memory.was_read and not memory.was_written
            if table and (access := steered_by(simulation, name, branches=False)):
                yield (
                    f"`{name}` is an index table ({access.place}), and had the default fill of zeros. "
                    "No other index was tried: give it a range, or its real values."
                )
