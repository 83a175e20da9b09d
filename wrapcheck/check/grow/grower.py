"""Grows calls, and makes a row for each axis."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from wrapcheck.capture import Caught, catching
from wrapcheck.capture.recorder import Budget, OutOfTime
from wrapcheck.capture.storage import serial_numbers
from wrapcheck.check.grow.call import Call
from wrapcheck.check.grow.dry_runs import DryRuns
from wrapcheck.check.grow.fitting import Fitting, why_left
from wrapcheck.check.grow.refusals import why_no_limit
from wrapcheck.check.grow.room import with_room
from wrapcheck.check.grow.rows import Row, Saved
from wrapcheck.check.grow.tie import Part, Parts, Tie, is_exact
from wrapcheck.check.grow.trial import Settings, Trial, Unfit, is_of_size, last_line, run
from wrapcheck.check.project.entry import entry_of
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.report import Report

_BY_HAND = "To check it, write a launch file that says how the arguments grow."


class Grower:
    """The rows of one call."""

    def __init__(self, call: Call, settings: Settings) -> None:
        self.call, self.settings = call, settings
        self.budget = Budget(every_configuration=False, deadline=time.process_time() + settings.timeout)
        self.skipped: list[str] = []
        self.unchecked: list[Row] = []
        self.trials: list[Trial] = []
        self.launches: list[Caught] = []  # of the call, when it was made again
        self.held: list[str] = []  # their tensors that are older than the call, and are no arguments

    def rows(self) -> list[Row]:
        """Raises LabkitError if the call cannot be made again."""
        try:
            return self._rows() + self.unchecked
        except OutOfTime:
            return [self._open("", self._late)]

    def _rows(self) -> list[Row]:
        if why := self._repeat():
            return [self._open("", why)]
        tie = Tie(self.call)
        base = run(tie, 1, self.settings, self.budget)
        report = base.report
        if report.verdict == "bug" and is_exact(self.call):
            return [self._row(tie, 1, report, note="The call fails as it was made.")]
        if report.verdict == "bug":
            why = "The call fails at its own size, but its tables or views could be described only in part."
            return [self._open("", f"{why} {words.headline(report)}")]
        if not base.runs.simulations:
            return [self._row(tie, 1, report)]
        self.fitting = Fitting(self.call, base, self.settings, self.budget)
        rows = [*self._of_axes(), *self._of_integers(), *self._of_floats(), *self._of_held_tensors()]
        if all(row.result != "bug" for row in rows):
            bugs = list(self._in_smaller_batches())
            rows = [row for row in rows if all(row.axis != bug.axis for bug in bugs)] + bugs
        rows = rows or [self._open("", f"No axis of its arguments could be grown. {_BY_HAND}")]
        return [replace(row, skipped=self.skipped) for row in rows]

    def _of_axes(self) -> Iterator[Row]:
        groups, left_out = self.fitting.choices.groups(), list[tuple[list[Part], Unfit, Parts]]()
        for axes in groups:
            try:
                trials, reasons = self.fitting.trials(axes)
            except OutOfTime:
                self.fitting.covered -= set(axes)
                yield self._open(str(axes[0]), f"Not grown: {_listed(axes)}. {self._late} {_BY_HAND}")
                continue
            self.trials += trials
            yield from map(self._searched, trials)
            if left := [axis for axis in axes if axis not in self.fitting.covered]:
                parts, unfit = why_left(left, reasons)
                left_out.append((left, unfit, parts))
        left_out = [one for one in left_out if not self.fitting.covered.issuperset(one[0])]
        checks = Counter(unfit.refused_at for _, unfit, _ in left_out if unfit.cause == "refused")
        for left, unfit, parts in left_out:
            if unfit.cause == "refused" and checks[unfit.refused_at] > 1:
                unfit = Unfit(f"{unfit.why} The same check refuses another axis, so the two may be related.")
            unfit = self._confirmed(parts, unfit)
            if _may_stay(left[0], unfit, is_main=left[0] == groups[0][0]):
                self.skipped.append(f"Not grown: {_listed(left)}. {unfit.why}")
            else:
                yield self._open(str(left[0]), f"Not grown: {_listed(left)}. {unfit.why} {_BY_HAND}")

    def _in_smaller_batches(self) -> Iterator[Row]:
        """Only bugs. The rows that there are already say how far the axes were proved."""
        for trial in self.trials:
            with contextlib.suppress(OutOfTime, LabkitError):
                call = with_room(trial, self.trials)
                base = call and run(Tie(call), 1, self.settings, self.budget)
                if call and base and base.report.verdict != "bug":
                    fitting = Fitting(call, base, self.settings, self.budget)
                    axes = (axes for axes in fitting.choices.groups() if trial.tie.parts[0] in axes)
                    rows = (self._searched(one) for group in axes for one in fitting.trials(group)[0])
                    yield from (row for row in rows if row.result == "bug")

    def _of_integers(self) -> Iterator[Row]:
        """An integer grows by itself if it sets the size of a tensor that the function makes."""
        parts = self.fitting.choices.parts
        for part in (part for part in parts if part.kind == "integer" and part not in self.fitting.covered):
            dry_runs = DryRuns(Tie(self.call, (part,)), self.settings.arch)
            if dry_runs.at(3).total <= dry_runs.at(1).total:
                continue
            try:
                trial, unfit = self.fitting.of_integer(part)
            except OutOfTime:
                yield self._open(part.name, f"Not grown: {part}. {self._late}")
                continue
            if not unfit:
                yield self._searched(trial)
                continue
            unfit = self._confirmed((part,), unfit)
            is_a_length = any(other.kind == "axis" and other.length == part.length for other in parts)
            if unfit.cause == "unsure" and not is_a_length:
                yield self._open(part.name, f"Not grown: {part}. {unfit.why} {_BY_HAND}")
            else:
                self.skipped.append(f"Not grown by itself: {part}. {unfit.why}")

    def _of_floats(self) -> Iterator[Row]:
        """They do not grow, so one that sets the size of a new tensor leaves the function open."""

        def total() -> int:
            return DryRuns(Tie(self.call), self.settings.arch).at(1).total

        floats = self.call.arguments.floats
        as_called = total() if floats else 0
        for path, value in list(floats.items()):
            with patch.dict(floats, {path: 3 * value}):
                larger = total()
            if larger > as_called:
                why = f"Not grown: the float argument {value:g}, which sets the size of a new tensor."
                yield self._open("", f"{why} {_BY_HAND}")

    def _of_held_tensors(self) -> Iterator[Row]:
        """A global tensor belongs to the function. But whoever makes an object chooses its tensors' sizes."""
        if not self.held:
            return
        names = ", ".join(f"`{name}`" for name in self.held)
        why = f"Not grown: {names}, which a kernel is given, but which the call neither takes nor makes."
        if self.call.has_objects:
            yield self._open("", f"{why} Move the launch into a function that takes all of its tensors.")
        else:
            self.skipped.append(why)

    def _confirmed(self, parts: Parts, unfit: Unfit) -> Unfit:
        """A refusal keeps these parts small only if the function refuses other large lengths too."""
        if unfit.cause == "refused" and (why := self._why_no_limit(Tie(self.call, parts), 1)):
            return Unfit(f"{unfit.why} {why}")
        return unfit

    def _why_no_limit(self, tie: Tie, top: int) -> str:
        choices = self.fitting.choices
        try:
            return why_no_limit(tie, top, map(choices.whole, choices.groups()), self.settings, self.budget)
        except OutOfTime:
            return self._late

    @property
    def _late(self) -> str:
        return f"The search ran out of time or of steps. Its limit is {self.settings.timeout:g} s for a call."

    def _repeat(self) -> str:
        """Makes the call again. Says why it is not the same, if it is not."""
        if any(tensor.tracked for tensor in self.call.tensors.values()):
            both = replace(self.call, backward=True)
            try:
                why = self._compare(both)
            except NotImplementedError:
                self.skipped.append("Not checked: its backward pass, which is not implemented.")
            except Exception as error:
                why = f"Its backward pass was not checked, because it raises {type(error).__name__}."
                self.unchecked.append(self._open("", f"{why} {_BY_HAND}"))
            else:
                self.call = both
                return why
        try:
            return self._compare(self.call)
        except LabkitError:
            raise
        except (Exception, SystemExit) as error:
            raise LabkitError(f"{self.call.name} raised {type(error).__name__}: {error}") from error

    def _compare(self, call: Call) -> str:
        first = next(serial_numbers)
        with catching(self.settings.arch, self.budget) as recorder:
            call.script.call(Tie(call).launcher(1), recorder)
        self.launches = recorder.launches
        self.held = [
            name for name, one in recorder.storages.items() if one.number < first and one.tensor.size > 1
        ]
        if recorder.invented:
            return f"{recorder.invented[0].sentence('')} {_BY_HAND}"
        seen = call.launches or ()
        if recorder.stop and len(self.launches) < max(len(seen), 1):
            return str(recorder.stop)
        if list(map(with_integers, self.launches[: len(seen)])) != list(map(with_integers, seen)):
            return (
                "When the call was made again, it made other launches. It depends on more than its "
                f"arguments, such as a cache or a setting. {_BY_HAND}"
            )
        return ""

    def _searched(self, trial: Trial) -> Row:
        tie, doubt = trial.tie, ""
        try:
            trial.search()
        except OutOfTime:
            doubt = self._late
        except LabkitError as error:
            doubt = f"A larger call cannot be checked: {last_line(error)}"
        if (n := trial.failing) and is_of_size(trial.runs[n].report):
            note = ""
            if doubt and (below := max(size for size in trial.runs if size < n)) < n - 1:
                passing = tie.shape(below)
                note = f"The search was cut short, so a shape between {passing} and this one may fail too."
            if trial.tuned:
                note = "Only some of the autotuner's configurations fail, and a smaller shape may fail too."
            return self._row(tie, n, trial.runs[n].report, note)
        sizes = sorted(trial.runs)
        if misfit := next(filter(None, map(trial.misfit, sizes)), None):
            return self._open(str(tie.parts[0]), f"{misfit} Is the function meant for that shape?", tie)
        errors = (f"At {tie.shape(n)}, the call cannot be checked: {why}" for n, why in trial.errors.items())
        unsure = [n for n in sizes if trial.runs[n].report.verdict != "clean"]
        if not unsure and (doubt := doubt or next(errors, "") or trial.dry_runs.beyond.doubt):
            return self._open(str(tie.parts[0]), f"Nothing failed up to {tie.shape(sizes[-1])}. {doubt}", tie)
        if unsure:
            return self._row(
                tie, unsure[0], trial.runs[unsure[0]].report, f"This is at {tie.shape(unsure[0])}."
            )
        if short := trial.why_short():
            return self._open(str(tie.parts[0]), f"{short} {_BY_HAND}", tie)
        sampled = [n for n in sizes if not trial.runs[n].report.evidence.proved]
        n = (sampled or sizes)[-1]
        how = "Sampled, with no proof," if sampled else "Proved"
        note = f"{how} at {len(sizes)} sizes up to {tie.shape(sizes[-1])}. Those between were not checked."
        if trial.tuned:
            note += f" Every configuration of the autotuner was checked at {len(trial.tuned)} of them."
        if limit := trial.dry_runs.limit:
            if why := self._why_no_limit(tie, trial.dry_runs.top):
                return self._open(str(tie.parts[0]), f"{note} {limit} {why} {_BY_HAND}", tie)
            note += f" {limit}"
        return self._row(tie, n, trial.runs[n].report, note)

    def _open(self, axis: str, why: str, tie: Tie | None = None) -> Row:
        return Row("inconclusive", why=why, axis=axis, tied=_tied(tie), **self._names())

    def _row(self, tie: Tie, n: int, report: Report, note: str = "") -> Row:
        folders = dict.fromkeys(Path(caught.place.path).parent for caught in self.launches)
        entry = entry_of(report, None, folders, launched=sorted(set(report.launches)))
        fails = report.verdict == "bug"
        fields = asdict(entry) | self._names()
        fields |= {"why": "\n".join(filter(None, [entry.why, note])), "sizes": {"n": n}, "kernels": ()}
        if fails and tie.parts:
            fields["smallest"] = tie.lengths(n)
        place = ""
        if report.findings and report.findings[0].line:
            place = f"{report.findings[0].file}:{report.findings[0].line}"
        return Row(
            **fields,
            axis=str(tie.parts[0]) if tie.parts else "",
            shape=_shape(tie, n) if fails else "",
            place=place,
            tied=_tied(tie),
            saved=self._saved(tie, n),
        )

    def _names(self) -> dict[str, Any]:
        return names_of(self.call)

    def _saved(self, tie: Tie, n: int) -> Saved:
        call = self.call
        if why := call.why_not_saved():
            return {"why_not": why}
        source, content = call.source(), tie.content(n)
        if self.settings.policy.allow_unproved:
            content["allow_unproved"] = True
        where = {"file": str(source)} if isinstance(source, Path) else {"module": source}
        return {"content": content, "launcher": call.launcher_text(), **where}


