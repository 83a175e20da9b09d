"""What the host puts in variables, and local arrays that a debug build leaves misaligned."""

import numpy as np
import pytest

from tests.wrapcheck.answers import assert_open, assert_proved
from wrapcheck import LabkitError, Launch, Struct, Tensor, check_kernel, ptx_of, words
from wrapcheck.frontend.nvcc import installed as nvcc_installed

TABLE = """namespace ns { __constant__ int strides[2]; }
__global__ void k(char* x) {
    x[(int)blockIdx.x * ns::strides[1]] = 1;
}"""
X = {"x": Tensor(2**32, "int8")}


def with_table(blocks, value, name="ns::strides"):
    return check_kernel(TABLE, Launch(blocks, 1, X, constants={name: value}))


@pytest.mark.parametrize(
    "value",
    [
        np.array([0, 2**20], np.int32),
        ("int32", [0, 2**20]),
        Struct({"a": ("int32", 0), "b": ("int32", 2**20)}),
        Tensor(2, "int32", range=(0, 2**20)),
    ],
    ids=["array", "pair", "struct", "range"],
)
def test_a_constant_decides_the_verdict(value):
    assert with_table(2048, value).evidence.proved
    assert with_table(2049, value).findings[0].exact == 2**31


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("stride", ("int32", [1, 1]), "no variable called 'stride'; it uses: ns::strides"),
        ("ns::strides", ("int32", 1), "has 4 bytes, but the variable has 8"),
        ("ns::strides", ("int32", [0, 2**31]), "ns::strides.* does not fit in int32"),
        ("ns::strides", Struct({"p": Tensor(1)}), "meets the member"),
        ("ns::strides", ("int64", 1), "given as int64, but the variable's type is `int`"),
        ("ns::strides", ("float32", [1, 1]), "given as float32"),
        ("ns::strides", Tensor(2, "int32"), "needs a fill"),
        ("ns::strides", 3, "must be a Tensor"),
    ],
)
def test_a_constant_must_fit_its_variable(name, value, said):
    with pytest.raises(LabkitError, match=said):
        with_table(1, value, name)


@pytest.mark.parametrize(
    ("declared", "settable"),
    [
        ("__constant__ int v[] = {1, 2};", True),
        ("__device__ int v[] = {1, 2};", True),
        ("__constant__ const int v[] = {1, 2};", False),
        ("typedef const int Pair[2]; static __device__ Pair v = {1, 2};", False),
    ],
)
def test_an_initial_value_that_the_host_could_overwrite_is_unknown(declared, settable, either_compiler):
    source = declared + "__global__ void k(char* x) { x[v[threadIdx.x]] = 1; }"
    report = check_kernel(source, Launch(1, 2, X))
    if settable:
        assert_open(report, "data")
        assert "The host can set `v`" in words.next_steps(report)[0]
        report = check_kernel(source, Launch(1, 2, X, constants={"v": ("int32", [1, 2])}))
    assert_proved(report)


@pytest.mark.parametrize("space", ["__constant__", "__device__"])
def test_a_bug_that_the_initial_value_causes_is_still_a_bug(space):
    source = f"{space} int step = 1 << 20;\n__global__ void k(char* x) {{ x[(int)blockIdx.x * step] = 1; }}"
    assert check_kernel(source, Launch(2049, 1, X)).findings[0].exact == 2**31


@pytest.mark.parametrize("space", ["__constant__", "__device__"])
def test_a_variable_that_no_index_depends_on_needs_no_value(space):
    source = f"{space} float scale = 2;\n__global__ void k(float* x) {{ x[blockIdx.x] *= scale; }}"
    assert_proved(check_kernel(source, Launch(2**30, 1, {"x": Tensor(2**30)})))


