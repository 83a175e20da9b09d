"""Reads the numbers that people type, such as `2^31+1`, and shapes and formulas made of them."""

import ast
import importlib
import math
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import partial
from types import FunctionType
from typing import Any, cast

from wrapcheck.model.errors import LabkitError

MAX_EXPRESSION_CHARS = 200
MAX_EXPRESSION_BITS = 128


class Varying(ABC):
    """A number that depends on sizes which stand for every value in a range. The prover makes them.

    It has the arithmetic and the comparisons of a Fraction. Whatever needs its one value raises TypeError.
    """

    @property
    @abstractmethod
    def term(self) -> Any:
        """The prover's own form of it, if it is whole."""

    @abstractmethod
    def whole(self, what: str) -> Any:
        """Raises LabkitError at the sizes where it is a fraction."""


def evaluate(text: str, names: Mapping[str, int] | None = None) -> int | float:
    """The value of an arithmetic expression. `^` is a power, and whole results are exact integers."""
    number: int | float = _number(_walk(text, names or {}))
    return number


def formula(text: str, names: Mapping[str, int]) -> Any:
    """A number; or, if the expression uses `i`, a vectorised function of that flat index."""
    number = evaluate(text, {"i": 104729, **names})  # any index that is unlikely to divide by zero
    return (
        _walk(text, {"i": lambda i: i, **names}) if "i" not in names and re.search(r"\bi\b", text) else number
    )


def _walk(text: str, names: Mapping[str, Any]) -> Any:
    """A Fraction, or a function of the index if a name that it uses is one."""
    from simpleeval import InvalidExpression, NameNotDefined, SimpleEval

    if len(text) > MAX_EXPRESSION_CHARS:
        raise LabkitError(f"an expression may have at most {MAX_EXPRESSION_CHARS} characters")
    source = text.strip().replace("^", "**")
    operators, functions = (
        {key: partial(_apply, *ways) for key, ways in table.items()} for table in (_OPERATORS, _FUNCTIONS)
    )
    reader = SimpleEval(operators=operators, functions=functions, names=dict(names))
    # Read decimals from their text: as a float, 9.007199254740993e15 would lose its last digit.
    reader.nodes[ast.Constant] = lambda node: _constant(node, source)
    if any(map(callable, names.values())):  # a function is always true, so it cannot be chosen by
        reader.nodes |= dict.fromkeys((ast.IfExp, ast.BoolOp), _refuse_formula)
    try:
        value = reader.eval(source, ast.parse(source, mode="eval").body)
        return value if isinstance(value, FunctionType) else _exact(value)
    except _NoFormula:
        raise LabkitError(
            f"{text!r}: a formula of i takes 64-bit numbers, + - * / // %, min, max and cdiv"
        ) from None
    except NameNotDefined as error:
        known = f"; the sizes are {', '.join(names)}" if names else ""
        raise LabkitError(f"{text!r} is not a number: {error.name!r} is not defined{known}") from None
    except ZeroDivisionError:
        raise LabkitError(f"{text!r} divides by zero") from None
    except OverflowError:
        raise LabkitError(f"{text!r} is too large: the limit is 2^{MAX_EXPRESSION_BITS}") from None
    except (InvalidExpression, SyntaxError, TypeError, ValueError, KeyError):
        raise LabkitError(
            f"{text!r} is not a number or an expression such as 2**31, 2^31+1, 2.2e9 or cdiv(n, 256)"
        ) from None


def _exact(value: Any) -> Any:
    return value if isinstance(value, Varying) else Fraction(value)


def _number(value: Any) -> Any:
    if isinstance(value, Varying):
        return value
    return int(value) if value.denominator == 1 else float(value)


class _NoFormula(Exception):
    pass


def _refuse_formula(node: ast.AST) -> None:
    raise _NoFormula


def _apply(exactly: Callable[..., Any], on_arrays: Callable[..., Any] | None, *operands: Any) -> Any:
    if not any(map(callable, operands)):
        return exactly(*operands)
    parts: list[Any] = [part if callable(part) else _number(_exact(part)) for part in operands]
    if (
        on_arrays is None
        or len(parts) > 2
        or any(isinstance(part, int | float) and abs(part) >= 2**63 for part in parts)
    ):
        raise _NoFormula
    return lambda i: on_arrays(*(part(i) if callable(part) else part for part in parts))


