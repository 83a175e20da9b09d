"""From source to PTX. Every compiler gives a `Compiled`."""

from functools import lru_cache

from wrapcheck.compile import nvrtc
from wrapcheck.compile.compiled import Compiled, Ptx
from wrapcheck.compile.names import find_entry
from wrapcheck.compile.source import Kernel

__all__ = ["Compiled", "Kernel", "Ptx", "compile_kernel"]


@lru_cache(maxsize=128)
def compile_kernel(kernel: Kernel, arch: str | None = None) -> Compiled:
    """A .ptx file is its own one build, whatever is asked for."""
    if not kernel.is_ptx:
        return nvrtc.compiled(kernel, arch)
    ptx = Ptx(kernel.source, find_entry(kernel, kernel.source))
    return Compiled(kernel, (ptx.build,), lambda _: ptx)
