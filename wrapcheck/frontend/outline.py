"""Finds the functions that a source defines, without compiling it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_TOKEN = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?\*/|(?P<directive>^[ \t]*\#(?:\\\n|/\*.*?\*/|[^\n])*)
    |(?P<code>R"(?P<tag>\w*)\(.*?\)(?P=tag)"|"(?:\\.|[^"\\\n])*"|\d[\w'.]*|'(?:\\.|[^'\\\n])*'|\w+|::|->|\S)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_ATTRIBUTES = {
    "__launch_bounds__",
    "__attribute__",
    "__declspec",
    "__align__",
    "alignas",
    "decltype",
    "__maxnreg__",
}
_CLOSERS = {"(": ")", "{": "}", "[": "]", "<": ">"}


@dataclass(frozen=True)
class Function:
    name: str
    start: int  # in the text, of its whole definition
    body: int  # where its opening brace is
    stop: int
    head: tuple[str, ...]  # its tokens up to the body
    parameters: tuple[tuple[str, ...], ...]  # the tokens of each
    member: bool  # it is defined inside a class
    namespaces: tuple[str, ...]


@lru_cache(maxsize=256)
def functions(text: str) -> tuple[Function, ...]:
    """Those at the top level, in a namespace or in a class. Macros are not expanded."""
    return tuple(_scope([match for match in _TOKEN.finditer(text) if match["code"]], False))


def directives(text: str) -> list[re.Match[str]]:
    """Each preprocessor line, with its continuations."""
    return [match for match in _TOKEN.finditer(text) if match["directive"]]


def _scope(tokens: list[re.Match[str]], member: bool, namespaces: tuple[str, ...] = ()) -> Iterator[Function]:
    words = [token[0] for token in tokens]
    start = at = 0
    while at < len(words):
        word, end = words[at], _past(words, at) if words[at] in ("(", "{", "[") else at + 1
        head = words[start:at]
        if word == "{":
            bare = _without_template(head)
            is_specialisation = bare[:1] in (["struct"], ["class"]) and bare[-1] == ">"
            if not is_specialisation and (opening := _parameter_list(bare)):
                inside = bare[opening + 1 : _past(bare, opening) - 1]
                place = tokens[start].start(), tokens[at].start(), tokens[end - 1].end()
                yield Function(
                    bare[opening - 1], *place, tuple(head), tuple(_split(inside)), member, namespaces
                )
            elif "namespace" in bare[:2] or (bare[:1] == ["extern"] and len(bare) == 2):
                names = (n for n in bare if n.isidentifier() and n not in ("inline", "namespace", "extern"))
                yield from _scope(tokens[at + 1 : end - 1], member, (*namespaces, *names))
            elif {"struct", "class"} & set(bare[:2]) and "=" not in bare:
                yield from _scope(tokens[at + 1 : end - 1], True, namespaces)
        if word in ("{", ";") or (word == ":" and head in (["public"], ["private"], ["protected"])):
            start = end
        at = end


def _past(words: list[str], at: int) -> int:
    """Just after the bracket that closes the one at `at`."""
    depth = round_ = 0
    for place in range(at, len(words)):
        if words[at] == "<" and (round_ := round_ + (words[place] == "(") - (words[place] == ")")):
            continue  # as in `<int N = (3 > 2)>`
        depth += (words[place] == words[at]) - (words[place] == _CLOSERS[words[at]])
        if depth == 0:
            return place + 1
    return len(words)


def _without_template(head: list[str]) -> list[str]:
    return head[_past(head, 1) :] if head[:2] == ["template", "<"] else head


def _parameter_list(head: list[str]) -> int | None:
    """Where it opens, if this is the head of a function: not of a class, a lambda or an initialiser."""
    at, found = 0, None
    while at < len(head) and head[at] != "->":
        if head[at] in ("=", ":") and "operator" not in head:
            return None
        if head[at] == "(" and at and head[at - 1] not in _ATTRIBUTES | {"noexcept", "throw"}:
            found = at
        at = _past(head, at) if head[at] == "(" else at + 1
    return found


def _split(words: list[str]) -> Iterator[tuple[str, ...]]:
    start = at = 0
    while at < len(words):
        if words[at] == ",":
            yield tuple(words[start:at])
            start = at + 1
        at = _past(words, at) if words[at] in _CLOSERS else at + 1
    if words[start:]:
        yield tuple(words[start:])


def blanked(text: str, start: int, stop: int, filler: str = "") -> str:
    """With `filler` in place of that stretch, and every other line where it was.

    The preprocessor's lines stay, as they may pair with others.
    """
    gone = text[start:stop]
    lines = [""] * (gone.count("\n") + 1)
    for line in directives(gone):
        if not re.match(r"\s*#\s*pragma", line[0]):
            at = gone.count("\n", 0, line.start())
            lines[at : at + line[0].count("\n") + 1] = line[0].split("\n")
    return text[:start] + filler + "\n".join(lines) + text[stop:]
