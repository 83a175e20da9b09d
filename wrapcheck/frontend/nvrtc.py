"""Calls NVRTC, which needs no GPU and no driver."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from wrapcheck import cache as store
from wrapcheck.frontend import integers, sides
from wrapcheck.frontend.compiled import Compiled, Ptx
from wrapcheck.frontend.names import find_entry
from wrapcheck.frontend.source import Embedded, Kernel
from wrapcheck.ir.facts import Folded, SourceFacts
from wrapcheck.ir.parse import file_name
from wrapcheck.model.errors import CompileError, LabkitError, Unavailable
from wrapcheck.model.report import BUILDS, Build

DEFAULT_ARCH = "compute_75"
DEBUG_MACRO = "__CUDACC_DEBUG__"  # -G sets it, but both builds must be of the same source
PRE_INCLUDE = f"--pre-include={integers.NAME}"
STAND_INS = Path(__file__).with_name("include")  # the standard headers that NVRTC lacks
_MAKE_PTX = (
    "NVRTC has only CUDA's own headers. For your project's, add `-I FOLDER`. If a kernel's file needs the "
    "host's headers, or has host code outside its functions, let nvcc compile it: add "
    '`-p compile_commands.json` or `--nvcc "FLAGS"`. A launcher cannot be checked in that way. Or make PTX '
    "with your usual flags and check that:\n    nvcc -G -ptx {file} -o {stem}.ptx"
)
_OUT_OF_RANGE = re.compile(r"^(.*)\((\d+)\): warning #61-D", re.MULTILINE)
_NEEDS_NVCC = re.compile(r"(cannot|could not) open source file|host functions?|host variables?|__host__")


def compiled(kernel: Kernel, arch: str | None) -> Compiled:
    return Compiled(kernel, BUILDS, partial(_build, kernel, target_name(arch or DEFAULT_ARCH)))


def options(kernel: Kernel, build: Build) -> list[str]:
    """The flags for one build, apart from the target and the include folders. CuPy sets -ftz too."""
    lines = ["-G" if build == "debug" else "-lineinfo"]
    if any(DEBUG_MACRO in text for text in kernel.texts.values()):
        lines.append(f"-U{DEBUG_MACRO}")
    # What is left of the host code, such as its declarations, must pass for device code.
    host = ["-default-device"] if sides.has_host_code(kernel) else []
    own = kernel.flags if isinstance(kernel, Embedded) else ()
    standard = ["--std=c++17"] if not any("-std=" in flag for flag in own) else []
    return [*standard, "-ftz=true", *lines, *host, *own, *(f"-D{define}" for define in kernel.defines)]


def _build(kernel: Kernel, arch: str, build: Build) -> Ptx:
    unit = sides.unit_of(kernel)
    flags = [*options(kernel, build), f"--gpu-architecture={arch}"]
    key = hashlib.sha256(json.dumps([asdict(unit), flags]).encode()).hexdigest()[:32]
    stored = store.fetch(key, fingerprint, lambda: "\n".join(compile_source(unit, flags)))
    symbol, _, text = stored.partition("\n")
    return Ptx(text, symbol or find_entry(kernel, text))


def target_name(arch: str) -> str:
    number = re.fullmatch(r"(?:compute_|sm_)?(\d+)\.?(\d[af]?)", arch)
    if not number:
        raise LabkitError(f"unknown target {arch!r}: write it as compute_75, sm_90 or 100")
    return f"compute_{number[1]}{number[2]}"


def version() -> str | None:
    """NVRTC's release, or None if it is not installed."""
    try:
        _, major, minor = _library().nvrtcVersion()
    except Unavailable:
        return None
    return f"{major}.{minor}"


def targets() -> list[int]:
    """The number of each target that NVRTC has: none if it is not installed."""
    return list(_library().nvrtcGetSupportedArchs()[1]) if version() else []


@cache
def fingerprint() -> str:
    """Changes with whatever, beyond a kernel's own text and flags, shapes its PTX."""
    _library()
    stand_ins = b"".join(path.read_bytes() for path in sorted(STAND_INS.iterdir()))
    stand_ins += Path(integers.__file__).read_bytes() + SourceFacts().comment().encode()
    return f"{version()}-{hashlib.sha256(stand_ins).hexdigest()[:8]}"


