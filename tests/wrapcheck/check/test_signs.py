"""In the typed build, signed overflow is a bug once it reaches a sink, even if it cancels on the way."""

import json
from pathlib import Path

import pytest

import labkit
from labkit import Launch, Tensor
from tests.wrapcheck.answers import asked, assert_open, assert_proved
from wrapcheck import nvrtc, ptx_of

CASE = Path(__file__).parents[1] / "hard" / "row_plus_thread"
needs_nvrtc = pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")
ROWS, COLS = 3_000_000, 1000


def source(body):
    """`body` starts on line 3. The last store spares the search for a block that reaches y's end."""
    return (
        "__global__ void k(float* y, long long* ids, int rows, int cols) {\n"
        f"int row = blockIdx.x; unsigned t = threadIdx.x;\n{body}\ny[{ROWS * COLS - 1}] = 0; }}"
    )


def check(text, blocks=ROWS, rows=ROWS, cols=COLS, **options):
    args = {"y": Tensor(ROWS * COLS), "ids": Tensor(ROWS, "int64"), "rows": rows, "cols": cols}
    return labkit.check_kernel(text, Launch(blocks, 32, args), **options)


def test_the_textbook_case():
    line = json.loads((CASE / "expected.json").read_text(encoding="utf-8"))["line"]
    report = labkit.check_kernel(CASE / "buggy.cu", CASE / "launch.json")
    (finding,) = report.findings
    assert (report.verdict, finding.line, finding.kind, finding.undefined) == ("bug", line, "overflow", True)
    assert finding.exact == finding.block[0] * 1024 == finding.machine + 2**32
    assert "undefined" in finding.message
    assert report.outcome == {"debug": "ok", "optimized": "ok" if nvrtc.version() else "unknown"}
    assert [step.line for step in report.trace if step.marked] == [line]
    fixed = labkit.check_kernel(CASE / "fixed.cu", CASE / "launch.json")
    assert (fixed.verdict, fixed.cautions) == ("clean", ())


def test_a_search_finds_the_first_size_that_overflows():
    report = labkit.check_kernel(CASE / "buggy.cu", CASE / "launch.json", vary="rows", up_to=2**22)
    assert report.first_failing == 2**21 + 1


UNDEFINED = {
    "a power of two": ("y[row * 512 * 2 / 2u + t] = 1;", "address"),
    "a mask": ("y[row * cols & 255] = 1;", "address"),
    "a difference": ("y[row * cols - (row - 1) * cols] = 1;", "address"),
    "below zero": ("y[0u - -row * cols] = 1;", "address"),
    "a comparison": ("if (row * cols + t < 4000000000u) y[t] = 1;", "comparison"),
    "a float": ("y[t] = row * cols + t;", "float"),
    "a divisor": ("y[t] = 7u / (row * cols + t + 1);", "divisor"),
    "a store": ("ids[row] = row * cols + t;", "store"),
    "shared memory": (
        "__shared__ unsigned s; if (t == 5) s = row * cols;\n__syncthreads(); if (!t) y[s] = 1;",
        "address",
    ),
    "a struct": ("uint2 a = make_uint2(0, row * cols), b = a;\ny[b.y] = 1;", "address"),
    "a shuffle": (
        "unsigned at = t ? 0 : row * cols;\nat = __shfl_sync(~0u, at, 0); if (t) y[at] = 1;",
        "address",
    ),
    "only a few blocks": ("unsigned at = row * cols;\nif (row < 2147490) y[at] = 1;", "address"),
}


@pytest.mark.parametrize(("body", "sink"), UNDEFINED.values(), ids=UNDEFINED)
def test_overflow_that_reaches_a_sink(body, sink):
    report = check(source(body))
    assert report.verdict == "bug"
    assert (report.findings[0].line, report.findings[0].sink, report.findings[0].undefined) == (3, sink, True)


