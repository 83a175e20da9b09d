"""Parts a file's host code from its device code. Each side is compiled alone, with every line in its place.

Our compilers make only PTX. So the kernels are compiled without the host functions, and a launcher is
compiled as device code, against the small runtime in runtime.h.
"""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from wrapcheck.frontend.names import find_entry
from wrapcheck.frontend.outline import Function, directives, functions
from wrapcheck.frontend.source import Kernel, tokens
from wrapcheck.model.errors import CannotSimulate, CompileError, LabkitError

_RUNTIME = Path(__file__).with_name("runtime.h")
_ENTRY = "wrapcheck_entry"
# Headers that only host code can use. They are left out; runtime.h has what an error message needs of them.
_HOST_HEADER = re.compile(
    r"""\s*#\s*include\s*[<"](array|chrono|exception|fstream|functional|iomanip|iostream|map|memory|numeric|random
    |sstream|tuple|utility|stdexcept|string|unordered_map|vector|ctime|time\.h|sys/\w+\.h|unistd\.h|cuda\.h|cuda_runtime_api\.h
    |cublas\w*\.h|cudnn\.h|cufft\.h|curand\.h|cusolver\w*\.h|cusparse\.h|nccl\.h|thrust/[\w/]+\.h)[>"]""".replace(
        "\n    ", ""
    )
)
_THROW = re.compile(r'("(?:\\.|[^"\\\n])*")|\bthrow\b(?!\s*(?:;|\(\s*\)))')
_INSTANCE = re.compile(r"^[ \t]*template\s+[\w\s:*&]*?(\w+)\s*(?:<[^;(]*>)?\s*\([^;{]*;", re.MULTILINE)
# In NVRTC's words and in clang's.
_UNKNOWN_NAME = re.compile(
    r"""^(.*)\((\d+)(?:,\d+)?\): error: (?:identifier|use of undeclared identifier|unknown type name|no (?:member|template|type) named|namespace "\w+" has no member) ["'](\w+)["']""",  # noqa: E501
    re.MULTILINE,
)
_FIRST_ERROR = re.compile(r"^(.*)\((\d+)(?:,\d+)?\): error: (.*)", re.MULTILINE)


@lru_cache(maxsize=128)
def device_side(kernel: Kernel) -> Kernel:
    """The kernel's files without their host functions."""
    host = _host_functions(kernel)
    return _rewritten(kernel, lambda file, text: _blanked(text, host[file]))


def has_host_code(kernel: Kernel) -> bool:
    return device_side(kernel) != kernel


@lru_cache(maxsize=128)
def _host_side(kernel: Kernel) -> Kernel:
    """The files with only those host functions that `kernel.name` may call."""
    if not re.fullmatch(r"[\w:]+(<[\w\s:,*<>()-]*>)?", kernel.name or ""):
        raise LabkitError(f"{kernel.name!r} is not the name of a function")
    unused = _unused(kernel)
    side = _rewritten(kernel, lambda file, text: _as_device_code(_blanked(text, unused[file])))
    source = "\n".join(
        [
            '#line 1 "<runtime>"',
            _RUNTIME.read_text(encoding="utf-8"),
            *(f'#define {name}(...) wrapcheck_cannot("{name}")' for name in _other_runtime_calls(side)),
            f"#line 1 {json.dumps(kernel.file, ensure_ascii=False)}",
            side.source,
            '#line 1 "<entry>"',
            f"__device__ auto {_ENTRY} = &{kernel.name};\n",
        ]
    )
    return replace(side, source=source, name=None)


def unit_of(kernel: Kernel) -> Kernel:
    """What a compiler is given. It has a name only for a template: else it serves all the file's kernels."""
    if kernel.host:
        return _host_side(kernel)
    return device_side(kernel if "<" in (kernel.name or "") else replace(kernel, name=None))


def entry_of(kernel: Kernel, ptx: str) -> str:
    """Its symbol, in the PTX of its unit."""
    if not kernel.host:
        return find_entry(kernel, ptx)
    found = re.search(rf"\b{_ENTRY} = (?:generic\()?([\w$]+)", ptx)
    assert found
    return found[1]


def explained(kernel: Kernel, error: CompileError) -> LabkitError:
    """Why a side did not compile: a mistake in it, or something that a launcher needs and that we lack."""
    first = _FIRST_ERROR.search(str(error))
    if first and first[1].endswith("<entry>"):
        names = ", ".join(dict.fromkeys(f.name for f in _host_functions(kernel)[kernel.file])) or "none"
        return LabkitError(
            f"{kernel.file} has no one function called {kernel.name!r} ({first[3]}). Its host functions: "
            f"{names}. Name a template with its arguments, such as launch<float>."
        )
    unknown = _UNKNOWN_NAME.match(first[0]) if first else None
    if not kernel.host:
        if unknown and any(f.name == unknown[3] for found in _host_functions(kernel).values() for f in found):
            return CompileError(
                f"{error}\n\n`{unknown[3]}` is a host function. For a kernel, mark it `__device__`."
            )
        return error
    libraries = any(_HOST_HEADER.match(line[0]) for line in directives(kernel.source))
    if unknown and (libraries or unknown[3].startswith("cuda")):
        return CannotSimulate(f"`{unknown[3]}` (line {unknown[2]} of {unknown[1]})")
    if first and libraries and 'followed by "::"' in first[3]:
        line = kernel.texts.get(first[1], "").split("\n")[int(first[2]) - 1 :][:1]
        called = re.search(r"\w+(::\w+)+", "".join(line).replace("std::", ""))
        return CannotSimulate(f"`{called[0] if called else 'a library'}` (line {first[2]} of {first[1]})")
    if first and "exception" in first[3]:
        return CannotSimulate(f"a `try` block (line {first[2]} of {first[1]})")
    return error


