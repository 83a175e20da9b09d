"""How far a tie can grow, and where its counts pass 32 bits. The function runs, but nothing is compiled."""

import bisect
import contextlib
import dis
import io
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from wrapcheck.capture import catching
from wrapcheck.capture.recorder import Budget, DryLaunch
from wrapcheck.check.described import require_fills_fit
from wrapcheck.check.grow.tie import Tie
from wrapcheck.check.line import LARGEST
from wrapcheck.model.errors import LabkitError, TooLarge
from wrapcheck.model.launch import MAX_GRID

_SLOW = 2.0  # seconds of CPU, beyond what the call itself takes: the next size might take all memory
_EDGES = (2**31, 2**32)
_MAX_TILES = 64  # along an axis. With Triton's largest tile, of 2^20, they hold far less than 2^31 elements.


@dataclass(frozen=True)
class DryRun:
    """What the function does at one size."""

    dry_launches: tuple[DryLaunch, ...] = ()
    elements: int = 0  # of the largest tensor
    refusal: str = ""  # why the call is not possible, as a clause
    refused_at: tuple[object, ...] = ()  # the lines of that exception's traceback
    doubt: str = ""  # why it could not be followed
    is_tuned: bool = False  # an autotuner has more configurations than the first

    @property
    def launches(self) -> bool:
        return bool(self.dry_launches) and not self.refusal and self.elements <= LARGEST

    @property
    def total(self) -> int:
        """The elements that all of its launches are given."""
        return sum(sum(launch.elements) for launch in self.dry_launches)

    @property
    def tiles(self) -> set[int]:
        """A Triton kernel's tiles have lengths that are powers of two."""
        constants = {c for launch in self.dry_launches for c in launch.constants if c.bit_count() == 1}
        return constants.union(*(launch.block for launch in self.dry_launches))

    @property
    def constants(self) -> set[tuple[int, ...]]:
        return {launch.constants for launch in self.dry_launches}


