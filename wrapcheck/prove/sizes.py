"""Runs the Python that describes a launch with sizes that stand for every value in their ranges.

Where that code compares such a size, and both answers are possible, it is run again for the other answer.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from numbers import Rational
from typing import Any, NoReturn, TypeVar

from wrapcheck.model.errors import LabkitError
from wrapcheck.model.expressions import Varying
from wrapcheck.prove.arithmetic import divided, floor, product
from wrapcheck.prove.solver import Solver
from wrapcheck.prove.terms import Condition, Guard, Term, Unknown, number

_MAX_BRANCHES = 24
_MAX_DENOMINATOR = 2**16  # of a float that is taken for the fraction that it equals
Ranges = Mapping[str, tuple[int, int]]  # both ends are included
Described = TypeVar("Described")


class NotFollowed(Exception):
    """The message says why the sizes cannot be treated as variables."""


class Branch:
    """The sizes at which the description takes one way through its comparisons. They satisfy `guard`."""

    def __init__(self, solver: Solver, ranges: Ranges, answers: list[bool]) -> None:
        self.solver, self.guard = solver, Guard()
        self.sizes = {name: _variable(low, high) for name, (low, high) in ranges.items()}
        self.answers, self.asked = list(answers), 0  # to the comparisons that could go either way
        self.closed = False  # no more comparisons may divide it
        self.needed_a_value = False

    def decide(self, condition: Condition) -> bool:
        for answer, other in ((True, ~condition), (False, condition)):
            if self.guard.given(other) is None or self.solver.never(self.guard.condition & other):
                self.guard.learn(~other)
                return answer
        if self.closed:
            raise TypeError("this depends on the size")
        if self.asked == len(self.answers):
            self.answers.append(True)
        answer, self.asked = self.answers[self.asked], self.asked + 1
        self.assume(condition if answer else ~condition)
        return answer

    def assume(self, condition: Condition) -> None:
        self.guard = self.guard.given(condition) or Guard(self.guard.condition & condition)

    def example(
        self, condition: Condition, small: Term, slack: float = 0, low: int | None = None
    ) -> dict[str, int] | None:
        """Sizes at which the condition holds, and `small` is least."""
        named = sum(self.sizes.values(), number(0))
        model = self.solver.example(self.guard.condition & condition & named.mentioned(), small, slack, low)
        return None if model is None else {name: model.of(term) for name, term in self.sizes.items()}


def branches(
    solver: Solver, ranges: Ranges, describe: Callable[[Mapping[str, Any]], Described]
) -> Iterator[tuple[Branch, Described]]:
    """Between them they cover the ranges, but for the sizes at which `describe` raises LabkitError."""
    pending: list[list[bool]] = [[]]
    for given in pending:
        if len(pending) > _MAX_BRANCHES:
            raise NotFollowed("the launch is described differently at too many sizes")
        branch = Branch(solver, ranges, given)
        try:
            described = [describe({name: Size(branch, term) for name, term in branch.sizes.items()})]
        except LabkitError:
            described = []
            branch.needed_a_value |= not _fails_too(describe, branch)
        except Exception:  # it is any function, and was written for integers
            described, branch.needed_a_value = [], True
        if branch.needed_a_value:
            raise NotFollowed("the launch's description needs each size to be one number")
        branch.closed = True
        pending += [[*branch.answers[:k], False] for k in range(len(given), len(branch.answers))]
        yield from ((branch, one) for one in described)


def _fails_too(describe: Callable[[Mapping[str, Any]], object], branch: Branch) -> bool:
    """Whether an error is the description's own, and does not come of being given variables."""
    if sizes := branch.example(branch.guard.condition, number(0)):
        try:
            describe(sizes)
        except LabkitError:
            return True
    return False


def _variable(low: int, high: int) -> Term:
    size = Unknown(low, high)
    size.of_size = True
    return size.term


def _binary(function: Callable[["Size", "Size"], Any], swapped: bool = False) -> Callable[..., Any]:
    def apply(self: "Size", other: Any) -> Any:
        if (
            isinstance(other, float)
            and math.isfinite(other)
            and Fraction(other).denominator <= _MAX_DENOMINATOR
        ):
            other = Fraction(other)
        if isinstance(other, float):
            self.needs_a_value()
        if isinstance(other, Rational):
            other = Size(self.branch, number(int(other.numerator)), number(int(other.denominator)))
        if not isinstance(other, Size):
            return NotImplemented
        return function(other, self) if swapped else function(self, other)

    return apply


