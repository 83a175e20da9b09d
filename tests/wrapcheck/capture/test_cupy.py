"""CuPy code runs unchanged on stand-ins, and its RawKernels are checked."""

import inspect
import json

import numpy as np
import pytest

import labkit
from labkit import LabkitError, Launcher, Tensor, cli, views

cp = pytest.importorskip("cupy")

ROWS = 2**19 + 64  # of 4,096 elements: the last ones start past 2^31
SOURCE = r"""
extern "C" __global__ void twice(const float* x, float* y, int n) {
    long long step = (long long)gridDim.x * blockDim.x;
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += step) y[i] = 2 * x[i];
}
extern "C" __global__ void gather(const float* x, const int* at, float* y) {
    y[blockIdx.x] = x[at[blockIdx.x] * WIDTH];
}
extern "C" __global__ void count_up(int* at) { at[blockIdx.x] = blockIdx.x; }
extern "C" __global__ void masked(const bool* wanted, float* y, int width) {
    int row = blockIdx.x;
    if (wanted[row]) y[row * width] = 1;
}
extern "C" __global__ void scale(float* y, float by) { y[0] *= by; }
extern "C" __global__ void scramble(unsigned* y) {
    y[blockIdx.x] = blockIdx.x * 2654435761u;  // labkit: wraps
}
__device__ int chosen;
extern "C" __global__ void choose(int row) { chosen = row; }
extern "C" __global__ void use(float* y) { y[chosen * WIDTH] = 1; }
template <class Index> __global__ void rows(float* y, Index width) {
    Index row = blockIdx.x;
    Index start = row * width;
    y[start] = 1;
}
"""
MODULE = cp.RawModule(
    code=SOURCE, options=("-DWIDTH=4096",), name_expressions=["rows<int>", "rows<long long>"]
)


def line_of(text):
    lines = inspect.getsource(inspect.getmodule(line_of)).split("\n")
    return next(number for number, line in enumerate(lines, 1) if text in line)


def launch(name, blocks, *args, threads=1):
    MODULE.get_function(name)((blocks,), (threads,), args)


def narrow(x):
    launch("rows<int>", len(x), x, np.int32(4096))


def wide(x):
    launch("rows<long long>", len(x), x, 4096)


def gather(x, at):
    launch("gather", len(at), x, at, cp.empty(len(at), cp.float32))


def check(function, rows=ROWS, **options):
    with labkit.checking(**options) as checked:
        function(cp.ones((rows, 4096), cp.float32))
    return checked.report


def test_a_template_is_blamed_on_its_line_of_the_python_file():
    report = check(narrow)
    finding = report.findings[0]
    assert (report.verdict, finding.file, finding.line) == ("bug", "test_cupy.py", line_of("Index start ="))
    assert check(wide).evidence.proved
    assert "Index start = row * width" in views.text(report)
    assert any(step.marked and step.line == finding.line for step in report.trace)
    assert "y" in labkit.picture(report)._repr_html_() and labkit.step(report)


def test_a_kernel_made_in_the_call_is_compared_with_a_reference():
    def run(x, y):
        kernel = cp.RawKernel(SOURCE, "twice", options=("-D", "WIDTH=1"))
        kernel((4,), (256,), (x, y, np.int32(x.size)))

    call = Launcher("run", {"x": Tensor(3000, fill="arange"), "y": Tensor(3000)})
    assert labkit.check_kernel(run, call, reference={"y": lambda i: 2 * i}).verdict == "clean"
    assert labkit.check_kernel(run, call, reference={"y": lambda i: 3 * i}).verdict == "bug"


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[1:, ::2],
        lambda a: a[::-1, 3],
        lambda a: a.T[None, 2:5],
        lambda a: a.reshape(2, 3, 8).transpose(2, 0, 1)[1],
        lambda a: a[:, :4].reshape(3, 2, 4)[1:],
        lambda a: a[2:].view(np.int16)[..., 1:],
    ],
)
def test_a_view_has_numpys_shape_strides_and_offset(view):
    host = np.zeros((6, 8), np.float32)
    with labkit.checking():
        ours = cp.zeros((6, 8), cp.float32)
        got = view(ours).shape, view(ours).strides, view(ours).data.ptr - ours.data.ptr
        launch("scale", 1, ours, np.float32(1))
    right = view(host)
    assert got[0] == right.shape and got[2] == right.ctypes.data - host.ctypes.data
    assert all(a == b for a, b, n in zip(got[1], right.strides, right.shape, strict=True) if n > 1)


