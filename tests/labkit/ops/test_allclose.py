import itertools

import numpy as np
import pytest

import labkit
import wrapcheck
from labkit import LabkitError
from labkit.grade import find, grade
from wrapcheck.frontend import nvrtc
from wrapcheck.gpu import bytes_needed
from wrapcheck.model.dtypes import dtype_of

op = labkit.op("allclose")
VERSIONS = ("buggy", "upstream", "fixed")
FLOATS = ("float16", "bfloat16", "float32", "float64")
DTYPES = (*FLOATS, "int32", "int64", "bool")

# The outcome, the blamed text and the kernel's answer, with the last pair different.
RIGHT = ("ok", None, False)
OVERRUNS = ("out_of_bounds", "i += step", None)
SUM_WRAPS = ("launch_failed", "count + 1023", True)
REFUSED = ("launch_failed", "int count = numel", True)
LIES = ("wrong", "int count = numel", True)
HANGS = ("hang", "unsigned step", None)
ROWS = {  # size: buggy, upstream
    1717986816: (RIGHT, RIGHT),
    1717986817: (RIGHT, OVERRUNS),
    1900000000: (RIGHT, OVERRUNS),
    2146435072: (RIGHT, OVERRUNS),
    2146435073: (OVERRUNS, OVERRUNS),
    2**31 - 1024: (OVERRUNS, OVERRUNS),
    2**31 - 1023: (SUM_WRAPS, OVERRUNS),
    2**31 - 1: (SUM_WRAPS, OVERRUNS),
    2**31: (REFUSED, RIGHT),
    2281701379: (REFUSED, RIGHT),
    2**32: (REFUSED, RIGHT),
    4294967300: (LIES, RIGHT),
    2**33: (REFUSED, RIGHT),
    2**34 - 2048: (REFUSED, RIGHT),
    2**34 - 2047: (REFUSED, HANGS),
    2**34: (REFUSED, HANGS),
    2**34 + 1: (LIES, ("ok", "unsigned first", False)),  # it wraps, but every pair is still compared
    2**36: (REFUSED, ("hang", "unsigned first", None)),
}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("size", ROWS)
def test_each_size(size, version):
    outcome, blamed, answer = (*ROWS[size], RIGHT)[VERSIONS.index(version)]
    report = op.run(version, shape=size)
    assert report.verdict == ("bug" if blamed else "clean")
    assert report.outcome == {"debug": outcome, "optimized": outcome}
    assert (report.answer.value, report.answer.expected) == (answer, False)
    if blamed:
        assert blamed in op.source(version).splitlines()[report.findings[0].line - 1]


def test_the_defaults_give_a_false_true():
    report = op.run()
    assert (report.verdict, report.answer.value, report.answer.expected) == ("bug", True, False)


@pytest.mark.parametrize(("version", "size"), [("buggy", 2146435073), ("upstream", 1717986817)])
def test_at_the_first_bad_size_the_last_index_steps_to_int_min(version, size):
    finding = op.run(version, shape=size).findings[0]
    assert (finding.exact, finding.machine, finding.index) == (2**31, -(2**31), -(2**31))


