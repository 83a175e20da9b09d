"""Every slip of one edit in a CUDA source: in a type, a cast, a bound or a name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_WIDE = r"(?:std::)?(?:u?int64_t|size_t|ptrdiff_t)|(?:unsigned )?long long"
_INTEGER = rf"{_WIDE}|unsigned|int|Index"
_OPERAND = r"[\w.]+(?:\[[^\]]*\])?|\([^()]*\)"
_FACTORS = rf"(?: \* (?:{_OPERAND}))*"
_NOT_CODE = re.compile(r'//.*|"[^"\n]*"|#include.*')
_FUNCTION = re.compile(r"^[^\s#}].*?^}|^[^\s#}][^\n]*}$", re.MULTILINE | re.DOTALL)
_DECLARED = re.compile(rf"\b(?:{_INTEGER}|auto),? (\w+)")
_BOUNDS = {" < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", "INT_MAX": "UINT_MAX"}
Edit = tuple[int, int, str]  # the text between two places, and what replaces it


class Mutant(NamedTuple):
    label: str  # the number and the text of the line that differs
    source: str


def mutants(source: str) -> list[Mutant]:
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), source)
    found = {}
    for start, stop, new in sorted([*_types(code), *_casts(code), *_bounds(code), *_names(code)]):
        text, line = source[:start] + new + source[stop:], source.count("\n", 0, start)
        found[text] = Mutant(f"{line + 1}: {text.splitlines()[line].split('//')[0].strip()}", text)
    return list(found.values())


def _types(code: str) -> Iterator[Edit]:
    for match in re.finditer(rf"\b(?:{_WIDE}|(?<!class )Index)\b", code):
        yield from ((*match.span(), type_) for type_ in ("int", "unsigned", "float"))
    yield from ((*match.span(), "float") for match in re.finditer(r"\bdouble\b", code))


def _casts(code: str) -> Iterator[Edit]:
    """Each is dropped, or moved past its product."""
    types = f"{_WIDE}|double|Math"
    for pattern in (rf"\(({types})\)({_OPERAND})({_FACTORS})", rf"\b({types})(\([^()]*\))({_FACTORS})"):
        for match in re.finditer(pattern, code):
            type_, operand, factors = match.groups()
            yield *match.span(), operand + factors
            if factors:
                yield *match.span(), f"({type_})({operand}{factors})"
    yield from ((*match.span(), "") for match in re.finditer(r"(?<=\d)U?LL\b", code))


def _bounds(code: str) -> Iterator[Edit]:
    yield from ((*match.span(), _BOUNDS[match[0]]) for match in re.finditer("|".join(_BOUNDS), code))


def _names(code: str) -> Iterator[Edit]:
    """Each use of an integer becomes one of the integer declared before it; of the first, the second."""
    for function in _FUNCTION.finditer(code):
        declared = {match.start(1): match[1] for match in _DECLARED.finditer(code, *function.span())}
        names = list(dict.fromkeys(declared.values()))
        swaps = dict(zip(names, names[1:2] + names, strict=False)) if len(names) > 1 else {}
        for use in re.compile(r"(?<![\w.])\w+").finditer(code, *function.span()):
            if use[0] in swaps and use.start() not in declared:
                yield *use.span(), swaps[use[0]]
