"""Lesson 11's exercises."""

from pathlib import Path

from labkit.ops.domain import INT_MAX, Domain, Size
from labkit.ops.exercise import Candidate, Exercise

_MOST = 2**36
_PROGRAM = ("tl.program_id(0)", "tl.program_id(0).to(tl.int64)")
_COPY = ("copy * n", "tl.cast(copy, tl.int64) * n")


def _starter(name: str) -> str:
    return (Path(__file__).with_name("kernels") / f"{name}.py").read_text(encoding="utf-8")


REPEAT = Exercise(
    name="triton/repeat/fix",
    task="Each of the `copies` rows of `out` gets the `n` elements of `x`. Make that right for up to 40 "
    "copies, and up to 2^36 elements in `out`. Keep the kernel's name and the order of its parameters.",
    starter=_starter("repeat"),
    solution=Candidate(
        "Cast the program's id and the loop's counter",
        [_PROGRAM, _COPY],
        "Each of the two products now has a 64-bit factor, whatever type `n` gets.",
    ),
    half_fixes=(
        Candidate(
            "Cast the program's id",
            [_PROGRAM],
            "`i` has 64 bits. But while `n` is an int32, `copy * n` is a product of two int32s.",
        ),
        Candidate(
            "Cast the loop's counter",
            [_COPY],
            "That fixes the rows. One row can be too long for `i` as well.",
        ),
        Candidate(
            "Cast the program's id, and the product copy * n",
            [_PROGRAM, ("copy * n", "tl.cast(copy * n, tl.int64)")],
            "The second cast widens a product that has already wrapped.",
        ),
    ),
    hints=(
        "There are two products. Which type has each factor, if `n` is 2^30? And if it is 2^32?",
        "A loop's counter is an int32 if its bounds are. `tl.cast(copy, tl.int64)` widens it.",
    ),
    # `n` is an int32 in the first, so that the kernel of that type is tried at its largest too.
    domains=[
        Domain(
            "n={n} copies={copies}", {"n": Size(1501, most), "copies": Size(3, 40, looped=True)}, most=_MOST
        )
        for most in (INT_MAX, _MOST)
    ],
    why_sampled="its launcher is Python",
    examples=["n=2^30 copies=3"],
)

GATE = Exercise(
    name="triton/gate/fix",
    task="Make it right for up to `INT_MAX` rows of up to 2^20 columns. `stride` is `cols` times `parts`, "
    "which is from 1 to 2^20. The tensor that `a` and `b` are cut from has at most 2^36 elements.",
    starter=_starter("gate"),
    solution=Candidate(
        "Cast the row where it is made", [_PROGRAM], "One cast, and every product of `row` has 64 bits."
    ),
    half_fixes=(
        Candidate(
            "Cast the row in at",
            [("row * stride", "row.to(tl.int64) * stride")],
            "The reads are right. With twice as many rows, the offset into `out` wraps too.",
        ),
        Candidate(
            "Cast both products",
            [("row * stride", "(row * stride).to(tl.int64)"), ("row * cols", "(row * cols).to(tl.int64)")],
            "Each cast widens a product that has already wrapped.",
        ),
        Candidate(
            "Cast the row to uint32",
            [("tl.program_id(0)", "tl.program_id(0).to(tl.uint32)")],
            "That moves the limit to 2^32, where the kernel reads the first rows again, with no error.",
        ),
    ),
    hints=("`row` is a factor of two products.",),
    domains=[
        Domain(
            "rows={rows} cols={cols} parts={parts}",
            {"rows": Size(3, INT_MAX), "cols": Size(1501, 2**20), "parts": Size(2, 2**20)},
            most=_MOST,
        )
    ],
    why_sampled="its launcher is Python",
    examples=["rows=262145 cols=4096 parts=2", "rows=524289 cols=4096 parts=2"],
)

EXERCISES = (REPEAT, GATE)
