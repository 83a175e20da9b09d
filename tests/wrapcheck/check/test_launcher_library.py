"""Launchers that use the C++ library, allocate memory, ask about the device, or call other libraries."""
# ruff: noqa: E501

import json
import sys

import pytest

from tests.wrapcheck.check.test_launchers import FILL, KERNELS, ONES, blamed, run, told
from wrapcheck import LabkitError, Launcher, Struct, Tensor, check_kernel, compile_kernel

HEADERS = "".join(
    f"#include <{name}>\n"
    for name in ["algorithm", "array", "functional", "map", "memory", "numeric", "optional", "vector"]
)
LAUNCH = "fill<<<(m + 255) / 256, 256>>>(y, m);"
BIG = 2**32 + 1024


@pytest.mark.parametrize(
    "line",
    [
        "std::vector<long long> d{n / 4, 4}; long long m = std::accumulate(d.begin(), d.end(), INDEX(1), std::multiplies<>());",
        "std::vector<INDEX> d; d.push_back(1); d.push_back(n); d.push_back(2); auto e = d; long long m = e[1];",
        "std::vector<long long> d{n, 3}; std::vector<INDEX> e(d.begin(), d.end()); long long m = e.front();",
        "std::vector<INDEX> d; d.emplace_back(n); d.insert(d.begin(), 7); long long m = d.back();",
        "std::array<INDEX, 3> d{1, INDEX(n), 2}; long long m = *std::max_element(d.begin(), d.end());",
        "std::vector<INDEX> d{5, INDEX(n), 2}; std::sort(d.begin(), d.end()); long long m = d[2];",
        "std::optional<INDEX> d = n; auto e = d; long long m = e.value_or(0);",
        "std::pair<INDEX, bool> d(n, true); auto e = d; long long m = e.first;",
        'static std::map<std::string, INDEX> d; d["rows"] = n; long long m = d.at("rows");',
        "auto d = std::make_unique<INDEX>(n); long long m = *d;",
        "auto d = std::make_shared<INDEX>(n); long long m = *d;",
        "std::function<INDEX(long long)> f = [](long long k) { return k; }; long long m = f(n);",
        "long long a[] = {n / 2, 1}, b[] = {1, n / 2}; long long m = std::inner_product(a, a + 2, b, INDEX(0));",
    ],
)
def test_a_size_is_followed_through_the_standard_library(line):
    right = run(f"{line.replace('INDEX', 'int64_t')}\n{LAUNCH}", BIG, HEADERS, reference=ONES)
    assert told(right) == ("clean", "ok")
    narrow = line.replace("INDEX", "int")
    report = run(f"{narrow}\n{LAUNCH}", BIG, HEADERS)
    assert (report.verdict, blamed(report)) == ("bug", narrow)


def test_a_constant_of_the_file_is_made_before_the_launcher_runs():
    above = f'{HEADERS}const std::map<std::string, int> BLOCKS = {{{{"small", 64}}, {{"large", 256}}}};'
    body = 'int b = BLOCKS.at("large"); fill<<<(n + 255) / 256, b>>>(y, n);'
    assert run(body, 1000, above, reference=ONES).verdict == "clean"
    assert run(body.replace("large", "small"), 1000, above, reference=ONES).verdict == "bug"


def test_a_variable_that_other_host_code_can_set_is_not_trusted():
    report = run("fill<<<4, threads>>>(y, n);", above="int threads = 256;")
    assert report.verdict == "inconclusive" and "`threads`" in report.message


def test_a_kernel_may_be_picked_through_a_pointer_or_take_a_lambda_or_an_array():
    above = """#include <array>
template <class F> __global__ void each(F f, long long n) { if (blockIdx.x < n) f(blockIdx.x); }
__global__ void at(char* y, std::array<long long, 2> where) { y[where[0] + where[1]] = 1; }"""
    chosen = "auto k = n < 5 ? strided<long long> : fill; k<<<4, 256>>>(y, n);"
    assert run(chosen).launches == ("fill",)
    for body in (
        "each<<<n, 1>>>([=] __device__ (long long i) { y[i + K] = 1; }, n);",
        "at<<<1, 1>>>(y, {n - 1, K});",
    ):
        assert run(body.replace("K", "0"), 100, above).verdict == "clean"
        assert told(run(body.replace("K", "1"), 100, above)) == ("bug", "out_of_bounds")


@pytest.mark.parametrize("n", [2**31, BIG])
def test_a_wrapped_count_of_bytes_is_found(n):
    body = "INDEX bytes = n;\nchar* own;\ncudaMalloc((void**)&own, bytes);\nfill<<<(n + 255) / 256, 256>>>(own, n);"
    assert run(f"{body.replace('INDEX', 'size_t')} cudaFree(own);", n).verdict == "clean"
    report = run(body.replace("INDEX", "int"), n)
    assert (report.verdict, blamed(report)) == ("bug", "int bytes = n;")


