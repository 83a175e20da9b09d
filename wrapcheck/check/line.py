"""Samples the sizes along one line through the shapes. Failure can come and go, so it scans first."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

from wrapcheck import interp
from wrapcheck.check.described import is_idle
from wrapcheck.check.reports import is_cut_short
from wrapcheck.check.simulate import Simulated
from wrapcheck.interp.runtime import SHAPE
from wrapcheck.model.errors import LabkitError, NoLaunch, TooLarge
from wrapcheck.model.launch import Launch, Launcher
from wrapcheck.model.report import Outcome, Report

LARGEST = 2**36  # the search ends where the size, or a tensor's element count, passes this
_TINY = 2**20
_UNITS = (3, 5, 10, *(2**k for k in range(1, 17)))
_EDGES = (2**31, 2**32)
_NEARBY = 4096  # how far to look for a size that gives a launch, when not all do
_CLOSE = 256  # likewise, if the sizes that do are known to be multiples of one number
_PATIENCE = 4 * interp.MAX_STEPS  # spent on sizes that were cut short, after which the scan ends


class Line:
    """`start` is the user's own size. With `skips_empty`, it begins after the sizes whose grid is empty."""

    def __init__(
        self,
        launch_at: Callable[[int], Launch | Launcher],
        run: Callable[[int, Launch | Launcher], Simulated],
        bottom: int,
        up_to: int | None,
        start: int | None,
        skips_empty: bool,
    ) -> None:
        self.launch_at, self.run, self.start, top = launch_at, run, start, up_to or max(LARGEST, bottom)
        self.wasted = 0  # steps
        self.tried: dict[int, Outcome] = {}
        self.reports: dict[int, Report] = {}
        self.failed: dict[int, int] = {}  # with the bytes that each needs
        self.cut_short: set[int] = set()
        self.errors: dict[int, str] = {}  # why a size gave no launch
        self.raised: set[int] = set()
        self.idle = 0  # the largest size that was too small to give any thread work
        self.top = top
        self.too_small = bottom - 1  # up to here, a launcher's grid or block is empty
        self.skips_empty = skips_empty
        self.bottom = self.first_launch(bottom, top) if skips_empty else bottom
        self.end = up_to or max(
            start or 1, self.bottom, self.crossing(self.largest, LARGEST + 1, LARGEST + 1) - 1
        )

    def first_launch(self, bottom: int, top: int) -> int:
        """Where sizes begin to give work: a grid of `n - 2` has none below 3."""

        def works(size: int) -> bool:
            found = self.near(size, reach=_CLOSE)
            return found is not None and (isinstance(found[1], Launcher) or _has_work(found[1]))

        ladder = {min(bottom - 1 + 2**k, top) for k in range(top.bit_length() + 1)}
        ladder |= {self.start} if self.start and bottom <= self.start <= top else set()
        high = next(filter(works, sorted(ladder)), bottom)
        return bisect.bisect_left(range(high), True, lo=bottom, key=works)

    @cached_property
    def unit(self) -> int | None:
        """The least step from the user's own size to another that gives a launch, of those that divide it."""
        start = self.start or 1
        small = [n for n in range(1, min(math.isqrt(start), _TINY) + 1) if start % n == 0]
        steps = [*small, *(start // n for n in small[::-1])]
        return next((n for n in steps if self.near(start + n, reach=1)), None)

    def near(
        self, size: int, stop: int | None = None, reach: int = _NEARBY
    ) -> tuple[int, Launch | Launcher] | None:
        """The next size that gives a launch: `n / 4` may not be whole."""

        def candidates() -> Iterator[int]:
            yield from range(size, size + min(reach, _CLOSE))
            if reach > 1 and self.unit and self.unit > _CLOSE:
                yield -(-size // self.unit) * self.unit
            else:
                yield from range(size + _CLOSE, size + reach)

        for candidate in itertools.takewhile(lambda n: stop is None or n < stop, candidates()):
            try:
                return candidate, self.launch_at(candidate)
            except TooLarge:
                return None
            except LabkitError as error:
                self.errors[candidate] = str(error)
        return None

    def barred_above(self, size: int, top: int) -> int | None:
        """Where errors in the launch begin for good, if that is above `size` and no further than `top`."""
        if any(n > size + max(_UNITS) for n in self.raised):  # and so no rounder size has helped
            return min(n for n in self.raised if n > size)
        end = self.crossing(self.largest, LARGEST + 1, top + 1, size)
        return end if size < end <= top and not self.near(end) and end in self.errors else None

    @property
    def gave_up(self) -> bool:
        return self.wasted >= _PATIENCE

    def largest(self, launch: Launch | Launcher) -> int:
        return max((tensor.size for tensor in launch.tensors.values()), default=0)

    def crossing(self, measure: Callable[[Launch | Launcher], int], edge: int, top: int, low: int = 0) -> int:
        """The first size from `low` on at which `measure` reaches `edge`, or `top`."""

        def reached(size: int) -> bool:
            found = self.near(size)
            return found is None or measure(found[1]) >= edge

        low = max(low, self.bottom)
        while low * 2 < top and not reached(low * 2):  # so that no absurd size is ever built
            low *= 2
        return bisect.bisect_left(range(min(low * 2, top)), True, lo=low, key=reached)

    def sample(self) -> None:
        """Scans for a failure, and then finds where it starts."""
        for size in sorted(size for size in self.ladder(self.end) if self.bottom <= size <= self.end):
            if self.wasted < _PATIENCE and size < min(self.failed, default=size + 1):
                self.attempt(size)
        self.narrow_down()

    def ladder(self, top: int) -> set[int]:
        """Sizes that are closer where counts near 2^31, and both sides of each 32-bit edge."""
        busy = min(self.crossing(self.largest, 2**29, top), 2**29)
        sizes = {top, *(8**k for k in range(13)), *(busy * 2**k * m // 2 for k in range(8) for m in (2, 3))}
        example = self.near(max(top // 2, self.bottom))
        measures = [partial(_count, name) for name in (None, *(example[1].tensors if example else ()))]
        edges = {*_EDGES, *(self.crossing(measure, edge, top) for measure in measures for edge in _EDGES)}
        return sizes | {edge + step for edge in edges for step in (-1, 0, 1)}

    def attempt(self, size: int, stop: int | None = None) -> int | None:
        """Runs the next size that gives a launch, and returns it; None if there is none before `stop`."""
        # A Python launcher that raises may only want a rounder size.
        rounder = {-(-size // unit) * unit for unit in _UNITS}
        for candidate in sorted({size, *(n for n in rounder if n < (stop or self.top + 1))} - self.raised):
            try:
                return self.run_near(candidate, stop)
            except NoLaunch as error:
                self.raised.add(candidate)
                self.errors[candidate] = str(error)
        return None

    def run_near(self, size: int, stop: int | None) -> int | None:
        found = self.near(size, stop)
        if found and found[0] not in self.tried and found[0] > self.too_small:
            simulated = self.run(*found)
            report, simulations = simulated.report, simulated.runs.simulations
            idle = report.verdict != "bug" and is_idle(simulations)
            empty = self.skips_empty and _launches_nothing(report, found[0])
            if (idle or empty) and all(found[0] < size for size in self.tried):
                self.too_small = found[0]
                if idle:
                    self.idle = found[0]
                return found[0]
            self.reports[found[0]] = report
            self.tried[found[0]] = next((o for o in report.observed.values() if o != "unknown"), "unknown")
            if is_cut_short(report):
                self.tried[found[0]] = "unknown"
                self.cut_short.add(found[0])
                self.wasted += sum(simulation.steps for simulation in simulations)
            if report.verdict == "bug":
                self.failed[found[0]] = report.gpu_bytes
        return found[0] if found else None

    def narrow_down(self) -> None:
        """Bisects below the first failure, then looks a little further down for an earlier one."""
        while self.failed:
            high = min(self.failed)
            low = max((size for size in self.tried if size < high), default=self.bottom - 1)
            ceiling = high
            while ceiling - low > 1 and self.wasted < _PATIENCE:
                middle = (low + ceiling) // 2
                ran = self.attempt(middle, ceiling)
                if ran is None or ran in self.failed:
                    ceiling = middle
                else:
                    low = ran
            high = min(self.failed)
            for power in range(1, high.bit_length() - 3, 3):
                self.attempt(max(high - 2**power, self.bottom), high)
            if min(self.failed) == high:
                return


def _has_work(launch: Launch) -> bool:
    return min(*launch.grid, *launch.block) > 0


def _launches_nothing(report: Report, size: int) -> bool:
    """Whether a launcher asked for a grid or a block that is empty or negative even with exact values.

    Both are unsigned, so at a tiny size one just short of 2^32 is negative.
    """
    negative = range(2**32 - _TINY, 2**32) if size < _TINY else ()
    asked = (v for v in report.handed_on if v.name in SHAPE[:6])
    exact = (v.value if v.exact is None else v.exact for v in asked)
    empty = any(isinstance(n, int) and (n <= 0 or n in negative) for n in exact)
    return empty and "launch_failed" in report.outcome.values()


def _count(tensor: str | None, launch: Launch | Launcher) -> int:
    """A tensor's elements, or with no name the threads, which only a launcher's own run would tell."""
    if tensor:
        return launch.tensors[tensor].size
    return launch.blocks * launch.threads if isinstance(launch, Launch) else 0
