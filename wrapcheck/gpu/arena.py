"""Maps a layout into the GPU's address space."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from wrapcheck.gpu.card import DriverError, call, driver
from wrapcheck.gpu.layout import PAGE, Layout
from wrapcheck.model.errors import Unavailable


@contextmanager
def mapped(layout: Layout) -> Iterator[int]:
    """The arena's address. Whatever lies outside its regions faults."""
    cuda = driver()
    memory = cuda.CUmemAllocationProp()
    memory.type = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    access = cuda.CUmemAccessDesc()
    access.flags = cuda.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    memory.location.type = access.location.type = cuda.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    with ExitStack() as undo:
        try:
            base = int(call("cuMemAddressReserve", layout.size, PAGE, 0, 0))
            undo.callback(_release, "cuMemAddressFree", base, layout.size)
            for region in layout.regions.values():
                handles = {}
                for piece in region.distinct:
                    handles[piece.memory] = call("cuMemCreate", piece.size, memory, 0)
                    undo.callback(_release, "cuMemRelease", handles[piece.memory])
                for piece in region.pieces:
                    address = base + region.start + piece.start
                    call("cuMemMap", address, piece.size, 0, handles[piece.memory], 0)
                    undo.callback(_release, "cuMemUnmap", address, piece.size)
                call("cuMemSetAccess", base + region.start, region.size, [access], 1)
        except DriverError as error:
            raise Unavailable(f"The driver could not map {layout.mapped:,} bytes: {error}") from None
        yield base


def _release(function: str, *arguments: Any) -> None:
    with suppress(DriverError):  # after a fault every call fails, and the process's end frees it all
        call(function, *arguments)