@pytest.mark.parametrize("make", ["empty_like", "zeros_like", "ones_like"])
@pytest.mark.parametrize(
    "options", [{}, {"order": "A"}, {"order": "F"}, {"dtype": "int8"}, {"shape": 7}, {"shape": (5, 2, 7)}]
)
@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.T, lambda x: x.swapaxes(0, 1)[:, ::2], lambda x: x[::-1, :1]]
)
def test_an_array_like_another_has_numpys_layout(make, options, view):
    right = getattr(np, make)(view(np.zeros((4, 6, 8), np.float32)), **options)
    with labkit.checking():
        new = getattr(cp, make)(view(cp.zeros((4, 6, 8), np.float32)), **options)
        launch("scale", 1, cp.ones(1, np.float32), np.float32(2))
    assert (new.shape, new.strides, new.dtype) == (right.shape, right.strides, right.dtype)


def test_an_array_can_be_made_like_numpys():
    host = np.zeros((2, 3), np.float32).T
    with labkit.checking():
        new = cp.empty_like(host)
        launch("scale", 1, new, np.float32(2))
    assert (new.shape, new.strides) == (host.shape, host.strides)


@pytest.mark.parametrize(
    ("option", "value", "error"), [("subok", True, TypeError), ("order", "X", ValueError)]
)
def test_empty_like_refuses_what_cupy_refuses(option, value, error):
    with pytest.raises(error, match=option), labkit.checking():
        cp.empty_like(cp.zeros(3), **{option: value})


def test_a_view_starts_where_it_does_in_its_storage():
    assert check(lambda x: wide(x[1:])).evidence.proved
    stray = check(lambda x: launch("rows<long long>", len(x), x[1:], 4096))
    assert (stray.findings[0].kind, stray.findings[0].index) == ("out_of_bounds", ROWS * 4096)


@pytest.mark.parametrize(
    ("kernel", "value"),
    [("scale", 0.5), ("scale", 2), ("scale", np.int32(2)), ("rows<long long>", np.int32(1))],
)
def test_a_scalar_of_another_size_or_kind_is_a_bug(kernel, value):
    report = check(lambda x: launch(kernel, 1, x, value))
    assert (report.verdict, report.findings[0].kind) == ("bug", "argument")


def test_a_grid_that_cupy_would_cut_down_is_a_bug():
    assert "32 bits" in check(lambda x: launch("scale", 2**32 + 5, x, np.float32(1))).findings[0].message


def test_a_python_integer_is_narrowed_by_its_parameter():
    def run(x):
        launch("twice", 4096, x, cp.empty_like(x), x.size, threads=256)

    small, large = check(run, 100), check(run)
    assert small.verdict == "clean" and "int64" in small.cautions[0]
    assert (large.findings[0].kind, large.findings[0].variable) == ("narrowing", "n")


@pytest.mark.parametrize("rows", [ROWS, 2**20, 2**20 + 3])
def test_a_size_that_numpy_has_narrowed_is_not_clean(rows):
    report = check(lambda x: launch("twice", 4096, x, x, np.int32(np.prod(x.shape)), threads=256), rows)
    assert (report.verdict, report.evidence.proved) == ("inconclusive", False)


def one_element(x):
    at = cp.zeros(2**24, cp.int32)
    at[12_345_677] = len(x) - 1
    return at


def in_place(x):
    at = cp.zeros(len(x), cp.int32)
    at += len(x) - 1
    return at


def by_a_launch(x):
    at = cp.zeros(len(x), cp.int32)
    launch("count_up", len(x), at)
    return at


@pytest.mark.parametrize(
    ("table", "verdict"),
    [
        (lambda x: cp.zeros(len(x), cp.int32), "clean"),
        (lambda x: cp.arange(len(x), dtype=cp.int32), "bug"),
        (lambda x: cp.asarray([0, len(x) - 1], cp.int32), "bug"),
        (lambda x: labkit.stand_in(Tensor(9, "int32", range=(0, len(x) - 1)), "cupy"), "bug"),
        (one_element, "bug"),
        (lambda x: cp.empty(len(x), cp.int32), "inconclusive"),
        (lambda x: cp.argsort(x[:, 0]).astype(cp.int32), "inconclusive"),
        (in_place, "inconclusive"),
        (by_a_launch, "inconclusive"),
    ],
)
def test_a_table_is_known_or_else_is_never_taken_for_zeros(table, verdict):
    report = check(lambda x: gather(x, table(x)))
    assert (report.verdict, report.evidence.proved) == (verdict, verdict == "clean")
    assert verdict != "inconclusive" or "a fill or a range" in report.message