def _comparison(relation: Callable[[Term, int], Condition]) -> Callable[..., Any]:
    return _binary(lambda a, b: a.branch.decide(relation((a - b).top, 0)))


class Size(Varying):
    """The fraction `top / bottom`, where `bottom` is positive."""

    def __init__(self, branch: Branch, top: Term, bottom: Term | None = None) -> None:
        self.branch, self.top, self.bottom = branch, branch.guard.tighten(top), bottom or number(1)

    @property
    def term(self) -> Term:
        return self.top if self.bottom.constant == 1 else self.needs_a_value()

    def whole(self, what: str) -> Any:
        quotient = math.floor(self)
        if self.bottom.constant != 1 and quotient != self:
            raise LabkitError(f"{what} must be a whole number")
        return quotient.top.offset if quotient.top.constant is not None else quotient

    def _times(self, a: Term, b: Term) -> Term:
        return product(self.branch.guard, a, b)

    def _plus(self, other: "Size") -> "Size":
        top = self._times(self.top, other.bottom) + self._times(other.top, self.bottom)
        return Size(self.branch, top, self._times(self.bottom, other.bottom))

    def _product(self, other: "Size") -> "Size":
        return Size(self.branch, self._times(self.top, other.top), self._times(self.bottom, other.bottom))

    def _over(self, other: "Size") -> "Size":
        if other == 0:
            raise ZeroDivisionError
        if other < 0:
            return (-self)._over(-other)
        return self._product(Size(self.branch, other.bottom, other.top.within(1, other.top.high)))

    def __floor__(self) -> "Size":
        top, bottom, guard = self.top, self.bottom, self.branch.guard
        if bottom.constant is not None:
            return Size(self.branch, floor(top, bottom.constant))
        if top.high <= 0:  # as in -(-a // b), which rounds up
            return -Size(
                self.branch, divided(guard, (bottom - top - 1).within(0, bottom.high - top.low), bottom)[0]
            )
        if self < 0:
            self.needs_a_value()
        return Size(self.branch, divided(guard, top.within(0, top.high), bottom)[0])

    def __ceil__(self) -> "Size":
        return -math.floor(-self)

    def __neg__(self) -> "Size":
        return Size(self.branch, -self.top, self.bottom)

    def __pos__(self) -> "Size":
        return self

    def __abs__(self) -> "Size":
        return -self if self < 0 else self

    def __pow__(self, exponent: Any) -> Any:
        if exponent not in (1, 2, 3, 4):
            self.needs_a_value()
        return math.prod([self] * int(exponent))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __format__(self, _: str) -> str:
        return "(a size)"

    def needs_a_value(self, *_: Any, **__: Any) -> NoReturn:
        """It is noted, because the description may catch the error and carry on."""
        self.branch.needed_a_value = True
        raise TypeError("a size that varies has no one value")

    __add__ = __radd__ = _binary(_plus)
    __mul__ = __rmul__ = _binary(_product)
    __sub__, __rsub__ = _binary(lambda a, b: a + -b), _binary(lambda a, b: a + -b, swapped=True)
    __truediv__, __rtruediv__ = _binary(_over), _binary(_over, swapped=True)
    __floordiv__ = _binary(lambda a, b: math.floor(a / b))
    __rfloordiv__ = _binary(lambda a, b: math.floor(a / b), swapped=True)
    __mod__, __rmod__ = (
        _binary(lambda a, b: a - a // b * b),
        _binary(lambda a, b: a - a // b * b, swapped=True),
    )
    __lshift__ = _binary(lambda a, b: a * 2 ** b._constant())
    __rshift__ = _binary(lambda a, b: a // 2 ** b._constant())
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__ = _comparison(Term.equals)
    __index__ = __int__ = __float__ = __hash__ = __array__ = needs_a_value

    def _constant(self) -> int:
        return self.needs_a_value() if self.term.parts else self.term.offset
