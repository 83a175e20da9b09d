"""Host functions with real launches. Their kernels are built by each compiler."""

import json
from pathlib import Path

import pytest

from tests.wrapcheck.answers import assert_proved
from wrapcheck import CompileError, LabkitError, Launcher, Struct, Tensor, check_kernel

pytestmark = pytest.mark.usefixtures("either_compiler")

WARP_ROWS = Path(__file__).parents[1] / "hard" / "warp_rows_host"
KERNELS = """
__global__ void fill(char* y, long long n) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 1;
}
template <class Index> __global__ void strided(char* y, Index n) {
    for (Index i = (Index)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += (Index)gridDim.x * blockDim.x)
        y[i] = 1;
}
"""
FILL = "fill<<<(n + 255) / 256, 256>>>(y, n);"
ONES = {"y": lambda i: i * 0 + 1}


def run(body, n=1000, above="", returns="void", **options):
    source = f"{KERNELS}{above}\n{returns} go(char* y, long long n) {{\n{body}\n}}\n"
    return check_kernel(source, Launcher("go", {"y": Tensor(n, "int8"), "n": n}), **options)


def blamed(report):
    finding = report.findings[0]
    return report.sources[finding.file].split("\n")[finding.line - 1].strip()


def told(report):
    return report.verdict, report.outcome["debug"]


def test_a_grid_that_is_too_small_is_blamed_on_the_launcher_s_line():
    expected = json.loads((WARP_ROWS / "expected.json").read_text(encoding="utf-8"))
    report = check_kernel(WARP_ROWS / "buggy.cu", WARP_ROWS / "launch.json")
    assert (*told(report), report.findings[0].line) == ("bug", "wrong", expected["line"])
    fixed = check_kernel(WARP_ROWS / "fixed.cu", WARP_ROWS / "launch.json", allow_unproved=True)
    assert fixed.verdict == "clean"


def test_a_search_finds_the_launcher_s_first_failing_size():
    source = (
        f"{KERNELS}void go(char* y, long long n) {{ int count = n; fill<<<count / 64 + 1, 64>>>(y, n); }}"
    )
    report = check_kernel(source, lambda n: Launcher("go", {"y": Tensor(n, "int8"), "n": n}), vary="n")
    assert report.first_failing == 2**31


def test_a_grid_past_32_bits_is_cut_and_not_refused():
    report = run(FILL, (2**32 + 5) * 256)
    assert (*told(report), report.evidence.blocks_total) == ("bug", "wrong", 5)
    assert (report.findings[0].exact, report.findings[0].machine, blamed(report)) == (2**32 + 5, 5, FILL)


def test_a_loop_can_make_up_for_a_cut_grid_if_a_reference_shows_it():
    body = "strided<<<(n + 255) / 256, 256>>>(y, n);"
    assert run(body, (2**32 + 5) * 256, reference=ONES).verdict == "clean"
    assert run(body, (2**32 + 5) * 256).verdict == "bug"


@pytest.mark.parametrize(
    "launch",
    ["fill<<<n, 1>>>(y, n);", "fill<<<dim3(1, 65536), 1>>>(y, n);", "fill<<<1, 32, 1 << 20>>>(y, n);"],
)
def test_a_refused_launch_names_its_line(launch):
    report = run(f"{launch}\nif (cudaGetLastError() != cudaSuccess) exit(1);", 2**31)
    assert (*told(report), blamed(report)) == ("bug", "launch_failed", launch)


def test_dim3_shared_memory_and_a_stream():
    kernel = """namespace ns { static __global__ void tile(char* y, long long width) {
        extern __shared__ char row[];
        row[threadIdx.y * blockDim.x + threadIdx.x] = 1;
        y[(blockIdx.y * blockDim.y + threadIdx.y) * width + blockIdx.x * blockDim.x + threadIdx.x] = 1;
    } }"""
    body = """cudaStream_t stream;
    cudaStreamCreate(&stream);
    dim3 block(8, 4), grid(64 / block.x, n / 64 / block.y);
    ns::tile<<<grid, block, BYTES, stream>>>(y, 64);"""
    assert run(body.replace("BYTES", "32"), 1024, kernel, reference=ONES).verdict == "clean"
    assert told(run(body.replace("BYTES", "0"), 1024, kernel)) == ("bug", "out_of_bounds")


