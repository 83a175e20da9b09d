"""Searches one size or several: by a proof for all of them at once, and where that fails by trying some."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from wrapcheck.check import written
from wrapcheck.check.line import LARGEST, Line
from wrapcheck.check.reports import with_open
from wrapcheck.check.simulate import Simulated
from wrapcheck.check.size_check import size_check
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Launch, Launcher
from wrapcheck.model.report import Outcome, Report, SizeSearch
from wrapcheck.prove import AllSizes, NotFollowed, Ranges

Described = Launch | Launcher
Shape = tuple[int, ...]
_SMALL = (0, 7, 63)  # above the least size. An output that is whole at each of these must always be.
_USUAL = 64  # for a size to which the user gave no value


@dataclass
class Space:
    """The shapes to search, and how to check one. `own` has the user's values, which are always tried."""

    names: tuple[str, ...]
    launch_at: Callable[[Mapping[str, int]], Described]
    run: Callable[[Described], Simulated]
    prove: Callable[[Ranges, int | None], AllSizes]  # given the ranges, and the most elements of a tensor
    own: Mapping[str, int] = field(default_factory=dict)
    bottom: int = 1
    up_to: int | None = None
    limit: int | None = None
    compares: bool = False  # there is a reference, of which a proof says nothing


class Search:
    def __init__(self, space: Space) -> None:
        bottom, up_to = space.bottom, space.up_to
        if bottom < 0 or (up_to is not None and up_to < max(bottom, 1)):
            raise LabkitError(
                f"there are no sizes to search from {bottom:,}" + ("" if bottom < 0 else f" to {up_to}")
            )
        self.space, self.bottom = space, max(bottom, 1)
        self.filled: frozenset[str] = frozenset()  # the outputs that small sizes write in full
        self._gapped: frozenset[str] = frozenset()  # the same, once a size has left a gap in one
        self.lines: list[tuple[Line, Callable[[int], Shape]]] = []
        self._runs: dict[Shape, Simulated] = {}
        self.proof: AllSizes | None = None
        self.why_sampled = ""
        self.gaps_proved = True
        self.main = self._line(
            lambda size: (size,) * len(space.names), space.own.get(space.names[0]) if self.single else None
        )
        self.main.end = max(self.main.end, space.limit or 1)

    @property
    def single(self) -> bool:
        return len(self.space.names) == 1

    @property
    def reports(self) -> dict[Shape, Report]:
        return {at(size): report for line, at in self.lines for size, report in line.reports.items()}

    @property
    def failed(self) -> dict[Shape, int]:
        """With the bytes that each needs."""
        return {at(size): need for line, at in self.lines for size, need in line.failed.items()}

    def named(self, shape: Shape) -> dict[str, int]:
        return dict(zip(self.space.names, shape, strict=True))

    def run(self) -> SizeSearch:
        space, main = self.space, self.main
        self._find_filled()
        own = self._own
        axes = [main] if self.single else [main, *(self._axis(own, k) for k in range(len(own)))]
        try:
            self.proof = self._prove(self._ranges())
            self._try_examples(self.proof)
        except NotFollowed as error:
            self.why_sampled = str(error)
        for line in axes:
            for size in sorted({line.start or line.end, space.limit or line.end, line.end}):
                if line.bottom <= size <= line.end and (size == line.start or not self.failed):
                    line.attempt(size)
        if not self._is_settled():
            if self.proof:
                self._first_failure(self.proof.paths())
            for line in axes:
                line.sample()
        elif self.single and self.failed:
            for size in range(min(main.failed) - 1, max(min(main.failed) - 258, main.bottom - 1), -1):
                if main.attempt(size, size + 1):
                    break
        if space.limit and space.limit not in main.tried:
            main.attempt(space.limit)
        return self._result()

    def _line(self, at: Callable[[int], Shape], start: int | None) -> Line:
        def run(size: int, launch: Described) -> Simulated:
            if at(size) not in self._runs:
                self._runs[at(size)] = written.with_filled(
                    self.space.run(launch), launch.tensors, self.filled
                )
            return self._runs[at(size)]

        line = Line(
            lambda size: self.space.launch_at(self.named(at(size))),
            run,
            self.bottom,
            self.space.up_to,
            start,
            self.single,
        )
        self.lines.append((line, at))
        return line

    def _axis(self, shape: Shape, k: int) -> Line:
        """The shapes that differ from this one only in its size number `k`."""
        return self._line(lambda size: (*shape[:k], size, *shape[k + 1 :]), shape[k])

    def _find_filled(self) -> None:
        main, filled = self.main, list[frozenset[str]]()
        for size in (main.bottom + step for step in _SMALL if main.bottom + step <= main.end):
            ran = main.attempt(max(size, *(n + 1 for n in main.tried), 0))
            if ran is None or ran not in main.tried or main.cut_short:
                return
            launch = main.launch_at(ran)
            filled.append(written.filled(self._runs[(ran,) * len(self.space.names)], launch.tensors))
        self.filled = frozenset.intersection(*filled) if len(filled) == len(_SMALL) else frozenset()

    def _ranges(self) -> Ranges:
        if self.single:
            return {self.space.names[0]: (self.main.bottom, self.main.end)}
        return {
            name: (self.bottom, self.space.up_to or max(self.main.top, self.space.own.get(name, 1)))
            for name in self.space.names
        }

    @property
    def _own(self) -> Shape:
        """The user's shape, brought into the range."""
        values = (self.space.own.get(name, _USUAL) for name in self.space.names)
        return tuple(min(max(value, self.bottom), self.main.top) for value in values)

    def _most(self) -> int | None:
        if self.single or self.space.up_to:
            return None
        with contextlib.suppress(LabkitError):
            return max(LARGEST, self.main.largest(self.space.launch_at(self.named(self._own))))
        return LARGEST

    def _prove(self, ranges: Ranges) -> AllSizes:
        proof = self.space.prove(ranges, self._most())
        marked = {name for part in proof.parts for name, tensor in part.tensors.items() if tensor.written}
        proof.include(proof.gaps(marked | self._gapped))
        return proof

    def _try_examples(self, proof: AllSizes) -> None:
        """A gap in an output that the launch does not mark `written` counts only once a run has shown one."""
        gaps = proof.gaps(self.filled)
        self._first_failure(proof.examples())
        failure = self._first_failure(gaps.examples())
        if failure and any(finding.kind == "unwritten" for finding in failure.findings[:1]):
            self._gapped = self.filled
            proof.include(gaps)
        self.gaps_proved = gaps.first_risk is None

    def _first_failure(self, candidates: Iterable[dict[str, int]]) -> Report | None:
        for sizes in candidates:
            shape = tuple(sizes.values())
            line = self.main if self.single else self._axis(shape, 0)
            if line.attempt(shape[0], shape[0] + 1) in line.failed:
                return line.reports[shape[0]]
        return None

    def _is_settled(self) -> bool:
        """Whether trying more sizes could add nothing to the proof, which says nothing of values or races."""
        return self._is_decided() and not (
            self.space.compares or (self.proof and self.proof.uses_shared_memory)
        )

    def _is_decided(self) -> bool:
        """Whether every size is proved, or the solver's smallest failing one is confirmed."""
        if self.proof is None:
            return False
        if not self.failed:
            return self.proof.first_risk is None
        if self.single:
            return self.proof.is_proved_below(min(self.main.failed))
        return any(line.failed for line, _ in self.lines[len(self.space.names) + 1 :])

    def _result(self) -> SizeSearch:
        space, main, failed = self.space, self.main, self.failed
        tried: dict[Shape, Outcome] = {
            at(n): outcome for line, at in self.lines for n, outcome in line.tried.items()
        }
        doubt = ""
        if not tried and main.idle:
            tried[(main.idle,) * len(space.names)] = "unknown"
            doubt = f"at {main.idle:,}: no thread touches any tensor."
        if not tried:
            size, why = min(main.errors.items(), default=(main.bottom, "the grid or the block is empty"))
            raise LabkitError(
                f"the launch cannot be made at {' = '.join(space.names)} = {size:,}, "
                f"nor at any size near it: {why}"
            )
        smallest = min(failed, key=lambda shape: (0 if self.single else failed[shape], shape), default=None)
        risk = self.proof.first_risk if self.proof else None
        is_proved = (
            bool(self.proof) and not risk and all(report.evidence.proved for report in self.reports.values())
        )
        doubt = doubt or self._doubt(smallest is not None)
        found = SizeSearch(
            ", ".join(space.names),
            first_failing=smallest[0] if smallest and self.single else None,
            last_passing=max((n for n in main.tried if n < smallest[0]), default=None)
            if smallest and self.single
            else None,
            up_to=max(high for _, high in self._ranges().values()),
            tried=tuple((shape[0] if self.single else shape, tried[shape]) for shape in sorted(tried)),
            doubt=doubt,
            gpu_bytes=failed[smallest] if smallest else None,
            limit=space.limit,
            names=space.names,
            from_=main.bottom if self.single else self.bottom,
            elements=self._elements(),
            all_sizes=is_proved and not (smallest or doubt),
            smallest=self.named(smallest) if smallest else None,
            why_sampled=self.why_sampled
            or (f"{words.place_of(risk.place)}{risk.why}" if risk and not self._is_decided() else ""),
            unproved_outputs=tuple(sorted(self.filled)) if is_proved and not self.gaps_proved else (),
        )
        return self._with_size_check(found) if smallest else found

    def _with_size_check(self, found: SizeSearch) -> SizeSearch:
        """A failure that the prover did not foresee, such as a wrong value, may lie within its bounds too."""
        assert found.smallest
        bounds = size_check(self.proof, self._ranges(), self._prove, found.smallest) if self.proof else None
        unsafe = (self.named(shape) for shape, report in self.reports.items() if not report.evidence.proved)
        if not bounds or any(all(bound.holds(sizes) for bound in bounds) for sizes in unsafe):
            return found
        above = [f"{found.name} >= {found.from_}"] if found.from_ > self.bottom else []
        return replace(found, safe_if=" and ".join([*above, *map(str, bounds)]), bounds=tuple(bounds))

    def _elements(self) -> int:
        """The most that a tensor has, at the sizes in range."""
        found = (
            line.near(line.end, reach=1) or line.near(max(line.tried, default=line.bottom))
            for line, _ in self.lines
        )
        return self._most() or max((self.main.largest(one[1]) for one in found if one), default=0)

    def _doubt(self, has_failed: bool) -> str:
        """Where the search stopped short, and why."""
        main, limit = self.main, self.space.limit
        for line, at in self.lines:
            if line.gave_up:
                last = max(line.cut_short)
                return f"at {', '.join(f'{n:,}' for n in at(last))}: {line.reports[last].message}"
        outcomes = {outcome for line, _ in self.lines for outcome in line.tried.values()}
        if outcomes == {"rejected"}:
            return "with no kernel checked: a size check rejects every size that was tried."
        if has_failed or not self.single:
            return ""
        if beyond := main.barred_above(max(main.tried), self.space.up_to or LARGEST):
            return f"at {beyond:,}, where the launch cannot be made: {main.errors[beyond]}."
        if limit and max(main.tried) < limit:
            return f"at {max(main.tried):,}: no larger size was found that gives a launch."
        if limit and main.tried.get(limit) == "rejected":
            size = words.sizes(self.named((limit,)))
            return f"short of the limit: a size check rejects {size}. State one that it lets by."
        return ""

    def shown(self, found: SizeSearch) -> dict[str, int]:
        """The sizes to report on."""
        if self.single:
            return self.named((found.shown,))
        reports = self.reports
        return dict(
            found.smallest
            or self.named(
                max(
                    reports or [(self.main.idle,) * len(found.names)],
                    key=lambda s: reports[s].gpu_bytes if reports else 0,
                )
            )
        )

    def with_others(self, report: Report, found: SizeSearch) -> Report:
        """A report with what other sizes left open: they may take a 32-bit path that it does not."""
        shown = tuple(self.shown(found).values())
        for shape, other in sorted(self.reports.items(), key=lambda pair: pair[0], reverse=True):
            if shape == shown or (self.single and shape > shown):
                continue
            at = words.sizes(self.named(shape))
            known = {(entry.file, entry.line, entry.blocking) for entry in report.unproved}
            unproved = tuple(
                replace(entry, why=f"{entry.why}, at {at}" if entry.line else f"At {at}: {entry.why}")
                for entry in other.unproved
                if (entry.file, entry.line, entry.blocking) not in known
            )
            report = with_open(report, [replace(other, unproved=unproved)])
        return report
