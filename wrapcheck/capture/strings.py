"""Finds where in a Python file a kernel's CUDA source is written, so that findings have that file's lines."""

import ast
import difflib
import linecache
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from wrapcheck.capture.recorder import users_frames
from wrapcheck.frontend.source import Embedded, Kernel, shown_name
from wrapcheck.model.files import tidy

_FRAMES = 6  # of the user's, from the launch outwards
_QUOTES = re.compile(r"""^[rRfFuU]{0,2}("{3}|'{3}|["'])|(\\n)?("{3}|'{3}|["'])$""")


def placed(kernel: Kernel, raw: Any) -> Kernel:
    """The kernel as it is, if its text is not found."""
    if not isinstance(kernel, Embedded):
        return kernel
    frames = [frame for frame, _ in zip(users_frames(), range(_FRAMES), strict=False)]
    near = tuple(dict.fromkeys(frame.f_code.co_filename for frame in frames))
    return _placed(kernel, near, tuple(hash("".join(linecache.getlines(path))) for path in near), raw)


@lru_cache(maxsize=128)
def _placed(kernel: Embedded, near: tuple[str, ...], _: object, raw: Any) -> Kernel:
    lines = kernel.source.split("\n")
    paths = list(dict.fromkeys([*near, *_holders(raw)]))
    for other in (other for path in paths for other in sorted(Path(path).parent.glob("*.cu"))):
        small = other.is_file() and other.stat().st_size < 2 * len(kernel.source)
        if small and tidy(other.read_text("utf-8", "replace")) == kernel.source:
            return replace(kernel, file=other.name)
    found = {path: _match(lines, "".join(linecache.getlines(path))) for path in paths}
    path = max(found, key=lambda path: len(found[path]), default="")
    if not path or 2 * len(found[path]) < sum(bool(line.strip()) for line in lines):
        return kernel
    first = min(found[path])
    shift, text = None, list[str]()
    for k, line in enumerate(lines):  # a line that was filled in follows on from its neighbour
        wanted = (
            found[path][k] - k if k in found[path] else found[path][first] - first if shift is None else shift
        )
        if wanted != shift and not (text and text[-1].endswith("\\")):
            text.append(f"#line {max(k + (shift := wanted), 1)}")
        text.append(line)
    return replace(
        kernel, source="\n".join(text), file=shown_name(path), whole="".join(linecache.getlines(path))
    )


def _holders(raw: Any) -> Iterator[str]:
    """The files of the modules that have the kernel or its text in a variable."""
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if any(value is raw or value is raw.code for value in list(names.values())) and names.get("__file__"):
            yield names["__file__"]


def _match(lines: list[str], text: str) -> dict[int, int]:
    """For each line of the kernel that is found, its line in `text`. The best string has the first pick."""
    own, matches = [_unquoted(line) for line in lines], []
    for first, theirs in _strings(text):
        blocks = difflib.SequenceMatcher(None, own, theirs, autojunk=False).get_matching_blocks()
        pairs = {a + k: first + b + k for a, b, size in blocks for k in range(size) if own[a + k]}
        matches.append((len(pairs), -len(theirs), pairs))
    found: dict[int, int] = {}
    for *_, pairs in sorted(matches, key=lambda match: match[:2], reverse=True):
        if not found or not (min(found) <= min(pairs, default=0) <= max(found)):
            found = pairs | found
    return found


@lru_cache(maxsize=16)
def _strings(text: str) -> list[tuple[int, list[str]]]:
    """The first line and the lines of each string, as they stand in the file."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError:  # a notebook's cell, say
        return []
    parts = {
        id(part)
        for node in nodes
        if isinstance(node, ast.JoinedStr)
        for part in ast.walk(node)
        if part is not node
    }
    found, every = [], [line.encode() for line in text.split("\n")]
    for node in nodes:
        is_text = isinstance(node, ast.JoinedStr) or (
            isinstance(node, ast.Constant) and isinstance(node.value, str)
        )
        if is_text and isinstance(node, ast.expr) and id(node) not in parts:
            rows = every[node.lineno - 1 : node.end_lineno]
            rows[-1] = rows[-1][: node.end_col_offset]
            rows[0] = rows[0][node.col_offset :]
            found.append((node.lineno, [_unquoted(row.decode()) for row in rows]))
    return found


def _unquoted(line: str) -> str:
    return _QUOTES.sub("", line.strip()).replace("{{", "{").replace("}}", "}").replace('\\"', '"').strip()