@pytest.mark.parametrize("cols", [1000, 2**25])
@pytest.mark.parametrize("index", ["r * cols", "at"])
def test_skipped_iterations_do_not_lose_it(cols, index):
    loop = f"for (int r = 0, at = 0; r < rows; r++, at += cols) y[({index} + t) % 1024] = 1;"
    report = check(source(loop), blocks=1, cols=cols)
    assert (report.verdict, report.findings[0].line, report.evidence.trips_skipped) == ("bug", 3, True)


CLEAN = {
    "unsigned": "y[unsigned(row) * cols + t] = 1;",
    "an unsigned wrap that cancels": "y[(row * 5000u + t) - row * 5000u] = 1;",
    "a shift, which C++ defines": "y[(row << 10) / 2u + t] = 1;",
    "an unsigned hash that is marked": "y[row * 2654435761u >> 20] = 1;  // labkit: wraps",
    "never used": "int at = row * cols; y[t] = 1;",
    "guarded": "int at = row * cols; if (row < 1000) y[at] = 1;",
    "overwritten": "int at = row * cols; at = row; y[at] = 1;",
    "in the other field": "uint2 a = make_uint2(0, row * cols), b = a; y[b.x] = 1;",
}


@pytest.mark.parametrize("body", CLEAN.values(), ids=CLEAN)
def test_what_stays_clean(body):
    report = check(source(body))
    assert report.verdict == "clean"
    assert all("partly written" in caution for caution in report.cautions)


@pytest.mark.parametrize(
    "body",
    [
        "unsigned at = t ? row * cols : 0; y[__shfl_sync(~0u, at, 0)] = 1;",
        "for (int k = 0, at = 0; k < 2; k++, at += 2000000000) y[at] = 1;",
    ],
    ids=["in a lane that is not read", "after the last iteration"],
)
def test_overflow_that_the_prover_cannot_follow_is_open_and_no_bug(body):
    assert_open(check(source(body)), "other")
    assert check(source(body), allow_unproved=True).verdict == "clean"


def test_a_signed_hash_is_undefined_too():
    report = check(source("y[(row * 73856093 ^ cols * 19349663) & 1023] = 1;"))
    assert (report.verdict, report.findings[0].line, report.excused) == ("bug", 3, ())


def test_a_signed_hash_is_the_cause_of_the_fault_that_it_leads_to():
    report = check(source("int h = (row + 1) * 1103515245;\ny[h % 1000] = 1;"))
    assert (report.verdict, report.findings[0].line) == ("bug", 3)


def test_the_outcome_is_wrong_only_if_what_was_stored_is():
    assert check(source("ids[row] = row * cols + t;")).outcome["debug"] == "ok"
    assert check(source("ids[row] = row * 1048577;")).outcome["debug"] == "wrong"


def test_an_unsigned_hash_is_only_a_question():
    assert asked(check(source("y[row * 2654435761u >> 20] = 1;"))) == [3]


@pytest.mark.parametrize("body", [body for body, _ in UNDEFINED.values()], ids=UNDEFINED)
def test_without_the_types_such_overflow_is_never_clean(body, nvrtc_alone):
    assert check(source(body)).verdict != "clean"


def assert_sign_is_open(text):
    report = check(text)
    assert (report.verdict, report.evidence.clang, report.findings) == ("inconclusive", "", ())
    assert "line 3" in report.message and "signedness is not in the PTX" in report.message
    assert_proved(check(text, blocks=1000))


@needs_nvrtc
def test_ptx_alone_leaves_the_sign_open():
    assert_sign_is_open(ptx_of(source("y[row * cols + t] = 1;"), debug=True))


@needs_nvrtc
@pytest.mark.parametrize("more", ["#include <nv/target>", "#ifdef __clang__\n#endif"])
def test_a_source_that_clang_cannot_stand_for_leaves_the_sign_open(more):
    assert_sign_is_open(source(f"y[row * cols + t] = 1;\n{more}"))


def test_without_clang_the_sign_is_open(nvrtc_alone):
    assert_sign_is_open(source("y[row * cols + t] = 1;"))


@needs_nvrtc
def test_optimized_ptx_is_never_proved():
    ptx = ptx_of(source("y[t] = 1;"))
    assert_open(check(ptx), "other")
    assert check(ptx, allow_unproved=True).verdict == "clean"