def names_of(call: Call) -> dict[str, Any]:
    source = str(call.path or "")
    return {"function": call.name, "kernel": call.name, "source": source, "name": f"{source}::{call.name}"}


def signature(caught: Caught) -> object:
    return caught.kernel, caught.launch.grid, caught.launch.block


def with_integers(caught: Caught) -> object:
    """Its signature, and its integer arguments."""
    cells = (cell for argument in caught.arguments for cell in argument.cells)
    return signature(caught), tuple(cell.exact for cell in cells if not cell.tensor)


def _may_stay(axis: Part, unfit: Unfit, is_main: bool) -> bool:
    """Whether the function can be clean without it. The main axis is the largest tensor's first."""
    if axis.length == 1:
        return unfit.cause != "unsure" or not is_main
    return unfit.cause != "unsure" and not is_main


def _shape(tie: Tie, n: int) -> str:
    if tie.parts:
        return tie.shape(n)
    return " ".join(f"{name}{list(tensor.shape)}" for name, tensor in list(tie.call.tensors.items())[:1])


def _listed(parts: Iterable[Part]) -> str:
    return ", ".join(map(str, parts))


def _tied(tie: Tie | None) -> str:
    def sentences(tie: Tie) -> Iterator[str]:
        if tie.parts[1:]:
            yield f"Grown with it: {_listed(tie.parts[1:])}."
        if tie.steps == "doublings":
            yield "Its length was only doubled."
        elif (step := tie.parts[0].length // tie.start) > 1:
            yield f"Its length was a multiple of {step:,}."

    return " ".join(sentences(tie)) if tie and tie.parts else ""
