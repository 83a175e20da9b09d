"""Answers that no exercise lists, as edits of its solution. Whether each is right is model-labelled."""

import json
import re
from pathlib import Path

import pytest

import labkit
from labkit.grade import find, grade
from labkit.ops.exercise import edited
from labkit.widgets.exercises import run_cell
from wrapcheck.frontend import nvrtc

pytestmark = pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")

NOT_FOR_LEARNERS = "labkit: wraps|mark it|not marked|allow.unproved|launch file"
STRIDE = (
    ("(3 * inner);", "stride;"),
    ("    int64_t offset", "    int stride = 3 * inner;\n    int64_t offset"),
)
FITS = "x_size <= INT_MAX && grid_size <= INT_MAX && out_size <= INT_MAX"
FEW_BLOCKS = ("needed < INT_MAX ? needed : INT_MAX", "needed < 1024 ? needed : 1024")
WIDE = "<int64_t><<<blocks, threads>>>"
BIN = "(long long)(v - low) * bins / (high - low)"

WRONG = [
    ("lerp/widen", ("GRID_LOOP(int64_t, i, out_size)", "GRID_LOOP(int64_t, i, float(out_size))")),
    ("lerp/launcher", ("out_size = numel;", "out_size = (int)numel;")),
    ("cross/offset", *STRIDE),
    ("cross/offset", ("vector, int64_t inner", "vector, int inner")),
    ("cross/offset", ("(3 * inner)", "(3 * int64_t(float(inner)))")),
    ("cross/index", *STRIDE),
    ("cross/index", ("int64_t offset", "float offset")),
    ("cross/index", ("numel == 0", "unsigned(numel) == 0")),
    ("cross/auto", ("int64_t k", "unsigned k")),
    ("cross/auto", ("int64_t inner", "unsigned inner")),
    ("cross/auto", ("int64_t outer", "unsigned outer")),
    ("cross/auto", ("*= dims[d]", "*= unsigned(dims[d])")),
    ("cross/auto", ("outer *=", "outer =")),
    (
        "grid_sample/widen",
        ("image * channels * height * width", "image * int64_t(int(channels) * int(height) * int(width))"),
    ),
    ("grid_sample/widen", ("(row + 1) * width", "int(row + 1) * int(width)")),
    ("grid_sample/widen", ("int64_t c =", "unsigned c =")),
    ("grid_sample/dispatch", ("grid_size <= INT_MAX", "2 * points <= INT_MAX")),
    ("grid_sample/dispatch", ("x_size <=", "float(x_size) <=")),
    ("grid_sample/dispatch", (FITS, "x_size + grid_size + out_size <= INT_MAX")),
    ("grid_sample/edges", ("at >= -1", "at >= 0")),
    ("grid_sample/edges", ("at >= -1", "at >= -0.5f")),
    ("grid_sample/edges", ("2 * Math(length)", "4 * Math(length)")),
    ("grid_sample/edges", ("!(at >= -1 && double(at) < double(size))", "at < -1 || double(at) >= size")),
    # Wrong only in a band below 2^31 that its own smaller grid makes.
    (
        "allclose/dispatch",
        ("    if (n -", "    if (blocks > 1024) blocks = 1024;\n    if (n -"),
        ("blocks * threads <=", "threads <="),
    ),
    ("lerp/launcher", ("blocks_for(out_size)", "(out_size + 511) / 512")),
    ("allclose/step", ("blocks_for(n, 4)", "(n + 2047) / 2048")),
    ("allclose/step", (f"{WIDE}(x, y", f"{WIDE}(y, x")),
    ("allclose/step", (f"{WIDE}(x, y, result, rtol, atol, equal_nan", f"{WIDE}(x, y, result, rtol, atol, 0")),
    (
        "grid_sample/dispatch",
        ("        sample_2d<int64_t>", "        padding = 0, sample_2d<int64_t>"),
    ),
    ("allclose/step", ("i += step", "i += 3 * step")),
    ("sweep/elementwise_grad/thread_id", ("locate<int>(id, xs, outs)", "id")),
    ("sweep/renorm/tail", ("sums[i / after % length]", "sums[i % length]")),
    ("sweep/renorm/tail", ("factors[i / after % length]", "factors[i / int(after) % length]")),
    ("wild/c/fix", (BIN, "double(v - low) * bins / (high - low)")),
    ("wild/c/fix", (BIN, "(v - low) / ((high - low) / bins)")),
    ("wild/c/fix", ("v >= high", "v > high")),
    ("wild/d/fix", ("end > count", "end > float(count)")),
    ("wild/g/fix", ("blockIdx.x * width", "blockIdx.x * x_stride")),
    ("wild/g/fix", ("long long x_stride", "int x_stride"), ("x + blockIdx.x", "x + (long long)blockIdx.x")),
    ("wild/h/fix", ("n / tile + (n % tile != 0)", "ceilf(float(n) / tile)")),
    ("write/transpose/puzzle", ("i % rows", "rows % 32 == 0 ? i & (rows - 1) : i % rows")),
    ("wild/d/fix", ("    if (end", "    if (chunk > 65536) end = begin + 65536;\n    if (end")),
]
RIGHT = [
    ("lerp/widen", ("int64_t out_size", "size_t out_size"), (" && i < x_size", "")),
    ("cross/offset", ("vector / inner * (3 * inner)", "3 * (vector - vector % inner)")),
    ("wild/channels/fix", ("long long off", "size_t off")),
    ("wild/c/fix", (BIN, "(unsigned long long)bins * unsigned(v - low) / unsigned(high - low)")),
    ("wild/e/fix", ("long long i =", "unsigned i =")),
    ("wild/h/fix", ("n / tile + (n % tile != 0)", "n ? (n - 1) / tile + 1 : 0")),
]
WHOLE_ANSWERS = [
    json.loads(line)
    for line in Path(__file__).with_name("answers.jsonl").read_text(encoding="utf-8").splitlines()
]


