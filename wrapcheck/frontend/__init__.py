"""From source to PTX. Every compiler gives a `Compiled`."""

from functools import lru_cache

from wrapcheck.frontend import clang, nvcc, nvrtc, sides
from wrapcheck.frontend.compiled import Compiled, Jitted, Ptx
from wrapcheck.frontend.names import find_entry
from wrapcheck.frontend.nvcc import Built
from wrapcheck.frontend.source import Kernel
from wrapcheck.model.errors import CompileError, LabkitError, Unavailable

__all__ = ["Built", "Compiled", "Jitted", "Kernel", "Ptx", "compile_kernel"]


@lru_cache(maxsize=128)
def compile_kernel(kernel: Kernel, arch: str | None = None) -> Compiled:
    """NVRTC's builds if it is here or they are shipped, and else clang's.

    That, like a .ptx file, is one build, whatever is asked for.
    """
    if isinstance(kernel, Jitted):
        return Compiled(kernel, kernel.builds, kernel.make)
    if isinstance(kernel, Built) and kernel.host:
        raise LabkitError(
            f'nvcc makes no PTX of host code, so it cannot serve {kernel.name}: give a "kernel", '
            'a "grid" and a "block", or check the file without nvcc'
        )
    if isinstance(kernel, Built):
        return nvcc.compiled(kernel)
    if kernel.is_ptx and kernel.host:
        raise LabkitError(f"{kernel.file} is PTX, which has no host code: a launcher needs the .cu file")
    if kernel.is_ptx:
        ptx = Ptx(kernel.source, find_entry(kernel, kernel.source))
        return Compiled(kernel, (ptx.build,), lambda _: ptx)
    for compiler in (nvrtc, clang):
        try:
            compiled: Compiled = compiler.compiled(kernel, arch)
            compiled.ptx()
            return compiled
        except Unavailable:
            continue
        except CompileError as error:
            raise sides.explained(kernel, error) from None
    raise Unavailable(
        "Compiling new CUDA source needs NVRTC or clang, and neither works here. The lessons' own kernels "
        "still run. `python -m pip install ziglang` brings clang, and `labkit doctor` says more."
    )
