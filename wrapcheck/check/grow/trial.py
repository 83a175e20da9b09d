"""Checks one tie at its sizes, and says whether its shapes are ones that the function is meant for."""

import bisect
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from wrapcheck.capture.recorder import Budget, OutOfTime
from wrapcheck.check.grow import DEFAULT_SECONDS
from wrapcheck.check.grow.dry_runs import DryRuns
from wrapcheck.check.grow.tie import Parts, Tie
from wrapcheck.check.line import Line
from wrapcheck.check.python import simulate_script
from wrapcheck.check.reports import ends_the_run
from wrapcheck.check.simulate import Simulated
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError, NoLaunch
from wrapcheck.model.policy import Policy
from wrapcheck.model.report import Report

# What growth itself brings on. Any other fault may only show that the shapes do not suit each other.
_OF_SIZE = ("overflow", "narrowing", "launch", "argument")
_NARROWING = 1 / 12  # of the time limit, for finding where one axis begins to fail
SAFE = 2**26  # elements: far above the call's own tables and buffers, and far below 32 bits


@dataclass(frozen=True)
class Settings:
    arch: str | None = None
    policy: Policy = field(default_factory=lambda: Policy(comments=True))
    timeout: float = DEFAULT_SECONDS  # after which no launch is begun


@dataclass(frozen=True)
class Unfit:
    """Why a tie is not grown. Unless the cause is "unsure", the function itself keeps it small."""

    why: str  # whole sentences
    cause: Literal["refused", "compiled in", "unsure"] = "unsure"
    refused_at: tuple[object, ...] = ()


def is_of_size(report: Report) -> bool:
    return report.verdict == "bug" and report.findings[0].kind in _OF_SIZE


def run(tie: Tie, n: int, settings: Settings, budget: Budget, quick: bool = True) -> Simulated:
    return simulate_script(
        tie.call.script, tie.launcher(n), {}, settings.arch, quick, settings.policy, budget
    )


def last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2].rstrip(".")