@pytest.mark.parametrize(("n", "instance"), [(2**20, "strided<int>"), (2**33, "strided<long long>")])
def test_dispatch(n, instance):
    helper = "template <class I> static void start(char* y, I n) { strided<<<1024, 256>>>(y, n); }"
    report = run("if (n < 1 << 30) start<int>(y, n); else start(y, n);", n, helper)
    assert (report.verdict, report.launches) == ("clean", (instance,))


def test_an_argument_narrowed_by_the_call_is_blamed_on_its_parameter():
    report = run("strided<int><<<4, 64>>>(y, n);", 2**32 + 7)
    assert (report.findings[0].variable, report.findings[0].machine) == ("n", 7)
    assert blamed(report).startswith("template <class Index>")
    assert report.trace[0].host and not report.trace[-1].host


def test_one_narrowed_before_the_call_is_blamed_where_that_happens():
    report = run("int count = n;\nstrided<int><<<4, 64>>>(y, count);", 2**32 + 7)
    assert (blamed(report), report.findings[0].variable) == ("int count = n;", "count")


@pytest.mark.parametrize(
    "fields", ["char* y; int n;", "char tag; int sizes[3], n; char* y;", "int n, tag; char* y;"]
)
def test_a_wrap_is_carried_inside_a_struct(fields):
    above = f"""struct View {{ {fields} }};
    __global__ void clear(View v) {{ for (long long i = blockIdx.x; i < v.n; i += gridDim.x) v.y[i] = 1; }}
    View copy(View v) {{ return v; }}"""
    body = "View v{};\nv.y = y;\nv.n = n;\nclear<<<64, 1>>>(copy(v));"
    assert run(body, 500, above, reference=ONES).verdict == "clean"
    assert blamed(run(body, 2**32 + 500, above)) == "v.n = n;"


def test_signed_overflow_that_cancels_in_the_launcher_is_still_undefined():
    report = run(
        "int rows = n / 1024;\nunsigned total = rows * 1024;\nfill<<<total / 256, 256>>>(y, n);", 3 << 30
    )
    assert (report.verdict, blamed(report)) == ("bug", "unsigned total = rows * 1024;")
    assert (
        run("unsigned rows = n / 1024;\nfill<<<rows * 1024 / 256, 256>>>(y, n);", 3 << 30).verdict == "clean"
    )


def test_a_hash_that_the_launcher_makes_needs_a_mark():
    above = "__global__ void noise(char* y, unsigned s) { y[threadIdx.x] = (s + threadIdx.x) % 100; }"
    body = "noise<<<1, 32>>>(y, unsigned(n) * 2654435761u);"
    report = run(body, 1000, above)
    assert report.verdict != "clean" and blamed(report) == body
    assert run(f"{body}  // labkit: wraps", 1000, above, allow_unproved=True).verdict == "clean"


CHUNKS = """for (INDEX k = 0; k * (long long)CHUNK < n; k++) {
    long long start = k * CHUNK;
    long long count = n - k * (long long)CHUNK < CHUNK ? n - k * (long long)CHUNK : CHUNK;
    fill<<<(count + 255) / 256, 256>>>(y + start, count);
}"""


