"""The memory a kernel sees. A tensor is its formula plus what was stored, so its size costs nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from wrapcheck.interp.values import NO_ORIGIN, UNSIGNED, Flag, Lanes, Shadow, Value, spread
from wrapcheck.ir.isa import Unsupported
from wrapcheck.ir.layout import Allocation
from wrapcheck.ir.program import WINDOW_BITS

MAX_STORED = 2**23  # elements of one large tensor that a sampled run may write
_DENSE = 2**16  # a tensor up to this size is simply made


def window_of(address: Lanes) -> Lanes:
    return (address + (1 << WINDOW_BITS - 1)) >> WINDOW_BITS


class Scratch:
    """Shared, local or parameter memory: a row of bytes for each block, for each lane, or for all."""

    def __init__(self, name: str, rows: int, nbytes: int) -> None:
        self.name, self.nbytes, self.pitch = name, nbytes, nbytes + -nbytes % 8
        self.data = np.zeros(rows * self.pitch, np.uint8)
        # By width: the bits as they were stored, their flags and their shadow.
        self.shadows: dict[int, list[Lanes]] = {}

    def row(self, index: int) -> bytes:
        return self.data[index * self.pitch : (index + 1) * self.pitch].tobytes()

    def load(self, rows: Lanes, offsets: Lanes, size: int) -> Value:
        starts = rows * self.pitch + offsets
        bits = self._words(size)[starts]
        if size not in self.shadows:
            return Value(bits)
        slots = starts // size
        stored, flags, *shadow = (part[slots] for part in self.shadows[size])
        kept = stored == bits  # else a store of another width has been here since
        exact = np.where(kept, shadow[0], Value(bits).exact)
        if (exact == Value(bits).exact).all():
            return Value(bits, None, int(np.bitwise_or.reduce(flags)))
        return Value(
            bits, Shadow(exact, shadow[1] * kept, shadow[2] * kept), int(np.bitwise_or.reduce(flags))
        )

    def hidden(self, rows: Lanes, offsets: Lanes, span: int, size: int) -> Iterator[Value]:
        """The wrapped values of other widths that are lost if `span` bytes are loaded, `size` at a time."""
        for width in self.shadows.keys() - {size}:
            starts = rows * self.pitch + offsets
            for at in range(0, span, width):
                value = self.load(NO_ORIGIN, starts + at - (starts + at) % width, width)
                if value.shadow and value.shadow.left_both.any():
                    yield value

    def store(self, rows: Lanes, offsets: Lanes, value: Value) -> None:
        size = value.bits.itemsize
        starts = spread(rows * self.pitch + offsets, max(len(rows), len(offsets), len(value.bits)))
        self._words(size)[starts] = value.bits
        if size not in self.shadows and (value.shadow or value.flags):
            types = (UNSIGNED[size], np.uint8, np.int64, np.int32, np.int32)
            self.shadows[size] = [np.zeros(len(self.data) // size, type_) for type_ in types]
        if size in self.shadows:
            slots = starts // size
            for part, new in zip(
                self.shadows[size], (value.bits, value.flags, *value.full_shadow), strict=True
            ):
                part[slots] = new

    def _words(self, size: int) -> Lanes:
        """The word that starts at each byte, aligned or not."""
        return np.ndarray(len(self.data) - size + 1, UNSIGNED[size], self.data, strides=(1,))


@dataclass
class Footprint:
    """Where each block touched one tensor, in elements."""

    highest: dict[int, int] = field(default_factory=dict)  # by block
    runs: list[tuple[Lanes, Lanes]] = field(default_factory=list)  # some ranges that were read
    strays: list[int] = field(default_factory=list)

    @property
    def reach(self) -> int | None:
        return max(self.highest.values(), default=None)


class TensorMemory:
    def __init__(self, allocation: Allocation, in_place: bool = False) -> None:
        tensor, in_place = allocation.tensor, in_place or allocation.symbol is not None
        self.allocation, self.name, self.tensor, self.nbytes = (
            allocation,
            allocation.name,
            tensor,
            tensor.nbytes,
        )
        self.itemsize = tensor.dtype.itemsize
        self.start = allocation.start
        self.footprint = Footprint()
        self.unread = set(tensor.set)  # elements that some thread should be found to read, and has not yet
        self.was_read = self.was_written = False
        self.kinds: set[str] = set()  # of the accesses to it
        self.written_in_parts = False  # some store was narrower than an element
        self.accumulates = False  # by atomics, so that any block may add to an element
        self._lone: Value | None = None  # a variable of one element keeps its exact value
        self.layers: list[tuple[Lanes, Lanes]] = []  # stores as indices and bits, oldest first
        self.sorted_layers = self.stored_count = 0
        self.dense: Lanes | None = None
        if in_place and tensor.is_array:
            self.dense = tensor.fill.reshape(-1).view(UNSIGNED[self.itemsize])
        elif in_place or tensor.size <= _DENSE:
            self.dense = self._fill(np.arange(tensor.size))
        self.read_mask, self.written_mask = np.zeros((2, 0 if self.dense is None else tensor.size), bool)

    @property
    def was_touched(self) -> bool:
        return self.was_read or self.was_written

    def load(self, offsets: Lanes, size: int) -> Value:
        """`size` bytes at each offset: one element, several, or part of one."""
        self.was_read = True
        if self._lone and self.nbytes == size:
            return self._lone
        index = offsets // self.itemsize
        bits = self._read(index)
        if size < self.itemsize:
            return Value((bits >> (offsets % self.itemsize * 8).astype(bits.dtype)).astype(UNSIGNED[size]))
        if size > self.itemsize:
            parts = [bits, *(self._read(index + k) for k in range(1, size // self.itemsize))]
            return Value(np.stack(parts, axis=1).view(UNSIGNED[size]).ravel(), flags=Flag.MIXED)
        value = Value(bits)
        if not self.allocation.numbers or not value.has_top_bit:
            return value
        if self.tensor.dtype.kind == "i":
            return value.as_number()
        if size == 8:
            return value
        # Such data is as often a hash or a packed word as it is a number, so a wrap in it is a question.
        return Value(bits, value.full_shadow._replace(exact=bits.astype(np.int64)), Flag.MIXED)

    def store(self, offsets: Lanes, value: Value) -> None:
        self.was_written, self._lone = True, value if value.bits.nbytes == self.nbytes else None
        count, size = max(len(offsets), len(value.bits)), value.bits.itemsize
        offsets, bits = spread(offsets, count), spread(value.bits, count)
        index = offsets // self.itemsize
        if size >= self.itemsize:
            parts = np.ascontiguousarray(bits).view(UNSIGNED[self.itemsize])
            self._write((index[:, None] + np.arange(size // self.itemsize)).ravel(), parts)
            return
        self.written_in_parts = True
        for part in range(self.itemsize // size):
            chosen = offsets % self.itemsize == part * size
            if chosen.any():
                whole = self._read(index[chosen])
                whole.view(bits.dtype)[part :: self.itemsize // size] = bits[chosen]
                self._write(index[chosen], whole)

    def stored(self) -> tuple[Lanes, Lanes]:
        """Every element that was written, in order, and what it holds now."""
        if self.dense is not None:
            index = np.flatnonzero(self.written_mask)
            return index, self.dense[index].view(self.tensor.dtype)
        if not self.layers:
            return np.zeros(0, np.int64), np.zeros(0, self.tensor.dtype)
        if len(self.layers) > 1 or not self.sorted_layers:
            self.layers, self.sorted_layers = [_newest(self.layers)], 1
        return self.layers[0][0], self.layers[0][1].view(self.tensor.dtype)

    def forget_stores(self) -> None:
        self.layers, self.sorted_layers, self.stored_count = [], 0, 0

    def read_ranges(self) -> tuple[Lanes, Lanes]:
        """The ends of ranges that were read, in order: of all of them if the tensor is small."""
        if self.dense is not None:
            return np.flatnonzero(self.read_mask), np.flatnonzero(self.read_mask)
        ends = np.array(list(self.footprint.highest.values()), np.int64)
        first, last = (
            np.concatenate(parts) for parts in zip((ends, ends), *self.footprint.runs, strict=True)
        )
        order = np.argsort(first)
        return first[order], last[order]

    def _fill(self, index: Lanes) -> Lanes:
        bits: Lanes = self.tensor.at(index).view(UNSIGNED[self.itemsize])
        return bits

    def _read(self, index: Lanes) -> Lanes:
        if self.unread:
            self.unread -= set(index[np.isin(index, list(self.unread))].tolist())
        if self.dense is not None:
            self.read_mask[index] = True
            return self.dense[index]
        bits = self._fill(index)
        if self.sorted_layers < len(
            self.layers
        ):  # merge as a binary counter does: few layers, little sorting
            layer = _newest(self.layers[self.sorted_layers :])
            del self.layers[self.sorted_layers :]
            while self.layers and len(self.layers[-1][0]) <= 2 * len(layer[0]):
                layer = _newest([self.layers.pop(), layer])
            self.layers.append(layer)
            self.sorted_layers = len(self.layers)
        for keys, values in self.layers:
            at = np.searchsorted(keys, index).clip(max=len(keys) - 1)
            bits = np.where(keys[at] == index, values[at], bits)
        return bits

    def _write(self, index: Lanes, bits: Lanes) -> None:
        if self.dense is not None:
            self.dense[index], self.written_mask[index] = bits, True
            return
        self.layers.append((index, bits))
        self.stored_count += len(index)
        if self.stored_count > 2 * MAX_STORED:
            self.stored_count = len(self.stored()[0])
            if self.stored_count > MAX_STORED:
                raise Unsupported(f"blocks that write more than {MAX_STORED:,} elements of {self.name}")


def _newest(layers: list[tuple[Lanes, Lanes]]) -> tuple[Lanes, Lanes]:
    """One sorted layer with the last value stored at each index."""
    keys, values = (np.concatenate(parts) for parts in zip(*layers, strict=True))
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    last = np.append(keys[1:] != keys[:-1], True)
    return keys[last], values[order[last]]


Region = Scratch | TensorMemory