class DryRuns:
    def __init__(self, tie: Tie, arch: str | None) -> None:
        self.tie, self.arch = tie, arch
        self.known: dict[int, DryRun] = {}
        self.seconds: dict[int, float] = {}

    def times(self, factor: int) -> int:
        """The size at which the axes are about that many times as long, and no power of two if possible."""
        if self.tie.steps == "doublings":
            return factor.bit_length()
        return self.tie.start * factor + (self.tie.start > 1)

    def at(self, n: int) -> DryRun:
        if n not in self.known:
            start = time.process_time()
            self.known[n] = self._run(n)
            self.seconds[n] = time.process_time() - start
        return self.known[n]

    def _run(self, n: int) -> DryRun:
        dry_launches = list[DryLaunch]()
        try:
            launcher = self.tie.launcher(n)
            require_fills_fit(launcher.tensors)
        except TooLarge:
            return DryRun(elements=LARGEST + 1)
        except LabkitError as error:
            return DryRun(refusal=f"a table cannot hold its values: {error}")
        try:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                catching(self.arch, Budget(every_configuration=False)) as recorder,
            ):
                recorder.dry_launches = dry_launches
                self.tie.call.script.call(launcher, recorder)
        except TooLarge:
            return DryRun(elements=LARGEST + 1)
        except (LabkitError, MemoryError) as error:
            return DryRun(doubt=f"The call cannot be made: {error}")
        except (Exception, SystemExit) as error:
            raised = f"{type(error).__name__}: {error}".partition("\n")[0][:200].strip(":. ")
            doubt = "" if _is_meant(error) else f"A larger call raises {raised}, which is no size check."
            lines = tuple((frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__))
            return DryRun(refusal=f"the function raises {raised}", refused_at=lines, doubt=doubt)
        sizes = [size for launch in dry_launches for size in launch.elements]
        elements = max([*sizes, *(tensor.size for tensor in launcher.tensors.values())], default=0)
        doubt = str(recorder.stop or "")
        if not doubt and not dry_launches:  # with no launch, no report will tell of these
            doubt = " ".join([*recorder.doubts, *(one.sentence("") for one in recorder.invented)][:1])
        return DryRun(tuple(dry_launches), elements, doubt=doubt, is_tuned=recorder.untried)

    def _works(self, n: int) -> bool:
        dry = self.at(n)
        return dry.launches and (not dry.doubt or bool(self.at(self.tie.start).doubt))

    @cached_property
    def _end(self) -> tuple[int, int]:
        """The largest size that works, and the next that was tried. They are equal if it became too slow."""
        tried = [self.tie.start]
        self.at(tried[0])
        for power in range(LARGEST.bit_length()):
            tried.append(self.times(3 * 2**power))
            if self.at(tried[-1]).elements > LARGEST:
                break
            if self.seconds[tried[-1]] > _SLOW + 2 * self.seconds[tried[0]]:
                last = max(filter(self._works, tried), default=tried[0])
                return last, last
        low = max(filter(self._works, tried), default=tried[0])
        high = min((n for n in tried if n > low), default=low + 1)
        high = bisect.bisect_left(range(high), True, lo=low + 1, key=lambda n: not self._works(n))
        return high - 1, high

    @property
    def top(self) -> int:
        return self._end[0]

    @property
    def beyond(self) -> DryRun:
        """What happens above `top`."""
        if self._end[0] == self._end[1]:
            return DryRun(doubt="At larger sizes, the function's own Python code takes too long.")
        return self.at(self._end[1])

    @property
    def limit(self) -> str:
        """A sentence, if it is the function that ends the growth."""
        if self.beyond.refusal:
            return f"Above that, {self.beyond.refusal}."
        if not self.beyond.dry_launches and self.beyond.elements <= LARGEST:
            return "Above that, the function launches no kernel."
        return ""

    @property
    def sets_a_tile(self) -> bool:
        """Whether the kernel's tile or block keeps pace with it, so that no GPU could run a long one."""
        rungs = [n for n in map(self.times, (3 * 2**p for p in range(LARGEST.bit_length()))) if n <= self.top]
        last = [n for n in [self.tie.start, *rungs] if self._works(n)][-2:]
        longest = max(self.at(last[-1]).tiles - self.at(last[0]).tiles, default=0) if last else 0
        return longest > 0 and longest * _MAX_TILES >= min(self.tie.lengths(last[-1]).values())

    def first(self, holds: Callable[[DryRun], bool]) -> int:
        """The first size of which that holds, or the one after `top`."""
        known = [n for n in self.known if n <= self.top and self.at(n).launches]
        high = min((n for n in known if holds(self.at(n))), default=self.top + 1)
        low = max((n for n in known if n < high), default=self.tie.start - 1)
        return bisect.bisect_left(range(high), True, lo=low + 1, key=lambda n: holds(self.at(n)))

    def passing(self, elements: int) -> int:
        """The first size at which a tensor has more elements than that."""
        return self.first(lambda dry: dry.elements > elements)

    @cached_property
    def too_many_blocks(self) -> int:
        def holds(dry: DryRun) -> bool:
            grids = (zip(launch.grid, MAX_GRID, strict=False) for launch in dry.dry_launches)
            return any(size > limit for grid in grids for size, limit in grid)

        return self.first(holds)

    def scan(self) -> list[int]:
        """Few sizes, since each takes a proof. Failure can come and go, so both sides of each edge count."""
        first, second = map(self.passing, _EDGES)
        last = min(self.too_many_blocks - 1, self.top)
        between = (first + second) // 2 // self.tie.start * self.tie.start
        sizes = {first - 1, first, between, second, last, self.too_many_blocks, self.top}
        return sorted(n for n in sizes if self.tie.start < n <= self.top)

    def edges(self, low: int, high: int) -> list[int]:
        """The sizes between these at which a failure is likely to begin: round each edge of each tensor."""
        found = {low + 1, high - 1}
        small, large = ([n for one in self.at(end).dry_launches for n in one.elements] for end in (low, high))
        for before, after in set(zip(small, large, strict=False)):
            for edge in (edge for edge in _EDGES if before <= edge < after):
                at = low + (edge - before) * (high - low) // (after - before)
                found |= {at - 1, at, at + 1, at + 2}
        return sorted(n for n in found if low < n < high)


def _is_meant(error: BaseException) -> bool:
    """Whether a `raise` or an `assert` made it. Any other error may be a mistake, or a limit of stand-ins."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return last is not None and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