@pytest.mark.parametrize("chunk", [2**30, 2**26, 2**12])
def test_launches_in_a_loop_carry_their_offsets(chunk):
    body = CHUNKS.replace("CHUNK", str(chunk))
    right = run(body.replace("INDEX", "long long"), 2**32 + 9, allow_unproved=True)
    assert (right.verdict, right.evidence.proved) == ("clean", 2**32 // chunk < 1024)
    for index in ("int", "unsigned"):
        report = run(body.replace("INDEX", index), 2**32 + 9)
        assert (report.verdict, blamed(report)) == ("bug", f"long long start = k * {chunk};")


@pytest.mark.parametrize("n", [1000, 2**32])
def test_a_reference_is_compared_after_the_last_launch(n):
    halves = "fill<<<n / 2 / 256 + 1, 256>>>(y, n / 2);\nfill<<<n / 2 / 256 + 1, 256>>>(y + n / 2, REST);"
    assert run(halves.replace("REST", "n / 2"), n, reference=ONES).verdict == "clean"
    short = run(halves.replace("REST", "n / 2 - 1"), n, reference=ONES)
    assert (short.findings[0].kind, short.findings[0].index) == ("unwritten", n - 1)


def test_the_report_says_which_launch_failed():
    report = run(f"{FILL}\nfill<<<n, 1>>>(y + 1, n);")
    assert told(report) == ("bug", "out_of_bounds")
    assert "launch 2 of 2" in report.cautions[0]


TABLE = """
__global__ void make(int* table, int n) { int i = blockIdx.x * 256 + threadIdx.x; if (i < n) table[i] = i + SHIFT; }
__global__ void use(const int* table, float* y, int n) { int i = blockIdx.x * 256 + threadIdx.x; if (i < n) y[table[i]] = 1; }
void go(int* table, float* y, int n) { make<<<n / 256 + 1, 256>>>(table, n); use<<<n / 256 + 1, 256>>>(table, y, n); }
"""  # noqa: E501


@pytest.mark.parametrize(
    ("n", "shift", "verdict"),
    [(1000, 0, "clean"), (1000, 1, "bug"), (10**9, 0, "inconclusive"), (10**9, 1, "inconclusive")],
)
def test_what_an_earlier_launch_computes_is_known_or_doubted_but_never_zero(n, shift, verdict):
    launcher = Launcher("go", {"table": Tensor(n, "int32"), "y": Tensor(n), "n": n})
    assert check_kernel(TABLE, launcher, defines={"SHIFT": shift}).verdict == verdict


def test_a_memset_fills_and_is_checked():
    add = "__global__ void add(char* y) { y[threadIdx.x] += 1; }"
    assert (
        run(
            "cudaMemsetAsync(y, 2, n);\nadd<<<1, 8>>>(y);", 8, add, reference={"y": lambda i: i * 0 + 3}
        ).verdict
        == "clean"
    )
    assert run("cudaMemset(y, 1, n);", 2**33, reference=ONES).verdict == "clean"
    assert run("cudaMemset(y, 1, n - 1);", 2**33, reference=ONES).verdict == "bug"
    assert told(run("cudaMemsetAsync(y, 0, n + 1, 0);")) == ("bug", "out_of_bounds")
    for n, outcome in ((2**31, "out_of_bounds"), (2**32 + 1, "wrong")):
        report = run(f"int bytes = n;\ncudaMemsetAsync(y, 0, bytes);\n{FILL}", n)
        assert (*told(report), blamed(report)) == ("bug", outcome, "int bytes = n;")


@pytest.mark.parametrize(
    ("guard", "message"),
    [
        ('{ fprintf(stderr, "too many: %lld\\n", n); std::exit(EXIT_FAILURE); }', "too many: 2147483648"),
        ('{ std::cerr << "too many: " << n << std::endl; std::abort(); }', "too many: 2147483648"),
        ('throw std::runtime_error(std::string("too many") + std::to_string(n));', "too many"),
        (
            '{ std::ostringstream text; text << "too many" << n; throw std::invalid_argument(text.str()); }',
            "too many",
        ),
        ("assert(n <= INT_MAX);", "n <= "),
    ],
)
def test_a_size_check_that_stops_the_program_is_a_refusal(guard, message):
    above = "#include <cassert>\n#include <iostream>\n#include <stdexcept>\n#include <cuda_runtime.h>"
    body = f"if (n > INT_MAX) {guard}\n{FILL}\nreturn cudaGetLastError();"
    assert told(run(body, 1000, above, "cudaError_t")) == ("clean", "ok")
    refused = run(body, 2**31, above, "cudaError_t")
    assert told(refused) == ("clean", "rejected") and message in refused.message


def test_a_size_check_that_sees_a_wrapped_size_is_a_bug():
    report = run(f'int count = n;\nif (count < 0) throw std::runtime_error("negative");\n{FILL}', 2**31)
    assert (*told(report), blamed(report)) == ("bug", "launch_failed", "int count = n;")


def test_the_usual_macros_and_a_main_that_is_never_compiled():
    above = """#include <vector>
#define CHECK(call) do { cudaError_t e = (call); if (e != cudaSuccess) { \\
    fprintf(stderr, "%s:%d %s\\n", __FILE__, __LINE__, cudaGetErrorString(e)); exit(1); } } while (0)
#define MUST(call) if (auto e = call) throw std::runtime_error(cudaGetErrorName(e))
#define LAUNCH(kernel, ...) kernel<<<(n + 255) / 256, 256>>>(__VA_ARGS__)
void go(char* y, long long n);
int main() { std::vector<char> host(9); try { go(host.data(), 9); } catch (...) {} }"""
    body = "LAUNCH(fill, y, n);\nCHECK(cudaPeekAtLastError());\nMUST(cudaDeviceSynchronize());"
    assert run(body, 2**33, above, reference=ONES).verdict == "clean"


def test_an_early_return_is_said():
    report = run(f"if (n > INT_MAX) return;\n{FILL}", 2**31)
    assert report.verdict == "inconclusive" and "without launching" in report.message
    assert run(f"if (n > INT_MAX) return;\n{FILL}", 2**31, reference=ONES).verdict == "bug"
    assert run(f"if (n == 0) return;\n{FILL}", 0).verdict == "clean"


@pytest.mark.parametrize(
    ("above", "line", "name"),
    [
        ("void sort(char*, long long);", "sort(y, n);", "sort"),
        ("", "char c; cudaMemcpy(&c, y, 1, cudaMemcpyDeviceToHost);", "cudaMemcpy"),
        ("", "void* p; cudaMallocHost(&p, n);", "cudaMallocHost"),
        ("", "n = y[0];", "`y`"),
        ("", "fill<<<1, 1>>>((char*)malloc(n), 1);", "host memory"),
        ("", "char own[4]; fill<<<1, 1>>>(own, 1);", "host memory"),
        ("#include <vector>", "n = std::vector<int>(3)[3];", "out of range"),
        ("#include <random>", "std::mt19937 generator(3);", "mt19937"),
        (
            "#include <random>",
            "std::mt19937 random;",
            "does not compile",
        ),  # clang's first error names the variable
        ("", "try { throw 1; } catch (int) {}", "`try`"),
        ("#include <thrust/sort.h>", "thrust::sort(y, y + n);", "thrust"),
        ("", "int blocks = n * 1e9; fill<<<blocks, 1>>>(y, n);", "float"),
        ("#include <cublas_v2.h>", "cublasSscal(0, n, 0, 0, 1);", "cublasSscal"),
    ],
)
def test_what_cannot_be_simulated_is_named_with_its_line(above, line, name):
    report = run(f"{FILL}\n{line}\n{FILL}", above=above)
    number = report.sources["kernel.cu"].split("\n").index(line) + 1
    assert report.verdict == "inconclusive" and set(report.outcome.values()) == {"unknown"}
    assert name in report.message and f"line {number} " in report.message


def test_a_bug_before_such_a_call_is_still_found_and_one_never_reached_is_no_doubt():
    assert run("fill<<<n, 2>>>(y, n + 1);\nvoid* p; cudaMallocHost(&p, n);").verdict == "bug"
    assert run(f"if (n < 0) cudaFreeHost(y);\n{FILL}").verdict == "clean"


def test_a_kernel_can_be_checked_alone_in_a_file_with_host_code():
    source = f"#include <vector>\n{KERNELS}void go(char* y, long long n) {{ std::vector<int> v; {FILL} }}"
    launch = {
        "kernel": "fill",
        "grid": 1,
        "block": 8,
        "args": [{"name": "y", "shape": 7, "dtype": "int8"}, {"name": "n", "value": 8}],
    }
    assert check_kernel(source, launch).findings[0].line == 5


def test_mistakes_are_errors():
    with pytest.raises(CompileError, match="mark it `__device__`"):
        run(
            "k<<<1, 1>>>(y); one();",
            above="int one() { return 1; }\n__global__ void k(char* y) { *y = one(); }",
        )
    with pytest.raises(CompileError, match="nn"):
        run("fill<<<nn, 1>>>(y, n);")
    with pytest.raises(LabkitError, match="Its host functions: go"):
        check_kernel(f"{KERNELS}void go() {{}}", Launcher("og", {}))
    with pytest.raises(LabkitError, match="not the name of a function"):
        check_kernel(KERNELS, Launcher("go; int x", {}))
    with pytest.raises(LabkitError, match='chooses its own "grid"'):
        check_kernel(KERNELS, {"launcher": "go", "grid": 1, "args": []})
    with pytest.raises(LabkitError, match="do not name one"):
        run(FILL, name="fill")


@pytest.mark.parametrize("wide", ["long long", "int"])
def test_a_struct_that_the_launcher_is_given_arrives_whole(wide):
    source = f"""{KERNELS}struct Sizes {{ {wide} dims[3]; }};
    long long count(const Sizes& sizes) {{ return sizes.dims[0] + sizes.dims[2]; }}
    void go(char* y, Sizes sizes) {{ long long n = count(sizes); {FILL} }}"""
    for last, verdict in ((600, "clean"), (601, "bug")):
        sizes = Struct({"dims": ("int32" if wide == "int" else "int64", [400, 0, last])})
        launcher = Launcher("go", {"y": Tensor(1000, "int8"), "sizes": sizes})
        assert check_kernel(source, launcher, reference=ONES).verdict == verdict


@pytest.mark.parametrize(
    "body",
    [
        f"INDEX m = n; if (m == 1000) return; {FILL}",
        f"INDEX m = n; if (m % 3 == 1) exit(1); {FILL}",
        "static int b = 256; INDEX m = n; fill<<<(m + b - 1) / b, b>>>(y, n);",
        "INDEX rows = n / 1024; fill<<<(rows << 10 >> 8) + 4, 256>>>(y, n);",
        "unsigned INDEX rows = n / 1048577 + 1; fill<<<rows * 1048577 / 256 + 1, 256>>>(y, n);",
        "fill<<<((n + 255) & ~(unsigned INDEX)255) / 256, 256>>>(y, n);",
    ],
)
def test_what_would_pass_for_bit_tricks_in_a_kernel_is_a_wrap_in_a_launcher(body):
    assert run(body.replace("INDEX", "int"), 2**32 + 1000).verdict == "bug"
    assert run(body.replace("INDEX", "long long"), 2**32 + 1000).verdict == "clean"


def test_a_round_trip_is_a_sound_test_of_whether_a_size_fits():
    body = f"int m = n;\nif (m == n) strided<<<64, 64>>>(y, m); else {FILL}"
    assert told(run(body, 2**32 + 1000)) == ("clean", "ok")


@pytest.mark.parametrize("check", ['{ printf("no"); return cudaSuccess; }', "return cudaErrorInvalidValue;"])
def test_a_size_check_that_the_caller_can_miss_is_accepted_only_if_the_user_says_so(check):
    body = f"if (n % 256) {check}\n{FILL}\nreturn cudaSuccess;"
    assert told(run(body, returns="cudaError_t")) == ("inconclusive", "unknown")
    assert told(run(body, returns="cudaError_t", allow_unproved=True)) == ("clean", "rejected")
    assert_proved(run(body, 1024, returns="cudaError_t"))


def test_what_a_launcher_always_prints_is_no_refusal():
    assert run(f'printf("start");\nif (n % 256 == 0) {FILL}', reference=ONES).verdict == "bug"


def test_host_code_sees_the_host_s_side_of_a_function():
    above = """__host__ __device__ long long count(long long n) {
#ifdef __CUDA_ARCH__
    return n;
#else
    return int(n);
#endif
}"""
    assert run("fill<<<count(n) / 256 + 1, 256>>>(y, n);", 2**32, above).verdict == "bug"


def test_explicit_instances_and_host_marks():
    above = f"""template <class T> __host__ void start(T* y, long long n) {{ {FILL} }}
template void start<char>(char*,
                          long long);"""
    assert run("start(y, std::clamp(n, 0LL, n));", 2**32, f"#include <algorithm>\n{above}").verdict == "clean"


def test_a_large_shared_memory_must_be_asked_for():
    launch = "fill<<<4, 256, 60000>>>(y, n);"
    ask = "cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);"
    assert (told(run(launch)), told(run(ask + launch))) == (("bug", "launch_failed"), ("clean", "ok"))


def test_the_limits_of_floats_have_their_names():
    body = f"if (FLT_MAX > 3.4e38f && 1 + FLT_EPSILON > 1 && DBL_MAX > 1.79e308) {FILL}"
    assert run(body, above="#include <float.h>", reference=ONES).verdict == "clean"