def whole(value: Any, what: str, names: Mapping[str, int] | None = None) -> int:
    """`value` as an integer. It may be a number or an expression; `what` names it in the error."""
    try:
        number: Any = evaluate(value, names) if isinstance(value, str) else value
    except LabkitError as error:
        raise LabkitError(f"{what}: {error}") from None
    if isinstance(number, Varying):
        return cast(int, number.whole(what))
    if isinstance(number, float) and number.is_integer():
        return int(number)
    if isinstance(number, bool) or not hasattr(number, "__index__"):
        raise LabkitError(f"{what} must be a whole number, not {value!r}{_how_to_round(value)}")
    return operator.index(number)


def _how_to_round(value: Any) -> str:
    if not isinstance(value, str) or "/" not in value.replace("//", ""):
        return ""
    return (
        ". Here `/` does not round: write cdiv(a, b) to round up, as in cdiv(n, 256), or a // b to round down"
    )


def parse_shape(value: Any, what: str = "shape") -> tuple[int, ...]:
    """A shape from `"2**31, 3"`, a sequence or one number."""
    if isinstance(value, str):
        inner = re.sub(r"^\[(.*)\]$|^\(([^()]*)\)$", r"\1\2", value.strip()).rstrip(", ")
        value = re.split(r",(?![^()]*\))", inner)
        if any(re.fullmatch(r"0\d\d", part) for part in value):
            raise LabkitError(f"{what}: commas separate dimensions; write one number as 2_000_000 or 2e6")
    sizes = tuple(whole(size, what) for size in (value if isinstance(value, list | tuple) else [value]))
    if any(size < 0 for size in sizes):
        raise LabkitError(f"{what} has a negative size: {list(sizes)}")
    return sizes


def assignments(words: Iterable[str]) -> dict[str, str]:
    """Words of the form NAME=VALUE."""
    found: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise LabkitError(f"{word!r} is not NAME=VALUE; a shape has no spaces, as in shape=1000,3")
        if name in found:
            raise LabkitError(f"{name} is given twice")
        found[name] = value
    return found


def _constant(node: ast.Constant, source: str) -> Fraction:
    if isinstance(node.value, bool) or not isinstance(node.value, int | float):
        raise TypeError(node.value)
    if isinstance(node.value, int) or node.value == 0:
        return _bounded(Fraction(node.value))
    if not math.isfinite(node.value):
        raise OverflowError
    return _bounded(Fraction(str(ast.get_source_segment(source, node)).replace("_", "")))


def _bounded(value: Fraction) -> Fraction:
    if isinstance(value, Varying):
        return value
    if abs(value) > 2**MAX_EXPRESSION_BITS or value.denominator.bit_length() > 2048:
        raise OverflowError
    return value


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if abs(exponent) > MAX_EXPRESSION_BITS:
        raise OverflowError
    return _bounded(_exact(_exact(base) ** exponent))


def _cdiv(a: Any, b: Any) -> Any:
    return -(-a // b)


def _elementwise(name: str) -> Callable[[Any, Any], Any]:
    """A NumPy function, which loads NumPy only when it is called."""
    return lambda a, b: getattr(importlib.import_module("numpy"), name)(a, b)


# Each one on exact numbers, and on arrays of indices if a formula may use it.
_Ways = tuple[Callable[..., Any], Callable[..., Any] | None]
_OPERATORS: dict[Any, _Ways] = {
    ast.Add: (operator.add, operator.add),
    ast.Sub: (operator.sub, operator.sub),
    ast.USub: (operator.neg, operator.neg),
    ast.UAdd: (operator.pos, operator.pos),
    ast.Mult: (lambda a, b: _bounded(_exact(a * b)), operator.mul),
    ast.Div: (lambda a, b: _exact(a) / b, operator.truediv),
    ast.FloorDiv: (operator.floordiv, operator.floordiv),
    ast.Mod: (operator.mod, operator.mod),
    ast.Pow: (_power, None),
    ast.LShift: (lambda a, b: _bounded(a * _power(Fraction(2), b)), None),
    ast.RShift: (lambda a, b: a // _power(Fraction(2), b), None),
}
_FUNCTIONS: dict[Any, _Ways] = {
    "cdiv": (_cdiv, _cdiv),
    "min": (min, _elementwise("minimum")),
    "max": (max, _elementwise("maximum")),
}
