"""Reads what people type and save: text files in any encoding, and sizes such as `2^31+1`."""

import ast
import codecs
import math
import operator
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from labkit.errors import LabkitError

MAX_EXPRESSION_CHARS = 200
MAX_EXPRESSION_BITS = 128
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: str | Path, limit: int) -> str:
    """A text file of at most `limit` bytes, with `\\n` line ends, whatever its encoding."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise LabkitError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise LabkitError(f"{path} is larger than the limit of {limit:,} bytes")
    text = _decode(data)
    if text is None or "\0" in text:
        raise LabkitError(f"{path} is not a text file")
    return tidy(text)


def tidy(text: str) -> str:
    """Drops what editors add and compilers trip on: a BOM, CR, no-break spaces and a DOS end mark."""
    return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a")).replace("\xa0", " ")


def _decode(data: bytes) -> str | None:
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), "utf-8")
    if encoding == "utf-8" and data.count(0) > len(data) // 4:
        encoding = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        # Code is ASCII, so a wrong guess among the encodings that keep ASCII can only garble comments.
        guess = from_bytes(data).best()
        fits = guess is not None and str(guess).count("\n") == data.count(b"\n")
        return str(guess) if fits else data.decode("latin-1")


def evaluate(text: str, names: Mapping[str, int] | None = None) -> int | float:
    """The value of an arithmetic expression. `^` is a power, and whole results are exact integers."""
    from simpleeval import InvalidExpression, NameNotDefined, SimpleEval

    if len(text) > MAX_EXPRESSION_CHARS:
        raise LabkitError(f"an expression may have at most {MAX_EXPRESSION_CHARS} characters")
    source = text.strip().replace("^", "**")
    reader = SimpleEval(operators=_OPERATORS, functions=_FUNCTIONS, names=dict(names or {}))
    # Read decimals from their text: as a float, 9.007199254740993e15 would lose its last digit.
    reader.nodes[ast.Constant] = lambda node: _constant(node, source)
    try:
        value = Fraction(reader.eval(source, ast.parse(source, mode="eval").body))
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
    return int(value) if value.denominator == 1 else float(value)


def formula(text: str, names: Mapping[str, int]) -> Any:
    """A number; or, if the expression uses `i`, a vectorised function of that flat index."""
    import numpy as np

    evaluate(text, {"i": 104729, **names})  # any index that is unlikely to divide by zero
    source = text.strip().replace("^", "**")
    pairs: dict[Any, Any] = {**_OF_INDEX, "min": np.minimum, "max": np.maximum, "cdiv": _FUNCTIONS["cdiv"]}

    def build(node: ast.expr) -> Any:
        if "i" in names or not any(isinstance(n, ast.Name) and n.id == "i" for n in ast.walk(node)):
            return evaluate(str(ast.get_source_segment(source, node)), names)
        if isinstance(node, ast.Name):
            return lambda i: i
        if isinstance(node, ast.BinOp):
            apply, operands = pairs.get(type(node.op)), [node.left, node.right]
        elif isinstance(node, ast.UnaryOp):
            apply, operands = pairs.get(type(node.op)), [node.operand]
        elif isinstance(node, ast.Call) and len(node.args) == 2:
            apply, operands = pairs.get(ast.unparse(node.func)), node.args
        else:
            apply, operands = None, []
        parts = [build(operand) for operand in operands]
        if apply is None or any(not callable(part) and abs(part) >= 2**63 for part in parts):
            raise LabkitError(
                f"{text!r}: a formula of i takes 64-bit numbers, + - * / // %, min, max and cdiv"
            )
        return lambda i: apply(*(part(i) if callable(part) else part for part in parts))

    return build(ast.parse(source, mode="eval").body)


def whole(value: Any, what: str, names: Mapping[str, int] | None = None) -> int:
    """`value` as an integer. It may be a number or an expression; `what` names it in the error."""
    try:
        number = evaluate(value, names) if isinstance(value, str) else value
    except LabkitError as error:
        raise LabkitError(f"{what}: {error}") from None
    if isinstance(number, float) and number.is_integer():
        return int(number)
    if isinstance(number, bool) or not hasattr(number, "__index__"):
        raise LabkitError(f"{what} must be a whole number, not {value!r}")
    return operator.index(number)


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
    if abs(value) > 2**MAX_EXPRESSION_BITS or value.denominator.bit_length() > 2048:
        raise OverflowError
    return value


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if abs(exponent) > MAX_EXPRESSION_BITS:
        raise OverflowError
    return _bounded(Fraction(Fraction(base) ** exponent))


_OF_INDEX = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_OPERATORS = _OF_INDEX | {
    ast.UAdd: operator.pos,
    ast.Mult: lambda a, b: _bounded(Fraction(a * b)),
    ast.Div: lambda a, b: Fraction(a) / b,
    ast.Pow: _power,
    ast.LShift: lambda a, b: _bounded(a * _power(Fraction(2), b)),
    ast.RShift: lambda a, b: a // _power(Fraction(2), b),
}
_FUNCTIONS = {"cdiv": lambda a, b: -(-a // b), "min": min, "max": max}
