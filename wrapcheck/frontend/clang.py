"""Calls the clang in the `ziglang` wheel: it runs where NVRTC does not, and it tells signed from unsigned.

Its build gives the verdict. No GPU can run that PTX, which has three things of our own: the modifier `.nsw`
on signed arithmetic, the instruction `libm`, and a comment with facts from the syntax tree.
"""

import contextlib
import hashlib
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Container, Iterator, Mapping
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path

from wrapcheck import cache as store
from wrapcheck.frontend import folding, integers, literal, nodes, sides, syntax
from wrapcheck.frontend.compiled import Compiled, Ptx
from wrapcheck.frontend.names import find_entry
from wrapcheck.frontend.nvrtc import DEFAULT_ARCH, STAND_INS, target_name
from wrapcheck.frontend.source import INCLUDE, Kernel
from wrapcheck.ir.facts import SourceFacts
from wrapcheck.model.errors import CompileError, LabkitError, Unavailable

HEADERS = Path(__file__).with_name("clang_include")  # ours, in place of CUDA's
_TIME_LIMIT = 120  # seconds for one call
_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")  # that clang would obey
_ENTRY = "__entry_point"
_BOTH_STAGES = (
    *("--no-default-config", "--cuda-feature=+ptx88", "-O0", "-g"),
    *("-S", "-fno-verbose-asm", "-o", "-"),
)
_FRONT_END = (
    *("-x", "cuda", "--cuda-device-only", "--cuda-path=none", "-nocudainc", "-nocudalib", "-nostdinc"),
    *("-std=c++17", "-emit-llvm", "-fgpu-flush-denormals-to-zero", "-fuse-cuid=none"),
    *("-fdebug-compilation-dir=.", "-Wno-c++11-narrowing", "-Wno-register"),  # NVRTC only warns of these
    "-fstandalone-debug",  # or a struct whose constructor is not emitted has no members
    *("-fdiagnostics-format=msvc", "-fno-show-column", "-fno-color-diagnostics", "-ferror-limit=5"),
)
_LACKS_HEADER = (
    "NVRTC is not here, so clang compiled this, with the standard headers, cuda_fp16.h and cuda_bf16.h only. "
    "For other headers, use Binder, Colab, Linux or Windows, or check PTX made there with `nvcc -G -ptx`."
)


@lru_cache(maxsize=128)
def compiled(kernel: Kernel, arch: str | None = None) -> Compiled:
    number = target_name(arch or DEFAULT_ARCH).removeprefix("compute_")
    return Compiled(kernel, ("debug",), lambda _: _build(kernel, f"sm_{number}"))


def _build(kernel: Kernel, arch: str) -> Ptx:
    unit = sides.unit_of(kernel)
    parts = ["clang", own_hash(), host_target(), asdict(unit), arch]
    key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
    stored = store.fetch(key, fingerprint, lambda: "\n".join(compile_source(unit, arch)))
    symbol, _, text = stored.partition("\n")
    return Ptx(text, symbol or find_entry(kernel, text))


def version() -> str | None:
    """clang's release, or None if it is not installed."""
    try:
        release = re.search(r"clang version (\S+)", run(["--version"]).stdout)
    except Unavailable:
        return None
    return release[1] if release else None


def compile_source(kernel: Kernel, arch: str = "sm_75") -> tuple[str, str]:
    """The symbol of the kernel's name, if it has one, and the PTX."""
    ir = literal.rewrite(_front_end(kernel, arch).stdout)
    symbol = re.search(rf"^@{_ENTRY} = .* ptr @([\w$]+)", ir, re.MULTILINE)
    return symbol[1] if symbol else "", ptx_of(ir, kernel.file, arch) + _facts(kernel, arch).comment()


def ptx_of(ir: str, file: str, arch: str) -> str:
    ir = re.sub(r'(!DIFile\(.*directory: )"[^"]*"', r'\1""', ir)
    back = run(
        [*_BOTH_STAGES, "-w", "-x", "ir", "--target=nvptx64-nvidia-cuda", f"-march={arch}", "-"], text=ir
    )
    if back.returncode:
        raise CompileError(f"clang could not make PTX of {file}:\n{shortened(back.stderr)}")
    release = re.search(r'producer: "[^"]*clang version ([\d.]+)', ir)
    return f"// clang {release[1] if release else ''}\n{back.stdout}"


def _facts(kernel: Kernel, arch: str) -> SourceFacts:
    """The prelude is precompiled, which keeps its 27 MB of nodes out of the dump."""
    flags, files = [*_flags(kernel, arch), "-Wno-everything", "-Winteger-overflow"], _files(kernel)
    with written(files) as folder:
        run([*flags, "-Xclang", "-emit-pch", "-o", "prelude.pch", str(HEADERS / "prelude.h")], folder)
        words = ("-include-pch", "prelude.pch", "-fdump-record-layouts", "-ast-dump=json")
        dump = run([*flags, *(part for word in words for part in ("-Xclang", word)), "unit"], folder)
    return facts_in(dump, kernel, files)


def facts_in(
    dump: subprocess.CompletedProcess[str],
    kernel: Kernel,
    files: Mapping[str, str],
    symbols: Container[str] | None = None,
) -> SourceFacts:
    if dump.returncode:
        raise CompileError(f"clang could not read {kernel.file}:\n{shortened(dump.stderr)}")
    try:
        return syntax.facts_of(dump.stdout, dump.stderr, files, symbols)
    except RecursionError:
        raise CompileError(f"{kernel.file} is past the limit of nested loops and expressions") from None


