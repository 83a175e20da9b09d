"""CUDA source: listings, excerpts with marked lines, and diffs."""

import difflib
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from html import escape
from typing import TYPE_CHECKING, Any

import wrapcheck
from labkit.views.markup import AMBER, GREEN, RED, View, aside, pre, tint
from wrapcheck import LabkitError

if TYPE_CHECKING:
    from labkit.ops.op import Op

MAX_COLOURED_CHARS = 50_000  # Pygments takes seconds on more
MAX_LINE_CHARS = 400
NARROW_COLUMNS = 48  # a line this short fits any notebook
# A Pygments token type: JupyterLab's name for its colour, and one that reads on both light and dark.
_COLOURS = {
    "Token.Comment": ("comment", "#5c8a8a"),
    "Token.Keyword": ("keyword", "#2f9140"),
    "Token.Literal.String": ("string", "#d9534f"),
}


def show_source(
    what: "Op | str",
    version: str = "buggy",
    *,
    function: str | None = None,
    mark: Mapping[int | str, str] | None = None,
    **settings: Any,
) -> View:
    """A numbered listing of an op's `.cu` file, or of any CUDA text.

    `function` shows only the definition with that name, and the comment above it. `mark` writes labels
    under lines, each given by its number or by a piece of its text: `mark={"int n": "32 bits"}`.
    """
    source = what if isinstance(what, str) else what.source(version, **settings)
    lines = source.rstrip().split("\n")
    shown = _definition(source, function) if function else range(1, len(lines) + 1)
    marks = {}
    for key, label in (mark or {}).items():
        line = next((n for n in shown if (key in lines[n - 1] if isinstance(key, str) else key == n)), None)
        if line is None:
            raise LabkitError(f"mark: the listing has no line {key!r}")
        marks[line] = label
    return View(listing(source, shown, marks, AMBER).html, f"<listing of lines {shown[0]} to {shown[-1]}>")


def excerpt(source: str, marks: Mapping[int, str], context: int = 2, colour: str = RED) -> View:
    """The marked lines, with `context` lines either side."""
    last = max(source.rstrip().count("\n") + 1, *marks)
    near = {line + step for line in marks for step in range(-context, context + 1)}
    near |= {line + 1 for line in near if line + 2 in near}
    return listing(source, sorted(line for line in near if 1 <= line <= last), marks, colour)


def listing(source: str, shown: Iterable[int], marks: Mapping[int, str], colour: str) -> View:
    lines, coloured = source.split("\n"), _coloured(source)
    numbers = [line for line in shown if line <= len(lines)]
    width = len(str(max(numbers, default=0)))
    plain, rich = [], []
    for previous, line in zip([None, *numbers], numbers, strict=False):
        if previous and line != previous + 1:
            plain.append(f"  {'':{width}}  ...")
            rich.append(plain[-1] + "\n")
        code, html = lines[line - 1], coloured[line - 1]
        if len(code) > MAX_LINE_CHARS:
            code = code[:MAX_LINE_CHARS] + " ..."
            html = escape(code)
        gutter = f"{'>' if line in marks else ' '} {line:{width}}  "
        plain.append((gutter + code).rstrip())
        if line not in marks:
            rich.append(_line(f'<span style="opacity:0.55">{gutter}</span>{html}'))
            continue
        html = _line(f"<b>{escape(gutter)}</b>{html}")
        if marks[line]:
            plain.append(f"{' ' * len(gutter)}{code[: len(code) - len(code.lstrip())]}^ {marks[line]}")
            html += _line(f"<b>{escape(plain[-1])}</b>")
        rich.append(_band(colour, html))
    return View(pre("".join(rich)), "\n".join(plain))


def diff(what: "Op | str", old: str = "buggy", new: str = "fixed", **settings: Any) -> View:
    """What changed between two versions of an op, `diff(op, "buggy", "upstream")`, or between two texts,
    `diff(before, after)`."""
    if isinstance(what, str):
        files, title = {"": (what, old)}, ""
    else:
        files, title = what.diff_sources(old, new, **settings), f"{old} (-) to {new} (+)"
    parts = [
        (aside(escape(": ".join(filter(None, (file, title))))) if title else "") + _changes(before, after)
        for file, (before, after) in files.items()
        if before != after
    ]
    if not parts:
        same = f"{old} and {new} are the same source." if title else "The two texts are the same."
        return View(aside(escape(same)), same)
    return View("".join(parts), f"<diff of {title}>" if title else "<diff>")


def _changes(before: str, after: str) -> str:
    before, after = before.rstrip(), after.rstrip()
    old, new = _coloured(before), _coloured(after)
    matcher = difflib.SequenceMatcher(None, before.split("\n"), after.split("\n"), autojunk=False)
    hunks = []
    for group in matcher.get_grouped_opcodes(2):
        rows = []
        for change, a, a_end, b, b_end in group:
            if change == "equal":
                rows += [
                    _line(f'<span style="opacity:0.55">  {n + 1:3}  </span>{new[n]}') for n in range(b, b_end)
                ]
            else:
                rows += [_band(RED, _line(f"<b>- {n + 1:3}</b>  {old[n]}")) for n in range(a, a_end)]
                rows += [_band(GREEN, _line(f"<b>+ {n + 1:3}</b>  {new[n]}")) for n in range(b, b_end)]
        hunks.append("".join(rows))
    return pre("       ...\n".join(hunks))


def _line(html: str) -> str:
    """One line of a listing. A long one wraps, with a hanging indent, so that its end is never hidden."""
    if len(re.sub("<[^>]*>", "", html)) <= NARROW_COLUMNS:
        return html + "\n"
    style = "display:block;white-space:pre-wrap;word-break:normal;padding-left:12em;text-indent:-12em"
    return f'<span style="{style}">{html}\n</span>'


def _band(colour: str, lines: str) -> str:
    return f'<span style="display:block;{tint(colour)}">{lines}</span>'


def _definition(source: str, name: str) -> range:
    """The lines of the function `name`, with the comment above it.

    The name "plan" stands for all the host code.
    """
    found = [function for function in wrapcheck.functions(source) if function.name == name][:1]
    if name == "plan" and not found:
        found = [f for f in wrapcheck.functions(source) if not {"__global__", "__device__"} & set(f.head)]
    if not found:
        raise LabkitError(f"the source defines no function called {name!r}")
    lines, first = source.split("\n"), source.count("\n", 0, found[0].start)
    while first and lines[first - 1].lstrip().startswith("//"):
        first -= 1
    return range(first + 1, source.count("\n", 0, found[-1].stop) + 2)


@lru_cache(maxsize=16)
def _coloured(source: str) -> list[str]:
    """Each line as HTML."""
    if len(source) > MAX_COLOURED_CHARS or "\r" in source:
        return escape(source).split("\n")
    from pygments.lexers.c_like import CudaLexer

    lines = [""]
    for kind, token in CudaLexer(stripnl=False).get_tokens(source):
        colour = next((value for prefix, value in _COLOURS.items() if str(kind).startswith(prefix)), None)
        for index, piece in enumerate(escape(token, quote=False).split("\n")):
            if index:
                lines.append("")
            if colour and piece:
                style = f"color:{colour[1]};color:var(--jp-mirror-editor-{colour[0]}-color,{colour[1]})"
                piece = f'<span style="{style}">{piece}</span>'
            lines[-1] += piece
    return [*lines, ""]
