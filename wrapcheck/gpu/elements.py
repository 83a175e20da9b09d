"""Fills and judges a tensor's elements on the GPU, a chunk at a time. Tensors are held as unsigned bits."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import cupy
import numpy as np

from wrapcheck.gpu.layout import CHUNK
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Array, Tensor
from wrapcheck.model.report import Span, State
from wrapcheck.process import Progress

STATES: tuple[State, ...] = ("right", "wrong", "unwritten")
PARTS = 31  # each adds at most a bad span and a right one, so a map has under 64
SMALL = 2**18  # up to this many elements, NumPy is done before a kernel is compiled
_GRID, _BLOCK = (1024,), (256,)
_TALLY = cupy.RawKernel(
    """
typedef unsigned long long U;
// row: how many are wrong and unwritten, the first of them (inverted, with its state), and the last.
extern "C" __global__ void labkit_tally(U start, U count, const unsigned char* states, U* row) {
  U wrong = 0, unwritten = 0, first = 0, last = 0;
  for (U k = blockIdx.x * blockDim.x + threadIdx.x; k < count; k += gridDim.x * blockDim.x) {
    if (!states[k]) continue;
    wrong += states[k] == 1;
    unwritten += states[k] == 2;
    last = start + k;
    first = max(first, ~(last * 4 + states[k]));
  }
  if (wrong) atomicAdd(row, wrong);
  if (unwritten) atomicAdd(row + 1, unwritten);
  if (first > row[2]) atomicMax(row + 2, first);
  if (last > row[3]) atomicMax(row + 3, last);
}
""",
    "labkit_tally",
)
Rule = Callable[[Array, Array], Array]  # from flat indices and the elements' bits to unsigned integers


def bits_type(tensor: Tensor) -> np.dtype[Any]:
    return np.dtype(f"u{tensor.dtype.itemsize}")


def set_bytes(bits: Array, byte: int) -> None:
    bits.data.memset_async(byte, bits.nbytes)


def fill(name: str, tensor: Tensor, bits: Array, runs: Iterable[range]) -> None:
    """Gives the elements in `runs` their values."""
    if tensor.is_array:
        tensor = replace(tensor, fill=cupy.asnumpy(tensor.fill).ravel())
    zeros = isinstance(tensor.fill, str) and tensor.fill == "zeros" and not (tensor.set or tensor.range)
    on_host = tensor.is_array or tensor.size <= SMALL
    apply = partial(_apply, f"the fill of {name}", lambda index, _: tensor.at(index).view(bits.dtype))
    for run in runs:
        for start in run[::CHUNK]:
            chunk = bits[start : min(start + CHUNK, run.stop)]
            if zeros:
                set_bytes(chunk, 0)
            else:
                apply(start, chunk, chunk, on_host)


def survey(
    name: str, bits: Array, state: Rule, progress: Progress
) -> tuple[tuple[Span, ...], tuple[str, int, State] | None, int]:
    """The coarse map of `state` (an index into STATES), the first bad element, and how many are bad."""
    apply = partial(_apply, f"the reference for {name}", state)
    table = cupy.zeros((PARTS, 4), np.uint64)
    states = cupy.empty(min(bits.size, CHUNK), np.uint8)
    for part in range(PARTS):
        progress(f"comparing {name}: {100 * part // PARTS}%")
        stop = bits.size * (part + 1) // PARTS
        for start in range(bits.size * part // PARTS, stop, CHUNK):
            count = min(CHUNK, stop - start)
            apply(start, bits[start : start + count], states[:count], bits.size <= SMALL)
            _TALLY(_GRID, _BLOCK, (start, count, states, table[part]))
    spans: list[Span] = []
    first_bad, bad = None, 0

    def extend(stop: int, state: State) -> None:
        start = spans[-1].stop if spans else 0
        if start < stop:
            spans.append(
                Span(spans.pop().start if spans and spans[-1].state == state else start, stop, state)
            )

    for wrong, unwritten, inverted, last in table.get().tolist():
        if wrong or unwritten:
            first, code = divmod(2**64 - 1 - inverted, 4)
            first_bad, bad = first_bad or (name, first, STATES[code]), bad + wrong + unwritten
            extend(first, "right")
            extend(last + 1, "wrong" if wrong >= unwritten else "unwritten")
    extend(bits.size, "right")
    return tuple(spans), first_bad, bad


def _apply(what: str, rule: Rule, start: int, bits: Array, out: Array, on_host: bool) -> None:
    """Sets `out` to a rule's values: on CuPy's arrays, or on NumPy's if the rule takes no others."""
    if not on_host:
        try:
            out[...] = rule(cupy.arange(start, start + out.size, dtype=np.int64), bits)
            return
        except cupy.cuda.memory.OutOfMemoryError:
            raise
        except Exception:  # a formula is the user's code, and may refuse what is not NumPy's in any way
            pass
    index, elements = np.arange(start, start + out.size, dtype=np.int64), bits.get()
    try:
        values = np.ascontiguousarray(rule(index, elements), out.dtype)
    except Exception as error:
        raise LabkitError(f"{what} raised {type(error).__name__}: {error}") from error
    out.set(values)
