"""From source to PTX. Every compiler gives a `Compiled`."""

import contextlib
import re
from dataclasses import replace
from functools import lru_cache

from wrapcheck.frontend import clang, hosted, libraries, nvcc, nvrtc, sides
from wrapcheck.frontend.compiled import Compiled, Jitted, Ptx
from wrapcheck.frontend.names import find_entry
from wrapcheck.frontend.nvcc import Built
from wrapcheck.frontend.outline import directives
from wrapcheck.frontend.source import Kernel
from wrapcheck.frontend.targets import (
    RETIRED,
    differs_under_nvcc,
    first_that_compiles,
    needs_target,
    other_targets,
)
from wrapcheck.ir.facts import SourceFacts
from wrapcheck.ir.parse import parse
from wrapcheck.model.errors import CompileError, LabkitError, Unavailable
from wrapcheck.model.report import BUILDS, Build

__all__ = [
    "MAX_MATH_CALLS",
    "Built",
    "Compiled",
    "Jitted",
    "Kernel",
    "Ptx",
    "compile_kernel",
    "differs_under_nvcc",
    "is_slow_to_optimize",
    "nvidia_ptx",
    "other_targets",
]

MAX_MATH_CALLS = 512  # in a kernel whose optimized build is made
# A macro of a compiler or a toolkit, but for those that are the same under clang as under NVRTC.
_COMPILERS_MACRO = re.compile(
    r"\b(?!__(?:CUDA_ARCH__|CUDACC__|CUDACC_RTC__|CUDACC_VER_M..OR__|cplusplus|HIP\w*)\b)"
    r"(?:__(?:CUDA|NV|clang|GNUC|has_|cpp_)\w*|CUDA(?:RT)?_VERSION)"
)


@lru_cache(maxsize=128)
def compile_kernel(kernel: Kernel, arch: str | None = None) -> Compiled:
    """The builds of a kernel. A .ptx file is one build, whatever is asked for."""
    if isinstance(kernel, Jitted):
        return Compiled(kernel, kernel.builds, kernel.make)
    if isinstance(kernel, Built) and kernel.host:
        raise LabkitError(
            f'nvcc makes no PTX of host code, so it cannot serve {kernel.name}: give a "kernel", '
            'a "grid" and a "block", or check the file without nvcc, and with its `-I` and `-D` options'
        )
    if isinstance(kernel, Built):
        return nvcc.compiled(kernel)
    if kernel.is_ptx and kernel.host:
        raise LabkitError(f"{kernel.file} is PTX, which has no host code: a launcher needs the .cu file")
    if kernel.is_ptx:
        ptx = Ptx(kernel.source, find_entry(kernel, kernel.source))
        return Compiled(kernel, (ptx.build,), lambda _: ptx)
    if kernel.host or kernel.framework or (kernel.launched and "lambda" in (kernel.name or "")):
        return _built(hosted.compiled(kernel, arch))
    try:
        return _from_source(kernel, arch)
    except CompileError as error:
        if newer := None if arch else _newer_target(kernel):
            raise CompileError(f"{error}\n\n{needs_target(newer)}") from None
        if type(kernel) is Kernel and libraries.any_library_among(kernel.includes):
            with contextlib.suppress(LabkitError):  # the kernel may use the C++ library itself
                return _built(hosted.compiled(kernel, arch))
        raise sides.explained(kernel, error) from None


def _built(compiled: Compiled) -> Compiled:
    compiled.ptx()
    return compiled


def nvidia_ptx(kernel: Kernel, build: Build, arch: str | None = None) -> Ptx:
    """What a GPU would be given. Without NVRTC, that of clang must do."""
    ptx = compile_kernel(kernel, arch).ptx(build)
    if ptx.clang:
        with contextlib.suppress(Unavailable):
            return nvrtc.compiled(kernel, arch).ptx(build)
    return ptx


def _from_source(kernel: Kernel, arch: str | None) -> Compiled:
    """clang's build gives the verdict, because it keeps the source's types. NVRTC's optimized build says what
    a GPU will do. NVRTC's debug build stands in where clang cannot compile the same program."""
    typed, nvidia = clang.compiled(kernel, arch), nvrtc.compiled(kernel, arch)
    clang_error = _failure(typed, "debug")
    if clang_error is None and not _asks_which_compiler(kernel) and not _runs_less(typed, nvidia):
        second: Build = "debug" if is_slow_to_optimize(typed) else "optimized"
        nvidia_error = _failure(nvidia, second)
        if isinstance(nvidia_error, Unavailable) or (nvidia_error and arch in RETIRED):
            return typed
        if nvidia_error:
            raise nvidia_error
        if _parameter_sizes(typed.ptx()) == _parameter_sizes(nvidia.ptx(second)):
            if second == "debug":
                return typed
            return Compiled(kernel, BUILDS, lambda build: (typed if build == "debug" else nvidia).ptx(build))
    nvidia_error = _failure(nvidia, "debug")
    if nvidia_error is None and clang_error is None:  # what the syntax tree says holds for this build too
        facts, debug = SourceFacts.read(typed.ptx().text).comment(), nvidia.ptx()
        debug = replace(debug, text=debug.text + facts)
        return Compiled(kernel, nvidia.builds, lambda build: debug if build == "debug" else nvidia.ptx(build))
    if nvidia_error is None:
        return nvidia
    if not isinstance(nvidia_error, Unavailable):
        raise nvidia_error
    if clang_error is None:
        return typed
    if not isinstance(clang_error, Unavailable):
        raise clang_error
    raise Unavailable(
        "Compiling new CUDA source needs NVRTC or clang, and neither works here. The lessons' own kernels "
        "still run. `python -m pip install ziglang` brings clang, and `labkit doctor` says more."
    )


def _newer_target(kernel: Kernel) -> str | None:
    """Only NVRTC is asked: it knows what each target has, and it is quick."""
    if not isinstance(_failure(nvrtc.compiled(kernel, None), "debug"), CompileError):
        return None
    return first_that_compiles(lambda target: nvrtc.compiled(kernel, target).ptx(), LabkitError)


def _failure(compiled: Compiled, build: Build) -> LabkitError | None:
    try:
        compiled.ptx(build)
    except LabkitError as error:
        return error
    return None


def is_slow_to_optimize(typed: Compiled) -> bool:
    """NVRTC inlines each call of the math library, and its time grows faster than their number."""
    return sum(instruction.name == "libm" for instruction in typed.program().instructions) > MAX_MATH_CALLS


def _runs_less(typed: Compiled, nvidia: Compiled) -> bool:
    """Whether clang's PTX has something that the interpreter cannot run, and NVRTC's does not."""
    return bool(
        typed.program().unsupported and not _failure(nvidia, "debug") and not nvidia.program().unsupported
    )


def _asks_which_compiler(kernel: Kernel) -> bool:
    """Whether its conditional code may differ between the two compilers."""
    lines = (line[0] for text in kernel.texts.values() for line in directives(text))
    return any(re.match(r"\s*#\s*(el)?if", line) and _COMPILERS_MACRO.search(line) for line in lines)


def _parameter_sizes(ptx: Ptx) -> list[int]:
    return [parameter.size for parameter in parse(ptx.text).functions[ptx.entry]().parameters]
