"""Grades each different answer once, in child processes, and gives each learner a row of results."""

import contextlib
import os
import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from labkit import grade, ops
from labkit.ops.exercise import Exercise
from labkit.progress.reading import Learner, learners_in
from wrapcheck import Child, LabkitError, Lost, Progress, Unavailable, without_layout

Status = Literal["passed", "undecided", "failed", "not started"]
Graded = tuple[Status, str]  # with a note, if the answer could not be graded
Key = tuple[str, str]  # an exercise's name, and an answer without its comments and its layout
_BEST_FIRST: tuple[Status, ...] = ("passed", "undecided", "failed", "not started")
_TIME_LIMIT = 120  # seconds, for one answer
_NOT_RUN = "It was not graded, because a Triton answer is Python. Pass --run-triton if you trust its author."


@dataclass(frozen=True)
class Row:
    name: str
    results: dict[str, Status]  # for every exercise, in the order of the lessons
    notes: list[str]


def exercises() -> dict[str, Exercise]:
    return {one.name: one for name in ops.names(unlisted=True) for one in ops.get(name).exercises}


def rows_of(paths: Iterable[Path], run_triton: bool, tell: Callable[[int, int], None]) -> list[Row]:
    """`tell` is given the number of answers that have been graded, and the number of all."""
    learners, known = [learner for path in paths for learner in learners_in(path)], exercises()
    graded: dict[Key, Graded] = {_key(one, one.starter): ("not started", "") for one in known.values()}
    todo: dict[Key, str] = {}
    for learner in learners:
        for exercise, text in _answers(learner, known):
            key = _key(exercise, text)
            if _is_python(exercise) and not run_triton:
                graded.setdefault(key, ("undecided", _NOT_RUN))
            elif key not in graded:
                todo.setdefault(key, exercise.padded(text))
    for done, (key, result) in enumerate(_graded(todo), 1):
        graded[key] = result
        tell(done, len(todo))
    return [_row(learner, known, graded) for learner in learners]


def _answers(learner: Learner, known: dict[str, Exercise]) -> Iterator[tuple[Exercise, str]]:
    return ((known[name], text) for name in known for text in learner.answers.get(name, ()))


def _row(learner: Learner, known: dict[str, Exercise], graded: dict[Key, Graded]) -> Row:
    """Where several cells answer one exercise, the best counts."""
    results: dict[str, Status] = {}
    notes = list(learner.notes)
    for name, exercise in known.items():
        attempts = [graded[_key(exercise, text)] for text in learner.answers.get(name, ())]
        results[name], note = min([*attempts, ("not started", "")], key=lambda one: _BEST_FIRST.index(one[0]))
        if note:
            notes.append(f"{name}: {note}")
    notes += [f"There is no exercise called {name}." for name in learner.answers if name not in known]
    return Row(learner.name, results, notes)


def _is_python(exercise: Exercise) -> bool:
    op = grade.op_of(exercise)
    return op.path(exercise.version, op.parse({})).suffix == ".py"


def _key(exercise: Exercise, text: str) -> Key:
    """Answers with one key mean the same. Layout has a meaning in Python, and rarely in C++."""
    text = exercise.padded(text)
    if _is_python(exercise) or any(sign in text for sign in ("\\", "__LINE__", 'R"')):
        return exercise.name, text
    return exercise.name, without_layout(text)


def _graded(todo: dict[Key, str]) -> Iterator[tuple[Key, Graded]]:
    """One child works on each core. A child that dies or runs out of time is replaced."""
    workers = min(os.cpu_count() or 1, len(todo)) or 1
    idle: queue.SimpleQueue[Child] = queue.SimpleQueue()
    with ThreadPoolExecutor(workers) as threads, contextlib.ExitStack() as children:

        def work(key: Key) -> tuple[Key, Graded]:
            try:
                child = idle.get_nowait()
            except queue.Empty:
                child = children.enter_context(Child(name="the grading process"))
            try:
                result = child.run(partial(_grade, key[0], todo[key]), _TIME_LIMIT)
            except Lost as error:
                child.process.kill()
                return key, ("undecided", f"It could not be graded: {error}")
            idle.put(child)
            return key, result

        try:
            yield from (
                future.result() for future in as_completed([threads.submit(work, key) for key in todo])
            )
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _grade(name: str, source: str, progress: Progress) -> Graded:
    progress(f"grading {name}")
    try:
        return grade.grade(grade.find(name), source).result, ""
    except Unavailable as error:
        return "undecided", f"It could not be graded: {error}"
    except LabkitError:  # it does not compile, or it cannot be launched
        return "failed", ""
    except (Exception, SystemExit) as error:
        return "undecided", f"It could not be graded: {error!r}"
