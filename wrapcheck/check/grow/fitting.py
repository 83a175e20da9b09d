"""Finds the ties that suit a function, by trying the choices for the axes of each length."""

import itertools

from wrapcheck.capture.recorder import Budget
from wrapcheck.check.grow.call import Call
from wrapcheck.check.grow.choices import Choices
from wrapcheck.check.grow.tie import Part, Parts, Tie
from wrapcheck.check.grow.trial import Settings, Trial, Unfit
from wrapcheck.check.simulate import Simulated

Reasons = dict[Parts, Unfit]
_MAX_CHOICES = 60  # for the axes of one length
_MAX_SIMULATED = 12  # of those


class Fitting:
    """`base` is the run of the call as it was made."""

    def __init__(self, call: Call, base: Simulated, settings: Settings, budget: Budget) -> None:
        self.call, self.base, self.settings, self.budget = call, base, settings, budget
        self.choices = Choices(call)
        self.covered: set[Part] = set()  # what has grown in some tie

    def trials(self, axes: Parts) -> tuple[list[Trial], Reasons]:
        """The ties that suit the function, and why each of the others does not.

        If the function refuses a tie from some small size on, a wider tie may get past that size.
        """
        found, stuck, tried, simulated = list[Trial](), list[Trial](), set[frozenset[Part]](), 0
        reasons: Reasons = {}
        choices, covered = self.choices, self.covered
        first = [] if covered.issuperset(axes) else list(choices.first(axes))
        for parts in itertools.chain(first, choices.others(axes)):
            left = set(axes) - covered
            if (not left and parts not in first) or len(tried) == _MAX_CHOICES or simulated == _MAX_SIMULATED:
                break
            if frozenset(parts) in tried or (left.isdisjoint(parts) and parts not in first):
                continue
            tried.add(frozenset(parts))
            narrower = [one for one in stuck if not set(one.tie.parts).isdisjoint(left.intersection(parts))]
            if not all(one.is_passed_by(parts) for one in narrower):
                continue
            trial, unfit = self.trial(parts)
            simulated += len(trial.runs) > 1
            if unfit:
                reasons[parts] = unfit
                continue
            stuck = [one for one in stuck if one not in narrower]
            if trial.is_stuck:
                stuck.append(trial)
                reasons[parts] = Unfit("", "refused")
            else:
                found.append(trial)
                covered.update(parts)
        for trial in stuck:
            own = [part for part in trial.tie.parts if part.kind == "axis"]
            if why_left(own, reasons)[1].cause != "unsure":
                covered.update(trial.tie.parts)
        return found + stuck, reasons

    def of_integer(self, integer: Part) -> tuple[Trial, Unfit | None]:
        """The first tie that suits the function, or else that of the integer alone."""
        failures = []
        for parts in self.choices.of_integer(integer):
            trial, unfit = self.trial(parts)
            if not unfit:
                return trial, None
            failures.append((trial, unfit))
        return failures[0]

    def trial(self, parts: Parts) -> tuple[Trial, Unfit | None]:
        """At any length if the function allows; or else at multiples of the call's own, or at doublings."""
        trial = Trial(Tie(self.call, parts), self.base, self.settings, self.budget)
        if not (unfit := trial.unfit()):
            return trial.finer(), None
        if unfit.cause == "refused":
            other = Trial(Tie(self.call, parts, "doublings"), self.base, self.settings, self.budget)
            if not (why := other.unfit()) or why.cause != "refused":
                return other, why
        return trial, unfit


def why_left(left: list[Part], reasons: Reasons) -> tuple[Parts, Unfit]:
    """The likeliest tie of just these axes, and why. A refusal does not count if a wider tie got past it."""
    own = (parts for parts in reasons if {part for part in parts if part.kind == "axis"} == set(left))
    parts = next(own, None)
    if parts is None:
        return (), Unfit("No way was found to grow them apart from the other axes of that length.")
    wider = (why for other, why in reasons.items() if set(other) > set(parts) and why.cause == "unsure")
    return parts, next(wider, reasons[parts]) if reasons[parts].cause == "refused" else reasons[parts]
