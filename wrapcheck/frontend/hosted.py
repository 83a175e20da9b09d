"""Compiles a whole file with clang, as nvcc would: once for the host, and once for the device.

Both sides get the C++ library and the stand-ins in hosted_include/. The host's side is compiled to PTX too,
since that is what the simulator runs. Every launcher is compiled here. A kernel is compiled here only if it
needs those headers: NVRTC cannot compile it then, so it has no optimized build.
"""

import contextlib
import hashlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

from wrapcheck import cache as store
from wrapcheck.frontend import clang, gaps, libraries, linking, literal, outline, sides
from wrapcheck.frontend.compiled import HOSTED, Compiled, Ptx
from wrapcheck.frontend.names import find_among, names_of
from wrapcheck.frontend.nvrtc import DEFAULT_ARCH, target_name
from wrapcheck.frontend.source import INCLUDE, Kernel, tokens
from wrapcheck.ir.facts import SourceFacts
from wrapcheck.model.errors import CannotSimulate, CompileError, LabkitError
from wrapcheck.model.host_call import TYPE_NUMBERS

HEADERS = Path(__file__).with_name("hosted_include")
_ENTRY = "<entry>"
_MAX_ROUNDS = 8  # of taking out bodies: the compiler may report an error only when an earlier one is gone
_FLAGS = (
    *("-cc1", "-triple", "nvptx64-nvidia-cuda", "-target-feature", "+ptx88", "-std=c++17", "-O0"),
    *("-fgnuc-version=4.2.1", "-nostdsysteminc", "-nobuiltininc", "-U__STDC_HOSTED__", "-D__STDC_HOSTED__=0"),
    # A source may throw, but nothing is ever caught. libc++ then reports its own errors with a call.
    *("-fcxx-exceptions", "-fexceptions", "-fignore-exceptions", "-U__cpp_exceptions", "-U__EXCEPTIONS"),
    *("-fno-rtti", "-fno-threadsafe-statics"),
    *("-fdiagnostics-format", "msvc", "-fno-show-column", "-ferror-limit", "0", "-Wno-everything"),
)
_DEBUG = (
    "-debug-info-kind=standalone",
    "-dwarf-version=2",
    "-fdebug-compilation-dir=.",
    "-discard-value-names",
)
_LONG = re.compile(r"(?<!long )\blong\b(?! long| double)|\b\d\w*(?<![lL])[lL][uU]?\b")
_HAS_INCLUDE = re.compile(r"""__has_include\s*\(\s*[<"]([^>"]+)[>"]\s*\)""")
_OPENING = """#undef __clang__
#undef assert
#ifdef NDEBUG
#define assert(claim) ((void)0)
#else
#define assert(claim) ((claim) ? (void)0 : __assertfail(#claim, __FILE__, __LINE__, "", 1))
#endif
#define try if (wrapcheck_cannot("a `try` block"), false) {} else try
constexpr int warpSize = 32;
"""


@dataclass(frozen=True)
class _Side:
    """One side of a file, compiled."""

    ir: str
    facts: SourceFacts
    gaps: list[gaps.Error]


def compiled(kernel: Kernel, arch: str | None = None) -> Compiled:
    number = target_name(arch or DEFAULT_ARCH).removeprefix("compute_")
    return Compiled(kernel, ("debug",), lambda _: _build(kernel, f"sm_{number}"))


def _build(kernel: Kernel, arch: str) -> Ptx:
    if sys.platform == "win32" and not kernel.framework:
        for file, text in kernel.texts.items():
            if _LONG.search(" ".join(word for word in tokens(text) if word[0] != '"')):
                raise CannotSimulate(
                    f"host code with the type `long` ({file}), whose 32 bits on Windows it lacks"
                )
    parts = ["hosted", _own_files(kernel.framework), asdict(kernel), arch]
    key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
    make = _launcher if kernel.host else _kernel
    symbol, _, text = store.fetch(key, clang.fingerprint, lambda: "\n".join(make(kernel, arch))).partition(
        "\n"
    )
    return Ptx(text, symbol)


