"""How much of each output the launches wrote, taken together. A tensor marked `written` must be whole."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from wrapcheck import interp
from wrapcheck.check.findings import against_reference
from wrapcheck.check.inflow import Inflow
from wrapcheck.check.reports import in_doubt
from wrapcheck.check.search import Search
from wrapcheck.check.status import SMALLER
from wrapcheck.ir import pointers
from wrapcheck.model.binding import Argument, Memset
from wrapcheck.model.launch import Array, Tensor
from wrapcheck.model.report import Report, Span
from wrapcheck.prove import covers

if TYPE_CHECKING:
    from wrapcheck.check.simulate import Simulated

_SETTLING_STEPS = 250_000  # for running every block, where the sample leaves an element in doubt
_SETTLING_SIZE = 2**23
_MAX_ASKED = 3  # gaps at each end of a tensor that the prover is asked about


@dataclass(frozen=True)
class Runs:
    """All that was simulated for one report, in the debug build."""

    searches: tuple[Search, ...] = ()
    arguments: tuple[Argument, ...] = ()  # as the user gave them: to the kernel, or to its launcher
    memsets: tuple[Memset, ...] = ()
    ended: bool = False  # nothing went wrong or was in doubt, and no size check refused the call
    left_out: frozenset[str] = frozenset()  # the tensors that a launch which was not simulated may write
    # Where the code differs for another target: that target, one of `searches`, and what takes its place.
    targets: tuple[tuple[str, Search, Search], ...] = ()
    allocated: Mapping[str, Tensor] = field(default_factory=dict)  # the tensors that a C++ launcher made

    def each_target(self) -> Iterator["Runs"]:
        yield self
        for target in dict.fromkeys(target for target, _, _ in self.targets):
            others = {own: other for name, own, other in self.targets if name == target}
            yield replace(self, searches=tuple(others.get(search, search) for search in self.searches))

    @property
    def simulations(self) -> tuple[interp.Simulation, ...]:
        return tuple(search.simulation for search in self.searches)


def judged(report: Report, tensors: Mapping[str, Tensor], runs: Runs) -> Report:
    for name, tensor in {**tensors, **runs.allocated}.items() if runs.ended else ():
        if not _can_tell(tensor):
            continue
        if tensor.written:
            for own in runs.each_target():
                if report.verdict != "bug" or own is runs:
                    report = _required(report, _Output(name, tensor, own))
        elif caution := _Output(name, tensor, runs).caution():
            report = replace(report, cautions=(*report.cautions, caution))
    return report


def filled(simulated: "Simulated", tensors: Mapping[str, Tensor]) -> frozenset[str]:
    """The tensors that were written in full, by stores that no tensor's values decide."""
    tensors = {**tensors, **simulated.runs.allocated}
    outputs = (_Output(name, tensor, simulated.runs) for name, tensor in tensors.items() if _can_tell(tensor))
    return frozenset(
        output.name
        for output in (outputs if simulated.runs.ended else ())
        if output.writers
        and not any(
            Inflow(s, everything=True).steers() or s.tensors[output.name].accumulates for s in output.writers
        )
        and (output.is_seen_whole() or (not output.exact and output.is_covered()))
    )


def with_filled(simulated: "Simulated", tensors: Mapping[str, Tensor], names: frozenset[str]) -> "Simulated":
    """These tensors are written in full at small sizes, so a gap in one is a bug."""
    tensors = {**tensors, **simulated.runs.allocated}
    for name in sorted(names) if simulated.runs.ended and simulated.report.verdict != "bug" else ():
        output = (
            _Output(name, tensors[name], simulated.runs)
            if name in tensors and _can_tell(tensors[name])
            else None
        )
        if output and output.writers and (index := output.unwritten()) is not None:
            report = _with_gap(simulated.report, name, index)
            gap = replace(
                report.findings[0],
                message=f"{report.findings[0].message} At small sizes, all of `{name}` is.",
            )
            cautions = tuple(text for text in report.cautions if text != output.caution())
            return replace(
                simulated, report=replace(report, findings=(gap, *report.findings[1:]), cautions=cautions)
            )
    return simulated


def _can_tell(tensor: Tensor) -> bool:
    return bool(tensor.size) and tensor.elements.nested


def _with_gap(report: Report, name: str, index: int) -> Report:
    gap = Span(index, index + 1, "unwritten")
    return replace(
        report,
        observed={build: "wrong" if was == "ok" else was for build, was in report.observed.items()},
        findings=(*report.findings, against_reference(name, index, "unwritten")),
        tensors=tuple(
            replace(t, spans=tuple(sorted({*t.spans, gap}, key=lambda s: s.start))) if t.name == name else t
            for t in report.tensors
        ),
    )


