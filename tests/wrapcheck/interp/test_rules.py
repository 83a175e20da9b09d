"""When a difference between the exact and the machine value is a bug, and which line is to blame."""

import pytest

import labkit
from labkit import Launch, Struct, Tensor
from tests.wrapcheck.answers import asked, assert_proved

N = 3_000_000_000


def check(body, n=N, blocks=None, parameters="long long n", **more):
    """`body` starts on line 3, with `i` as the thread's 64-bit index, and `x` as a tensor of n bytes."""
    source = (
        f'extern "C" __global__ void k(unsigned char* x, {parameters}) {{\n'
        f"long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; if (i >= {n}LL) return;\n{body}\n}}"
    )
    return labkit.check_kernel(
        source, Launch(blocks or -(-n // 256), 256, {"x": Tensor(n, "uint8"), "n": n, **more})
    )


@pytest.mark.parametrize(
    ("body", "n", "line", "kind", "sink", "outcome"),
    [
        ("int j = i;\nx[j] = 1;", N, 3, "narrowing", "address", "out_of_bounds"),
        ("unsigned j = i;\nx[j] = 1;", 2 * N, 3, "narrowing", "address", "wrong"),
        ("unsigned u = i;\nint j = u;\nx[j] = 1;", N, 4, "narrowing", "address", "out_of_bounds"),
        ("unsigned u = i;\nunsigned j = u + u;\nx[j / 2] = 1;", N, 4, "overflow", "address", "wrong"),
        ("short j = i;\nx[j] = 1;", 40_000, 3, "narrowing", "address", "out_of_bounds"),
        ("int m = n;\nif (i < m) x[i] = 1;", N, 3, "narrowing", "comparison", "wrong"),
        ("int m = n;\nif (i == m - 1LL) x[0] = 1;", N, 3, "narrowing", "comparison", "wrong"),
        ("int m = n;\nx[i] = 100.0f / m;", N, 3, "narrowing", "float", "wrong"),
        (
            "int a[2] = {-8, -8};\nunsigned j = i;\nx[j & a[i & 1]] = 1;",
            2 * N,
            4,
            "narrowing",
            "address",
            "wrong",
        ),
        ("int m = n;\nx[i] = i / m;", N, 3, "narrowing", "divisor", "wrong"),
        (
            "int j = i;\nj = __shfl_xor_sync(~0u, j, 1);\nx[j] = 1;",
            N,
            3,
            "narrowing",
            "address",
            "out_of_bounds",
        ),
        ("int a[2];\na[i & 1] = i;\nx[a[i & 1]] = 1;", N, 4, "narrowing", "address", "out_of_bounds"),
        ("int row = i / 1048577;\nx[row * 1048577] = 1;", N, 4, "overflow", "address", "out_of_bounds"),
    ],
)
def test_a_wrap_that_reaches_a_sink_is_blamed_on_its_line(body, n, line, kind, sink, outcome):
    report = check(body, n)
    first = report.findings[0]
    assert (first.line, first.kind, first.sink, report.outcome["debug"]) == (line, kind, sink, outcome)
    assert (first.exact - first.machine) % 2**first.bits == 0 != first.exact - first.machine


@pytest.mark.parametrize(
    "body",
    [
        "unsigned j = i; x[j] = 1;",
        "int j = i; long long wide = j; if (n < 100) x[wide] = 1; x[i] = 1;",
        "int j = i; x[j & 1023] = 1;",
        "x[i] = logf(-1.0f * i) + sinf(1e9f * i) > 0;",
    ],
)
def test_a_wrap_that_is_harmless_is_clean(body):
    assert_proved(check(body))


@pytest.mark.parametrize(
    "body",
    [
        "unsigned j = i; if (j - 1 < (unsigned)n) x[j - 1] = 1;",
        "unsigned h = (unsigned)i * 2654435761u; h ^= h >> 15; x[i] = (float)(int)h > 0.0f;",
        "int w = i >> 1; x[i] = (float)((w << 28) >> 28) > 0;",
    ],
)
def test_a_wrap_that_may_be_intentional_is_a_question_until_it_is_marked(body):
    assert asked(check(body)) == [3]
    assert_proved(check(f"{body}  // labkit: wraps"))


@pytest.mark.parametrize(
    "body",
    [
        "int j = i; x[i] = j;",
        "unsigned h = (unsigned)i * 2654435761u; x[i] = h < 1000000u;",
        "int w = i; x[i] = (float)((w << 28) >> 28) > 0;",
    ],
)
def test_a_wrap_that_is_stored_or_compared_is_clean_only_if_it_is_marked(body):
    report = check(body)
    assert report.verdict != "clean" and report.findings[0].line == 3
    assert_proved(check(f"{body}  // labkit: wraps"))


def test_a_struct_field_that_is_too_small_is_blamed_on_the_parameter():
    source = (
        "struct P { char* x; int n; };\n__global__ void k(\nP p) {\nif (blockIdx.x < p.n / 2) p.x[0] = 1; }"
    )
    struct = Struct({"x": Tensor(2**33, "uint8"), "n": ("int32", 2**32)})
    first = labkit.check_kernel(source, Launch(10, 1, {"p": struct})).findings[0]
    assert (first.line, first.exact, first.machine) == (3, 2**32, 0)


def test_an_out_of_bounds_access_with_no_wrap_is_still_a_finding():
    first = check("x[i + 1] = 1;").findings[0]
    assert (first.kind, first.line, first.tensor, first.index) == ("out_of_bounds", 3, "x", N)


def test_a_misaligned_vector_access_is_a_finding():
    assert check("if (i == 0) *(int4*)(x + 4) = int4{};").findings[0].kind == "misaligned"


@pytest.mark.parametrize(
    ("body", "named"),
    [("x[i] = clock();", "%clock"), ("if (n < 0) x[i] = *(char*)malloc(1);", "malloc")],
)
def test_what_cannot_be_run_is_inconclusive_and_named(body, named):
    report = check(body)
    assert report.verdict == "inconclusive"
    assert named in report.message


def test_constant_memory_that_the_host_fills_does_not_read_as_zero():
    source = "__constant__ int at[2]; __global__ void k(char* x) { x[at[0]] = 1; }"
    report = labkit.check_kernel(source, Launch(1, 1, {"x": Tensor(4, "uint8")}))
    assert report.verdict == "inconclusive"
    assert "at" in report.message


@pytest.mark.parametrize(
    "body",
    [
        "int m = n;\nif (i < m) x[i] = 1;",
        "unsigned short row = i >> 4;\nx[i] = x[row];",
        "unsigned size = n / 78125000;\nx[i] = x[i & ~(size - 1)];",
    ],
)
def test_the_optimizer_keeps_a_wrap_that_is_defined(body):
    assert check(body, 5_000_000_000).outcome == {"debug": "wrong", "optimized": "wrong"}


def test_a_negative_byte_is_no_narrowing():
    assert check("int v = -26 - i % 2; x[200 + (signed char)(v + 1)] = 1;").verdict == "clean"


def test_dynamic_shared_memory_is_asked_for_if_the_launch_gives_none_and_checked_if_it_does():
    source = "__global__ void k(int* x) { extern __shared__ int s[]; s[threadIdx.x] = 1; *x = 1; }"
    args = {"x": Tensor(1, "int32")}
    assumed = labkit.check_kernel(source, Launch(1, 64, args))
    assert assumed.verdict == "inconclusive" and "49,152 bytes were tried" in assumed.message
    assert labkit.check_kernel(source, Launch(1, 64, args, shared=256)).verdict == "clean"
    assert labkit.check_kernel(source, Launch(1, 64, args, shared=128)).findings[0].kind == "out_of_bounds"