def _launcher(kernel: Kernel, arch: str) -> tuple[str, str]:
    name = kernel.name or ""
    if not re.fullmatch(r"[\w:]+(<[\w\s:,*<>()-]*>)?", name):
        raise LabkitError(f"{name!r} is not the name of a function")
    chosen = f"wrapcheck::chosen(&{name})"
    ending = f"auto wrapcheck_named = {chosen}; auto wrapcheck_entry = wrapcheck::entry<{chosen}>({chosen});"
    side = _side(gaps.without_kernel_bodies(kernel), ending, arch)
    module = linking.Module(side.ir)
    named, entry = module.pointee("wrapcheck_named"), module.pointee("wrapcheck_entry")
    if named not in module.definitions:
        raise LabkitError(f"{kernel.file} only declares {name}: check the file that defines it")
    ir = linking.host_program(module, entry)
    for gap in gaps.gaps_in(ir, side.gaps):
        if not _may_be_ours(kernel, gap):
            raise CompileError(clang.shortened(gap.log))
    facts = side.facts if named == entry else replace(side.facts, launcher=module.declaration(named))
    return entry[1:], _ptx(kernel, linking.with_block_calls(literal.rewrite(ir)), arch, facts)


def _kernel(kernel: Kernel, arch: str) -> tuple[str, str]:
    """Naming a launcher or a template makes the compiler instantiate the kernel."""
    launcher, symbol = kernel.launched or ("", "")
    named, ending = "<" in (kernel.name or ""), ""
    if launcher:
        ending = f"auto wrapcheck_named = wrapcheck::chosen(&{launcher});"
    elif named:
        ending = f"__device__ auto wrapcheck_named = &{kernel.name};"
    side = _side(replace(kernel, name=launcher or kernel.name, launched=None), ending, arch)
    module = linking.Module(side.ir)
    if named and not launcher:
        symbol = module.pointee("wrapcheck_named")[1:]
    symbol = symbol or find_among(kernel, names_of(module.kernels()))
    if symbol not in module.kernels():
        raise CannotSimulate(f"a launch of `{kernel.name}`, which has no device code in {kernel.file}")
    ir = module.text(f"@{symbol}")
    for gap in gaps.gaps_in(ir, side.gaps):
        raise _explained(kernel, gap)
    return symbol, _ptx(kernel, literal.rewrite(ir), arch, side.facts)


def kernel_symbols(kernel: Kernel, arch: str | None) -> list[str]:
    """Those of a file's kernels, with the instances that its host code makes."""
    number = target_name(arch or DEFAULT_ARCH).removeprefix("compute_")
    return linking.Module(_side(replace(kernel, name=""), "", f"sm_{number}").ir).kernels()


def _ptx(kernel: Kernel, ir: str, arch: str, facts: SourceFacts) -> str:
    ptx = clang.ptx_of(ir, kernel.file, arch)
    if ".debug_info" not in ptx:  # LLVM drops all of it if a part is invalid
        raise CannotSimulate(f"{kernel.file}, for which clang kept no source lines")
    return f"{ptx}{HOSTED}{facts.comment()}"


@lru_cache(maxsize=4)
def _side(kernel: Kernel, ending: str, arch: str) -> _Side:
    found: list[gaps.Error] = []
    with _command(kernel, arch) as flags:
        for _ in range(_MAX_ROUNDS):
            files = _files(kernel, ending)
            with clang.written(files) as folder:
                front = clang.run([*flags, *_DEBUG, "-emit-llvm", "-o", "-", "unit"], folder)
                if not front.returncode:
                    dump = ["-Winteger-overflow", "-fdump-record-layouts", "-ast-dump=json", "unit"]
                    symbols = set(re.findall(r"^define [^@\n]*@([\w$]+)", front.stdout, re.MULTILINE))
                    facts = clang.facts_in(clang.run([*flags, *dump], folder), kernel, files, symbols)
                    return _Side(front.stdout, facts, found)
            errors = gaps.errors_in(front.stderr)
            if not errors:
                raise CompileError(f"clang could not compile {kernel.file}:\n{clang.shortened(front.stderr)}")
            shorter = gaps.without_bodies(kernel, errors, found)
            if shorter == kernel:
                break
            kernel = shorter
    raise _explained(kernel, errors[0])