@cache
def include_dirs() -> tuple[Path, ...]:
    """CUDA's headers, from NVIDIA's wheels or else a toolkit, and then our stand-ins."""
    _, major, _ = _library().nvrtcVersion()
    wheels = [f"cu{major}"] + (["cuda_runtime", "cuda_cccl", "cuda_nvcc"] if major < 13 else [])
    folders = [Path(root, "nvidia", wheel, "include") for root in sys.path for wheel in wheels]
    toolkit = os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    folders.append(Path(toolkit, "include"))
    found = [path for folder in folders for path in (folder, folder / "cccl") if path.is_dir()]
    return (STAND_INS, *dict.fromkeys(found))


def compile_source(kernel: Kernel, flags: list[str]) -> tuple[str, str]:
    """The symbol of the kernel's name, if it has one, and the PTX."""
    nvrtc, expression = _library(), kernel.name
    headers = {integers.NAME: integers.header(kernel), **dict(kernel.headers)}
    names, texts = [name.encode() for name in headers], [text.encode() for text in headers.values()]
    source = kernel.source.encode(errors="replace")
    _, program = nvrtc.nvrtcCreateProgram(source, kernel.file.encode(), len(names), texts, names)
    try:
        if expression:
            nvrtc.nvrtcAddNameExpression(program, expression.encode())
        words = [*flags, PRE_INCLUDE, *(f"-I{folder}" for folder in include_dirs())]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(words), [word.encode() for word in words])
        log = _fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        if status:
            raise _explain(kernel, flags, log)
        text = _fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        symbol = nvrtc.nvrtcGetLoweredName(program, expression.encode())[1].decode() if expression else ""
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return symbol, _without_paths(text, kernel) + warned_of(
        log, lambda file: file if file in kernel.texts else ""
    ).comment()


def warned_of(log: str, named: Callable[[str], str]) -> SourceFacts:
    """The signed overflows among constants in a log of NVRTC or nvcc. `named` gives "" for a library."""
    places = dict.fromkeys((named(file), int(line)) for file, line in _OUT_OF_RANGE.findall(log))
    return SourceFacts([Folded(file, line, (file, line)) for file, line in places if file])


@cache
def _library() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except Exception as error:  # ImportError, or whatever the loader raises for a missing library
        raise Unavailable(
            "Compiling new CUDA source needs NVRTC, which NVIDIA makes for Linux and Windows and which is "
            "not installed here. The lessons' own kernels still run. For your own source, use Binder, "
            "Colab or a Linux or Windows machine, or check a .ptx file made there with `nvcc -G -ptx`."
        ) from error
    return nvrtc


def _fetch(program: Any, size: Any, read: Any) -> str:
    buffer = bytearray(size(program)[1])  # not bytes: a one-byte string is shared by the whole interpreter
    read(program, buffer)
    return buffer.rstrip(b"\0").decode(errors="replace")


def _explain(kernel: Kernel, flags: list[str], log: str) -> LabkitError:
    log = "\n".join(log.strip().splitlines()[:40])
    if "--gpu-architecture" in log:
        known = ", ".join(f"compute_{number}" for number in targets())
        return LabkitError(f"NVRTC {version()} has no target {flags[-1].partition('=')[2]}; it has {known}")
    if "__nv_name_map" in log and f"{kernel.file}(" not in log:
        return LabkitError(f"{kernel.file} has no kernel named {kernel.name!r}:\n{log}")
    if kernel.defines and "__nv_nvrtc_builtin_header.h(" in log:
        first = log.splitlines()[0]
        return CompileError(f"{first}\n\nA -D macro clashes with NVRTC's own header, as T does: rename it.")
    if _NEEDS_NVCC.search(log):
        log += "\n\n" + _MAKE_PTX.format(file=kernel.file, stem=Path(kernel.file).stem)
    return CompileError(log)


def _without_paths(text: str, kernel: Kernel) -> str:
    """Removes this machine's folders: in file names, and as the decimal bytes of DWARF's working folder."""

    def short(match: re.Match[str]) -> str:
        path = file_name(match[2]).replace("\\", "/")
        own = [name for name in kernel.texts if f"/{path}".endswith(f"/{name}")]
        is_system = any(path.startswith(folder.as_posix()) for folder in include_dirs())
        name = max(own, key=len) if own and not is_system else f"<{path.rpartition('/')[2]}>"
        return f'{match[1]}"{name}"'

    text = re.sub(r'^(\s*\.file\s+\d+\s+)"(.*)".*$', short, text, flags=re.MULTILINE)
    here = os.fsencode(os.getcwd())
    if len(here) == 1:
        return text
    spelled = r"\.b8 " + r"(?:,|\s+\.b8 )".join(map(str, here)) + r"(?=(?:,|\s+\.b8 )0\b)"
    return re.sub(spelled, ".b8 " + ",".join(["46"] * len(here)), text, count=1)  # offsets must not move