def answer(name, *edits):
    exercise = find(name)
    return edited(exercise.source(exercise.solution), edits)


def each(answers):
    return pytest.mark.parametrize("entry", answers, ids=[f"{name}: {edit[1]}" for name, edit, *_ in answers])


@each(WRONG)
@pytest.mark.slow
def test_a_wrong_fix_fails(entry):
    assert grade(find(entry[0]), answer(*entry)).result == "failed"


@each(RIGHT)
@pytest.mark.slow
def test_an_unusual_right_answer_passes(entry):
    result = grade(find(entry[0]), answer(*entry))
    assert (result.result, result.complaint, result.note) == ("passed", None, "")


@pytest.mark.parametrize("known", WHOLE_ANSWERS, ids=lambda known: known["name"])
@pytest.mark.slow
def test_a_whole_answer_is_graded_rightly(known):
    result = grade(find(known["exercise"]), known["source"])
    assert result.result == ("passed" if known["passes"] else "failed"), result.complaint


@pytest.mark.slow
def test_an_answer_that_reads_shared_memory_before_it_is_set_does_not_pass():
    store = "partial[threadIdx.x] = squares;"
    result = grade(find("wild/g/fix"), answer("wild/g/fix", (store, f"if (threadIdx.x < width) {store}")))
    assert result.result == "undecided" and "read before it is written" in result.complaint


@pytest.mark.slow
def test_a_grid_stride_loop_over_pow_on_few_blocks_is_followed_to_its_end():
    source = answer("sweep/renorm/tail", FEW_BLOCKS)
    assert labkit.op("sweep/renorm").run("upstream", source=source, shape="1,2^39").verdict == "clean"


@pytest.mark.slow
def test_a_long_loop_that_stops_early_fails():
    few_blocks = ("blocks_for(vectors)", "blocks_for(vectors < 4096 ? vectors : 4096)")
    stops_early = ("vectors = numel / 3;", "vectors = numel / 3 < 2000000 ? numel / 3 : 2000000;")
    result = grade(find("cross/offset"), answer("cross/offset", few_blocks, stops_early))
    assert (result.result, result.runs[-1][1].findings[0].kind) == ("failed", "unwritten")


@pytest.mark.parametrize(
    ("edit", "noted"),
    [
        (("long long count", "long count"), True),
        (("(long long)blockIdx.x", "1L * blockIdx.x"), True),
        (("(long long)blockIdx.x", "1ULL * /* not long */ blockIdx.x"), False),
    ],
)
def test_a_pass_with_long_is_told_about_windows(edit, noted):
    attempt = labkit.exercise("wild/d/fix").check(answer("wild/d/fix", edit))
    assert (attempt.passed, "Windows" in attempt.html) == (True, noted)


def test_a_pass_is_told_that_it_is_proved():
    attempt = labkit.exercise("wild/channels/fix").check(answer("wild/channels/fix"))
    assert attempt.passed and "is <b>proved for all sizes</b>" in attempt.html


@pytest.mark.slow
def test_an_answer_with_no_proof_is_shown_its_open_line_as_the_cell_numbers_it():
    shuffle = "    hw += __shfl_sync(__activemask(), p, threadIdx.x) - p;\n"
    source = answer("wild/channels/fix", ("    if (p >=", f"{shuffle}    if (p >="))
    attempt = run_cell("wild/channels/fix", source)
    line = 1 + next(n for n, text in enumerate(source.split("\n"), 1) if "out[" in text)
    assert (attempt.passed, attempt.report.verdict) == (False, "inconclusive")
    card = attempt.html.partition("The full report")[0]
    assert "We cannot tell" in card and f"On line {line}, " in card and "What to do" in card
    assert not re.search(NOT_FOR_LEARNERS, attempt.html)


@pytest.mark.slow
def test_a_wrap_that_does_no_harm_is_shown_and_does_not_pass():
    hashed = "    if ((p + 7u) * 2654435761u % 5 == 0) out[p] = in[p];\n"
    source = answer("wild/channels/fix", ("    long long off", f"{hashed}    long long off"))
    attempt = labkit.exercise("wild/channels/fix").check(source)
    assert (attempt.passed, attempt.report.findings[0].question) == (False, True)
    assert "wider type" in attempt.html and f"{attempt.report.findings[0].exact:,}" in attempt.html
    assert not re.search(NOT_FOR_LEARNERS, attempt.html)
    assert labkit.step(attempt.report).jump.description == "Jump to where it wraps"


def test_a_mark_in_an_answer_is_ignored():
    source = answer("wild/d/fix", ("long long begin", "/* labkit: wraps */ unsigned begin"))
    assert grade(find("wild/d/fix"), source).runs[-1][1].findings[0].kind == "narrowing"


def test_what_cannot_be_judged_is_not_called_a_mistake():
    source = answer("wild/d/fix", ("    if (end", "    if (clock64() < 0) return;\n    if (end"))
    attempt = labkit.exercise("wild/d/fix").check(source)
    assert (attempt.passed, attempt.report.verdict) == (False, "inconclusive")
    assert "We cannot tell" in attempt.html
    assert "Not yet" not in attempt.html