def warnings(kernel: Kernel, *options: str) -> str:
    """What clang warns of in the main file under these options, a line for each."""
    with _command(replace(kernel, host=False), "sm_75") as flags, clang.written(_files(kernel, "")) as folder:
        log = clang.run([*flags, *options, "-fsyntax-only", "unit"], folder).stderr
    return "\n".join(re.findall(rf"(?m)^{re.escape(kernel.file)}\(\d+\): warning: .*", log))


@contextlib.contextmanager
def _command(kernel: Kernel, arch: str) -> Iterator[list[str]]:
    flags = _flags(kernel.framework, kernel.host, arch)
    with tempfile.TemporaryDirectory(prefix="labkit-") as spare:
        headers = _precompiled(kernel.framework, flags, Path(spare))
        defines = (f"-D{define}" for define in kernel.defines)
        yield [*flags, "-include-pch", os.fspath(headers), "-fno-validate-pch", *defines, "-x", "cuda"]


def _flags(framework: str | None, host: bool, arch: str) -> list[str]:
    library = clang.program().with_name("lib")
    flags = [*_FLAGS, "-aux-triple", "x86_64-linux-gnu", "-target-cpu", arch]
    flags += (
        ["-U__CUDA_ARCH__", "-ffp-contract=off"]
        if host
        else ["-fcuda-is-device", "-fdenormal-fp-math-f32=preserve-sign"]
    )
    for folder in (HEADERS, clang.HEADERS, library / "libcxx" / "include", library / "include"):
        flags += ["-isystem", str(folder)]
    flags += [f"-fdebug-prefix-map={HEADERS.parent}=<labkit", f"-fdebug-prefix-map={library}=<clang"]
    type_ = "long" if framework else "long long"  # as on Linux, or as for NVRTC: see integers.py
    for name in ("INT64", "INTPTR", "INTMAX"):
        flags += [f"-U__{name}_TYPE__", f"-D__{name}_TYPE__={type_}"]
        flags += [f"-U__U{name}_TYPE__", f"-D__U{name}_TYPE__=unsigned {type_}"]
    return flags


def _precompiled(framework: str | None, flags: list[str], spare: Path) -> Path:
    """Our headers, which are left out of the syntax tree in this way. `spare` serves if the cache cannot."""
    parts = [flags, _own_files(framework), clang.fingerprint()]
    key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
    if kept := store.intact_file(key):
        return kept
    made, header = spare / "headers.pch", HEADERS / f"{framework or 'program'}.h"
    result = clang.run(
        [*flags, "-x", "cuda", "-emit-pch", "-fno-pch-timestamp", "-o", os.fspath(made), os.fspath(header)]
    )
    if result.returncode:
        raise CompileError(f"clang could not read {header.name}:\n{clang.shortened(result.stderr)}")
    store.write_file(key, made.read_bytes())
    return made


