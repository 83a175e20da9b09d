"""What a compiler makes of a kernel."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import PurePath

from wrapcheck.frontend.source import MAX_SOURCE_BYTES, Embedded, Kernel
from wrapcheck.ir import Program, load
from wrapcheck.model.binding import Parameter
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import read_text
from wrapcheck.model.report import Build

HOSTED = "\n// compiled with the stand-ins for whole files\n"
_SOURCE_SUFFIXES = (".cu", ".cuh", ".h", ".hh", ".hpp", ".hxx", ".cc", ".cpp", ".inc", ".inl", ".py")


@dataclass(frozen=True)
class Ptx:
    text: str
    entry: str  # the kernel's symbol

    @cached_property
    def build(self) -> Build:
        return "debug" if re.search(r"\.target.*debug", self.text) else "optimized"

    @cached_property
    def arch(self) -> str:
        target = re.search(r"^\s*\.target\s+sm_(\w+)", self.text, re.MULTILINE)
        return f"compute_{target[1]}" if target else ""

    @property
    def compiler(self) -> str:
        """The release of NVIDIA's compiler that wrote it, such as "13.0"."""
        release = re.search(r"release (\d+\.\d+)", self.text[:1000])
        return release[1] if release else ""

    @property
    def clang(self) -> str:
        """The release of our clang, if that wrote it."""
        release = re.match(r"// clang ([\d.]+)\n", self.text)
        return release[1] if release else ""

    @cached_property
    def is_hosted(self) -> bool:
        """Whether it needed the C++ library or a framework's headers, which NVRTC lacks."""
        return HOSTED in self.text

    @property
    def triton(self) -> str:
        """The release of Triton, if we had it write this."""
        release = re.match(r"// Triton (\S+)\n", self.text)
        return release[1] if release else ""


@dataclass(frozen=True, kw_only=True)
class Jitted(Kernel):
    """A kernel that Triton has specialised for one call. Its source is Python."""

    key: str
    builds: tuple[Build, ...]
    make: Callable[[Build], Ptx] = field(compare=False)


class Compiled:
    """A kernel's builds. The first decides the verdict, and describes the parameters and the sources.

    `make` is called for a build when it is first needed: a search over sizes never needs the optimized one.
    """

    def __init__(self, kernel: Kernel, builds: tuple[Build, ...], make: Callable[[Build], Ptx]) -> None:
        self.kernel, self.builds, self._make = kernel, builds, cache(make)

    def ptx(self, build: Build | None = None) -> Ptx:
        return self._make(build or self.builds[0])

    def program(self, build: Build | None = None) -> Program:
        ptx = self.ptx(build)
        return load(ptx.text, ptx.entry, self.kernel.file, ptx.build == "debug", self.kernel.host)

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self.program().parameters

    @property
    def sources(self) -> dict[str, str]:
        """File name to text, the main file first. PTX from nvcc names its files, which may still be there."""
        own, named = self.kernel.texts, {}
        if isinstance(self.kernel, Embedded) and self.kernel.whole:
            own[self.kernel.file] = self.kernel.whole
        for file in dict.fromkeys(instruction.file for instruction in self.program().instructions):
            if file not in own and PurePath(file).suffix in _SOURCE_SUFFIXES:
                with contextlib.suppress(LabkitError):
                    named[file] = read_text(self.kernel.path_of(file), MAX_SOURCE_BYTES)
        return named | own if self.kernel.is_ptx else own | named
