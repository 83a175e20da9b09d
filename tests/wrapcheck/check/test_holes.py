"""Stores, arrays, constants, 64-bit values, atomics and structs are proved only where they are right."""

import pytest

import labkit
from labkit import Launch, Tensor
from tests.wrapcheck.answers import asked, assert_bug, assert_open, assert_proved

BLOCKS = 2**25


def check(body, above="", blocks=BLOCKS, dtype="int8", fill=None, **options):
    """`above` is line 1, and `body` starts on line 4. `x` has 2^36 elements."""
    source = (
        f"{above}\n__global__ void k(char* x, long long n) {{\n"
        f"int t = threadIdx.x; long long i = blockIdx.x * 256LL + t;\n{body}\n}}"
    )
    x = Tensor(2**36, dtype) if fill is None else Tensor(2**36, dtype, fill)
    return labkit.check_kernel(source, Launch(blocks, 256, {"x": x, "n": blocks * 256}), **options)


def assert_found(report, line):
    """As a bug or as a question."""
    assert report.verdict != "clean" and [finding.line for finding in report.findings[:1]] == [line]


def assert_named(report, line):
    """As a finding, or as what is open."""
    assert report.verdict != "clean" and line in [entry.line for entry in report.findings or report.unproved]


LIMITS = {
    "signed char": 2**7,
    "unsigned char": 2**8,
    "short": 2**15,
    "unsigned short": 2**16,
    "int": 2**31,
    "unsigned": 2**32,
}


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
@pytest.mark.parametrize("type_", LIMITS)
def test_a_store_has_the_type_of_the_source_whatever_the_tensor(type_, dtype):
    body = f"(({type_}*)x)[i] = i < n - 1 ? 0 : n / n * LAST;"
    assert_proved(check(body.replace("LAST", str(LIMITS[type_] - 1)), dtype=dtype))
    assert_found(check(body.replace("LAST", str(LIMITS[type_])), dtype=dtype), 4)


@pytest.mark.parametrize("type_", ["unsigned char", "unsigned short", "unsigned"])
def test_a_negative_number_is_not_stored_as_unsigned_in_silence(type_):
    assert_named(check(f"(({type_}*)x)[i] = t - 1;"), 4)


@pytest.mark.parametrize(
    "store",
    [
        "((Entry*)x)[i / 8].at = VALUE;",
        "((Entry*)x)[i / 8] = Entry{1.f, int(VALUE)};",
        "((int2*)x)[i / 8] = make_int2(0, VALUE);",
        "((float*)x)[i] = __int_as_float(VALUE);",
        "atomicExch((int*)x + i, VALUE);",
        "atomicMax((int*)x + i, (int)(VALUE));",
    ],
)
def test_an_index_is_stored_in_many_ways(store):
    above = "struct Entry { float score; int at; };"
    assert_proved(check(store.replace("VALUE", "i / 4"), above))
    assert_named(check(store.replace("VALUE", "i / 2"), above), 4)  # past int, but within unsigned
    assert_bug(check(store.replace("VALUE", "i"), above), 4)


ARRAYS = {
    "shared": "__shared__ char before[256], a[256], after[256];",
    "local": "char before[256], a[256], after[256];",
}


@pytest.mark.parametrize("arrays", ARRAYS.values(), ids=ARRAYS)
@pytest.mark.parametrize("index", ["t + 1", "t - 1", "t + (blockIdx.x == 1234567)"])
def test_an_array_has_its_own_bounds(arrays, index):
    body = f"{arrays} before[t] = after[t] = 1;\na[INDEX] = 1;\nx[i] = before[t] && after[t] && a[t];"
    assert_proved(check(body.replace("INDEX", "t")))
    report = check(body.replace("INDEX", index))
    assert_bug(report, 5)
    assert report.findings[0].kind == "out_of_bounds"


@pytest.mark.parametrize("arrays", ARRAYS.values(), ids=ARRAYS)
def test_an_array_keeps_its_bounds_in_a_device_function(arrays):
    above = "__device__ void put(char* to, int at) { to[at] = 1; }"
    body = f"{arrays} put(before, t); put(after, t); put(a, INDEX);\nx[i] = before[t] && after[t] && a[t];"
    assert_proved(check(body.replace("INDEX", "t"), above))
    assert_bug(check(body.replace("INDEX", "t + 1"), above), 1)