def _files(kernel: Kernel, ending: str) -> dict[str, str]:
    own = dict(kernel.headers)

    def unless_stood_in(include: re.Match[str]) -> str:
        named = HEADERS / str(kernel.framework) / "named" / include[2]
        if include[2] in own or not libraries.has_stand_in(include[2]):
            return include[0]
        return f"#include <{named.relative_to(HEADERS).as_posix()}>" if named.is_file() else ""

    def if_there(test: re.Match[str]) -> str:
        return "1" if test[1] in own or libraries.has_stand_in(test[1]) else test[0]

    texts = {
        file: _HAS_INCLUDE.sub(if_there, INCLUDE.sub(unless_stood_in, text))
        for file, text in kernel.texts.items()
    }
    basics = "".join(f"#include <{name}>\n" for name in libraries.PADDLE_BASICS if name in own)
    texts[kernel.file] = f"{basics}#line 1\n{texts[kernel.file]}"
    unknown = "".join(
        f'#define {name}(...) (wrapcheck_cannot("a call to `{name}`"), cudaSuccess)\n'
        for name in _unknown_calls(kernel)
    )
    unit = f'{_OPENING}{_wanted_dtypes(kernel)}{unknown}#include "source"\n'
    unit += f'#line 1 "{_ENTRY}"\nextern "C" {{ {ending} }}\n'
    return {"unit": unit, **clang.own_files(kernel.with_texts(texts))}


def _wanted_dtypes(kernel: Kernel) -> str:
    """The macros that torch/dispatch.h asks for."""
    wanted = {"float32", *kernel.dtypes}
    bodies = {name: "__VA_ARGS__" if name in wanted else "" for name in TYPE_NUMBERS}
    return "".join(f"#define WRAPCHECK_IF_{name}(...) {body}\n" for name, body in bodies.items())


def _unknown_calls(kernel: Kernel) -> list[str]:
    """The functions of CUDA's runtime that it calls, and that runtime.h does not have.

    Each ends the run only where it is called, so the launches before it are still checked.
    """
    called = {name for text in kernel.texts.values() for name in re.findall(r"\b(cuda[A-Z]\w*)\s*\(", text)}
    known = {*tokens((HEADERS / "runtime.h").read_text(encoding="utf-8")), *sides.macros_of(kernel)}
    known |= {function.name for text in kernel.texts.values() for function in outline.functions(text)}
    return sorted(name for name in called - known if not name.endswith("_t"))


def _may_be_ours(kernel: Kernel, error: gaps.Error) -> bool:
    """Whether the cause may be something that our headers lack, and not a mistake in the source."""
    return bool(kernel.framework) or libraries.any_library_among(kernel.includes) or "'cuda" in error.message


def _explained(kernel: Kernel, error: gaps.Error) -> LabkitError:
    if error.places[0][0] == _ENTRY and not kernel.host:
        return LabkitError(f"{kernel.file} has no kernel named {kernel.name!r}: {error.message}")
    if error.places[0][0] == _ENTRY:
        names = ", ".join(dict.fromkeys(f.name for f in sides.host_functions(kernel)[kernel.file])) or "none"
        return LabkitError(
            f"{kernel.file} has no one function called {kernel.name!r} . Its host functions: "
            f"{names}. Name a template with its arguments, such as launch<float>. "
            f"The compiler says: {error.message}"
        )
    if "file not found" in error.message:
        advice = "If that header is part of your project, name its folder with `-I`."
        return CompileError(f"{clang.shortened(error.log)}\n\n{advice}")
    if _may_be_ours(kernel, error):
        return CannotSimulate(error.reason(kernel))
    return CompileError(clang.shortened(error.log))


@cache
def _own_files(framework: str | None) -> str:
    """Changes with whatever of ours shapes the PTX. The other frameworks' headers do not."""
    others = libraries.FRAMEWORKS.keys() - {framework} | ({"tensor"} if framework is None else set())
    headers = [
        path for path in HEADERS.rglob("*.h") if Path(path.relative_to(HEADERS).parts[0]).stem not in others
    ]
    modules = [Path(__file__), *(Path(str(module.__file__)) for module in (gaps, linking, outline))]
    texts = sorted(path.read_text(encoding="utf-8") for path in [*headers, *modules])
    return hashlib.sha256("".join([clang.own_hash(), *texts]).encode()).hexdigest()
