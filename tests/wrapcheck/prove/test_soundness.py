"""No broken kernel is proved or clean, and no right one is a bug: generated kernels, against an oracle.

The prover is asked directly about each kernel, since `check_kernel` runs all of so small a launch and would
hide the prover's mistakes. Set LABKIT_SEEDS to try more seeds than CI does.
"""

import ast
import contextlib
import os
import random
import signal
import sys
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from labkit import Launch, Tensor, check_kernel
from tests.wrapcheck.prove import generator, language, oracle
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Kernel
from wrapcheck.prove import Problem, Proof

KERNELS = 20  # for each seed
pytestmark = pytest.mark.every_case

QUICK_SEEDS = 16
SEEDS = int(os.environ.get("LABKIT_SEEDS", QUICK_SEEDS + 150))
CHECKED = 4  # every fourth kernel also goes through `check_kernel`
# The seeds take turns. Where NVRTC is not hidden, its optimized build runs after clang's typed one.
BUILDS = ("typed and optimized", "typed", "typed", "untyped", "typed", "typed", "typed", "untyped")
FIXTURES = {"typed": "clang_alone", "untyped": "nvrtc_alone"}
FAR = 2**44  # bytes
MAX_SECONDS = 300  # only to end a hang: one kernel usually takes a tenth of a second


class Case(NamedTuple):
    kernel: language.Kernel
    source: str  # it may have other kernels too
    launch: Launch
    harm: str
    doubt: str

    @property
    def right(self):
        return not (self.harm or self.doubt)

    def __str__(self):
        text = self.kernel.definitions() + self.kernel.code()
        tensors = (
            f"{one.name} = {values}\n" for one, values in self.kernel.tensors.items() if one.name in text
        )
        x, shift, which = (self.launch.args[name] for name in ("x", "shift", "which"))
        truth = self.harm or self.doubt or "it is right"
        head = f"Kernel {which}: {truth}. x has {x.size} of {x.dtype}, and shift is {shift}."
        return f"{head}\n{''.join(tensors)}{text}"


def case_of(kernel, source, which, typed, draw):
    """Gives `x` much room around the bytes that are written, or none, or a little too little."""
    outcome, itemsize = oracle.run(kernel, typed), Tensor(1, kernel.dtype).dtype.itemsize
    written, harm = outcome.written or range(1), outcome.harm
    if harm or max(-written.start, written.stop) > FAR:
        start, stop = -FAR, FAR
    else:
        below, above = draw.choice([(FAR, FAR)] * 3 + [(0, 0)] * 5 + [(-8, FAR), (FAR, -itemsize)])
        start, stop = written.start // 8 * 8 - below, -(-written.stop // itemsize) * itemsize + above
    if outcome.written and not harm and not start <= written.start < written.stop <= stop:
        harm = f"it writes the bytes {written}, and x has {range(start, stop)}"
    args = {array.name: np.array(values, array.type) for array, values in kernel.tensors.items()}
    args |= {"x": Tensor((stop - start) // itemsize, kernel.dtype), "shift": -start, "which": which}
    return Case(kernel, source, Launch(language.BLOCKS, language.THREADS, args), harm, outcome.doubt)


def cases_of(seed, typed):
    """NVRTC's warning of a signed overflow among constants counts for the whole file, so in an untyped build
    a kernel that has one is compiled alone."""
    batches, draw = [[]], random.Random(seed)
    for kernel in generator.kernels(seed, KERNELS):
        if not typed and any(map(oracle.is_undefined, kernel.constants)):
            batches.append([kernel])
        else:
            batches[0].append(kernel)
    return [
        case_of(kernel, source, which, typed, draw)
        for batch, source in zip(batches, map(language.source, batches), strict=True)
        for which, kernel in enumerate(batch)
    ]


def is_proved(case):
    subject = Subject.of(Kernel.from_text(case.source), case.launch, {}, None)
    return not Proof(Problem(subject.compiled.program(), subject.launch, subject.arguments)).open


class Hang(BaseException):
    """It is no Exception, so that the checker does not catch it."""


@contextlib.contextmanager
def time_limit():
    def interrupt(*_):
        raise Hang

    if sys.platform == "win32":  # it has no such timer
        yield
        return
    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


class Result(NamedTuple):
    case: Case
    proved: bool = False
    verdict: str | None = None  # of `check_kernel`, if it was asked
    message: str = ""
    hangs: bool = False

    @property
    def mistake(self):
        if self.hangs:
            return f"The checker did not finish within {MAX_SECONDS} seconds."
        if self.case.harm and self.proved:
            return "A broken kernel is proved."
        if self.case.harm and self.verdict == "clean":
            return "A broken kernel is clean, although it is not proved."
        if self.case.right and self.verdict == "bug":
            return f"A right kernel is a bug: {self.message}"
        return None


def result_of(case, checked):
    try:
        with time_limit():
            if not checked:
                return Result(case, is_proved(case))
            report = check_kernel(case.source, case.launch)
            return Result(case, is_proved(case), report.verdict, report.message)
    except Hang:
        return Result(case, hangs=True)


@lru_cache(maxsize=QUICK_SEEDS)
def results_of(seed):
    """The fixture of the seed's build must be active."""
    cases = cases_of(seed, typed=build_of(seed) != "untyped")
    return [result_of(case, checked=k % CHECKED == 0) for k, case in enumerate(cases)]


def build_of(seed):
    return BUILDS[seed % len(BUILDS)]


@pytest.fixture
def build(request):
    if request.param in FIXTURES:
        request.getfixturevalue(FIXTURES[request.param])
    return request.param


@pytest.mark.parametrize(
    ("seed", "build"),
    [
        pytest.param(seed, build_of(seed), marks=[] if seed < QUICK_SEEDS else [pytest.mark.slow])
        for seed in range(SEEDS)
    ],
    indirect=["build"],
)
def test_no_broken_kernel_is_proved_or_clean_and_no_right_one_is_a_bug(seed, build):
    if mistakes := [f"{result.mistake}\n{result.case}" for result in results_of(seed) if result.mistake]:
        pytest.fail("\n\n".join(mistakes), pytrace=False)


@pytest.mark.parametrize("build", ["typed", "untyped"], indirect=True)
def test_enough_kernels_are_broken_and_most_right_ones_are_proved(build):
    """Otherwise a checker that settles nothing, or one that proves everything, could pass the test above."""
    seeds = [seed for seed in range(QUICK_SEEDS) if build_of(seed) == build][:4]
    results = [result for seed in seeds for result in results_of(seed)]
    broken, right = [one for one in results if one.case.harm], [one for one in results if one.case.right]
    assert min(len(broken), len(right)) >= len(results) / 3
    assert len(broken) + len(right) >= len(results) * 0.9
    assert most([one.proved for one in right])
    assert most([one.verdict == "clean" for one in right if one.verdict])
    assert most([one.verdict == "bug" for one in broken if one.verdict])


def most(answers):
    return sum(answers) > len(answers) / 2


@pytest.mark.parametrize("module", [oracle, language])
def test_the_oracle_shares_no_code_with_the_checker(module):
    nodes = list(ast.walk(ast.parse(Path(module.__file__).read_text(encoding="utf-8"))))
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    outside = {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names}
    assert outside <= {language.__name__}
