"""Takes out the bodies of the functions that do not compile, so that the rest of a file still serves.

Our headers have only a part of each library. A body becomes a call that ends the run with the compiler's
message, so no verdict can rest on it. Declarations stay, and so every call picks the same overload.
"""

import json
import re
from dataclasses import dataclass
from functools import lru_cache

from wrapcheck.frontend.outline import Function, blanked, functions
from wrapcheck.frontend.source import Kernel

_ERROR = re.compile(r"^(.*)\((\d+)\): (?:fatal )?error: (.*)(?:\n(?!.*\(\d+\): (?:fatal )?error: ).*)*", re.M)
_CALLER = re.compile(r"^(.*)\((\d+)\): note: .*(?:requested|required|needed) here$", re.MULTILINE)
_MARK = re.compile(r"// gap (\d+)")
_MAX_MESSAGE = 160  # characters


@dataclass(frozen=True)
class Error:
    places: tuple[tuple[str, int], ...]  # its own, and then those of the templates' uses that led to it
    message: str
    log: str

    def reason(self, kernel: Kernel) -> str:
        """It completes "The simulator cannot run ..."."""
        file, line = next((place for place in self.places if place[0] in kernel.texts), self.places[0])
        why = self.message.partition("; did you mean")[0][:_MAX_MESSAGE]
        return f"line {line} of {file}, which does not compile with labkit's stand-in headers: {why}"


def errors_in(log: str) -> list[Error]:
    return [
        Error(
            tuple((file, int(line)) for file, line in [found.group(1, 2), *_CALLER.findall(found[0])]),
            found[3],
            found[0],
        )
        for found in _ERROR.finditer(log)
    ]


def without_kernel_bodies(kernel: Kernel) -> Kernel:
    """For the host's side, which needs only the declarations of kernels and device functions."""
    texts = kernel.texts
    for file, text in texts.items():
        for function in reversed(functions(text)):
            if _is_device_only(function) and _has_plain_body(function):
                text = blanked(text, function.body, function.stop, "{}")
        texts[file] = text
    return kernel.with_texts(texts)


def without_bodies(kernel: Kernel, errors: list[Error], gaps: list[Error]) -> Kernel:
    """Without the bodies that have these errors. The first error of each is added to `gaps`."""
    texts = kernel.texts
    chosen: dict[tuple[str, Function], Error] = {}
    for error in errors:
        found = ((file, f) for file, line in error.places if file in texts for f in _at(texts[file], line))
        if first := next(found, None):
            chosen.setdefault(first, error)
    for (file, function), error in sorted(chosen.items(), key=lambda entry: -entry[0][1].start):
        text = texts[file]
        if kernel.host and _is_device_only(function) and "__global__" not in function.head:
            texts[file] = blanked(text, function.start, function.stop)  # host code cannot call it
        elif _has_plain_body(function) and not _MARK.search(text, function.body, function.stop):
            reason = json.dumps(error.reason(kernel), ensure_ascii=False)
            filler = f'{{ asm volatile("// gap {len(gaps)}"); wrapcheck_cannot({reason}); }}'
            texts[file] = blanked(text, function.body, function.stop, filler)
            gaps.append(error)
    return kernel.with_texts(texts)


def gaps_in(ir: str, gaps: list[Error]) -> list[Error]:
    """Those of `gaps` that are in this code."""
    return [gaps[int(number)] for number in _MARK.findall(ir)]


def _at(text: str, line: int) -> list[Function]:
    return [function for function, first, last in _lines(text) if first <= line <= last]


@lru_cache(maxsize=256)
def _lines(text: str) -> list[tuple[Function, int, int]]:
    """Each function, with its first line and its last."""
    return [(f, text.count("\n", 0, f.start) + 1, text.count("\n", 0, f.stop) + 1) for f in functions(text)]


def _is_device_only(function: Function) -> bool:
    return bool({"__global__", "__device__"} & set(function.head)) and "__host__" not in function.head


def _has_plain_body(function: Function) -> bool:
    """Whether no type and no constant can depend on its body."""
    return not {"constexpr", "auto"} & set(function.head) or (
        "->" in function.head and "constexpr" not in function.head
    )