class Trial:
    """`base` is the run of the call as it was made. `budget` takes one configuration of an autotuner."""

    def __init__(self, tie: Tie, base: Simulated, settings: Settings, budget: Budget) -> None:
        self.tie, self.base, self.settings, self.budget = tie, base, settings, budget
        self.dry_runs = DryRuns(tie, settings.arch)
        self.runs: dict[int, Simulated] = {tie.start: base}
        self.tuned: list[int] = []  # the sizes that are run with every configuration
        self.errors: dict[int, str] = {}  # why a size could not be checked

    def at(self, n: int) -> Simulated:
        if n not in self.runs:
            self.runs[n] = run(self.tie, n, self.settings, self.budget)
        return self.runs[n]

    def unfit(self) -> Unfit | None:
        """Tries it at sizes that are too small for any wrap, where it must work as the call did."""
        tie, dry_runs = self.tie, self.dry_runs
        if table := tie.made_up():
            return Unfit(f"`{table}` is a sorted table, and its values at other sizes cannot be told.")
        small = dry_runs.times(3)
        dry = dry_runs.at(small)
        if dry.refusal:
            return Unfit(f"At {tie.shape(small)}, {dry.refusal}.", "refused", dry.refused_at)
        if not dry.dry_launches and dry.doubt:
            return Unfit(dry.doubt)
        if not dry.dry_launches:
            return Unfit(f"At {tie.shape(small)}, it launches no kernel.", "refused")
        if dry_runs.sets_a_tile:
            return Unfit("The kernel's tile or block grows with it.", "compiled in")
        safe = max(small, dry_runs.passing(SAFE) - 1)
        if tie.steps != "doublings":
            safe = max(small, dry_runs.times((safe // tie.start - 2) | 1))
        try:
            if self._unrolls(min(dry_runs.times(7), safe), safe):
                return Unfit("The kernel's code grows with it.", "compiled in")
            n = small if is_of_size(self.at(safe).report) else safe
            why = self.misfit(n) or self._idle(n)
        except NoLaunch as error:  # as when its kernel does not compile
            return Unfit(f"A larger call ends with this error: {last_line(error)}.", "refused")
        except LabkitError as error:
            return Unfit(f"A larger call cannot be checked: {last_line(error)}.")
        return Unfit(why) if why else None

    def _unrolls(self, small: int, safe: int) -> bool:
        def length(n: int) -> int:
            return max((len(one.program.instructions) for one in self.at(n).runs.simulations), default=0)

        own, near, far = map(self.dry_runs.at, (self.tie.start, small, safe))
        varies = own.constants != near.constants != far.constants and near.tiles <= own.tiles
        return varies and length(small) > 2 * length(self.tie.start)

    def misfit(self, n: int) -> str:
        """What shows that the arguments do not suit each other at this size, or else is a bug."""
        simulated = self.at(n)
        if simulated.report.verdict == "bug" and not is_of_size(simulated.report):
            said = f"At {self.tie.shape(n)} there is a fault with no overflow behind it."
            return f"{said} {words.headline(simulated.report)}"
        if name := next(self._left_short(simulated), None):
            return f"At {self.tie.shape(n)}, no thread reaches the end of `{name}`, as one does in the call."
        return ""

    def _left_short(self, simulated: Simulated) -> Iterator[str]:
        """The tensors whose end is out of reach. With a table, it is enough to reach further."""
        before, after = _reaches(self.base), _reaches(simulated)
        has_table = any(part.kind == "table" for part in self.tie.parts)
        for name, (reach, size) in after.items() if not ends_the_run(simulated.report) else ():
            old_reach, old_size = before.get(name, (None, size))
            if old_reach is None or size <= old_size or reach == size - 1 or name in simulated.runs.left_out:
                continue
            is_short = (old_reach == old_size - 1 and not has_table) or reach is None or reach <= old_reach
            if is_short and not _may_touch(simulated, name, size - 1):
                yield name

    def why_short(self) -> str:
        """A sentence, if indices that grew with an axis stay too low for its large offsets to be tried."""
        n, (lead, *others) = max(self.runs), self.tie.parts
        if not any(part.kind != "axis" and part.length < lead.length for part in others):
            return ""
        name = lead.name
        reach, size = _reaches(self.runs[n]).get(name, (None, 0))
        if reach is None or reach >= min(size // 4, 2**32) or _may_touch(self.runs[n], name, size - 1):
            return ""
        return f"At {self.tie.shape(n)}, the kernels use only the first {reach + 1:,} elements of `{name}`."

    def _idle(self, n: int) -> str:
        before, after = _reaches(self.base), _reaches(self.at(n))
        further = ((reach or 0) > (before.get(name, (0, 0))[0] or 0) for name, (reach, _) in after.items())
        if ends_the_run(self.at(n).report) or any(further):
            return ""
        return f"At {self.tie.shape(n)}, the kernels reach no further than in the call."

    def search(self) -> None:
        """Fills `runs`: a few sizes, and below the first that fails those that show where it begins."""
        self._scan([*self.runs, *self.dry_runs.scan()])
        if self.failing:
            return
        if any(self.dry_runs.at(n).is_tuned for n in self.runs):
            self.budget = replace(self.budget, every_configuration=True)
            self.tuned = sorted({*self.dry_runs.scan()[:3:2], max(self.runs)})
            for n in self.tuned:
                self.runs[n] = run(self.tie, n, self.settings, self.budget)
                if self.failing:
                    return
        last = max(self.runs)  # as `check_kernel` ends: the optimized build may show more
        if self.runs[last].report.verdict == "clean" and not self.tuned:
            self.runs[last] = run(self.tie, last, self.settings, self.budget, quick=False)

    def _scan(self, sizes: list[int]) -> None:
        dry_runs = self.dry_runs
        line = Line(self.tie.launcher, lambda n, _: self.at(n), self.tie.start, dry_runs.top, None, False)
        for n in sizes:
            if n < min(line.failed, default=n + 1) and not line.gave_up:
                line.attempt(n, n + 1)
        self.errors = {n: why.strip().rpartition("\n")[2] for n, why in line.errors.items()}
        if line.failed:
            soon = time.process_time() + self.settings.timeout * _NARROWING
            self.budget = replace(self.budget, deadline=min(soon, self.budget.deadline))
            edges = dry_runs.edges(self._below(min(line.failed)), min(line.failed))
            if not edges or line.attempt(edges[-1], edges[-1] + 1) in line.failed:
                bisect.bisect_left(edges, True, key=lambda n: line.attempt(n, n + 1) in line.failed)
            if self._below(min(line.failed)) < min(line.failed) - 1:
                line.narrow_down()
        elif line.gave_up:
            raise OutOfTime

    def _below(self, n: int) -> int:
        return max(size for size in self.runs if size < n)

    @property
    def failing(self) -> int | None:
        return min((n for n, one in self.runs.items() if one.report.verdict == "bug"), default=None)

    @property
    def is_stuck(self) -> bool:
        """Whether the function refuses it long before a size check for 32 bits would."""
        return bool(self.dry_runs.beyond.refusal) and self.dry_runs.at(self.dry_runs.top).elements < SAFE

    def is_passed_by(self, parts: Parts) -> bool:
        """Whether the function takes these parts at a size where it refuses this tie."""
        factor = 2 * self.tie.lengths(self.dry_runs.top)[str(self.tie.parts[0])] // self.tie.parts[0].length
        other = DryRuns(Tie(self.tie.call, parts), self.settings.arch)
        return set(parts) >= set(self.tie.parts) and other.at(2 ** factor.bit_length()).launches

    def finer(self) -> "Trial":
        """The same parts at every length that keeps their proportions, if the function takes those too."""
        tie = replace(self.tie, steps="any")
        if self.tie.steps != "multiples" or tie.start == 1:
            return self
        trial = Trial(tie, self.base, self.settings, self.budget)
        return self if trial.unfit() else trial


def _reaches(simulated: Simulated) -> dict[str, tuple[int | None, int]]:
    """For each storage, the highest element that a thread touched, and how many there are."""
    found: dict[str, tuple[int | None, int]] = {}
    for simulation in simulated.runs.simulations:
        for name, memory in simulation.tensors.items():
            reaches = (memory.footprint.reach, found.get(name, (None, 0))[0])
            found[name] = max((n for n in reaches if n is not None), default=None), memory.tensor.size
    return found


def _may_touch(simulated: Simulated, name: str, element: int) -> bool:
    """Also in the blocks that did not run."""
    searches = (one for one in simulated.runs.searches if name in one.simulation.tensors)
    return any(one.proof.touching(name, element) != "no" for one in searches)