def _required(report: Report, output: "_Output") -> Report:
    name = output.name
    if output.is_seen_whole() or output.is_covered():
        return report
    if output.unwritten() is None:
        output = output.settled()
    if (index := output.unwritten()) is not None:
        return _with_gap(report, name, index)
    if (index := output.doubted()) is not None:
        why = f"{name}[{index:,}] must be written. Nothing that ran writes it, though what was left out may."
        return in_doubt(report, why, SMALLER)
    if not output.is_seen_whole():
        why = f"`{name}` must be written. Each element that was tried is, but that is not proved of the rest."
        return in_doubt(report, why, SMALLER, blocking=False)
    return report


class _Output:
    """Its elements go by their numbers in `Tensor.elements`, so that a view's gaps do not count."""

    def __init__(self, name: str, tensor: Tensor, runs: Runs) -> None:
        self.name, self.tensor, self.runs, self.elements = name, tensor, runs, tensor.elements
        self.writers = [s for s in runs.simulations if name in s.tensors and s.tensors[name].was_written]
        self.able = [s for s in runs.searches if _may_write(s.simulation, name)]
        self.exact = name not in runs.left_out and all(s.simulation.coverage.whole for s in self.able)
        self.cleared = [
            (-(-m.start // tensor.dtype.itemsize), (m.start + m.count) // tensor.dtype.itemsize)
            for m in runs.memsets
            if m.tensor == name
        ]
        stored = [s.tensors[name].stored()[0] for s in self.writers] or [np.zeros(0, np.int64)]
        self.stored = stored[0] if len(stored) == 1 else np.unique(np.concatenate(stored))
        # The first element of each stretch that was not seen to be written, by its flat index.
        ends = np.append(self.stored[:-1][np.diff(self.stored) > 1], self.stored[-1:])
        ends = np.append(ends, np.array([stop - 1 for _, stop in self.cleared if stop], np.int64))
        after = np.union1d(self.elements.number(ends) + 1, [0])
        self.gaps = self.missing(self.elements.place(after[after < self.elements.count]))

    def missing(self, index: Array) -> Array:
        seen = self.stored.searchsorted(index, "right") > self.stored.searchsorted(index)
        for first, stop in self.cleared:
            seen |= (first <= index) & (index < stop)
        return index[~seen]

    def probes(self) -> Array:
        """Those that no block was found to write. A launcher may have started no kernel to probe them."""
        wanted = {index for s in self.runs.simulations for index in s.outputs.get(self.name, ())}
        return self.missing(np.array(sorted(wanted | {0, self.tensor.size - 1}), np.int64))

    def doubted(self) -> int | None:
        return next(iter(self.probes().tolist()), None)

    def unwritten(self) -> int | None:
        """An element that no thread writes, if one is known."""
        if self.exact:
            return next(iter(self.gaps.tolist()), None)
        if self.name in self.runs.left_out:
            return None
        asked = np.unique(np.concatenate([self.gaps[:_MAX_ASKED], self.gaps[-_MAX_ASKED:], self.probes()]))
        return next((i for i in asked.tolist() if all(s.passes_over(self.name, i) for s in self.able)), None)

    def is_seen_whole(self) -> bool:
        """Whether every byte was seen to be written, as it would be with any other data."""
        in_parts = any(simulation.tensors[self.name].written_in_parts for simulation in self.writers)
        return not (len(self.gaps) or in_parts or any(Inflow(s).steers() for s in self.writers))

    def is_covered(self) -> bool:
        """Whether it is proved that each element is written."""
        return covers(self.tensor, [search.proof.writer(self.name) for search in self.able], self.cleared)

    def settled(self) -> "_Output":
        """With every block run, if that is quick."""
        able = [search.simulation for search in self.able]
        steps = sum(s.steps * s.launch.blocks // max(len(s.ran), 1) for s in able)
        if steps > _SETTLING_STEPS or self.tensor.size > _SETTLING_SIZE:
            return self
        again = [simulation.again() for simulation in able]
        for simulation in again:
            interp.run_blocks(simulation, range(simulation.launch.blocks))
        if any(simulation.coverage.stopped or simulation.bugs() for simulation in again):
            return self
        return _Output(self.name, self.tensor, replace(self.runs, searches=tuple(map(Search, again))))

    def caution(self) -> str | None:
        """Bins that atomics add to are expected to be left in part."""
        if not self.writers or any(s.tensors[self.name].accumulates for s in self.writers):
            return None
        index = self.unwritten()
        if index is None or (self.exact and any(Inflow(s).steers() for s in self.writers)):
            return None
        return f"`{self.name}` was only partly written: no thread writes {self.name}[{index:,}]."


def _may_write(simulation: interp.Simulation, name: str) -> bool:
    written = name in simulation.tensors and simulation.tensors[name].was_written
    return written or name in pointers.outputs(simulation.program, simulation.arguments)