def test_a_pointer_may_be_to_either_of_two_arrays():
    body = """__shared__ char a[256], b[256]; char* p = blockIdx.x % 2 ? a : b;
        p[INDEX] = 1; x[i] = a[t] && b[t];"""
    assert_proved(check(body.replace("INDEX", "t")))
    assert_bug(check(body.replace("INDEX", "t + 512")), 5)


# What comes above the kernel, the expression, and the line on which it overflows.
FOLDED = {
    "literals": ("", "70000 * ROWS", 4),
    "a macro": ("#define TOTAL (70000 * ROWS)", "TOTAL", 4),
    "const": ("const unsigned total = 70000u * ROWS;", "total", 1),
    "constexpr": ("constexpr unsigned total = 70000u * ROWS;", "total", 1),
    "a function": ("__device__ constexpr unsigned area(unsigned a) { return a * 70000; }", "area(ROWS)", 1),
    "a template": (
        "template <unsigned R> struct S { static constexpr unsigned v = R * 70000; };",
        "S<ROWS>::v",
        1,
    ),
    "an enum": ("enum : unsigned { Rows = ROWS, Total = Rows * 70000u };", "Total", 1),
    "a narrowing": ("const int total = 70000LL * ROWS;", "total", 1),
    "widened too late": ("constexpr long long total = 70000u * ROWS;", "total", 1),
    "a shift": ("", "(ROWS + 0u << 16)", 4),
}


@pytest.mark.parametrize(("above", "total", "line"), FOLDED.values(), ids=FOLDED)
def test_overflow_among_constants_is_found(above, total, line):
    body = f"if (i < {total}) x[i] = 1;"
    assert_proved(check(body, above, defines={"ROWS": 30000}))
    assert_found(check(body, above, defines={"ROWS": 70000}), line)


def test_signed_overflow_among_constants_is_found_without_clang(nvrtc_alone):
    assert_bug(check("if (i < 70000 * 70000) x[i] = 1;"), 4)


def test_a_mask_does_not_excuse_a_constant_whose_bits_are_wrong():
    assert_found(check("x[t ^ ((unsigned long long)(3 << 30) >> 30)] = 1;"), 4)


@pytest.mark.parametrize("blocks", [1, BLOCKS])
def test_without_clang_a_negative_constant_in_an_unsigned_comparison_is_open(nvrtc_alone, blocks):
    assert_named(check("if (threadIdx.x > -(3 << 20)) x[i] = 1; else x[i] = 2;", blocks=blocks), 4)


def test_a_line_that_stores_both_signednesses_must_fit_both():
    assert_named(check("((unsigned long long*)x)[i] = i - 1; ((long long*)x)[i] = i;", blocks=1), 4)


def test_a_constant_that_wraps_can_be_marked():
    above, body = "constexpr unsigned seed = 2654435761u * 40503u;", "x[i] = seed % 1000 > t;"
    assert_found(check(body, above), 1)
    for report in (check(body, above, wraps=[1]), check(body, f"{above}  // labkit: wraps")):
        assert_proved(report)
        assert [wrap.line for wrap in report.excused] == [1]


def test_a_constant_that_the_kernel_does_not_use_is_no_finding():
    assert_proved(check("x[i] = 1;", "constexpr unsigned unused = 70000u * 70000u;"))


@pytest.mark.parametrize(
    "condition",
    [
        "t & (1 << 31)",
        "t & (1u << 31)",
        "(size_t)i != (size_t)-1",
        "(size_t)i < (size_t)-1",
        "(size_t)i < ~0ull",
        "(unsigned)t < ~0u",
        "(unsigned)t != (unsigned)-1",
        "(unsigned)t < -1u",
        "t > -2147483647 - 1",
        "t != (int)0x80000000",
        "i & ~(size_t)255",
        "i < 70000LL * 70000",
        "i < sizeof(double) * 70000 * 70000",
        "i < (1ull << 63) - 1",
    ],
)
def test_a_constant_that_is_right_is_no_finding(condition):
    assert_proved(check(f"if ({condition}) x[i] = 1; else x[i] = 2;"))


