"""Grades an exercise by running the learner's source, so any right answer passes."""

from collections.abc import Sequence
from dataclasses import dataclass

from labkit import ops
from labkit.ops.exercise import Candidate, Exercise
from labkit.ops.op import Op, Settings
from wrapcheck import LabkitError, Report, tokens


@dataclass(frozen=True)
class Grade:
    """The cases that were run, in order. Grading stops at the first that fails, so that one is last."""

    runs: tuple[tuple[str, Report], ...]  # each case, as NAME=VALUE text, and its report
    complaint: str | None  # what is wrong with the last run; None if every case passed
    why: str = ""  # the author's comment, if the source is one of the exercise's candidates

    @property
    def passed(self) -> bool:
        return self.complaint is None


def find(name: str) -> Exercise:
    """The exercise called `name`, such as "lerp/widen"."""
    owner = name.rpartition("/")[0]
    owners = [owner] if owner in ops.names(unlisted=True) else ops.names(unlisted=True)
    known = {exercise.name: exercise for op in owners for exercise in ops.get(op).exercises}
    if name not in known:
        raise LabkitError(f"there is no exercise called {name!r}; try {', '.join(known) or 'another op'}")
    return known[name]


def grade(exercise: Exercise, source: str) -> Grade:
    """Runs `source` on each case. Raises LabkitError if it cannot be compiled or launched."""
    op = ops.get(exercise.name.rpartition("/")[0])
    runs, complaint = [], None
    cases: Sequence[Settings] = exercise.cases
    for case in cases:
        report = op.run(exercise.version, source=source, **case)
        runs.append((" ".join(f"{name}={value}" for name, value in case.items()) or "the defaults", report))
        if complaint := _complaint(exercise, op, case, report):
            break
    candidate = _recognise(exercise, source)
    return Grade(tuple(runs), complaint or None, candidate.why if candidate else "")


def _complaint(exercise: Exercise, op: Op, case: Settings, report: Report) -> str | None:
    if report.verdict == "inconclusive":
        return "The simulator could not finish this run, so it cannot count as a pass."
    if report.verdict == "bug":
        return next((finding.message for finding in report.findings if finding.message), "It has a bug.")
    if "rejected" in report.outcome.values():
        return "A guard refuses this size. That is safe, but the task is to make it work."
    return exercise.demand(op.parse(case), report) if exercise.demand else None


def _recognise(exercise: Exercise, source: str) -> Candidate | None:
    candidates = (exercise.solution, *exercise.half_fixes)
    return next((known for known in candidates if tokens(exercise.source(known)) == tokens(source)), None)
