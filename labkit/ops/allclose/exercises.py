"""allclose's exercises."""

from pathlib import Path

from labkit.ops.allclose.graded import NAN
from labkit.ops.domain import ANY, Domain, Size, modes
from labkit.ops.exercise import Candidate, Exercise

_UPSTREAM = Path(__file__).with_name("upstream.cu").read_text(encoding="utf-8")
_KEEP_INT = 1_700_000_000  # a little under the true limit, so that a condition may leave a margin
_WIDE_FIRST = ("unsigned first = blockIdx.x", "Index first = Index(blockIdx.x)")
_WIDE_STEP = ("unsigned step = blockDim.x", "Index step = Index(blockDim.x)")
_MISMATCHES = modes(mismatch=("last", "none", "0", "{n//3}", "{n//2}", "{n*5//7}"))
# Element 6 is -119/128, and its mismatch is 1: each tolerance, either side of allowing that.
_OPTIONS = (
    *modes(rtol=["0"], atol=("0.999999999", "1")),
    *modes(atol=["0"], rtol=("1.075630252", "1.075630253")),
    *modes(nan=["6"], equal_nan=("false", "true")),
)


def _up_to(most: int, keeps_int: int = 0) -> list[Domain]:
    return [
        Domain(
            "shape={n}",
            {"n": Size(5001, most, 0)},
            modes=_MISMATCHES,
            proved_modes=["mismatch=none"],
            most=most,
            keeps_int=keeps_int,
        ),
        *(Domain(f"shape={n} mismatch=6", {}, modes=_OPTIONS) for n in ("7", "2^32+1")),  # for each kernel
    ]


def _int_if(condition: str, why: str) -> Candidate:
    return Candidate(f"Use int if `{condition}`", [("n <= INT_MAX", condition)], why)


DISPATCH = Exercise(
    name="allclose/dispatch",
    task="The launcher picks the `int` kernel at sizes where its index wraps. Change the condition so that "
    "it picks `int` only where that is safe, and still picks it for every size up to 1.7 billion; "
    "no size will pass 2^33.",
    starter=_UPSTREAM,
    version="upstream",
    solution=_int_if(
        "n - 1 + blocks * threads <= INT_MAX",
        "The largest value that `i` ever holds is the last index plus one step. That is what must fit.",
    ),
    half_fixes=(
        _int_if("n - 1 <= INT_MAX", "The last index fits, but the loop takes one more step before it stops."),
        _int_if(
            "n - 1 + threads <= INT_MAX",
            "That leaves room for one block. The loop steps by the whole grid, `blocks * threads`.",
        ),
        _int_if(
            "n - 1 + blocks * threads <= 2147483648",
            "This is off by one: 2^31 is the first value that does not fit. One size is still broken.",
        ),
        _int_if(
            "n - 1 + 2 * blocks * threads <= INT_MAX",
            "That is safe, but one step too careful: the loop stops at its first value past the end.",
        ),
        _int_if(
            "int(n - 1 + blocks * threads) <= INT_MAX",
            "Every `int` is at most INT_MAX, so this is always true. The test itself needs 64 bits.",
        ),
        Candidate(
            "Always use the 64-bit kernel",
            [("n <= INT_MAX", "false")],
            "This cures the wrap, and is a sound choice in your own code. Here the task is the condition.",
        ),
    ),
    hints=(
        "Follow the thread that compares element `n - 1`. What does it do before it leaves the loop?",
        "The kernel's `step` is the number of threads in the grid. The launcher knows both of its factors.",
    ),
    domains=_up_to(2**33, _KEEP_INT),
    variation=NAN,
    examples=["shape=1717986817"],
)

STEP = Exercise(
    name="allclose/step",
    task="The dispatch is right now, but at 2^34 elements the 64-bit kernel never ends. "
    "Make it compare every pair, at that size and beyond.",
    starter=DISPATCH.source(DISPATCH.solution),
    version="upstream",
    solution=Candidate(
        "Compute first and step in Index, casting before the multiply",
        [_WIDE_FIRST, _WIDE_STEP],
        "One wide factor makes the product wide. The start needs it as much as the step does.",
    ),
    half_fixes=(
        Candidate(
            "Declare first and step as Index",
            [("unsigned first", "Index first"), ("unsigned step", "Index step")],
            "Both factors are `unsigned`, so the product wraps in 32 bits before it is stored.",
        ),
        Candidate(
            "Compute step in Index, casting before the multiply",
            [_WIDE_STEP],
            "The loop ends now. But with more than 2^32 threads `first` wraps too, and some pairs are never "
            "compared: the false True is back.",
        ),
        Candidate(
            "Compute first in Index, casting before the multiply",
            [_WIDE_FIRST],
            "Each thread starts in the right place, and stays there: the step is still 0.",
        ),
    ),
    hints=(
        "The grid has 2^32 threads. What is the type of `blockDim.x * gridDim.x`?",
        "The kernel has two such products. Widen a factor of each, not the result.",
    ),
    domains=_up_to(8 * ANY),  # a thread takes several elements
    variation=NAN,
    examples=[
        "shape=1717986816",
        "shape=1717986817",
        "shape=2^31-1",
        "shape=2^34",
        "shape=2^35",
        "shape=2^36 mismatch=2^32",
    ],
)

EXERCISES = (DISPATCH, STEP)
