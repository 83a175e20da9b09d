"""The first failing size. Each threshold here is worked out from the kernel's arithmetic."""

import json
from pathlib import Path

import pytest

from labkit import LabkitError, Launch, Launcher, Tensor, check_kernel, views

QUARTER_STEP = Path(__file__).parents[1] / "cases" / "quarter_step"
FILL = """__global__ void fill(char* x, long long n) {
    INDEX i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = 1;
}"""


def flat(n):
    return Launch(-(-n // 64), 64, {"x": Tensor([n], "int8"), "n": n})


def test_a_threshold_that_is_no_power_of_two():
    text = (QUARTER_STEP / "launch.json").read_text(encoding="utf-8")
    launch = json.loads(text.replace("1900000000", '"n"').replace("927735", '"cdiv(n, 2048)"'))
    report = check_kernel(QUARTER_STEP / "buggy.cu", launch | {"sizes": {"n": 1000}}, vary="n")
    assert (report.first_failing, report.search.last_passing) == (1_717_986_817, 1_717_986_816)
    assert (report.verdict, report.findings[0].line) == ("bug", 4)
    assert (report.search.safe_if, report.search.why_sampled) == ("n <= 1717986816", "")
    assert views.text(report).splitlines()[2].startswith("First failing size: n = 1,717,986,817;")


def test_failure_that_ends_again_at_larger_sizes():
    source = """__global__ void fill(char* x, long long n) {
        long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
        if (n <= 0xffffffffu) i = (int)i;
        if (i < n) x[i] = 1;
    }"""
    report = check_kernel(source, flat, sizes={"n": 5 * 10**9}, vary="n")
    outcomes = dict(report.search.tried)
    assert report.first_failing == 2**31 + 1
    assert [outcomes[n] for n in (2**31, 2**31 + 1, 5 * 10**9)] == ["ok", "out_of_bounds", "ok"]


@pytest.mark.slow
def test_the_side_of_a_cube():
    source = """__global__ void cube(char* x, int n) {
        int y = blockIdx.x, z = blockIdx.y;
        for (int k = threadIdx.x; k < n; k += blockDim.x) x[(z * n + y) * n + k] = 1;
    }"""
    report = check_kernel(
        source, lambda n: Launch((n, n), 128, {"x": Tensor([n] * 3, "int8"), "n": n}), vary="n"
    )
    assert 1290**3 <= 2**31 < 1291**3
    assert report.first_failing == 1291


def test_the_limit_of_a_grid_is_a_threshold_too():
    source = "__global__ void rows(char* x) { x[blockIdx.y] = 1; }"
    report = check_kernel(source, lambda n: Launch((1, n), 1, {"x": Tensor([n], "int8")}), vary="n")
    assert (report.first_failing, report.outcome["debug"]) == (65_536, "launch_failed")


def test_a_kernel_that_never_fails():
    report = check_kernel(FILL, flat, defines={"INDEX": "long long"}, vary="n")
    assert (report.verdict, report.to_json()["first_failing"]) == ("clean", None)
    assert report.search.tried[-1][0] > 2**32


def test_the_search_ends_where_it_is_told_to():
    report = check_kernel(FILL, flat, defines={"INDEX": "int"}, vary="n", up_to="2^31")
    assert (report.verdict, report.search.tried[-1][0]) == ("clean", 2**31)


def test_a_search_that_cannot_run_the_kernel_is_not_clean():
    source = '__global__ void k(char* x, long long n) { if (n > 1000) asm volatile("frobnicate;"); }'
    assert check_kernel(source, flat, vary="n").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("launch", "options", "cause"),
    [
        (flat(64), {"vary": "n"}, "no named sizes"),
        (flat, {"vary": "rows"}, "do not fit the launch function"),
        (flat, {"sizes": {"n": 64}, "up_to": 100}, "size to vary"),
        (flat, {"sizes": {"n": 64}, "from_": 100}, "size to vary"),
        (flat, {"vary": "n", "from_": 100, "up_to": 99}, "no sizes to search from 100 to 99"),
        (QUARTER_STEP / "launch.json", {"vary": "n"}, "no size called 'n'"),
    ],
)
def test_a_search_needs_a_named_size(launch, options, cause):
    with pytest.raises(LabkitError, match=cause):
        check_kernel(FILL, launch, defines={"INDEX": "int"}, **options)


def test_a_mistake_in_a_launch_function_is_named():
    def launch(n):
        return Launch(1, 64, {"x": Tensor([n], "float"), "n": n})

    with pytest.raises(LabkitError, match=r"n = 1, .* the dtype 'float' is ambiguous"):
        check_kernel(FILL, launch, defines={"INDEX": "int"}, vary="n")


@pytest.mark.parametrize("up_to", [None, 2**33])
def test_a_mistake_that_only_large_sizes_meet_is_named_too(up_to):
    def launch(n):
        return Launch(-(-n // 64), 64, {"x": Tensor([n], "int8" if n <= 10**6 else "char"), "n": n})

    report = check_kernel(FILL, launch, defines={"INDEX": "int"}, vary="n", up_to=up_to)
    assert "where the launch cannot be made: unknown dtype 'char'" in " ".join(views.text(report).split())
    assert report.verdict == "inconclusive"


INNER = """__global__ void inner(char* x) { int i = blockIdx.x; x[i * 4 + 3] = 1; }
void launch(char* x, long long n) { inner<<<n - 2, 1>>>(x); }"""


@pytest.mark.parametrize("edge", [2, 100_000])
def test_sizes_too_small_for_a_grid_are_passed_over(edge):
    report = check_kernel(INNER, lambda n: Launch(n - edge, 1, {"x": Tensor(4 * n, "int8")}), vary="n")
    assert (report.search.tried[0], report.first_failing) == ((edge + 1, "ok"), 2**29 + edge + 1)


def test_so_are_those_too_small_for_a_launchers_grid():
    report = check_kernel(INNER, lambda n: Launcher("launch", {"x": Tensor(4 * n, "int8"), "n": n}), vary="n")
    assert report.first_failing == 2**29 + 3


def test_the_search_starts_where_it_is_told_to():
    def search(**bounds):
        return check_kernel(FILL, flat, defines={"INDEX": "int"}, sizes={"n": 5}, vary="n", **bounds).search

    below, above = search(from_=1000), search(from_="3e9")
    assert (below.tried[0][0], below.first_failing) == (1000, 2**31 + 1)
    assert (above.tried[0][0], above.first_failing, above.last_passing) == (3 * 10**9, 3 * 10**9, None)


def in_rows(width, extra=0):
    args = [{"name": "x", "shape": ["n"], "dtype": "int8"}, {"name": "n", "value": "n"}]
    sizes = {"n": 3 * width + extra, "rows": f"(n - {extra}) / {width}"}
    return {"sizes": sizes, "grid": "cdiv(n, 32)", "block": 32, "args": args}


@pytest.mark.parametrize("width", [10_000, 150_528])
@pytest.mark.slow
def test_sizes_that_lie_far_apart_are_searched(width):
    report = check_kernel(FILL.replace("INDEX", "int"), in_rows(width), vary="n")
    assert report.first_failing == (2**31 // width + 1) * width


@pytest.mark.slow
def test_the_solver_finds_sizes_that_are_too_rare_for_sampling():
    launch = in_rows(50_000, 1) | {"vary": "n", "limit": "2^33"}
    assert check_kernel(FILL.replace("INDEX", "int"), launch).verdict == "bug"
