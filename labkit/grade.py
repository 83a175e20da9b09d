"""Grades an exercise by running the learner's source, so any right answer passes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from labkit import ops
from labkit.ops.domain import Case
from labkit.ops.exercise import Candidate, Exercise
from labkit.ops.op import Op, Setting, Settings
from labkit.ops.proofs import Proofs
from wrapcheck import (
    UNFILLED,
    Kernel,
    LabkitError,
    Report,
    Step,
    assignments,
    kernels_of,
    tokens,
)

Result = Literal["passed", "failed", "undecided"]
_PATIENCE = 3  # runs that are cut short, before giving up: each is slow, but the next may show a bug
_JUNK = 77  # fits every dtype
_MAX_NUMBERS = 6  # of an answer's own, at which it is tried
_LONG = re.compile(r"(?<!long )\blong\b(?! long| double)|\b(0x[\da-f]+|\d+)u?lu?\b", re.IGNORECASE)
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
    why_sampled: str = ""  # with a pass: why only the cases are proved, and not every size

    @property
    def all_sizes(self) -> bool:
        return self.passed and not self.why_sampled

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


def _as_a_sample(step: Step) -> Step:
    """Its indices are proved already. So a value that cannot be compared at this size leaves nothing open."""
    expect = {name: replace(right, required=False) for name, right in step.expect.items()}
    return replace(step, expect=expect, policy=replace(step.policy, allow_unproved=True))


def grade(exercise: Exercise, source: str) -> Grade:
    """Proves `source` for every size of the task, and runs it on cases that compare its values.

    Raises LabkitError if it cannot be compiled or launched.
    """
    answer, candidate = _Answer(exercise, op_of(exercise), source), _recognise(exercise, source)
    why = candidate.why if candidate else ""
    runs: dict[str, Report] = {}
    undecided = []
    for case, is_sample in answer.cases():
        report, text = (
            answer.run(case, is_sample),
            " ".join(f"{name}={value}" for name, value in case.items()),
        )
        runs.pop(text, None)
        if complaint := answer.complaint(case, report):
            return Grade("failed", (*runs.items(), (text, report)), complaint, why)
        if reason := _why_undecided(report) or answer.may_race(report):
            undecided.append(((text, report), reason))
            if sum(_was_cut_short(report) for (_, report), _ in undecided) == _PATIENCE:
                break
        else:
            runs[text] = report
    if undecided:  # a wrap that was seen tells the learner more than a proof that is missing
        run, reason = min(undecided, key=lambda entry: not entry[0][1].findings)
        return Grade("undecided", (*runs.items(), run), reason, why)
    uses_long = _LONG.search(" ".join(token for token in tokens(source) if not token.startswith('"')))
    return Grade(
        "passed", tuple(runs.items()), None, why, _LONG_NOTE if uses_long else "", answer.why_sampled
    )


@dataclass(frozen=True)
class _Answer:
    exercise: Exercise
    op: Op
    source: str

    @cached_property
    def proofs(self) -> Proofs:
        return Proofs(self.steps, () if self.exercise.why_sampled else self.exercise.domains)

    @cached_property
    def why_sampled(self) -> str:
        return self.exercise.why_sampled or self.proofs.why_not()

    def cases(self) -> Iterator[tuple[Case, bool]]:
        """Each case, and whether it only samples values, because its indices are proved in another way."""
        done = []
        for case, is_sample in self._cases():
            if (case, False) not in done and (case, is_sample) not in done:
                done.append((case, is_sample))
                yield case, is_sample

    def _cases(self) -> Iterator[tuple[Case, bool]]:
        """The quick ways to find a mistake come first."""
        domains = self.exercise.domains
        examples = [assignments(text.split()) for text in self.exercise.examples]
        yield from ((found, False) for domain in domains for found in domain.small())
        yield from ((found, not self.exercise.why_sampled) for found in examples)
        is_proved = not self.why_sampled
        # A proof says nothing of values, so these cases run with one too.
        derived = [
            found for domain in domains for found in (*domain.large(), *domain.at_numbers(self._numbers))
        ]
        yield from ((found, is_proved) for found in (*examples, *derived))
        if not is_proved:
            yield from ((found, False) for domain in domains for found in domain.switches(self.picks_int))
            yield from ((found, False) for found in self.proofs.counterexamples())
        yield from ((found, is_proved) for found in (*self.proofs.paths(), *self.proofs.gaps()))

    def steps(self, case: Case) -> list[Step]:
        return self.op.steps_of(self.exercise.version, self.op.parse(case), self.source)

    def run(self, case: Case, is_sample: bool) -> Report:
        def steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
            return [
                _as_a_sample(step) if is_sample else step for step in self.op.steps(code, version, settings)
            ]

        settings: Settings = case
        return replace(self.op, steps=steps).run(self.exercise.version, source=self.source, **settings)

    @cached_property
    def _numbers(self) -> list[int]:
        """Those that it has, and that no ready-made answer has."""
        exercise = self.exercise
        known = (exercise.starter, *map(exercise.source, (exercise.solution, *exercise.half_fixes)))
        own = _numbers_in(self.source).difference(*map(_numbers_in, known))
        return sorted(own - {0, 1})[:_MAX_NUMBERS]

    def picks_int(self, case: Case) -> bool:
        """Whether the launcher picks the `int` kernel. Only the launcher is run."""
        return any(str(kernel.name).endswith("<int>") for kernel in self._kernels(case))

    def may_race(self, report: Report) -> str | None:
        """What keeps a clean run from counting, if the exercise is a puzzle."""
        if not self.exercise.puzzle:
            return None
        if any(tensor.name == "out" and tensor.updated for tensor in report.tensors):
            return (
                "It reads `out`, and races are looked for only in shared memory. Work in a variable and "
                "store it once, or use nothing but atomics after a memset."
            )
        return None

    def _kernels(self, case: Case) -> list[Kernel]:
        return [kernel for step in self.steps(case) for kernel in kernels_of(step)]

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
        int_is_due = any(0 < largest <= domain.keeps_int for domain in self.exercise.domains)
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