@pytest.mark.parametrize(
    "body",
    [
        "long long v = i * (n >> SHIFT);\nx[i] = v > 5;",
        "long long v = i * (n >> SHIFT);\n((long long*)x)[i] = v;",
        "long long v = (n >> SHIFT) * -i;\nx[i] = (double)v > 5;",
        "long long v = i + (0x7fffffffffffffff - (n >> 3 - SHIFT));\nx[v % 1000] = 1;",
    ],
)
def test_signed_overflow_of_64_bits_is_a_bug_with_an_origin(body):
    assert_proved(check(body, defines={"SHIFT": 3}))
    report = check(body, defines={"SHIFT": 2})
    assert_bug(report, 4)
    first = report.findings[0]
    assert first.bits == 64 and abs(first.exact - first.machine) == 2**64


@pytest.mark.slow
def test_a_hash_of_64_bits_is_a_question():
    body = "unsigned long long h = i * 0x9e3779b97f4a7c15ull;\nx[h >> 40] = 1;"
    assert asked(check(body)) == [4]
    assert_proved(check(body, wraps=[4]))


@pytest.mark.parametrize(
    "count",
    [
        "atomicAdd((int*)x, 1);",
        "atomicSub((int*)x, 1);",
        "atomicAdd((unsigned*)x, 1u);",
        "atomicInc((unsigned*)x, ~0u);",
    ],
)
def test_an_atomic_count_is_proved_only_while_it_fits(count):
    dtype = "uint32" if "unsigned" in count else "int32"
    assert_proved(check(count, blocks=2**22, dtype=dtype, fill="zeros"))
    assert_named(check(count, dtype=dtype, fill="zeros"), 4)


def test_an_atomic_count_depends_on_where_it_starts():
    assert_open(check("atomicAdd((int*)x, 1);", blocks=2**22, dtype="int32"), "data")
    assert_bug(check("atomicAdd((int*)x, 1);", blocks=1, dtype="int32", fill=2**31 - 200), 4)
    assert check("atomicDec((unsigned*)x, ~0u);", blocks=1, dtype="uint32", fill=200).verdict != "clean"
    assert_proved(check("atomicDec((unsigned*)x, ~0u);", blocks=1, dtype="uint32", fill=256))


@pytest.mark.parametrize(
    ("count", "dtype"),
    [
        ("atomicAdd((unsigned long long*)x, 1ull);", "uint64"),
        ("atomicAdd((float*)x, 1.f);", "float32"),
        ("atomicInc((unsigned*)x, 999u);", "uint32"),
        ("atomicOr((unsigned*)x, 1u << t % 32);", "uint32"),
    ],
)
def test_an_atomic_that_cannot_overflow_is_proved(count, dtype):
    assert_proved(check(count, dtype=dtype, fill="zeros"))


def test_an_unsigned_element_that_is_read_as_a_short_is_not_proved():
    body = (
        "short token = ((unsigned short*)x)[i];\nif (token >= 0) static_cast<void>(((volatile char*)x)[i]);"
    )
    assert_proved(check(body, dtype="uint16", fill=2**15 - 1))
    assert_found(check(body, dtype="uint16", fill=2**15), 4)


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ("INDEX row, width;", "{row, 256}"),
        ("char tag; INDEX row; short pad; INDEX width;", "{1, row, 2, 256}"),
        ("float scale[3]; INDEX row, width; char* p;", "{{1, 2, 3}, row, 256, x}"),
    ],
)
def test_a_struct_passed_by_value_to_a_device_function_keeps_its_fields(fields, value):
    above = (
        f"struct At {{ {fields} }}; __device__ At same(At a) {{ return a; }} "
        "__device__ long long start(At a) { return a.row * a.width; }"
    )
    body = f"INDEX row = blockIdx.x; At a = {value};\nx[start(same(a)) + t] = 1;"
    assert_proved(check(body, above, defines={"INDEX": "long long"}))
    assert_proved(check(body, above, blocks=2**23, defines={"INDEX": "int"}))
    assert_bug(check(body, above, blocks=2**23 + 1, defines={"INDEX": "int"}), 1)
