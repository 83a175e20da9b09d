"""Grades an exercise by running the learner's source, so any right answer passes."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from labkit import ops
from labkit.ops.domain import Case
from labkit.ops.exercise import Candidate, Exercise
from labkit.ops.op import Op, Setting, Settings
from wrapcheck import (
    UNFILLED,
    Kernel,
    LabkitError,
    Report,
    Step,
    compile_kernel,
    kernels_of,
    tokens,
)

Result = Literal["passed", "failed", "undecided"]
_PATIENCE = 3  # runs that are cut short, before giving up: each is slow, but the next may show a bug
_JUNK = 77  # fits every dtype
_MAX_NUMBERS = 6  # of an answer's own, at which it is tried
_LONG = re.compile(r"(?<!long )\blong\b(?! long| double)|\b(0x[\da-f]+|\d+)u?lu?\b", re.IGNORECASE)
_SHARED = re.compile(r"\.shared\b")  # in PTX
_LONG_NOTE = (
    "Your source uses `long`, or a literal that ends in `L`. On Windows those have only 32 bits, so an index "
    "that relies on them overflows there. `int64_t`, `long long` and `LL` have 64 bits everywhere."
)


@dataclass(frozen=True)
class Grade:
    """The cases that passed, in order; and last, unless all did, the one that decides the result."""

    result: Result  # "undecided": no case has a bug, but one is not shown to be safe
    runs: tuple[tuple[str, Report], ...]  # each case, as NAME=VALUE text, and its report
    complaint: str | None = None  # why the last run did not pass
    why: str = ""  # the author's comment, if the source is one of the exercise's candidates
    note: str = ""  # a caution that goes with a pass

    @property
    def passed(self) -> bool:
        return self.result == "passed"


def find(name: str) -> Exercise:
    """The exercise called `name`, such as "lerp/widen"."""
    owner = name.rpartition("/")[0]
    owners = [owner] if owner in ops.names(unlisted=True) else ops.names(unlisted=True)
    known = {exercise.name: exercise for op in owners for exercise in ops.get(op).exercises}
    if name not in known:
        raise LabkitError(f"there is no exercise called {name!r}; try {', '.join(known) or 'another op'}")
    return known[name]


def op_of(exercise: Exercise) -> Op:
    """The op that runs an exercise's cases: its own, with the exercise's variation as one more setting."""
    op, variation = ops.get(exercise.name.rpartition("/")[0]), exercise.variation

    def steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
        own = [_with_junk(step) for step in op.steps(code, version, settings)]
        return variation.apply(own, settings) if variation and settings[variation.name] else own

    extra = [Setting(variation.name, "", "varies an input", lambda value, _: value)] if variation else []
    return replace(op, settings=(*op.settings, *extra), steps=steps)


def _with_junk(step: Step) -> Step:
    """Fresh memory need not hold zeros, so `+=` must not pass for `=`."""
    fresh = (name for name, right in step.expect.items() if not (right.accumulated or right.keeps_fill))
    outputs = {name: step.tensors[name] for name in fresh if step.tensors[name].fill is UNFILLED}
    return replace(step, args={**step.args, **{name: t.holding(_JUNK) for name, t in outputs.items()}})


def grade(exercise: Exercise, source: str) -> Grade:
    """Runs `source` on each case, and passes it only if every one is clean.

    Raises LabkitError if it cannot be compiled or launched.
    """
    answer, candidate = _Answer(exercise, op_of(exercise), source), _recognise(exercise, source)
    why = candidate.why if candidate else ""
    runs: list[tuple[str, Report]] = []
    undecided = []
    for case in answer.cases():
        settings: Settings = case
        report = answer.op.run(exercise.version, source=source, **settings)
        run = " ".join(f"{name}={value}" for name, value in case.items()), report
        if complaint := answer.complaint(case, report):
            return Grade("failed", (*runs, run), complaint, why)
        if reason := _why_undecided(report) or answer.may_race(case, report):
            undecided.append((run, reason))
            if sum(_was_cut_short(report) for (_, report), _ in undecided) == _PATIENCE:
                break
        else:
            runs.append(run)
    if undecided:  # a wrap that was seen tells the learner more than a proof that is missing
        run, reason = min(undecided, key=lambda entry: not entry[0][1].findings)
        return Grade("undecided", (*runs, run), reason, why)
    uses_long = _LONG.search(" ".join(token for token in tokens(source) if not token.startswith('"')))
    return Grade("passed", tuple(runs), None, why, _LONG_NOTE if uses_long else "")


@dataclass(frozen=True)
class _Answer:
    exercise: Exercise
    op: Op
    source: str

    def cases(self) -> Iterator[Case]:
        """The exercise's; those at the answer's own numbers; and both sides of where it changes kernels."""
        done = list(self.exercise.cases)
        yield from self.exercise.cases
        for domain in self.exercise.domains:
            for case in itertools.chain(domain.at_numbers(self._numbers()), domain.switches(self.picks_int)):
                if case not in done:
                    done.append(case)
                    yield case

    def _numbers(self) -> list[int]:
        """Those that it has, and that no ready-made answer has."""
        exercise = self.exercise
        known = (exercise.starter, *map(exercise.source, (exercise.solution, *exercise.half_fixes)))
        own = _numbers_in(self.source).difference(*map(_numbers_in, known))
        return sorted(own - {0, 1})[:_MAX_NUMBERS]

    def picks_int(self, case: Case) -> bool:
        """Whether the launcher picks the `int` kernel. Only the launcher is run."""
        return any(str(kernel.name).endswith("<int>") for kernel in self._kernels(case))

    def may_race(self, case: Case, report: Report) -> str | None:
        """What keeps a clean run from counting, if the exercise is a puzzle."""
        if not self.exercise.puzzle:
            return None
        if any(_SHARED.search(compile_kernel(kernel).ptx("debug").text) for kernel in self._kernels(case)):
            return "Its threads share memory, and races are not looked for. No puzzle needs shared memory."
        if any(tensor.name == "out" and tensor.read for tensor in report.tensors):
            return "It reads `out`, and races are not looked for. Work in a variable, and store it once."
        return None

    def _kernels(self, case: Case) -> list[Kernel]:
        steps = self.op.steps_of(self.exercise.version, self.op.parse(case), self.source)
        return [kernel for step in steps for kernel in kernels_of(step)]

    def complaint(self, case: Case, report: Report) -> str | None:
        if report.verdict == "bug":
            return next((finding.message for finding in report.findings if finding.message), "It has a bug.")
        if _was_cut_short(report) or report.findings:
            return None
        if "rejected" in report.observed.values():
            return "A size check refuses this size. That is safe, but the task is to make it work."
        for tensor in report.tensors if self.exercise.puzzle else ():
            if tensor.name != "out" and any(span.state == "written" for span in tensor.spans):
                return f"It writes to `{tensor.name}`, which is an input."
        for grid in report.handed_on:
            if grid.name == "blocks" and isinstance(grid.exact, int) and grid.exact >= 2**32:
                return (
                    f"The launcher asks for {grid.exact:,} blocks, which is cut to {grid.value:,}. A loop "
                    "makes up for that here. But at a smaller size it asks for 2^31, and CUDA refuses that."
                )
        largest = max(tensor.size for tensor in report.tensors)
        int_is_due = any(largest <= domain.keeps_int for domain in self.exercise.domains)
        if int_is_due and report.evidence.blocks_total and not self.picks_int(case):
            return "Nothing went wrong, but it uses the 64-bit kernel at a size where the `int` one is safe."
        return None


def _numbers_in(source: str) -> set[int]:
    found = (re.fullmatch(r"(0x[\da-f]{1,9}|[1-9]\d{0,11})[ul]*", token.lower()) for token in tokens(source))
    return {int(number[1], 0) for number in found if number}


def _was_cut_short(report: Report) -> bool:
    return not report.findings and any(entry.blocking for entry in report.unproved)


def _why_undecided(report: Report) -> str | None:
    """Why a run with no bug does not show that the source is right."""
    if report.verdict == "inconclusive":
        return report.message
    # A proof is about indices. It does not say that the whole output is written.
    for tensor in report.tensors if report.evidence.trips_skipped else ():
        is_output = any(span.state != "read" for span in tensor.spans)
        if is_output and tensor.reach not in (None, tensor.size - 1):
            return (
                f"Iterations of a long loop were skipped, and `{tensor.name}` was not seen written to its "
                "end. Launch more blocks, so that the loop is shorter."
            )
    return None


def _recognise(exercise: Exercise, source: str) -> Candidate | None:
    candidates = (exercise.solution, *exercise.half_fixes)
    return next((known for known in candidates if tokens(exercise.source(known)) == tokens(source)), None)
