"""The puzzles' tasks, and the bodies that we expect."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import dedent, indent

from labkit.ops.domain import INT_MAX, Domain, Size
from labkit.ops.exercise import Candidate, Exercise, edited

BLANK = "    // your code\n"
_MOST = 2**36
_LIMIT = "No tensor has more than 2^36 elements."
Slip = tuple[str, str, str, str]  # a label, a piece of the solution, what replaces it, and why that fails


def _puzzle(
    stem: str,
    task: str,
    domains: Sequence[Domain],
    solution: tuple[str, str, str],  # a label, the body, and why it works
    slips: Sequence[Slip],
    hints: Sequence[str],
    examples: Sequence[str] = (),
) -> Exercise:
    label, body, why = solution
    body = indent(dedent(body).strip() + "\n", "    ")
    return Exercise(
        name=f"write/{stem}/puzzle",
        task=f"{task} {_LIMIT}",
        starter=Path(__file__).with_name(f"{stem}.cu").read_text(encoding="utf-8"),
        solution=Candidate(label, [(BLANK, body)], why),
        half_fixes=[
            Candidate(label, [(BLANK, edited(body, [(old, new)]))], why) for label, old, new, why in slips
        ],
        hints=hints,
        domains=domains,
        examples=examples,
        puzzle=True,
    )


ADD = _puzzle(
    "add",
    "`out = x + y`, for `n` elements.",
    [Domain("n={n}", {"n": Size(13, _MOST, least=0)}, most=_MOST)],
    (
        "An int64_t index, with a cast on blockIdx.x",
        """
        int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
        if (i < n) out[i] = x[i] + y[i];
        """,
        "One factor has 64 bits, so the product and the sum do too.",
    ),
    [
        (
            "An int64_t index, with no cast",
            "int64_t(blockIdx.x)",
            "blockIdx.x",
            "The product is `unsigned`, and wraps at 2^32 before `i` gets it.",
        ),
        (
            "An int64_t index, with a cast on the product",
            "int64_t(blockIdx.x) * blockDim.x",
            "int64_t(blockIdx.x * blockDim.x)",
            "The cast widens a product that has already wrapped.",
        ),
    ],
    [
        "A thread's index is its block's number times the size of a block, plus its place in the block.",
        "The last block has out-of-range threads. And which type does the product have?",
    ],
)

ROWS = _puzzle(
    "rows",
    "`out = x * gain[:, None]`, where `x` is `[rows, cols]`. Each of those is from 1 to `INT_MAX`.",
    [Domain("rows={rows} cols={cols}", {"rows": Size(3, INT_MAX), "cols": Size(5, INT_MAX)}, most=_MOST)],
    (
        "An int64_t start and an int64_t column",
        """
        int64_t start = int64_t(blockIdx.x) * cols;
        for (int64_t c = threadIdx.x; c < cols; c += blockDim.x)
            out[start + c] = x[start + c] * gain[blockIdx.x];
        """,
        "The row's start has 64 bits. So has `c`, whose last step can take it past `INT_MAX`.",
    ),
    [
        (
            "An int64_t start and an int column",
            "int64_t c",
            "int c",
            "Every column fits in an `int`. But `c` takes one more step, which need not fit.",
        ),
        (
            "An unsigned start and an int64_t column",
            "int64_t start = int64_t(blockIdx.x)",
            "unsigned start = blockIdx.x",
            "`rows` and `cols` each fit in 32 bits, and their product does not.",
        ),
    ],
    [
        "Each thread loops along its row: from `threadIdx.x`, in steps of `blockDim.x`.",
        "Two values can pass `INT_MAX`: where the row starts, and the column after its last step.",
    ],
    ["rows=3 cols=700"],
)

TRANSPOSE = _puzzle(
    "transpose",
    "`out = x.T`, where `x` is `[rows, cols]`. Each of those is from 1 to `INT_MAX`.",
    [Domain("rows={rows} cols={cols}", {"rows": Size(3, INT_MAX), "cols": Size(5, INT_MAX)}, most=_MOST)],
    (
        "An int64_t index, row, column and bound",
        """
        int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
        if (i >= int64_t(rows) * cols) return;
        int64_t col = i / rows, row = i % rows;
        out[i] = x[row * cols + col];
        """,
        "There are three products, and each has a 64-bit factor.",
    ),
    [
        (
            "An int64_t index, and an int row and column",
            "int64_t col",
            "int col",
            "Both fit in an `int`. But then `row * cols` is a product of two `int`s.",
        ),
        (
            "An int64_t index, row and column, and no cast in the bound",
            "int64_t(rows) * cols",
            "rows * cols",
            "The bound is a product too. It overflows before it is compared with the 64-bit `i`.",
        ),
    ],
    [
        "`out` is `[cols, rows]`. Turn a flat index of `out` into two coordinates, with `/` and `%`.",
        "Count the products: the thread's index, the bound, and the index into `x`.",
    ],
    ["rows=641 cols=6700417"],  # 2^32 + 1 elements, so that a float cannot count the blocks
)

GATHER = _puzzle(
    "gather",
    "`out = table[ids]`, where `table` is `[entries, width]`, and each of `count` ids is one of its rows. "
    "`entries` and `count` are from 1 to `INT_MAX`, and `width` from 1 to 65,536.",
    [
        Domain(
            "entries={entries} count={count} width={width}",
            {"entries": Size(7, INT_MAX), "count": Size(4, INT_MAX), "width": Size(5, 2**16)},
            products=["entries*width", "count*width"],
            most=_MOST,
        )
    ],
    (
        "Cast both the id and blockIdx.x",
        """
        const float* from = table + int64_t(ids[blockIdx.x]) * width;
        float* to = out + int64_t(blockIdx.x) * width;
        for (int c = threadIdx.x; c < width; c += blockDim.x)
            to[c] = from[c];
        """,
        "Each row has a 64-bit start. `c` may be an `int`, since the task bounds it: it stays under 66,000.",
    ),
    [
        (
            "Cast only blockIdx.x",
            "int64_t(ids[blockIdx.x])",
            "ids[blockIdx.x]",
            "The id is an `int`. One large id overflows the product, however small the launch is.",
        ),
        (
            "Cast only the id",
            "int64_t(blockIdx.x)",
            "blockIdx.x",
            "`out` can be large when `table` is small, since an id may be repeated.",
        ),
    ],
    [
        "Block b copies row `ids[b]` of `table` to row b of `out`.",
        "Either tensor can be huge while the other is small.",
    ],
    ["entries=7 count=4 width=700"],
)

SUM = _puzzle(
    "sum",
    "`out = x.sum(axis=0, dtype=np.int64)`, where `x` is `[rows, cols]` and may hold any `int`s. "
    "`rows` is from 1 to 40, and `cols` from 1 to `INT_MAX`.",
    [
        Domain(
            "rows={rows} cols={cols}",
            {"rows": Size(3, 40, looped=True), "cols": Size(5, INT_MAX)},
            most=_MOST,
        )
    ],
    (
        "An int64_t total, and a cast on the row",
        """
        int64_t col = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
        if (col >= cols) return;
        int64_t total = 0;
        for (int row = 0; row < rows; row++)
            total += x[int64_t(row) * cols + col];
        out[col] = total;
        """,
        "The total needs 64 bits because of the data, and the index because of the size.",
    ),
    [
        (
            "An int total, and a cast on the row",
            "int64_t total",
            "int total",
            "A sum of two `int`s need not fit in one. This needs no large tensor.",
        ),
        (
            "An int64_t total, and no cast on the row",
            "int64_t(row)",
            "row",
            "`col` has 64 bits, but it is added only after `row * cols` has been worked out in 32.",
        ),
    ],
    [
        "Each thread walks down its own column, keeps a total in a variable, and stores it at the end.",
        "An index is not the only integer that can overflow.",
    ],
)

DISPATCH = _puzzle(
    "dispatch",
    "`out = x[:, 0]`, where `x` is `[rows, cols]` and `rows` may be 0. Write the launcher. "
    "It must start `first<int>` if `x` has at most 2^30 elements, and may do so wherever else that is safe.",
    [
        Domain(
            "rows={rows} cols={cols}",
            {"rows": Size(5, _MOST, least=0), "cols": Size(3, _MOST)},
            most=_MOST,
            keeps_int=2**30,
        ),
        # With one column, a limit that is too large by 1 lets `rows` itself pass INT_MAX.
        Domain("rows={rows} cols=1", {"rows": Size(5, _MOST)}, most=_MOST, keeps_int=2**30),
    ],
    (
        "Pick int if rows * cols fits",
        """
        if (rows == 0) return;
        int64_t blocks = (rows + 255) / 256;
        if (rows * cols <= INT_MAX)
            first<int><<<blocks, 256>>>(x, out, rows, cols);
        else
            first<int64_t><<<blocks, 256>>>(x, out, rows, cols);
        """,
        "The test covers the largest index into `x`. Out-of-range threads fit too, as 256 divides 2^31.",
    ),
    [
        (
            "Pick int if rows and cols each fit",
            "rows * cols <= INT_MAX",
            "rows <= INT_MAX && cols <= INT_MAX",
            "The kernel multiplies them, so it is the product that must fit.",
        ),
        (
            "Pick int if rows * cols fits, with blocks of 384",
            "<int><<<blocks, 256>>>",
            "<int><<<(rows + 383) / 384, 384>>>",
            "An out-of-range thread works out its `row` too. In the last block that can pass `INT_MAX`.",
        ),
    ],
    [
        "CUDA refuses a grid of 0 blocks. Start the kernel with `first<int><<<blocks, 256>>>(...)`.",
        "What is the largest value that any thread computes, out-of-range ones included?",
    ],
    ["rows=2^31-1 cols=1", "rows=3 cols=2^30"],
)

EXERCISES = (ADD, ROWS, TRANSPOSE, GATHER, SUM, DISPATCH)
