"""Follows floats exactly while they are quotients of small integers, as in `ceil((double)n / tile)`.

If a float holds both integers with a bit to spare, then rounding their quotient never carries it to or past a
whole number. So its floor and its ceiling are those of the exact quotient.
"""

from typing import TYPE_CHECKING

from wrapcheck.ir.isa import width
from wrapcheck.prove.arithmetic import divided, limits
from wrapcheck.prove.terms import Term, number
from wrapcheck.prove.values import Held, Number, real_of

if TYPE_CHECKING:
    from wrapcheck.prove.compute import Step

_SMALL = {"f32": 2**23, "f64": 2**52}
Ratio = tuple[Term, Term]  # the first is not negative, and the second is positive
_ONE = number(1)


def followed(step: "Step", inputs: list[Held]) -> Ratio | None:
    """The result as a ratio, if it is one. For an integer, that is over 1 and fits its type."""
    operation, words = step.operation, step.instruction.opcode.split(".")
    source, result = operation.sources[0], operation.results[0]
    numbers = [value for value in inputs if isinstance(value, Number)]
    if words[0] == "cvt" and source[0] in "su" and result in _SMALL and "sat" not in words:
        value = numbers[0]
        most = min(_SMALL[result], limits(value.bits, source[0] == "s")[1])
        return (value.exact, _ONE) if not value.parted and value.exact.fits(0, most) else None
    if source not in _SMALL or words[0] not in ("div", "cvt"):
        return None
    ratios = [ratio for value in numbers if (ratio := _ratio(value, source))]
    if len(ratios) < len(inputs):
        return None
    if words[0] == "div":
        (top, one), (bottom, other) = ratios
        return (top, bottom) if "rn" in words and one is other is _ONE and bottom.low > 0 else None
    top, bottom = ratios[0]
    if "rpi" in words:
        top += bottom - 1
    elif "rmi" not in words and "rzi" not in words:
        return None
    whole = divided(step.guard, top, bottom)[0].within(0, ratios[0][0].high)
    if result[0] in "su":
        return (whole, _ONE) if whole.fits(*limits(width(result), result[0] == "s")) else None
    return (whole, _ONE) if result == source and "sat" not in words else None


def _ratio(value: Number, type_: str) -> Ratio | None:
    if value.ratio and value.ratio[0] == value.bits == width(type_):
        return value.ratio[1:]
    literal, _ = (value.constant is not None and real_of(value, type_)) or (-1.0, 0)
    return (number(int(literal)), _ONE) if 0 <= literal <= _SMALL[type_] and literal.is_integer() else None