@pytest.mark.parametrize(
    ("version", "size", "visited", "step"),  # by its source, the kernel visits the indices below `visited`
    [
        ("buggy", 2146435072, 2146435072, 2**20),
        ("buggy", 3 * 10**9, 0, 0),
        ("buggy", 2**32 + 4, 4, 1024),
        ("buggy", 2**32 + 2**30 + 5, 2**30 + 5, 2**20),
        ("upstream", 1717986816, 1717986816, 429496832),
        ("upstream", 2**32 + 2**20, 2**32 + 2**20, 2**30 + 2**18),
        ("fixed", 1900000000, 1900000000, 475000320),
        ("fixed", 2**36, 2**36, 2**34),
    ],
)
def test_the_answer_is_false_just_when_the_kernel_visits_the_mismatch(version, size, visited, step):
    edges = (step, visited // 2, visited, 2**31, 2**32)
    scattered = np.random.default_rng(0).integers(max(visited, 1), size=2).tolist()
    places = {0, size - 1, *scattered, *edges, *(edge - 1 for edge in edges)}
    for index in sorted(place for place in places if 0 <= place < size):
        answer = op.run(version, shape=size, mismatch=index).answer
        assert (answer.value, answer.expected) == (index >= visited, False), index
    answer = op.run(version, shape=size, mismatch="none").answer
    assert (answer.value, answer.expected) == (True, True)


def test_a_mismatch_is_found_although_trips_are_skipped():
    report = op.run("buggy", shape=2 * 10**9, mismatch=1234567891)
    assert report.evidence.trips_skipped
    assert report.evidence.blocks_run < report.evidence.blocks_total
    assert report.answer.value is False


@pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")
class TestEditedSource:
    @pytest.mark.parametrize("index", [1234567890, 1234567891, 1234567891 + 2**20])
    def test_a_kernel_that_leaves_out_one_pair_misses_only_that_one(self, index):
        source = op.source().replace("if (!is_close", "if (i != 1234567891 && !is_close")
        report = op.run(source=source, shape=2 * 10**9, mismatch=index)
        assert report.answer.value is (index == 1234567891)

    @pytest.mark.parametrize("condition", ["n + blocks * threads <= INT_MAX", "n + n / 4 + 512 < INT_MAX"])
    @pytest.mark.slow
    def test_a_dispatch_with_a_small_margin_passes(self, condition):
        exercise = find("allclose/dispatch")
        assert grade(exercise, exercise.starter.replace("n <= INT_MAX", condition)).passed


def test_always_64_bits_is_clean_but_is_not_what_was_asked():
    exercise = find("allclose/dispatch")
    result = grade(exercise, exercise.source(exercise.half_fixes[-1]))
    assert result.runs[-1][1].verdict == "clean"
    assert "64-bit" in result.complaint


def test_widening_only_the_step_brings_back_the_false_true():
    exercise = find("allclose/step")
    report = grade(exercise, exercise.source(exercise.half_fixes[1])).runs[-1][1]
    assert (report.answer.value, report.answer.expected) == (True, False)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_at_full_size(dtype):
    for version, answer in (("buggy", True), ("fixed", False)):
        assert op.run(version, shape="2,2^31+2", dtype=dtype).answer.value is answer


@pytest.mark.parametrize(
    ("settings", "answer"),
    [
        ({"atol": "1"}, True),
        ({"atol": "0.99"}, False),
        ({"rtol": "2", "mismatch": 0}, True),  # y[0] is -125/128
        ({"rtol": "1", "mismatch": 0}, False),
        ({"equal_nan": "true"}, False),
        ({"shape": "3,0"}, True),
    ],
)
def test_settings_decide_the_right_answer(settings, answer):
    report = op.run("fixed", **settings)
    assert (report.verdict, report.answer.value, report.answer.expected) == ("clean", answer, answer)


def test_the_default_size_suits_a_gpu():
    settings = op.parse({})
    (step,) = op.steps(op.code("fixed", settings), "fixed", settings)
    assert all(bytes_needed(job) < 12e9 for job in wrapcheck.simulate_step(step).jobs.values())


def pairs(dtype):
    """Single pairs, since among many one mismatch would hide every other result."""
    if dtype in FLOATS:
        special = itertools.product((1, np.inf, -np.inf, np.nan), repeat=2)
        values = [*special, (0.0, -0.0), (3, 4), (4, 3), (-3, -4), (1, 1.5), (60000, -60000)]
    elif dtype == "bool":
        values = list(itertools.product((0, 1), repeat=2))
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [(3, 4), (4, 3), (-3, -4), (low, high), (0, low), (high, high - 1), (2**24 + 1, 2**24)]
    return np.array(values).astype(dtype_of(dtype)).reshape(-1, 2, 1)


def agrees_with_numpy(dtype, put):
    for (x, y), options in itertools.product(pairs(dtype), [(0.25, 0, False), (0, 0.5, True)]):
        right = np.allclose(x.astype("float64"), y.astype("float64"), *options)
        assert op(put(x), put(y), *options) is right, (x, y, options)


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_match_numpy(dtype):
    agrees_with_numpy(dtype, np.asarray)


def test_there_is_no_slack_and_no_flush_to_zero():
    assert not op(np.array([1e-16]), np.array([0.0]), atol=0)
    assert not op(np.array([1e-40], "float32"), np.zeros(1, "float32"), atol=0)


def test_float16_tolerances_are_not_rounded_to_float16():
    assert not op(np.array([2**-24], "float16"), np.zeros(1, "float16"), atol=5e-8)


@pytest.mark.parametrize("version", VERSIONS)
def test_broadcast_strided_and_empty_arrays(version):
    row = np.random.default_rng(0).normal(size=700)
    x = np.tile(row * (1 + 1e-6), (9, 1))
    assert op(x, row, version=version)
    assert op(x.T, row[:, None], version=version)
    x[5, 333] += 1
    assert not op(x, row, version=version)
    assert op(x[::2], row, version=version)
    assert op(x[:0], row, version=version)
    assert op(np.ones(3), 1, version=version)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"shape": "10", "mismatch": "10"}, "outside a tensor of 10"),
        ({"mismatch": "-1"}, "outside"),
        ({"mismatch": "middle"}, "last or none"),
        ({"rtol": "-1"}, "rtol"),
        ({"atol": "nan"}, "atol"),
        ({"atol": "small"}, "atol"),
        ({"equal_nan": "maybe"}, "equal_nan"),
        ({"shape": "-4"}, "negative"),
        ({"dtype": "int8"}, "dtype"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(LabkitError, match=cause):
        op.run(**settings)


def test_bad_arrays_are_named():
    with pytest.raises(LabkitError, match="broadcast"):
        op(np.ones(3), np.ones(4))
    with pytest.raises(LabkitError, match="dtype"):
        op(np.ones(3), np.ones(3, "int32"))


def test_a_fraction_is_never_cut_down_to_match():
    assert not op([1, 2], [1.0, 2.5])
    with pytest.raises(LabkitError, match="does not fit"):
        op(np.array([1, 1]), 1.5)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float16", "float32", "int64", "bool"])
def test_cupy_arrays_match_numpy(dtype):
    agrees_with_numpy(dtype, pytest.importorskip("cupy").asarray)


@pytest.mark.gpu
@pytest.mark.parametrize("version", VERSIONS)
def test_cupy_arrays_match_pytorch(version):
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    y = np.random.default_rng(0).normal(size=3_000_001).astype("float32")
    for index, change in ((0, 0), (0, 1), (1_500_000, 1), (-1, np.nan)):
        x = y * np.float32(1 + 1e-6)
        x[index] += change
        right = torch.allclose(torch.from_numpy(x), torch.from_numpy(y))
        assert op(cupy.asarray(x), cupy.asarray(y), version=version) == right == (change == 0)


def test_the_false_true_is_blamed_on_the_kernels_loop_and_not_on_the_grid():
    report = labkit.op("allclose").run("buggy", shape=2**32 + 4)
    cause, lines = report.findings[0], report.sources["buggy.cu"].splitlines()
    assert cause.sink == "comparison" and "i < n" in lines[cause.use_line - 1]
