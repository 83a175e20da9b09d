"""The exercises on the device kernels."""

from pathlib import Path

from labkit.ops.domain import INT_MAX, Domain, Size
from labkit.ops.exercise import Candidate, Exercise
from labkit.ops.sweep.graded import NONZERO

_CAST_FIRST = ("id = blockIdx.x * blockDim.x", "id = int64_t(blockIdx.x) * blockDim.x")
_TYPES = [(f"int {name}", f"int64_t {name}") for name in ("count", "id", "in_x", "in_y")]
_START = "int64_t {0} = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;\n    if ({0} < {1})"


def _loop(index: str, bound: str) -> tuple[str, str]:
    return _START.format(index, bound), f"GRID_LOOP(int64_t, {index}, {bound})"


def _source(file: str) -> str:
    return (Path(__file__).parent / file).read_text(encoding="utf-8")


_CLAMP = "return needed < INT_MAX ? needed : INT_MAX;"
_LOOPS = [_loop("i", "numel"), _loop("i", "bound")]
_AXES = {"a": Size(2, INT_MAX), "b": Size(3, INT_MAX), "c": Size(5, INT_MAX)}

THREAD_ID = Exercise(
    name="sweep/elementwise_grad/thread_id",
    task="This kernel fails from 2^31 elements on. Make it right for outputs of up to 2^36 elements, "
    "with or without broadcasting; an axis of a broadcast shape stays below 2^31.",
    starter=_source("buggy/divide.cu"),
    solution=Candidate(
        "Make the four variables int64_t, and cast blockIdx.x before the multiply",
        [*_TYPES, _CAST_FIRST],
        "The product is now made in 64 bits, and nothing on the way to an address narrows it again.",
    ),
    half_fixes=(
        Candidate(
            "Make the four variables int64_t",
            _TYPES,
            "`blockIdx.x * blockDim.x` is still an unsigned 32-bit product, which wraps at 2^32.",
        ),
        Candidate(
            "Make the four variables int64_t, and cast the product",
            [*_TYPES, ("blockIdx.x * blockDim.x", "int64_t(blockIdx.x * blockDim.x)")],
            "The cast comes after the multiply, which has wrapped by then.",
        ),
        Candidate(
            "Make count and id int64_t, and cast blockIdx.x before the multiply",
            [*_TYPES[:2], _CAST_FIRST],
            "`id` is right, but `in_x` and `in_y` narrow it again on its way to the inputs.",
        ),
    ),
    hints=(
        "Follow the count into the comparison, and the id into each pair of square brackets.",
        "An expression's type comes from its operands, not from the variable that receives it.",
    ),
    domains=[
        Domain("shape={n}", {"n": Size(701, 2**36, least=0)}),
        Domain("shape={a},{b},{c} y={a},1,{c}", _AXES, most=2**36),
        Domain("shape={a},1,{c} y={a},{b},{c}", _AXES, most=2**36),
    ],
    examples=["shape=2^31", "shape=2^32+1"],
)

TAIL = Exercise(
    name="sweep/renorm/tail",
    task="This is renorm after upstream's fix: the grid is clamped, so the last elements get no thread. "
    "Make all three kernels cover their items at any size.",
    starter=_source("upstream/renorm.cu"),
    version="upstream",
    solution=Candidate(
        "Give all three kernels a grid-stride loop",
        _LOOPS,
        "With a loop, the size of the grid decides only how the work is shared out.",
    ),
    half_fixes=(
        Candidate(
            "Remove the clamp",
            [(_CLAMP, "return needed;"), ("int grid_for", "int64_t grid_for")],
            "CUDA refuses a grid of 2^31 blocks, which is loud. Past 2^32 the count wraps, in silence.",
        ),
        Candidate(
            "Use blocks of 1024 threads",
            [("items < 256 ? items : 256", "items < 1024 ? items : 1024")],
            "The tail is now dropped from 2^41 elements, not from 2^39. The limit has only moved.",
        ),
        Candidate(
            "Give sum_powers and scale a grid-stride loop",
            _LOOPS[:1],
            "`make_factors` has a clamped grid too, so a long enough axis loses its last factors.",
        ),
    ),
    hints=(
        "With at most 2^31 - 1 blocks, some threads must take more than one item.",
        "`GRID_LOOP(int64_t, i, n) statement;` runs the statement for each of a thread's `i` below `n`.",
    ),
    domains=[
        Domain(
            "shape={before},{length},{after} axis=1",
            {"before": Size(2, least=0), "length": Size(3), "after": Size(5)},
            modes=["", "nonzero=6"],
        )
    ],
    examples=["shape=2^31,256", "shape=2^33,256", "shape=1,2^39"],
    variation=NONZERO,
)
