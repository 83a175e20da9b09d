"""Takes the host code out of a file, since NVRTC compiles only device code. Every line keeps its place."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from wrapcheck.frontend.libraries import HOST_ONLY
from wrapcheck.frontend.outline import Function, blanked, directives, functions
from wrapcheck.frontend.source import INCLUDE, Kernel, tokens
from wrapcheck.model.errors import CompileError

_INSTANCE = re.compile(r"^[ \t]*template\s+[\w\s:*&]*?(\w+)\s*(?:<[^;(]*>)?\s*\([^;{]*;", re.MULTILINE)
# In NVRTC's words and in clang's.
_UNKNOWN_NAME = re.compile(r"""error: (?:identifier|use of undeclared identifier) ["'](\w+)["']""")


@lru_cache(maxsize=128)
def device_side(kernel: Kernel) -> Kernel:
    """The kernel's files without their host functions, and without the headers that only those need."""
    host, own = host_functions(kernel), dict(kernel.headers)
    texts = {}
    for file, text in kernel.texts.items():
        text = _without(text, host[file])
        for line in reversed(directives(text)):
            header = INCLUDE.match(line[0])
            if header and header[2] not in own and HOST_ONLY.fullmatch(header[2]):
                text = text[: line.start()] + text[line.start() + header.end() :]
        texts[file] = text
    return kernel.with_texts(texts)


def has_host_code(kernel: Kernel) -> bool:
    return device_side(kernel) != kernel


def unit_of(kernel: Kernel) -> Kernel:
    """What a compiler is given. It has a name only for a template: else it serves all the file's kernels."""
    name = kernel.name if "<" in (kernel.name or "") else None
    return device_side(replace(kernel, name=name, launched=None))


def explained(kernel: Kernel, error: CompileError) -> CompileError:
    """With advice, if a kernel has called a function that was taken out."""
    unknown = _UNKNOWN_NAME.search(str(error))
    if unknown and any(f.name == unknown[1] for found in host_functions(kernel).values() for f in found):
        advice = f"`{unknown[1]}` is a host function. For a kernel, mark it `__device__`."
        return CompileError(f"{error}\n\n{advice}")
    return error


def _without(text: str, gone: list[Function]) -> str:
    for function in sorted(gone, key=lambda function: -function.start):
        text = blanked(text, function.start, function.stop)
    names = {function.name for function in gone}
    return _INSTANCE.sub(lambda line: "\n" * line[0].count("\n") if line[1] in names else line[0], text)


def macros_of(kernel: Kernel) -> dict[str, set[str]]:
    """The tokens that each macro may stand for."""
    lines = [line[0] for text in kernel.texts.values() for line in directives(text)]
    found: dict[str, set[str]] = {}
    for words in map(tokens, [*lines, *(f"#define {define}" for define in kernel.defines)]):
        if words[1:2] == ["define"] and len(words) > 2:
            found.setdefault(words[2], set()).update(words[3:])
    return found


def closure(words: Iterable[str], uses: dict[str, set[str]]) -> set[str]:
    """These words, and all that they use, however indirectly."""
    found = set(words)
    stack = list(found)
    while stack:
        new = uses.get(stack.pop(), set()) - found
        found |= new
        stack += new
    return found


def host_functions(kernel: Kernel) -> dict[str, list[Function]]:
    """By file. A member counts only if it launches, since its class may be the device's too."""
    macros = macros_of(kernel)

    def on_host(function: Function, text: str) -> bool:
        head = closure(function.head, macros)
        # A head such as `_CCCL_DEVICE void` or `KERNEL(name)` may hide either word in a library's macro.
        if head & {"__global__", "__device__"} or any(re.search("DEVICE|GLOBAL", word) for word in head):
            return False
        launches = "<<<" in text[function.start : function.stop]
        return launches or not (function.member or "constexpr" in head)

    return {file: [f for f in functions(text) if on_host(f, text)] for file, text in kernel.texts.items()}
