"""Lesson 12's puzzles: their specifications, and answers that no puzzle lists. Those are model-labelled."""

import re

import numpy as np
import pytest

import labkit
from labkit.grade import find, grade
from labkit.ops.exercise import edited
from labkit.ops.write import specifications
from labkit.ops.write.exercises import BLANK, EXERCISES
from wrapcheck.frontend import nvrtc

needs_nvrtc = pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")

# Edits of the solution.
WRONG = [
    ("add", ("if (i < n) ", "")),
    ("add", ("i < n", "i < n - 1")),
    ("add", ("i < n", "i < n && i < 5000000000")),
    ("add", ("i < n", "i < n && blockIdx.x < 65535")),
    ("add", ("i < n", "i < unsigned(n)")),
    ("add", ("i < n", "i < n && (n < 1000000 || threadIdx.x != 77)")),
    ("add", ("int64_t i", "unsigned i")),
    ("add", ("y[i]", "y[i & 0xffffffff]")),
    ("add", ("y[i]", "y[i % 4294967296]")),
    ("add", ("y[i]", "x[i]")),
    ("add", ("out[i] =", "out[i] +=")),
    ("add", ("x[i] + y[i]", "(const_cast<float*>(x)[i] += y[i])")),
    ("add", ("int64_t(blockIdx.x) * blockDim.x", "(blockIdx.x << 8)")),
    ("add", ("(n + 255) / 256", "n / 256 + (n < 256)")),
    ("add", ("    if (n == 0) return;\n", "")),
    ("rows", ("int64_t(blockIdx.x) * cols", "blockIdx.x * cols")),
    ("rows", ("int64_t(blockIdx.x) * cols", "int(blockIdx.x) * cols")),
    ("rows", ("c < cols;", "c < cols && c < 256;")),
    ("rows", ("c < cols;", "c < cols && c < 100000000;")),
    ("rows", ("c += blockDim.x", "c += 2 * blockDim.x")),
    ("rows", ("gain[blockIdx.x]", "gain[0]")),
    ("rows", ("gain[blockIdx.x]", "gain[(unsigned short)blockIdx.x]")),
    ("rows", ("gain[blockIdx.x]", "gain[int(start) / cols]")),
    ("rows", ("x[start + c]", "x[unsigned(start) + c]")),
    ("rows", ("gain[blockIdx.x]", "int64_t(gain[blockIdx.x])")),
    ("rows", ("int64_t(blockIdx.x) * cols", "cols & 3 ? int64_t(blockIdx.x) * cols : blockIdx.x * cols")),
    ("rows", ("rows, 256>>>", "rows, cols <= 2048 ? cols : 256>>>")),
    ("transpose", ("row * cols + col", "rows & (rows - 1) ? row * cols + col : int(row) * cols + col")),
    ("sum", ("int64_t(row) * cols", "(row < rows / 4 * 4 || rows < 4 ? int64_t(row) * cols : row * cols)")),
    (
        "dispatch",
        ("rows * cols <= INT_MAX", "rows < INT_MAX && cols < INT_MAX && (rows - 1) * cols <= 1LL << 31"),
    ),
    ("transpose", ("row * cols + col", "i")),
    ("transpose", ("i / rows, row = i % rows", "i / cols, row = i % cols")),
    ("transpose", ("i / rows,", "unsigned(i) / rows,")),
    ("transpose", ("i / rows,", "i / float(rows),")),
    ("transpose", ("i % rows", "int(i) % rows")),
    ("transpose", ("i % rows", "unsigned(i) % rows")),
    ("transpose", ("int64_t col", "unsigned col")),
    ("transpose", ("int64_t(rows) * cols)", "unsigned(rows) * cols)")),
    ("transpose", ("int64_t blocks", "float blocks")),
    ("gather", ("ids[blockIdx.x]", "blockIdx.x")),
    ("gather", ("ids[blockIdx.x]", "ids[0]")),
    ("gather", ("int64_t(ids[blockIdx.x])", "unsigned(ids[blockIdx.x])")),
    ("gather", ("int64_t(ids[blockIdx.x])", "int64_t(float(ids[blockIdx.x]))")),
    ("gather", ("ids[blockIdx.x]", "ids[blockIdx.x & 65535]")),
    ("gather", ("int c", "short c")),
    ("gather", ("c < width;", "c < width && c < 1024;")),
    ("sum", ("int64_t total", "float total")),
    ("sum", ("int64_t total", "unsigned total")),
    ("sum", ("out[col] = total", "out[col] += total")),
    ("sum", ("out[col] = total", "out[col] = int(total)")),
    ("sum", ("total += x[int64_t(row) * cols + col]", "total += unsigned(x[int64_t(row) * cols + col])")),
    ("sum", ("row < rows;", "row < rows && row < 32;")),
    ("sum", ("int row = 0", "int row = 1")),
    ("sum", ("int64_t(row) * cols", "unsigned(row) * cols")),
    ("sum", ("col >= cols", "col > cols")),
    ("dispatch", ("    if (rows == 0) return;\n", "")),
    ("dispatch", ("rows * cols <= INT_MAX", "true")),
    ("dispatch", ("rows * cols <= INT_MAX", "false")),
    ("dispatch", ("rows * cols <= INT_MAX", "rows * cols <= 1000000")),
    ("dispatch", ("rows * cols <= INT_MAX", "rows * cols <= UINT_MAX")),
    ("dispatch", ("rows * cols <= INT_MAX", "rows * cols <= INT_MAX + 1LL")),
    ("dispatch", ("rows * cols <= INT_MAX", "int(rows * cols) >= 0")),
    ("dispatch", ("rows * cols <= INT_MAX", "unsigned(rows * cols) <= INT_MAX")),
    ("dispatch", ("(rows + 255) / 256", "(int(rows) + 255) / 256")),
    ("dispatch", ("first<int64_t>", "first<unsigned>")),
    ("dispatch", ("first<int64_t><<<blocks, 256>>>(x, out, rows, cols)", 'throw "too large"')),
    ("dispatch", ("<int64_t><<<blocks, 256>>>", "<int64_t><<<(rows + 31) / 32, 32>>>")),
    ("dispatch", ("<int64_t><<<blocks, 256>>>", "<int64_t><<<blocks < 65535 ? blocks : 65535, 256>>>")),
]
TILES = """
    __shared__ float tile[256];
    int64_t i = int64_t(blockIdx.x) * 256 + threadIdx.x, j = i - threadIdx.x + (255 - threadIdx.x);
    if (j < n) tile[255 - threadIdx.x] = x[j];
    if (i < n) out[i] = tile[threadIdx.x] + y[i];
"""
RIGHT = [
    ("add", ("int64_t i = int64_t(blockIdx.x)", "size_t i = size_t(blockIdx.x)")),
    ("add", ("if (i < n) out", "for (; i < n; i += int64_t(gridDim.x) * blockDim.x) out")),
    ("add", ("if (i < n) out", "for (; i < n; i += 256 * 1024) out"), ("(n + 255) / 256", "1024")),
    ("rows", ("int64_t c", "unsigned c")),
    (
        "transpose",
        ("i / rows, row = i % rows", "i % cols, row = i / cols"),
        ("out[i]", "out[col * rows + row]"),
    ),
    ("gather", ("int64_t(ids[blockIdx.x]) * width", "1LL * width * ids[blockIdx.x]")),
    ("sum", ("int64_t col = int64_t(blockIdx.x)", "int col = blockIdx.x")),
    ("sum", ("total += x[int64_t(row) * cols + col];", "total += x[col], x += cols;")),
    ("dispatch", ("rows * cols <= INT_MAX", "rows <= (1 << 30) / cols")),
    ("dispatch", ("rows * cols <= INT_MAX", "rows * cols == int(rows * cols)")),
]


