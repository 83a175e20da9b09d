"""A launcher's heap, and the C library's functions that copy, fill and read host memory."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from wrapcheck.interp.memory import Region, Scratch, TensorMemory
from wrapcheck.interp.values import NO_ORIGIN, Value
from wrapcheck.ir.isa import Unsupported
from wrapcheck.ir.program import WINDOW_BITS, WINDOWS

if TYPE_CHECKING:
    from wrapcheck.interp.state import Batch

START = WINDOWS["launch"] << WINDOW_BITS
ARGUMENT_BYTES = 2**15  # CUDA's limit. The arguments of a launch are gathered at the heap's start.
MAX_BYTES = 2**20


class Heap:
    """Nothing in it is ever given out twice."""

    def __init__(self) -> None:
        self.memory = Scratch("host memory", 1, ARGUMENT_BYTES + MAX_BYTES)
        self._used = ARGUMENT_BYTES

    def allocate(self, count: int) -> int:
        start = self._used
        if start + count > self.memory.nbytes:
            raise Unsupported(f"a launcher that allocates more than {MAX_BYTES:,} bytes of host memory")
        self._used += count + 64 - count % 64
        return START + start


class Block:
    """A stretch of host memory: on the stack, in the heap or in a variable."""

    def __init__(self, batch: "Batch", address: int, count: int) -> None:
        region = batch.region_at(address)
        if region is None or batch.simulation.is_on_device(region):
            raise Unsupported("a launcher that reads or writes the device's memory itself")
        if isinstance(region, TensorMemory) and not (
            region.allocation.symbol and region.allocation.described
        ):
            raise Unsupported(f"a call of the C library on `{region.name}`")
        self.region: Region = region
        self.start = address - region.start if isinstance(region, TensorMemory) else address % 2**WINDOW_BITS
        self.count = count
        if self.start < 0 or self.start + count > region.nbytes:
            raise Unsupported(f"a call of the C library that leaves {region.name}")

    def read(self) -> bytes:
        return self._load(self.start + np.arange(self.count), 1).bits.tobytes()

    def words(self) -> Iterator[tuple[int, Value]]:
        """Those that have more to them than their bits, such as an exact value, by their offsets."""
        for size in self.region.shadows if isinstance(self.region, Scratch) else ():
            for at in range(-self.start % size, self.count - size + 1, size):
                value = self._load(np.array([self.start + at]), size)
                if value.shadow or value.flags:
                    yield at, value

    def write(self, data: bytes, words: list[tuple[int, Value]]) -> None:
        region = self.region
        if isinstance(region, TensorMemory):
            if any(value.shadow for _, value in words):
                raise Unsupported(f"a copy of a wrapped number to `{region.name}`")
            region.store(self.start + np.arange(self.count), Value(np.frombuffer(data, np.uint8)))
            return
        region.data[self.start : self.start + self.count] = np.frombuffer(data, np.uint8)
        for size in list(region.shadows):  # a plain store drops the exact value that was there
            places = np.arange(self.start + -self.start % size, self.start + self.count - size + 1, size)
            if len(places):
                region.store(NO_ORIGIN, places, Value(region.load(NO_ORIGIN, places, size).bits))
        for at, value in words:
            if value.shadow and (self.start + at) % value.bits.itemsize:
                raise Unsupported("a copy of a wrapped number to an address that is not aligned")
            if not (self.start + at) % value.bits.itemsize:
                region.store(NO_ORIGIN, np.array([self.start + at]), value)

    def _load(self, offsets: np.ndarray, size: int) -> Value:
        if isinstance(self.region, Scratch):
            return self.region.load(NO_ORIGIN, offsets, size)
        return self.region.load(offsets, size)


def length_of_string(batch: "Batch", address: int) -> int:
    first = Block(batch, address, 1)
    return len(Block(batch, address, min(first.region.nbytes - first.start, 4096)).read().partition(b"\0")[0])