def test_a_struct_in_a_constant_is_laid_out_by_its_declaration(either_compiler):
    source = """struct P { char pad; alignas(16) int stride; }; __constant__ P p;
    __global__ void k(char* x) { x[(int)blockIdx.x * p.stride] = 1; }"""
    fields = {"pad": ("int8", 1), "stride": ("int32", 2**20)}
    assert check_kernel(source, Launch(2049, 1, X, constants={"p": Struct(fields)})).verdict == "bug"
    with pytest.raises(LabkitError, match="stride is int32, but it meets the member `char pad`"):
        check_kernel(source, Launch(2049, 1, X, constants={"p": Struct(dict(reversed(fields.items())))}))


@pytest.mark.parametrize("constants", [{}, {"on": ("int32", 1)}])
def test_a_kernel_that_an_if_leaves_empty_does_not_pass(constants):
    source = f"""__constant__ int on; __global__ void k(char* x) {{ {"if (!on) return;" * bool(constants)}
    #if __CUDA_ARCH__ >= 800
        x[blockIdx.x * 256] = 1;
    #endif
    }}"""
    launch = Launch(2**24 + 1, 1, {"x": Tensor(2**33, "int8")}, constants=constants)
    assert [check_kernel(source, launch, arch=a).verdict for a in ("75", "80")] == ["inconclusive", "bug"]


BY_BUILD = """#ifdef __CUDACC_DEBUG__
typedef long long Index;
#else
typedef unsigned Index;
#endif
__global__ void k(char* x) { x[(Index)blockIdx.x * 256] = 1; }"""


@pytest.mark.parametrize("nvcc", [None, ""])
def test_the_debug_build_is_of_the_source_that_is_released(tmp_path, nvcc):
    if nvcc is not None and not nvcc_installed():
        pytest.skip("needs nvcc")
    (tmp_path / "k.cu").write_text(BY_BUILD, encoding="utf-8")
    launch = Launch(2**24 + 1, 1, {"x": Tensor(2**33, "int8")})
    assert check_kernel(tmp_path / "k.cu", launch, nvcc=nvcc).verdict == "bug"


def test_a_constant_that_is_not_given_leaves_a_doubt_even_where_no_thread_reads_it():
    report = check_kernel(TABLE.replace("x[", "if (threadIdx.x) x["), Launch(1, 1, X))
    assert report.verdict == "inconclusive" and '"constants"' in report.message


def test_a_device_variable_is_unknown_unless_it_is_given():
    source = TABLE.replace("__constant__", "__device__")
    report = check_kernel(source, Launch(2049, 1, X))
    assert_open(report, "data")
    assert "`ns::strides`" in report.message
    given = {"ns::strides": ("int32", [0, 2**20])}
    assert check_kernel(source, Launch(2049, 1, X, constants=given)).verdict == "bug"


def test_a_variable_of_another_file_is_not_zeros():
    ptx = ptx_of(TABLE, debug=True).replace("\n.const ", "\n.extern .global ").replace(".const.", ".global.")
    assert "the extern variable" in check_kernel(ptx, Launch(2049, 1, X)).message


CROOKED = """__global__ void k(const float4* x, float* y, int width) {
    char pad[1] = {1}; float own[4]; char more[1] = {0};
    *reinterpret_cast<float4*>(own) = x[0];
    y[(int)blockIdx.x * width] = own[1] * pad[width < 0] + more[width < 0];
}"""
SHIFTED = """__global__ void k(char* y, long long width) {
    alignas(8) char own[16];
    *reinterpret_cast<long long*>(own + 3) = width;
    y[blockIdx.x * *reinterpret_cast<long long*>(own + 3) + own[5]] = 1;
}"""


def test_a_misaligned_local_array_does_not_hide_the_overflow_behind_it(nvrtc_alone):
    def check(blocks):
        args = {"x": Tensor(4, fill="arange"), "y": Tensor([blocks, 2**20]), "width": 2**20}
        return check_kernel(CROOKED, Launch(blocks, 1, args))

    small, large = check(2048), check(2049)
    assert small.evidence.proved and "line 3 of kernel.cu accesses a local variable" in small.cautions[-1]
    assert [(finding.kind, finding.line) for finding in large.findings] == [("overflow", 4)]


