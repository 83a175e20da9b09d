"""Tells a limit from a gap. A function that refuses the lengths that were tried may take larger ones."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from wrapcheck.capture.recorder import Budget
from wrapcheck.check.grow.dry_runs import DryRuns
from wrapcheck.check.grow.tie import Parts, Tie
from wrapcheck.check.grow.trial import SAFE, Settings, run
from wrapcheck.check.line import LARGEST
from wrapcheck.model.errors import LabkitError, NoLaunch

_PERIODS = (5040, 10_000, 720_720)  # most small or round numbers divide one of these
_FACTORS = [2**k for k in range(2, LARGEST.bit_length(), 2)]


def why_no_limit(refused: Tie, top: int, others: Iterable[Parts], settings: Settings, budget: Budget) -> str:
    """A sentence, if the function takes a large length above that tie's size `top`.

    It may take only lengths of some form, or take them only if one of the `others` grows too.
    """
    alone, first = replace(refused, steps="any"), str(refused.parts[0])
    longest = refused.lengths(top)[first]
    searches = [(alone, sorted({n for factor in _FACTORS for n in _near(alone.start, factor)}))]
    for parts in others:
        if both := tuple(part for part in parts if part not in refused.parts):
            searches.append((Tie(refused.call, (*refused.parts, *both)), _FACTORS))
    for tie, sizes in searches:
        dry_runs = DryRuns(tie, settings.arch)
        for n in sizes:
            budget.keep_time()
            dry = dry_runs.at(n)
            if dry.elements > LARGEST:
                break
            is_large = dry.elements >= SAFE and tie.lengths(n)[first] > longest
            if is_large and dry.launches and _compiles(tie, n, settings, budget):
                return f"But the function takes {tie.shapes(n)}, and no rule for its lengths was found."
    return ""


def _compiles(tie: Tie, n: int, settings: Settings, budget: Budget) -> bool:
    """A kernel may refuse a length only when it is compiled."""
    try:
        run(tie, n, settings, budget)
    except LabkitError as error:
        return not isinstance(error, NoLaunch)
    return True


def _near(start: int, factor: int) -> Iterator[int]:
    """A square stays one, a remainder stays the same, and a power of two comes with its neighbours."""
    far = start * factor
    power = 2 ** (far.bit_length() - 1)
    yield from (far, power - 1, power, power + 1)
    yield from (start + far // period * period for period in (*_PERIODS, power))