def test_an_allocation_has_its_size_its_variable_s_name_and_its_kernel_s_type():
    above = "__global__ void zero(float* x) { x[threadIdx.x] = 0; }"
    report = run("float* sums; cudaMalloc(&sums, 32); zero<<<1, 9>>>(sums);", above=above)
    assert (report.verdict, report.findings[0].tensor, report.findings[0].index) == ("bug", "sums", 8)


def test_freed_memory_is_not_clean():
    report = run("char* own; cudaMalloc(&own, n); cudaFree(own); fill<<<4, 256>>>(own, n);")
    assert report.verdict == "inconclusive" and "freed" in report.message


LOOK_UP = "__global__ void look_up(char* y, const int* table) { y[table[threadIdx.x]] = 1; }"


@pytest.mark.parametrize(
    ("fills", "verdict"),
    [
        ("", "inconclusive"),
        ("cudaMemset(table, 0, 8);", "clean"),
        ("int own[] = {0, 999}; cudaMemcpy(table, own, 8, cudaMemcpyHostToDevice);", "clean"),
        ("int own[] = {0, 1000}; cudaMemcpy(table, own, 8, cudaMemcpyHostToDevice);", "bug"),
        ("int own[] = {0, 1}; cudaMemcpy(table, own, 4, cudaMemcpyHostToDevice);", "inconclusive"),
        ("int own[] = {0, 1, 2}; cudaMemcpy(table, own, 12, cudaMemcpyHostToDevice);", "bug"),
        ("int own[] = {0, int(n << 32)}; cudaMemcpy(table, own, 8, cudaMemcpyHostToDevice);", "bug"),
    ],
)
def test_an_allocation_holds_what_was_copied_to_it_and_nothing_else(fills, verdict):
    body = f"int* table; cudaMalloc(&table, 8); {fills} look_up<<<1, 2>>>(y, table);"
    assert run(body, above=LOOK_UP).verdict == verdict


@pytest.mark.parametrize(("high", "verdict"), [(999, "clean"), (1000, "bug")])
def test_a_copy_of_a_tensor_keeps_its_description(high, verdict):
    source = f"""{LOOK_UP} void go(char* y, const int* given) {{
        int* table; cudaMalloc(&table, 8); cudaMemcpy(table, given, 8, cudaMemcpyDefault); look_up<<<1, 2>>>(y, table);
    }}"""
    args = {"y": Tensor(1000, "int8"), "given": Tensor(2, "int32", range=(0, high))}
    assert check_kernel(source, Launcher("go", args)).verdict == verdict


def test_a_launcher_with_no_tensors_that_launches_nothing_is_not_clean():
    source = f"{KERNELS}void go(long long n) {{ char* y; cudaMalloc(&y, n); if (n < 500) {FILL} }}"
    assert check_kernel(source, Launcher("go", {"n": 499})).verdict == "clean"
    assert check_kernel(source, Launcher("go", {"n": 500})).verdict == "inconclusive"


@pytest.mark.parametrize(("arch", "major"), [(None, 8), ("sm_90", 9)])
def test_the_device_is_the_one_that_python_launchers_are_told_of(arch, major):
    body = """cudaDeviceProp gpu; cudaGetDeviceProperties(&gpu, 0);
    int count; cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
    strided<<<count * gpu.major, gpu.maxThreadsPerBlock>>>(y, n);"""
    report = run(body, arch=arch)
    assert (report.verdict, report.evidence.blocks_total) == ("clean", 108 * major)
    assert any("108 multiprocessors" in caution for caution in report.cautions)


@pytest.mark.parametrize("n", [2**31, BIG])
@pytest.mark.parametrize(
    ("above", "call"),
    [
        ("void sort(char*, int);", "sort(y, n);"),
        ('extern "C" void sort(char*, long long);', "sort(y, int(n));"),
        (
            "#include <cub/cub.cuh>",
            "size_t bytes; cub::DeviceRadixSort::SortKeys(nullptr, bytes, y, y, int(n));",
        ),
        ("#include <cublas_v2.h>", "cublasSscal(nullptr, n, nullptr, nullptr, 1);"),
        ("#include <thrust/sort.h>", "thrust::sort(thrust::device, y, y + int(n));"),
    ],
)
def test_a_wrapped_argument_of_a_function_with_no_body_is_a_bug(above, call, n):
    report = run(call, n, above)
    assert (report.verdict, blamed(report)) == ("bug", call)
    assert run(call, 1000, above).verdict == "inconclusive"


def test_an_unsigned_argument_that_fits_is_no_bug():
    assert run("sort(y, n);", 2**31, "void sort(char*, unsigned);").verdict == "inconclusive"


def test_cub_s_reads_and_writes_are_checked():
    body = """size_t bytes; void* spare;
    cub::DeviceScan::InclusiveSum(nullptr, bytes, y, y, COUNT); cudaMalloc(&spare, bytes);
    cub::DeviceScan::InclusiveSum(spare, bytes, y, y, COUNT);"""
    above = "#include <cub/device/device_scan.cuh>"
    assert run(body.replace("COUNT", "n"), BIG, above).verdict == "clean"
    assert told(run(body.replace("COUNT", "n + 1"), BIG, above)) == ("bug", "out_of_bounds")