def test_a_misaligned_local_value_keeps_its_bytes():
    def check(size):
        launch = Launch(2**20, 1, {"y": Tensor(size, "int8"), "width": 7 << 16})
        return check_kernel(ptx_of(SHIFTED, debug=True), launch)

    last = (2**20 - 1) * (7 << 16) + 7
    assert check(last + 1).verdict == "clean"
    assert check(last).findings[0].index == last


def test_a_misaligned_tensor_is_not_said_to_be_left():
    args = {"x": Tensor(5, offset=1), "y": Tensor(1), "width": 1}
    report = check_kernel(CROOKED, Launch(1, 1, args))
    assert report.findings[0].kind == "misaligned" and "outside" not in str(words.outcomes(report))


def test_a_ptx_file_is_not_credited_to_nvrtc():
    report = check_kernel(ptx_of("__global__ void k() {}", debug=True), Launch(1, 1, {}))
    assert report.evidence.nvvm and "NVRTC" not in words.method(report)


def test_a_large_ptx_file_is_read_only_as_far_as_its_kernel():
    ptx = ptx_of("__global__ void k() {}", debug=True)
    unreadable = ".func other() {\n" + "no instruction at all\n" * 800_000 + "}\n.visible .entry"
    assert len(unreadable) > 2**24
    assert check_kernel(ptx.replace(".visible .entry", unreadable), Launch(1, 1, {})).verdict == "clean"


LARGE = """struct Table { char* data; int rows[700]; int width; };
__device__ char* row_of(const Table& t) { return t.data + t.rows[blockIdx.x + 352] * t.width; }
__global__ void k(Table t) {
    char own[4];
    for (int i = 0; i < 4; ++i) own[i] = i;
    for (int i = 0; i < t.width; i += 32) { REWRITE row_of(t)[i + threadIdx.x] = own[i % 4]; }
}"""


def with_rows(last, rewrite=""):
    rows = ("int32", [0] * 352 + [last] + [0] * 347)
    table = Struct({"data": Tensor([last + 1, 4096], "int8"), "rows": rows, "width": ("int32", 4096)})
    return check_kernel(LARGE.replace("REWRITE", rewrite), Launch(1, 32, {"t": table}))


def test_a_large_struct_is_copied_whole_and_outlives_a_loop_over_a_local_array():
    report = with_rows(2**19 - 1)
    assert report.evidence.proved and report.tensors[0].reach == 2**31 - 1
    assert with_rows(2**19).findings[0].line == 2


def test_a_loop_that_does_change_the_struct_is_not_proved():
    report = with_rows(2**19 - 1, "t.rows[i / 8] += 1;")
    assert report.verdict != "clean" and not report.evidence.proved


def test_a_sum_with_the_high_half_of_a_product_is_seen_to_wrap():
    source = """__global__ void k(char* x, unsigned magic) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        unsigned row = (__umulhi(i, magic) + i) >> 13;
        x[row * 4352ull + (i - row * 4097)] = 1;
    }"""

    def check(rows):
        args = {"x": Tensor([rows, 4352], "int8"), "magic": 2**32 * 4095 // 4097 + 1}
        return check_kernel(source, Launch(rows * 4097 // 256, 256, args))

    assert check(500_000).verdict == "clean"
    assert check(600_000).findings[0].line == 3


def test_a_variable_that_the_compiler_made_is_not_asked_for():
    ptx = ptx_of(TABLE.replace("__constant__", "__device__"), debug=True)
    report = check_kernel(ptx.replace("_ZN2ns7stridesE", "_Z1k$12"), Launch(1, 1, X))
    assert_proved(report)


def test_many_threads_add_to_one_element_that_was_just_stored():
    source = "__global__ void k(int* x) { if (!threadIdx.x) *x = 0; __syncthreads(); atomicAdd(x, 1); }"
    report = check_kernel(
        source, Launch(1, 4, {"x": Tensor(1, "int32", 7)}), reference={"x": lambda i: i + 4}
    )
    assert report.verdict == "clean"
