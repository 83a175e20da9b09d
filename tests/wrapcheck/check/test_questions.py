"""An unmarked wrap that reaches a sink is a bug or a question. A mark is what makes it clean."""

import json
import re

import pytest

import labkit
from labkit import LabkitError, Launch, Launcher, Tensor, views
from tests.wrapcheck.answers import asked, assert_bug, assert_proved
from wrapcheck import words
from wrapcheck.model.policy import Policy, marked_lines

N = 3_000_000_000
HASH = "unsigned h = (unsigned)i * 2654435761u;{}\nx[h >> 8] = 1;"
# Each wraps on its first line. Those of the same name lie on the two sides of one rule.
QUESTIONS = {
    "mixed by a shift": HASH.format(""),
    "mixed by a remainder": "unsigned j = (unsigned)i * 4097u;\nx[j % 1000u] = 1;",
    "mixed by a wider remainder": "unsigned j = (unsigned)i * 2654435761u;\nx[j % n] = 1;",
    "mixed by xor": "unsigned h = (unsigned)i * 31u;\nx[(h ^ 0x5bd1e995u) / 2] = 1;",
    "a signed bit field": "int w = (int)(i >> 2) << 28;\nx[i] = (float)(w >> 28) > 0;",
    "a count of bits": "unsigned h = (unsigned)i * 31u;\nx[i] = __popc(h);",
    "a thread index": "unsigned j = blockIdx.x * 1024u + threadIdx.x;\nx[j % 1000u] = 1;",
    "an atomic count": "atomicAdd(u, 4000000000u);",
    "below zero": "if (blockIdx.x - 1 < 1000u) x[blockIdx.x] = 1;",
    "a stored sum": "unsigned h = (unsigned)i + 4000000000u;\nu[i] = h;",
    "a test of order": "unsigned a = i, sum = a + 4000000000u;\nx[i] = sum < a;",
    "a test of equality": "unsigned h = (unsigned)i + 4000000000u;\nx[i] = h == 7;",
    "a float": "int q = data[i] * 1e9f;\nx[i] = (float)q > 1;",
    "a value split in two": "long long v = 2 * i; unsigned lo = v, hi = v >> 32;\nx[i] = lo > 5 && hi;",
    "the other signedness": "x[i] = (unsigned)(table[i] - 1001) > 5;",
    "a small type, stored": "short s = i;\nsmall[i & 255] = s;",
    "a small type, as an index": "unsigned char b = table[i];\nx[b] = 1;",
}
BUGS = {
    "a thread index": "unsigned j = blockIdx.x * (blockDim.x + blockDim.x);\nx[j % 1000u] = 1;",
    "signed overflow, though mixed": "int h = (int)(i >> 1) * 1103515245;\nx[h & 1023] = 1;",
    "an address": "unsigned j = (unsigned)i + 2000000000u;\nx[j / 2] = 1;",
    "a divisor": "unsigned j = (unsigned)i * 2u + 1;\nx[i] = 7u / j;",
    "a stored sum": "unsigned h = (unsigned)i + 4000000000u;\nout[i] = h;",
    "a test of order": "unsigned sum = (unsigned)i + 4000000000u;\nx[i] = sum < 1000u;",
    "a float": "float at = i / 2;\nx[(long long)at] = 1;",
    "the other signedness": "int j = (unsigned)i;\nx[j] = 1;",
    "an index type, stored": "unsigned j = 2 * i;\nu[i] = j;",
    "a small type, as an index": "unsigned short j = i;\nsmall[j] = 1;",
    "a 24-bit product": "int j = __mul24(blockIdx.x, 2);\nx[j < 0 ? 0 : j] = 1;",
}
ACCEPTED = {
    "a mask": "x[((unsigned)i * 2654435761u) & 1023] = 1;",
    "a mask before a narrowing": "small[i & 255] = i & 0x7fff;",
    "a test of whether it fits": "if (i == (int)i) x[(int)i] = 1; else x[i] = 2;",
    "such a test of a product": "if (2 * i == (int)(2 * i)) x[i] = 1; else x[i] = 2;",
    "split and rebuilt": "unsigned lo = 2 * i, hi = 2 * i >> 32;\nx[((long long)hi << 32 | lo) / 2] = 1;",
    "split and added": "unsigned lo = 2 * i, hi = 2 * i >> 32;\nx[(((long long)hi << 32) + lo) / 2] = 1;",
}