def graded(stem, *edits):
    puzzle = find(f"write/{stem}/puzzle")
    return grade(puzzle, edited(puzzle.source(puzzle.solution), edits))


def each(answers):
    return pytest.mark.parametrize("entry", answers, ids=[f"{stem}: {edit[1]}" for stem, edit, *_ in answers])


@pytest.mark.parametrize("puzzle", EXERCISES, ids=lambda puzzle: puzzle.name)
def test_the_reference_is_the_numpy_that_the_task_shows(puzzle):
    tensors, right = getattr(specifications, puzzle.name.split("/")[1])()
    arrays = {
        name: tensor.at(np.arange(tensor.size)).reshape(tensor.shape) for name, tensor in tensors.items()
    }
    want = eval(re.match("`out = (.+?)`", puzzle.task)[1], {"np": np}, arrays)
    assert (want.shape, want.dtype) == (arrays["out"].shape, arrays["out"].dtype)
    np.testing.assert_array_equal(right.values(np.arange(want.size)), want.ravel())


@needs_nvrtc
@each(WRONG)
def test_a_wrong_answer_fails(entry):
    assert graded(*entry).result == "failed"


@needs_nvrtc
@each(RIGHT)
def test_an_unusual_right_answer_passes_with_a_proof(entry):
    result = graded(*entry)
    assert (result.result, result.complaint) == ("passed", None)
    assert all(report.evidence.proved for _, report in result.runs)


@needs_nvrtc
def test_a_missing_barrier_does_not_pass():
    puzzle = find("write/add/puzzle")
    result = grade(puzzle, puzzle.starter.replace(BLANK, TILES))
    assert result.result == "failed" and "That is a race" in result.complaint


@needs_nvrtc
@pytest.mark.slow
def test_an_answer_with_no_proof_does_not_pass_whether_wrong_or_right():
    assert not graded("add", ("i < n", "i < float(n)")).passed
    result = graded("sum", ("int64_t total", "double total"))
    assert result.result == "undecided" and result.runs[-1][1].unproved


@needs_nvrtc
def test_an_answer_that_reads_its_output_may_race():
    added = "atomicAdd((unsigned long long*)out + col, total);"
    result = graded("sum", ("out[col] = total;", f"if (!threadIdx.y) out[col] = 0;\n{added}"))
    assert result.result == "undecided" and "reads `out`" in result.complaint


@needs_nvrtc
@pytest.mark.slow
def test_a_copy_by_the_byte_is_not_called_wrong():
    by_byte = ("c < width;", "c < 4 * width;"), ("to[c] = from[c]", "((char*)to)[c] = ((char*)from)[c]")
    assert graded("gather", *by_byte).result != "failed"


@needs_nvrtc
def test_adding_to_an_output_does_not_pass_for_storing_it():
    tiles = find("wild/tiles/fix")
    assert grade(tiles, tiles.source(tiles.solution).replace("] = 2", "] += 2")).result == "failed"


@pytest.mark.slow
def test_an_attempt_draws_what_it_touched():
    task = labkit.exercise("write/gather/puzzle")
    assert "out (20 elements): all never written" in task.check(task.starter).html
    drawn = task.check(task.solution).html
    assert "read at the marks. ids (4 elements): all read. out (20 elements): all right" in drawn
    assert f"out ({2**36:,} elements)" in drawn
