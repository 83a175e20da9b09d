"""Tells a limit from a gap. A function that refuses the lengths that were tried may take larger ones."""

from collections.abc import Iterator
from dataclasses import replace

from wrapcheck.capture.recorder import Budget
from wrapcheck.check.grow.dry_runs import DryRuns
from wrapcheck.check.grow.tie import Tie
from wrapcheck.check.grow.trial import SAFE, Settings, run
from wrapcheck.check.line import LARGEST
from wrapcheck.model.errors import LabkitError, NoLaunch

_PERIODS = (5040, 10_000, 720_720)  # most small or round numbers divide one of these


def why_no_limit(refused: Tie, top: int, settings: Settings, budget: Budget) -> str:
    """A sentence, if the function takes a large length above that tie's size `top`."""
    tie, first = replace(refused, steps="any"), str(refused.parts[0])
    dry_runs, longest = DryRuns(tie, settings.arch), refused.lengths(top)[first]
    least = tie.start * SAFE // max(dry_runs.at(tie.start).elements, 1)
    for n in sorted(n for n in _unusual_sizes(tie.start) if n >= least):
        budget.keep_time()
        dry = dry_runs.at(n)
        if dry.elements > LARGEST:
            break
        if dry.launches and tie.lengths(n)[first] > longest and _compiles(tie, n, settings, budget):
            return f"But the function takes {tie.shape(n)}, and no rule for its lengths was found."
    return ""


def _compiles(tie: Tie, n: int, settings: Settings, budget: Budget) -> bool:
    """A kernel may refuse a length only when it is compiled."""
    try:
        run(tie, n, settings, budget)
    except LabkitError as error:
        return not isinstance(error, NoLaunch)
    return True


def _unusual_sizes(start: int) -> set[int]:
    """Squares and cubes stay so, remainders stay the same, and powers of two come with their neighbours."""

    def near(far: int) -> Iterator[int]:
        power = 2 ** (far.bit_length() - 1)
        yield from (far, power - 1, power, power + 1)
        yield from (start + far // period * period for period in (*_PERIODS, power))

    return {n for k in range(2, LARGEST.bit_length(), 2) for n in near(start * 2**k)}