def check(body, k=1, **options):
    """`body` starts on line 4."""
    source = (
        "__global__ void k(char* x, short* small, unsigned* u, long long* out,\n"
        "const int* table, const float* data, long long n, int k) {\n"
        f"long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; if (i >= n) return;\n{body}\n}}"
    )
    args = {
        "x": Tensor(N, "int8"),
        "small": Tensor(2**16, "int16"),
        "u": Tensor(N, "uint32", "zeros"),
        "out": Tensor(N, "int64"),
        "table": Tensor(N, "int32", 1000),
        "data": Tensor(N, "float32", 3),
        "n": N,
        "k": k,
    }
    return labkit.check_kernel(source, Launch(N // 256, 256, args), **options)


def each(bodies):
    return pytest.mark.parametrize("body", bodies.values(), ids=bodies)


def suggested_marks(report):
    return json.loads(re.search(r'`"wraps": (\[.*?\])`', " ".join(words.next_steps(report)))[1])


@each(QUESTIONS)
def test_a_wrap_that_may_be_intentional_is_a_question(body):
    report = check(body)
    assert asked(report) == [4]
    assert (report.verdict, report.excused) == ("inconclusive", ())
    assert any((entry.line, entry.kind, entry.blocking) == (4, "wrap", True) for entry in report.unproved)
    assert report.findings[0].exact != report.findings[0].machine
    assert any(step.marked and step.line == 4 for step in report.trace)
    assert words.headline(report).startswith("Line 4 wraps; fix it, or mark it")


@each(BUGS)
def test_any_other_wrap_is_a_bug(body):
    assert_bug(check(body), 4)


@each(QUESTIONS)
def test_a_question_is_a_bug_if_strict_and_is_not_accepted_as_unproved(body):
    assert_bug(check(body, strict=True), 4)
    assert check(body, allow_unproved=True).verdict == "inconclusive"


@each(QUESTIONS)
def test_the_marks_that_a_report_suggests_make_it_clean(body):
    report = check(body, wraps=suggested_marks(check(body)), strict=True)
    assert_proved(report)
    assert report.to_json()["excused"] == ({"file": "kernel.cu", "line": 4, "rule": "marked"},)
    assert "The wrap on line 4 is marked as intentional" in " ".join(views.text(report).split())


@each(ACCEPTED)
def test_an_idiom_that_no_bug_fits_needs_no_mark(body):
    report = check(body, strict=True)
    assert_proved(report)
    assert report.excused == ()


@pytest.mark.parametrize(
    "body",
    [
        "int j = 2 * i;\nx[(j + 0ull) & 0x17fffffffull & ~0x40000000ull] = 1;",
        "int j = i;\nif (i + 1 == j + 1LL) x[i] = 1;",
        "long long all = (unsigned)i * 3u;\nx[i] = all == (int)all;",
        "int j = i;\nif (i <= j) x[i] = 1;",
        "unsigned lo = 2 * i, hi = i >> 32;\nx[((long long)hi << 32 | lo) / 2] = 1;",
        "int lo = i, hi = i >> 32;\nx[((long long)hi << 32) + lo] = 1;",
        "unsigned empty = k - 1;\nif (empty - 1 < i) return;\nx[i] = 1;",
    ],
)
def test_what_only_resembles_an_idiom_is_not_clean(body):
    report = check(body)
    assert report.verdict != "clean" and report.findings


@pytest.mark.parametrize("use", ["x[i] = j < 0;", "x[i] = j >= 0;", "x[i] = j < 0 ? 7 : 9;"])
def test_a_test_of_the_sign_is_a_comparison(use):
    assert_bug(check(f"int j = i;\n{use}"), 4)


def test_a_value_below_zero_is_asked_about_on_the_line_that_makes_it():
    assert asked(check("unsigned j = blockIdx.x - 1;\nif (j < 1000u) x[j] = 1;")) == [4]


def test_every_line_that_wraps_is_listed_at_once():
    body = """unsigned h = (unsigned)i * 2654435761u;
        h ^= h >> 15;
        h *= 1664525u;
        h ^= h >> 13;
        h = h * 22695477u + 1u;
        x[h >> 8] = 1;"""
    report = check(body)
    assert asked(report) == sorted(suggested_marks(report)) == [4, 6, 8]
    assert asked(check(body, wraps=[4, 8])) == [6]
    assert_proved(check(body, wraps=suggested_marks(report)))


def test_a_wrap_in_a_header_is_listed_with_its_file(tmp_path):
    header = "__device__ unsigned mix(unsigned v) {\nreturn v * 2654435761u >> 24; }"
    (tmp_path / "mix.cuh").write_text(header, encoding="utf-8")
    source = '#include "mix.cuh"\n__global__ void k(char* x) { x[mix(blockIdx.x)] = 1; }'
    launch = {"grid": 9999, "block": 1, "args": [{"name": "x", "shape": 256, "dtype": "int8"}]}
    marks = suggested_marks(labkit.check_kernel(source, launch, include_dirs=[tmp_path]))
    assert marks == ["mix.cuh:2"]
    assert_proved(labkit.check_kernel(source, launch | {"wraps": marks}, include_dirs=[tmp_path]))


def test_a_question_does_not_hide_a_bug_behind_it():
    report = check(HASH.format("") + "\nint j = i;\nx[j] = 1;")
    assert_bug(report, 6)


def test_a_question_that_leads_to_a_fault_is_a_bug():
    assert_bug(check("unsigned j = (unsigned)i * 4097u;\nx[j % 1000u - 1LL * (j < i)] = 1;"), 4)


def test_a_question_that_gives_wrong_values_is_a_bug():
    source = "__global__ void k(unsigned* y) {\ny[threadIdx.x] = threadIdx.x * 2000000000u % 1000u; }"
    launch = Launch(1, 32, {"y": Tensor(32, "uint32")})
    assert asked(labkit.check_kernel(source, launch)) == [2]
    assert_bug(labkit.check_kernel(source, launch, reference={"y": lambda i: i * 2000000000 % 1000}), 2)


def test_a_grid_is_no_hash():
    source = """__global__ void k(char* x) { x[blockIdx.x] = 1; }
    void go(char* x, unsigned n) { k<<<n * 1000u >> 10, 1>>>(x); }"""
    assert_bug(labkit.check_kernel(source, Launcher("go", {"x": Tensor(2**23, "int8"), "n": 2**23})), 2)


@pytest.mark.parametrize("mark", [" // labkit: wraps", " /* a hash, labkit: wraps */"])
def test_a_comment_marks_its_line(mark):
    assert_proved(check(HASH.format(mark), strict=True))


def test_a_line_can_be_marked_in_the_launch():
    assert_proved(check(HASH.format(""), wraps=[4], strict=True))
    assert_bug(check(HASH.format(""), wraps=[3, 5], strict=True), 4)
    with pytest.raises(LabkitError, match="list of lines"):
        check(HASH.format(""), wraps=["three"])


def test_a_mark_in_a_string_is_no_mark():
    assert asked(check(HASH.format(' if (n < 0) printf("// labkit: wraps");'))) == [4]


def test_a_mark_does_not_excuse_an_access_outside_a_tensor():
    assert check("int j = i; // labkit: wraps\nx[j] = 1;").verdict == "bug"


def test_a_mark_does_not_excuse_a_value_that_wrapped_before_its_line():
    body = "unsigned j = 2 * i;\nunsigned h = j * 2654435761u; // labkit: wraps\nx[h >> 8] = 1;"
    report = check(body)
    assert report.verdict != "clean" and report.findings[0].line == 4


def test_signed_overflow_that_reaches_no_sink_is_clean():
    assert_proved(check("int wide = (int)(i >> 1) * 8;\nx[i] = 1; if (n < 0) x[wide] = 1;"))


@pytest.mark.parametrize("scaled", ["* 1024u", "<< 10", "* (unsigned)k", "* (1u << k / 100)"])
@pytest.mark.parametrize(
    ("use", "verdict"),
    [("x[j % 1000003u] = 1;", "inconclusive"), ("out[i] = j;", "bug"), ("x[i] = j < 9999u * 9999;", "bug")],
)
def test_the_spelling_of_a_factor_does_not_change_the_verdict(scaled, use, verdict):
    report = check(f"unsigned j = blockIdx.x {scaled};\n{use}", k=1024)
    assert (report.verdict, report.findings[0].line) == (verdict, 4)


@pytest.mark.parametrize(
    "body",
    [
        "unsigned j = 2 * i;\nx[j % 1000u] = 1;",
        "unsigned bit = (unsigned)i * 4;\nx[bit / 32] = 1;",
        "unsigned bit = (unsigned)i << 2;\nx[bit >> 3] = 1;",
        "unsigned bytes = (unsigned)n * 4;\nif (i < bytes / 4) x[i] = 1;",
        "unsigned byte = (unsigned)i * 8;\nsmall[byte >> 21] = 1;",
        "unsigned bit = ((unsigned)i + small[0]) * 4;\nx[bit / 32] = 1;",
        "unsigned j = 2 * i;\nx[(j + 0ull) * 4 / 32] = 1;",
        "unsigned bit = ((unsigned)i + (1u << k)) * 4;\nx[bit >> 21] = 1;",
    ],
)
def test_a_change_of_units_does_not_hide_a_wrap(body):
    report = check(body)
    assert report.verdict != "clean" and report.findings[0].line == 4


@pytest.mark.parametrize(
    "body",
    [
        "r = w << 4 >> 28;",
        "r = w << 1 >> 1;",
        "r = w << 1 >> 4;",
        "r = w << 4 >> 12;",
        "r = (i + 9999999) << 20 >> 20;",
        "r = (int)(packed << 12) >> 12;",
        "r = (packed + 0x700000) << 12 >> 20;",
        "for (int j = 0; j < 8; j++) r += (int)(w << (28 - 4 * j)) >> 28;",
        "for (unsigned bit = 1; bit; bit <<= 1) r += (w & bit) != 0;",
        "unsigned mask = ((1u << bits) - 1) << 22; r = (w & mask) >> 22;",
        "r = (w * 31u + i) % 1000;",
    ],
)
def test_the_idioms_of_bit_fields_and_hashes_are_no_bugs_and_a_mark_settles_them(body):
    source = f"""__global__ void k(const int* words, int* out, unsigned packed, int bits) {{
        unsigned i = blockIdx.x * 32 + threadIdx.x, w = words[i]; int r = 0;
        {body} out[i] = r;
    }}"""
    table = Tensor(31 * 32, "int32", lambda i: 0x7654_3210 + i * 4099)
    launch = Launch(31, 32, {"words": table, "out": Tensor(31 * 32, "int32"), "packed": 0xFFFF0, "bits": 11})
    assert asked(labkit.check_kernel(source, launch)) in ([], [3])
    assert_proved(labkit.check_kernel(source, launch, wraps=[3]))


@pytest.mark.parametrize(("width", "over"), [(50257, "width"), (50257, "3"), (1000, "7")])
@pytest.mark.parametrize("more", [0, 1, 999], ids=["fits", "sum", "product"])
def test_a_flat_index_that_wraps_before_a_remainder_is_not_clean(width, over, more):
    source = f"""__global__ void k(float* y, const float* bias, unsigned width) {{
        for (unsigned c = threadIdx.x; c < width; c += blockDim.x)
            y[(size_t)blockIdx.x * width + c] = bias[(blockIdx.x * width + c) % {over}];
    }}"""
    rows = 2**32 // width + more
    args = {"y": Tensor((rows, width)), "bias": Tensor(width), "width": width}
    report = labkit.check_kernel(source, Launch(rows, 1024, args))
    if more:
        assert report.verdict != "clean" and report.findings[0].line == 3
    else:
        assert_proved(report)


def test_a_mark_names_one_file():
    sources = {"k.cu": "", "a/util.cuh": "", "b/util.cuh": "", "b/k.cu": "", "b/own.cuh": ""}
    given = Policy(lines=marked_lines(["a/util.cuh:2", "k.cu:3", "own.cuh:4"]))
    assert given.within(sources).lines == {("a/util.cuh", 2), ("k.cu", 3), ("b/own.cuh", 4)}
    with pytest.raises(LabkitError, match=r"a/util\.cuh or b/util\.cuh"):
        Policy(lines=marked_lines(["util.cuh:2"])).within(sources)


@pytest.mark.parametrize(("slots", "verdict"), [(2**31 - 1, "inconclusive"), (2**31 + 1, "bug")])
def test_a_modulus_that_needs_the_top_bit_is_no_hash(slots, verdict):
    source = "__global__ void k(char* t, unsigned n) { t[(blockIdx.x * 256 + threadIdx.x) * 4097 % n] = 1; }"
    launch = labkit.Launch(4096, 256, {"t": labkit.Tensor(slots, "int8"), "n": slots})
    assert labkit.check_kernel(source, launch).verdict == verdict