def test_an_unknown_mask_is_clean_only_if_every_value_is_proved():
    def run(x):
        launch("masked", len(x), x[:, 0] > 0, x, np.int32(4096))

    assert check(run, 2**19).evidence.proved
    assert check(run).verdict == "inconclusive"


def swallowed(x):
    try:
        launch("rows<int>", 1, x)
    except ValueError:
        return


@pytest.mark.parametrize(
    ("then", "reason"),
    [
        (lambda x: int(x.sum()) and narrow(x), "which `sum` computes"),
        (lambda x: cp.concatenate([x, x]), "needs real arrays"),
        (lambda x: cp.add.at(x, cp.arange(3), 1), "needs real arrays"),
        (lambda x: cp.ElementwiseKernel("T a", "T b", "b = a", "copy")(x), "no RawKernel"),
        (lambda x: launch("choose", 1, np.int32(len(x) - 1)) or launch("use", 1, x), "`chosen`"),
        (lambda x: [launch("rows<int>", 1, x, np.int32(k)) for k in range(30)], "different launches"),
        (swallowed, "takes 2 arguments"),
    ],
)
def test_what_cannot_be_followed_is_inconclusive(then, reason, monkeypatch):
    monkeypatch.setattr("wrapcheck.check.python.MAX_DIFFERENT", 8)
    report = check(lambda x: wide(x) or then(x))
    assert (report.verdict, report.evidence.proved) == ("inconclusive", False)
    assert reason in report.message


def test_a_launch_in_the_middle_of_a_loop_is_found_and_named():
    def run(x):
        for k in range(60):
            blocks, width = (500_000, 4300) if k == 37 else (600_000, 1) if k % 2 else (5, 100_000)
            launch("rows<int>", blocks, x, np.int32(width))

    report = check(run)
    assert report.verdict == "bug" and "launch 38 of 60" in report.cautions[0]


def test_a_mark_in_the_string_counts():
    report = check(lambda x: launch("scramble", len(x), cp.empty(len(x), cp.uint32)), strict=True)
    assert report.evidence.proved
    assert [(e.line, e.rule) for e in report.excused] == [(line_of("2654435761u"), "marked")]


def test_asserting_clean_fails_with_the_report():
    with labkit.asserting_clean(require_proof=True):
        wide(cp.empty((ROWS, 4096), cp.float32))
    with pytest.raises(AssertionError, match="Index start"), labkit.asserting_clean():
        narrow(cp.empty((ROWS, 4096), cp.float32))


def test_cupy_is_left_as_it_was_even_after_an_exception():
    def state():
        owners = cp, cp._core, cp.cuda, cp.cuda.runtime, cp.random, cp.ndarray, cp.RawKernel, cp.RawModule
        return [dict(vars(owner)) for owner in owners], np.geterr()

    check(wide)
    before = state()
    with pytest.raises(ZeroDivisionError):
        check(lambda x: wide(x) or 1 / 0)
    assert state() == before


FILE = """\
import cupy as cp
import numpy as np

touch = cp.RawKernel('extern "C" __global__ void touch(float* x, int n) { x[n - 1] = 1; }', "touch")
def run(x):
    touch((1,), (1,), (x, np.int32(x.size)))
def idle(x):
    return x
"""


@pytest.fixture
def command(tmp_path, capsys):
    def run(launcher, *words):
        launch = {
            "launcher": launcher,
            "sizes": {"n": 9},
            "args": [{"name": "x", "shape": ["n"], "dtype": "float32"}],
        }
        (tmp_path / "mine.py").write_text(FILE, encoding="utf-8-sig", newline="\r\n")
        (tmp_path / "launch.json").write_text(json.dumps(launch), encoding="utf-8")
        status = cli.main(
            ["check", str(tmp_path / "mine.py"), "--launch", str(tmp_path / "launch.json"), *words]
        )
        return status, " ".join("".join(capsys.readouterr()).split())

    return run


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["run", "--require-proof"], 0, "Proved"),
        (["idle"], 2, "launches no RawKernel"),
        (["walk"], 2, "it has: run, idle"),
        (["run", "--size", "n=2^31"], 2, 'mine.py", line 6, in run'),
        (["run", "--vary", "n"], 3, "at 2,147,483,648"),
        (["run", "--backend", "gpu"], 2, "only simulated"),
    ],
)
def test_the_command(command, words, status, said):
    got, printed = command(*words)
    assert got == status and said in printed and "wrapcheck" not in printed


def test_a_stand_in_is_of_no_use_outside_a_check():
    with pytest.raises(LabkitError, match="within"):
        labkit.stand_in(Tensor(4, fill=1), "cupy").sum().get()