def expanded(kernel: Kernel) -> str:
    """Its own files with their macros expanded, as far as that can be done with no other header.

    It is empty if they reach an `#error`.
    """
    files = own_files(kernel)

    def if_own(include: re.Match[str]) -> str:
        return include[0] if include[2] in files else ""

    with written({name: INCLUDE.sub(if_own, text) for name, text in files.items()}) as folder:
        macros = (f"-D{define}" for define in ("__CUDACC__", *kernel.defines))
        result = run(["--no-default-config", "-E", "-P", "-x", "c++", *macros, "source"], folder)
    return "" if result.returncode else result.stdout


def _flags(kernel: Kernel, arch: str) -> list[str]:
    flags = [*_BOTH_STAGES, *_FRONT_END, f"--target={host_target()}", f"--cuda-gpu-arch={arch}"]
    flags += [f"-ffile-prefix-map={HEADERS.parent}=<labkit", f"-I{HEADERS}", f"-I{STAND_INS}"]
    return flags + [f"-D{define}" for define in kernel.defines]


@contextlib.contextmanager
def written(files: Mapping[str, str]) -> Iterator[str]:
    """A temporary folder that holds these files."""
    with tempfile.TemporaryDirectory(prefix="labkit-") as folder:
        for name, text in files.items():
            Path(folder, name).write_bytes(text.encode(errors="replace"))
        yield folder


def _front_end(kernel: Kernel, arch: str) -> subprocess.CompletedProcess[str]:
    with written(_files(kernel)) as folder:
        front = run([*_flags(kernel, arch), "-w", "unit"], folder)
    if front.returncode:
        raise _explain(kernel, arch, front.stderr)
    return front


def _files(kernel: Kernel) -> dict[str, str]:
    unit = "#include <prelude.h>\nconstexpr int warpSize = 32;\n"  # here, so that it is in the syntax tree
    unit += _placed(f"<{integers.NAME}>", integers.header(kernel)) + '#include "source"\n'
    if kernel.name:  # taking its address instantiates a template, and keeps a static function
        unit += _placed(_ENTRY, f'extern "C" {{ __device__ auto {_ENTRY} = &{kernel.name}; }}')
    return {"unit": unit, **own_files(kernel)}


def own_files(kernel: Kernel) -> dict[str, str]:
    """What to write to disk. A header's name may be any path, so it gets a number, and `#line` names it.

    A header that is included by several paths is written once, so that `#pragma once` holds.
    """
    first = {text: (f"header-{k}", name) for k, (name, text) in reversed(list(enumerate(kernel.headers)))}
    numbered = {name: first[text][0] for name, text in kernel.headers}

    def include(match: re.Match[str]) -> str:
        return f'#include "{numbered[match[2]]}"' if match[2] in numbered else match[0]

    named = {
        "source": (kernel.file, kernel.source),
        **{file: (name, text) for text, (file, name) in first.items()},
    }
    return {file: _placed(name, INCLUDE.sub(include, text)) for file, (name, text) in named.items()}


def _placed(name: str, text: str) -> str:
    return f"#line 1 {json.dumps(name, ensure_ascii=False)}\n{text}\n\n"


def _explain(kernel: Kernel, arch: str, log: str) -> LabkitError:
    log = shortened(log)
    if "unsupported CUDA gpu architecture" in log:
        return LabkitError(f"clang has no target compute_{arch.removeprefix('sm_')}")
    if log.startswith(f"{_ENTRY}("):
        return LabkitError(f"{kernel.file} has no kernel named {kernel.name!r}:\n{log}")
    return CompileError(f"{log}\n\n{_LACKS_HEADER}" if "file not found" in log else log)


def shortened(log: str) -> str:
    """Without our own folders, and without clang's margin, whose line numbers a notebook cannot shift."""
    lines = (line for line in log.strip().splitlines() if not line.startswith("In file included from"))
    text = re.sub(r"^ *\d* \| ", "  ", "\n".join(list(lines)[:40]), flags=re.MULTILINE)
    return text.replace(f"{HEADERS}{os.sep}", "").replace(f"{STAND_INS}{os.sep}", "")


def host_target() -> str:
    """It only decides how wide `long` is, which must be as under this platform's NVRTC."""
    return "x86_64-windows-gnu" if sys.platform == "win32" else "x86_64-linux-gnu"


@cache
def own_hash() -> str:
    """Changes with whatever of ours shapes the PTX."""
    headers = (path for folder in (HEADERS, STAND_INS) for path in folder.rglob("*") if path.is_file())
    paths = [
        *headers,
        *map(Path, (__file__, *(str(m.__file__) for m in (folding, integers, literal, nodes, syntax)))),
    ]
    texts = sorted(path.read_text(encoding="utf-8") for path in paths)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def fingerprint() -> str:
    """Tells releases apart without starting one."""
    return f"clang-{program().stat().st_size}"


def program() -> Path:
    wheel = importlib.util.find_spec("ziglang")
    path = wheel and wheel.origin and Path(wheel.origin).with_name("zig.exe" if os.name == "nt" else "zig")
    if not path or not path.is_file():
        raise Unavailable("clang is not installed here: it comes with `python -m pip install ziglang`.")
    return path


def run(words: list[str], folder: str | None = None, text: str = "") -> subprocess.CompletedProcess[str]:
    command = [str(program()), "clang", *words]
    environment = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
    try:
        return subprocess.run(
            command,
            input=text,
            cwd=folder,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIME_LIMIT,
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"clang did not finish within {_TIME_LIMIT} seconds") from None
    except (OSError, ValueError) as error:
        raise Unavailable(f"clang cannot be started: {error}") from error
