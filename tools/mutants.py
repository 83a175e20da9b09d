"""Measures the graders: each one-edit mutant of a solution must fail, or be shown to be still right.

python -m tools.mutants [EXERCISE ...]
"""

import multiprocessing
import random
import sys
import tomllib
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from labkit import LabkitError, ops
from labkit.grade import find, grade
from labkit.ops.exercise import Exercise
from tools.edits import Mutant, mutants

RIGHT = Path(__file__).with_name("mutants_right.toml")
SOUND = ("failed", "does not build", "still right", "undecided")  # none of these is a wrong pass
_MORE_CASES = 12


@cache
def listed(name: str) -> set[str]:
    reasons = tomllib.loads(RIGHT.read_text(encoding="utf-8")).get(name, {})
    return {label for labels in reasons.values() for label in labels}


def every() -> list[tuple[str, Mutant]]:
    exercises = (exercise for op in ops.names(unlisted=True) for exercise in ops.get(op).exercises)
    return [(e.name, mutant) for e in exercises for mutant in mutants(e.source(e.solution))]


def judge(name: str, mutant: Mutant) -> str:
    exercise = find(name)
    try:
        result = grade(exercise, mutant.source)
    except LabkitError:
        return "does not build"
    if not result.passed:
        return (
            "listed as right, but fails"
            if result.result == "failed" and mutant.label in listed(name)
            else result.result
        )
    more = grade(_on_other_cases(exercise, random.Random(mutant.label)), mutant.source)
    if more.result == "failed":
        return f"passes, but is wrong at {more.runs[-1][0]}"
    return "still right" if mutant.label in listed(name) else "passes, with no reason listed"


def _on_other_cases(exercise: Exercise, draw: random.Random) -> Exercise:
    cases = (draw.choice(exercise.domains).drawn(draw) for _ in range(_MORE_CASES))
    return replace(exercise, domains=(), examples=[" ".join(map("=".join, c.items())) for c in cases])


def _judged(job: tuple[str, Mutant]) -> tuple[str, str, str]:
    return job[0], job[1].label, judge(*job)


def main(names: list[str]) -> int:
    jobs = [job for job in every() if job[0] in {find(name).name for name in names} or not names]
    totals = Counter[str]()
    with multiprocessing.Pool(maxtasksperchild=50) as pool:
        for name, label, result in pool.imap(_judged, jobs):
            totals[result] += 1
            if result not in SOUND[:3]:
                print(f"{name}, line {label}\n    {result}", flush=True)
    print(
        f"{len(jobs):,} mutants:", ", ".join(f"{count:,} {result}" for result, count in totals.most_common())
    )
    return int(not totals.keys() <= set(SOUND))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