def _rewritten(kernel: Kernel, rewrite: Callable[[str, str], str]) -> Kernel:
    own = dict(kernel.headers)
    texts = {}
    for file, text in kernel.texts.items():
        text = rewrite(file, text)
        for line in reversed(directives(text)):
            if (header := _HOST_HEADER.match(line[0])) and header[1] not in own:
                text = text[: line.start()] + text[line.start() + header.end() :]
        texts[file] = text
    return replace(kernel, source=texts[kernel.file], headers=tuple((name, texts[name]) for name in own))


def _blanked(text: str, gone: list[Function]) -> str:
    """The preprocessor's lines stay, as they may pair with others."""
    for function in sorted(gone, key=lambda function: -function.start):
        body = text[function.start : function.stop]
        lines = [""] * (body.count("\n") + 1)
        for line in directives(body):
            if not re.match(r"\s*#\s*pragma", line[0]):
                at = body.count("\n", 0, line.start())
                lines[at : at + line[0].count("\n") + 1] = line[0].split("\n")
        text = text[: function.start] + "\n".join(lines) + text[function.stop :]
    names = {function.name for function in gone}
    return _INSTANCE.sub(lambda line: "\n" * line[0].count("\n") if line[1] in names else line[0], text)


def _macros(kernel: Kernel) -> dict[str, set[str]]:
    """The tokens that each macro may stand for."""
    lines = [line[0] for text in kernel.texts.values() for line in directives(text)]
    found: dict[str, set[str]] = {}
    for words in map(tokens, [*lines, *(f"#define {define}" for define in kernel.defines)]):
        if words[1:2] == ["define"] and len(words) > 2:
            found.setdefault(words[2], set()).update(words[3:])
    return found


def _closure(words: Iterable[str], uses: dict[str, set[str]]) -> set[str]:
    found, stack = set(words), list(words)
    while stack:
        new = uses.get(stack.pop(), set()) - found
        found |= new
        stack += new
    return found


def _host_functions(kernel: Kernel) -> dict[str, list[Function]]:
    """By file. A member counts only if it launches, since its class may be the device's too."""
    macros = _macros(kernel)

    def on_host(function: Function, text: str) -> bool:
        head = _closure(function.head, macros)
        # A head such as `_CCCL_DEVICE void` or `KERNEL(name)` may hide either word in a library's macro.
        if head & {"__global__", "__device__"} or any(re.search("DEVICE|GLOBAL", word) for word in head):
            return False
        launches = "<<<" in text[function.start : function.stop]
        return launches or not (function.member or "constexpr" in head)

    return {file: [f for f in functions(text) if on_host(f, text)] for file, text in kernel.texts.items()}


def _unused(kernel: Kernel) -> dict[str, list[Function]]:
    """The host functions that the launcher cannot call, however indirectly."""
    host, uses = _host_functions(kernel), _macros(kernel)
    roots = tokens(kernel.name or "")
    for file, text in kernel.texts.items():
        for function in host[file]:
            uses.setdefault(function.name, set()).update(tokens(text[function.start : function.stop]))
        roots += [f.name for f in host[file] if "operator" in f.head or f.member]
        roots += [word for f in functions(text) if f.member for word in tokens(text[f.start : f.stop])]
    used = _closure(roots, uses)
    if "##" in "".join(kernel.texts.values()):  # a macro may build any name
        used |= uses.keys() - {"main"}
    return {file: [f for f in found if f.name not in used] for file, found in host.items()}


def _as_device_code(text: str) -> str:
    """Device code cannot throw. `throw e` becomes an assignment that ends the run."""
    text = re.sub(r"\b__CUDA_ARCH__\b", "WRAPCHECK_NOT_DEFINED", text)
    for function in functions(text):
        if "__host__" in function.head and "__device__" not in function.head:
            text = text[: function.start] + text[function.start :].replace("__host__", " " * 8, 1)
    return _THROW.sub(lambda match: match[1] or "wrapcheck_throw() =", text)


def _other_runtime_calls(side: Kernel) -> list[str]:
    """The functions of CUDA's runtime that it calls, and that runtime.h does not have."""
    code = " ".join(word for text in side.texts.values() for word in tokens(text))
    known = {*tokens(_RUNTIME.read_text(encoding="utf-8")), *_macros(side)}
    known |= {function.name for text in side.texts.values() for function in functions(text)}
    return sorted(
        {name for name in re.findall(r"\b(cuda[A-Z]\w*) \(", code) if name not in known and name[-2:] != "_t"}
    )