OBJECTS = f"""{HEADERS}{KERNELS}
void go(char* y, const std::vector<int64_t>& shape, std::optional<int> less, const std::string& mode, const int& b) {{
    long long n = shape[0] * shape[1] - less.value_or(0);
    if (mode == "all") fill<<<(n + b - 1) / b, b>>>(y, n);
}}"""


def objects(**changes):
    given = {"shape": [10, 100], "less": None, "mode": "all", "b": 256} | changes
    args = [{"name": name, "text" if isinstance(v, str) else "value": v} for name, v in given.items()]
    launch = {"launcher": "go", "args": [{"name": "y", "shape": 1000, "dtype": "int8"}, *args]}
    return check_kernel(OBJECTS, json.loads(json.dumps(launch)), reference=ONES)


def test_a_launch_file_gives_lists_optionals_and_strings():
    assert objects().verdict == "clean"
    assert [objects(**one).verdict for one in ({"less": 1}, {"mode": "none"}, {"shape": [11, 100]})] == [
        "bug"
    ] * 3
    assert objects(b=2**32 + 256).findings[0].variable == "b"


@pytest.mark.parametrize(
    ("change", "needs"), [({"shape": 5}, "a list"), ({"mode": 1}, '"text"'), ({"less": 0.5}, "whole")]
)
def test_an_object_of_the_wrong_kind_is_named(change, needs):
    with pytest.raises(LabkitError, match=f"argument '{next(iter(change))}'.*{needs}"):
        objects(**change)


def test_a_large_struct_reaches_the_kernel_with_its_wraps():
    source = """union Word { int whole; float real; };
    struct Plan { Word unused[100]; char* y; int count; };
    __global__ void last(Plan plan) { plan.y[plan.count - 1] = 1; }
    void go(Plan& plan, long long n) {
        plan.count = n;
        last<<<1, 1>>>(plan);
    }"""

    def check(n):
        fields = {"unused": ("int32", [0] * 100), "y": Tensor(n, "int8"), "count": ("int32", 0)}
        return check_kernel(source, Launcher("go", {"plan": Struct(fields), "n": n}))

    assert check(1000).verdict == "clean"
    assert blamed(check(BIG)) == "plan.count = n;"


def test_a_function_that_does_not_compile_matters_only_if_it_is_reached():
    above = "#include <thrust/device_vector.h>\nvoid spare(long long n) { thrust::device_vector<int> v(n); }"
    assert run(f"if (n < 5) spare(n);\n{FILL}", 1000, above).verdict == "clean"
    report = run(f"if (n < 5) spare(n);\n{FILL}", 4, above)
    assert report.verdict == "inconclusive" and "device_vector" in report.message


def test_long_is_not_taken_to_have_64_bits_on_windows(monkeypatch):
    compile_kernel.cache_clear()
    monkeypatch.setattr(sys, "platform", "win32")
    report = run(f"long m = n;\n{LAUNCH}", BIG)
    assert report.verdict == "inconclusive" and "`long`" in report.message


def test_a_table_of_pointers_is_not_read_as_numbers():
    above = "__global__ void first(char** all) { all[threadIdx.x][0] = 1; }"
    body = "char* own[] = {y, y + 1}; char** all; cudaMalloc(&all, 16); cudaMemcpy(all, own, 16, cudaMemcpyHostToDevice);"
    assert run(f"{body} first<<<1, 2>>>(all);", above=above).verdict == "inconclusive"


@pytest.mark.parametrize(
    "body",
    [
        f"cudaMemset(y, 0, n); if (n > 500) return; {FILL}",
        f"char own[4] = {{}}; cudaMemcpy(y, own, 4, cudaMemcpyDeviceToHost); {FILL}",
        f"char* own; cudaMalloc(&own, 4); cudaFree(own + 1); {FILL}",
        "size_t bytes = 16; cub::DeviceScan::InclusiveSum(y, bytes, y, y, n);",
    ],
)
def test_work_that_is_skipped_or_would_fail_is_not_clean(body):
    assert run(body, above="#include <cub/cub.cuh>").verdict == "inconclusive"


def test_a_search_in_which_every_size_is_refused_is_not_clean():
    source = f"{KERNELS}void go(char* y, long long n, int width) {{ if (width > 1024) exit(1); {FILL} }}"
    report = check_kernel(
        source, lambda n: Launcher("go", {"y": Tensor(n, "int8"), "n": n, "width": 2048}), vary="n"
    )
    assert report.verdict == "inconclusive" and "every size" in str(report)


def test_a_project_s_header_that_is_missing_is_an_error():
    with pytest.raises(LabkitError, match=r"cuda_config\.h"):
        run(FILL, above='#include "cuda_config.h"')
