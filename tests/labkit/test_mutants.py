"""A seeded sample of what `make mutants` runs."""

import random

import pytest

from tools import mutants
from tools.edits import mutants as mutants_of
from wrapcheck.frontend import nvrtc

EVERY = mutants.every()


@pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")
@pytest.mark.parametrize(
    "job", random.Random(0).sample(EVERY, 12), ids=lambda job: f"{job[0]} {job[1].label}"
)
@pytest.mark.slow
def test_a_mutant_fails_or_is_still_right(job):
    assert mutants.judge(*job) in mutants.SOUND


def test_each_mutant_that_is_listed_as_right_exists():
    for name in {name for name, _ in EVERY}:
        assert mutants.listed(name) <= {mutant.label for own, mutant in EVERY if own == name}


def test_each_kind_of_edit_is_made():
    labels = {
        m.label for m in mutants_of("void f(int a, int b) {\n  if (a < 9) g(int64_t(a) * b);  // a < b\n}\n")
    }
    calls = [
        "int(a) * b",
        "unsigned(a) * b",
        "float(a) * b",
        "(a) * b",
        "(int64_t)((a) * b)",
        "int64_t(b) * b",
        "int64_t(a) * a",
    ]
    tests = ["a <= 9", "b < 9"]
    assert labels == {
        *(f"2: if (a < 9) g({call});" for call in calls),
        *(f"2: if ({test}) g(int64_t(a) * b);" for test in tests),
    }
