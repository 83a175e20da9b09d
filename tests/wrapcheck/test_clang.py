"""What a machine without NVRTC can do with a source that is not shipped."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest

import labkit
from tests.wrapcheck.answers import check_right_kernel
from tests.wrapcheck.kernels.launches import LAUNCHES
from tests.wrapcheck.test_kernels import assert_numpy_agrees, sample_kernel
from tools.ptx import machine_paths
from wrapcheck import CompileError, Kernel, LabkitError, Launch, Tensor, Unavailable, clang, words
from wrapcheck.check.arrays import execute

TESTS = Path(__file__).parent
pytestmark = pytest.mark.usefixtures("clang_alone")
NEED_NVIDIAS_HEADERS = ("even_split", "cub_scan", "groups")
CASES = [
    path
    for folder in ("cases", "reasoned")
    for path in sorted(TESTS.glob(f"{folder}/*/*.cu"))
    if path.parent.name not in NEED_NVIDIAS_HEADERS
]
CAUTIONED = {
    "sequence_window": "partly written",
    "ring_drain": "partly written",
    "philox_dropout": "partly written",
    "paged_kv_store": "partly written",
}


def check(text, **options):
    return labkit.check_kernel(text, Launch(1, 32, {"x": Tensor(64)}), **options)


@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_case_has_the_verdict_and_line_that_it_has_under_nvrtc(path):
    if path.stem == "fixed":
        report = check_right_kernel(path)
        assert report.outcome["debug"] == "ok"
        said = CAUTIONED.get(path.parent.name)
        assert {bool(said) and said in caution for caution in report.cautions} == ({True} if said else set())
    else:
        report = labkit.check_kernel(path, path.with_name("launch.json"))
        expected = json.loads(path.with_name("expected.json").read_text(encoding="utf-8"))
        assert (report.verdict, report.outcome["debug"]) == ("bug", expected["outcome"]["debug"])
        assert report.findings[0].line == expected["line"]
        assert any(step.marked and step.line == expected["line"] for step in report.trace)


@pytest.mark.parametrize("name", LAUNCHES)
def test_a_sample_kernel_matches_numpy_or_says_which_header_is_missing(name):
    if name in NEED_NVIDIAS_HEADERS:
        with pytest.raises(CompileError, match=r"(?s)file not found.*nvcc -G -ptx"):
            clang.compiled(sample_kernel(name)).ptx()
    else:
        assert_numpy_agrees(name)


def test_the_report_names_clang_and_leaves_the_optimized_build_open():
    report = check("__global__ void k(float* x) { x[threadIdx.x] = 1; }")
    assert report.outcome == {"debug": "ok", "optimized": "unknown"}
    assert (report.evidence.nvrtc, report.evidence.clang) == ("", clang.version())
    assert f"clang {clang.version()}" in words.method(report)
    assert any("optimized" in note for note in report.notes)


def test_the_stepper_shows_variables_and_skips_trips():
    text = """__global__ void k(float* x,
                                long long n) {
        for (long long i = threadIdx.x; i < n; i += 32) {
            int at = i;
            x[at] = 1;
        }
    }"""
    report = labkit.check_kernel(text, Launch(1, 32, {"x": Tensor(2**32), "n": 2**32}))
    shown = {(step.line, v.name, v.value, v.exact) for step in report.trace for v in step.changed}
    assert {(1, "x", "x", None), (2, "n", 2**32, None), (4, "at", -(2**31), 2**31)} <= shown
    assert report.evidence.trips_skipped


def test_a_misaligned_vector_is_found():
    report = check("__global__ void k(float* x) { *(float4*)x = *(float4*)(x + 2); }")
    assert report.findings[0].kind == "misaligned"


def test_a_wrap_is_followed_through_copies_of_a_struct():
    text = """struct At { long long base; int offset; };
    __device__ At same(At at) { return at; }
    __global__ void k(float* x) {
        At a = {0, int(threadIdx.x + (1ll << 32))};
        At b = a;
        x[0] = same(b).offset < 100;
    }"""
    launch = Launch(1, 32, {"x": Tensor(2**33)})
    assert labkit.check_kernel(text, launch).findings[0].line == 4


def test_an_error_has_its_file_and_line(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "outer.h").write_text("\nint wrong = ;")
    with pytest.raises(CompileError, match=r"^kernel\.cu\(2\): error: .*nothing"):
        check("\n__global__ void k(float* x) { nothing; }")
    with pytest.raises(CompileError, match=r"^\.\./outer\.h\(2\): error"):
        check('#include "../outer.h"\n', include_dirs=[tmp_path / "inner"])


@pytest.mark.slow
def test_templates_defines_and_targets():
    text = "namespace n { template <class E> __global__ void k(E* x) { x[SIZE * __CUDA_ARCH__ / 900] = 1; } }"
    assert check(text, name="n::k<float>", defines=["SIZE=64"], arch="sm_75").verdict == "clean"
    assert check(text, name="n::k<float>", defines=["SIZE=64"]).verdict == "bug"
    assert check(text, name="n::k<float>", defines=["SIZE=64"], arch="sm_90").verdict == "bug"
    with pytest.raises(LabkitError, match="has no kernel named"):
        check(text, name="other<float>", defines=["SIZE=1"])
    with pytest.raises(LabkitError, match="no target compute_11"):
        check(text, name="n::k<float>", arch="11")


def test_standard_headers_printf_and_assert():
    names = sorted(path.name for path in clang.STAND_INS.iterdir())
    text = "".join(f"#include <{name}>\n" for name in names)
    text += """__global__ void k(float* x) {
        static_assert(std::is_same_v<int64_t, long long> && std::is_same<std::uint32_t, unsigned>::value);
        static_assert(std::numeric_limits<int>::min() == INT_MIN);
        static_assert(std::numeric_limits<float>::max() == FLT_MAX);
        if (!threadIdx.x)
            printf("%d %lld %.1f\\n", std::max(1, 2), min(1ll << 40, 1ll << 41), std::sqrt(4.f));
        assert(threadIdx.x < 31);
    }"""
    report = check(text)
    assert report.printed == f"2 {2**40} 2.0\n"
    assert "threadIdx.x < 31" in report.findings[0].message


MATH = {
    **{name: getattr(math, name) for name in ("expm1", "log10", "tan", "asin", "acos", "atanh", "erfc")},
    **{"lgamma": math.lgamma, "tgamma": math.gamma, "exp10": lambda a: 10**a},
    "round": lambda a: math.floor(a + 0.5),
    "sinpi": lambda a: math.sin(math.pi * a),
    "cospi": lambda a: math.cos(math.pi * a),
    "normcdf": lambda a: (1 + math.erf(a / math.sqrt(2))) / 2,
}


@pytest.mark.parametrize(("type_", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_math(type_, dtype):
    calls = "".join(f"out[{k} * 4 + threadIdx.x] = {name}(x[threadIdx.x]);" for k, name in enumerate(MATH))
    x, out = np.array([0.125, 0.5, 0.75, 0.875], dtype), np.zeros((len(MATH), 4), dtype)
    kernel = Kernel.from_text(f"__global__ void k({type_}* x, {type_}* out) {{ {calls} }}")
    execute(kernel, Launch(1, 4, {"x": x, "out": out}))
    near = 4 * np.finfo(dtype).eps
    np.testing.assert_allclose(out, [[f(a) for a in x.tolist()] for f in MATH.values()], near, near)


def test_the_ptx_holds_no_path():
    text = """#include <algorithm>
    __global__ void k(int* x) { auto f = [] { return 1; }; *x = std::min(*x, f()); }"""
    assert machine_paths(clang.compile_source(Kernel.from_text(text))[1]) == []


def test_a_launcher_is_checked():
    text = """template <class E> __global__ void k(E* x, int n) { x[n - 1] = 1; }
    template <class E> static void go(E* x, long long n) { k<<<1, 1>>>(x, n); }"""
    launchers = (labkit.Launcher("go<float>", {"x": Tensor(n), "n": n}) for n in (9, 2**31 + 1))
    assert [labkit.check_kernel(text, launcher).verdict for launcher in launchers] == ["clean", "bug"]


def test_with_no_compiler_at_all(monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert clang.version() is None
    with pytest.raises(Unavailable, match="NVRTC or clang"):
        check("__global__ void never_compiled(float* x) {}")
