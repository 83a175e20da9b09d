"""Which wraps are taken to be meant, that each is listed, and what a user can say about it."""

import pytest

import labkit
from labkit import LabkitError, Launch, Tensor, views
from wrapcheck.model.policy import RULES, Policy, marked_lines

N = 3_000_000_000
HASH = "unsigned h = (unsigned)i * 2654435761u;{}\nx[h >> 8] = 1;"
EXAMPLES = {
    "marked": "unsigned short j = i; // labkit: wraps\nx[j] = 1;",
    "hash": HASH.format(""),
    "bits": "int w = (int)(i >> 2) << 28;\nx[i] = (float)(w >> 28);",
    "remainder": "unsigned j = (unsigned)i * 4097u;\nx[j % 1000u] = 1;",
    "below_zero": "unsigned j = blockIdx.x - 1; if (j < 1000u) x[j] = 1;",
    "counter": "unsigned h = (unsigned)i + 4000000000u;\nx[i] = h == (unsigned)(i - i % 2 - 294967296);",
    "small_type": "short s = i;\nsmall[i & 255] = s;",
    "clamped": "int q = (small[0] + 3) * 1e9f;\nx[i] = (float)q > 1;",
    "ring": "unsigned short j = i;\nsmall[j] = 1;",
}


def check(body, k=1, **more):
    """`body` starts on line 3."""
    source = (
        "__global__ void k(char* x, short* small, long long* out, long long n, int k) {\n"
        f"long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; if (i >= n) return;\n{body}\n}}"
    )
    args = {
        "x": Tensor(N, "int8"),
        "small": Tensor(2**16, "int16"),
        "out": Tensor(N, "int64"),
        "n": N,
        "k": k,
    }
    return labkit.check_kernel(source, Launch(N // 256, 256, args), **more)


@pytest.mark.parametrize("rule", EXAMPLES)
def test_an_excused_wrap_is_listed_and_only_a_mark_leaves_a_proof(rule):
    report = check(EXAMPLES[rule])
    assert (report.verdict, report.evidence.proved) == ("clean", rule == "marked")
    assert report.to_json()["excused"][0] == {"file": "kernel.cu", "line": 3, "rule": rule}
    assert RULES[rule] in " ".join(views.text(report).split())


@pytest.mark.parametrize("rule", EXAMPLES)
def test_strict_excuses_nothing_but_marks(rule):
    assert check(EXAMPLES[rule], strict=True).verdict == ("clean" if rule == "marked" else "bug")


def test_an_op_whose_positions_are_floats_says_so_where_they_round():
    report = labkit.op("grid_sample").run("fixed", shape="1,1,1,2^31-1", grid="1,1,4,2")
    assert (report.verdict, report.evidence.proved) == ("clean", False)
    assert {*EXAMPLES, *(entry.rule for entry in report.excused)} == set(RULES)


def test_a_line_can_be_marked_in_the_launch():
    report = check(HASH.format(""), wraps=[3], strict=True)
    assert (report.evidence.proved, report.excused[0].rule) == (True, "marked")
    assert check(HASH.format(""), wraps=[2], strict=True).verdict == "bug"
    with pytest.raises(LabkitError, match="list of lines"):
        check(HASH.format(""), wraps=["three"])


def test_a_mark_in_a_string_is_no_mark():
    assert check(HASH.format(' if (n < 0) printf("// labkit: wraps");'), strict=True).verdict == "bug"


def test_a_mark_does_not_excuse_an_access_outside_a_tensor():
    assert check("int j = i; // labkit: wraps\nx[j] = 1;").verdict == "bug"


def test_signed_overflow_is_never_guessed_to_be_meant():
    report = check("int h = (int)(i >> 1) * 1103515245;\nx[h & 1023] = 1;")
    assert (report.verdict, report.findings[0].line) == ("bug", 3)


def test_signed_overflow_that_reaches_no_sink_is_a_note():
    report = check("int wide = (int)(i >> 1) * 8;\nx[i] = 1; if (n < 0) x[wide] = 1;")
    assert report.verdict == "clean"
    assert any("line 3, signed arithmetic overflows" in note for note in report.notes)


@pytest.mark.parametrize("scaled", ["* 1024u", "<< 10", "* (unsigned)k", "* (1u << k / 100)"])
@pytest.mark.parametrize("use", ["x[j % 1000003u] = 1;", "out[i] = j;", "x[i] = j < 9999u * 9999;"])
def test_the_spelling_of_a_factor_does_not_change_the_verdict(scaled, use):
    report = check(f"unsigned j = blockIdx.x {scaled};\n{use}", k=1024)
    assert (report.verdict, report.findings[0].line) == ("bug", 3)


@pytest.mark.parametrize(
    "body",
    [
        "unsigned j = 2 * i;\nx[j % 1000u] = 1;",
        "unsigned j = 2 * i;\nx[(j + 0ull) & 0x17fffffffull & ~0x40000000ull] = 1;",
        "int j = __mul24(blockIdx.x, 2);\nx[j < 0 ? 0 : j] = 1;",
        "float at = i / 2;\nx[(long long)at] = 1;",
    ],
)
def test_a_hidden_loss_of_bits_is_a_bug(body):
    report = check(body)
    assert (report.verdict, report.findings[0].line) == ("bug", 3)


@pytest.mark.parametrize(
    "body",
    [
        "unsigned bit = (unsigned)i * 4;\nx[bit / 32] = 1;",
        "unsigned bit = (unsigned)i << 2;\nx[bit >> 3] = 1;",
        "unsigned bytes = (unsigned)n * 4;\nif (i < bytes / 4) x[i] = 1;",
        "unsigned byte = (unsigned)i * 8;\nsmall[byte >> 21] = 1;",
        "unsigned bit = ((unsigned)i + small[0]) * 4;\nx[bit / 32] = 1;",
        "unsigned j = 2 * i;\nx[(j + 0ull) * 4 / 32] = 1;",
        "unsigned bit = ((unsigned)i + (1u << k)) * 4;\nx[bit >> 21] = 1;",
    ],
)
def test_a_change_of_units_takes_no_field_out_of_a_word(body):
    report = check(body)
    assert (report.verdict, report.findings[0].line) == ("bug", 3)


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
def test_the_idioms_of_bit_fields_and_hashes_are_no_bugs(body):
    source = f"""__global__ void k(const int* words, int* out, unsigned packed, int bits) {{
        unsigned i = blockIdx.x * 32 + threadIdx.x, w = words[i]; int r = 0;
        {body} out[i] = r;
    }}"""
    words = Tensor(31 * 32, "int32", lambda i: 0x7654_3210 + i * 4099)
    args = {"words": words, "out": Tensor(31 * 32, "int32"), "packed": 0xFFFF0, "bits": 11}
    assert labkit.check_kernel(source, Launch(31, 32, args)).verdict == "clean"


@pytest.mark.parametrize(("width", "over"), [(50257, "width"), (50257, "3"), (1000, "7")])
@pytest.mark.parametrize("more", [0, 1, 999], ids=["fits", "sum", "product"])
def test_a_flat_index_that_is_reduced_scatters_nothing(width, over, more):
    source = f"""__global__ void k(float* y, const float* bias, unsigned width) {{
        for (unsigned c = threadIdx.x; c < width; c += blockDim.x)
            y[(size_t)blockIdx.x * width + c] = bias[(blockIdx.x * width + c) % {over}];
    }}"""
    rows = 2**32 // width + more
    args = {"y": Tensor((rows, width)), "bias": Tensor(width), "width": width}
    assert labkit.check_kernel(source, Launch(rows, 1024, args)).verdict == ("bug" if more else "clean")


def test_a_mark_names_one_file():
    sources = {"k.cu": "", "a/util.cuh": "", "b/util.cuh": "", "b/k.cu": "", "b/own.cuh": ""}
    given = Policy(lines=marked_lines(["a/util.cuh:2", "k.cu:3", "own.cuh:4"]))
    assert given.within(sources).lines == {("a/util.cuh", 2), ("k.cu", 3), ("b/own.cuh", 4)}
    with pytest.raises(LabkitError, match=r"a/util\.cuh or b/util\.cuh"):
        Policy(lines=marked_lines(["util.cuh:2"])).within(sources)
