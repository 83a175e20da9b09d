"""The exercises of lessons 07 to 09: one for each kernel that has a bug."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labkit.ops.domain import INT_MAX, Domain, Size
from labkit.ops.exercise import Candidate, Exercise

_Fix = tuple[str, str, str, str]  # its label, the old text, the new text, and why it works or falls short


def _exercise(
    stem: str, task: str, hint: str, domains: list[Domain], examples: str, *fixes: _Fix
) -> Exercise:
    """`examples` are settings, with semicolons between them. The first fix is the solution."""
    solution, *others = (Candidate(label, [(old, new)], why) for label, old, new, why in fixes)
    starter = Path(__file__).with_name(f"{stem}.cu").read_text(encoding="utf-8")
    return Exercise(
        f"wild/{stem}/fix", task, starter, solution, others, [hint], domains, examples.split("; ")
    )


def _domain(*products: str, modes: Sequence[str] = ("",), **sizes: Size) -> Domain:
    """Each size is a setting."""
    return Domain(" ".join(f"{name}={{{name}}}" for name in sizes), sizes, products, modes)


def _int(usual: int, looped: bool = False) -> Size:
    return Size(usual, INT_MAX, looped=looped)


_THOUSANDS = 4099
# Values at the edges of bins, in a range that starts at 0, at the least int, or ends at the greatest.
_LOWS = ("low=0", "low=-2^31", "low={2^31-1-span}", "low={-(span//2)}")
_RANGES = replace(_domain(modes=_LOWS, span=_int(1000), bins=_int(7)), most=INT_MAX**2)
_TILES = _domain(
    "n", "tile", "per_thread", n=Size(3001, INT_MAX, 0), tile=Size(7, 2**20, 4), per_thread=Size(2, 9)
)
_CHUNKS = replace(
    _domain("count", "chunk", count=Size(2501), chunk=_int(1000)),
    allows=lambda sizes: sizes["count"] <= INT_MAX * sizes["chunk"],  # a block for each
)


# fmt: off
EXERCISES = (
    _exercise(
        "channels",
        "Make the copy right in both builds, for any number of channels. `c` and `hw` each fit in an `int`.",
        "Two additions make the index: one in the brackets, and one in the head of the loop.",
        [_domain(channels=_int(3, looped=True), pixels=_int(5))],
        "channels=3; channels=5; channels=8",
        ("Make off a long long", "int off", "long long off",
         "Both additions now have 64 bits, so the result no longer depends on the optimiser."),
        ("Make off unsigned", "int off", "unsigned off",
         "The wrap is now defined, but it still happens, at 2^32. The last channels land on the first."),
        ("Cast off to long long in the brackets", "[off + p]", "[(long long)off + p]",
         "That widens `off + p`. With more channels, `off += hw` has already overflowed."),
        ("Tell the compiler not to unroll the loop", "    for (", "    #pragma unroll 1\n    for (",
         "For compute_75, that hides the bug at 5 channels too. The source overflows just as it did."),
    ),
    _exercise(
        "tiles",
        "This kernel has a 64-bit start and `int` offsets, and still fails. Make it right for up to 2^40 "
        "elements. You can do so with `count` and `k` left as `int`s.",
        "How large is `n - start` in the first block? Is it made small before it is narrowed, or after?",
        [_domain(n=Size(2501, 2**40))],
        "n=2^31",
        ("Clamp in 64 bits, and then narrow", "n - start;\n    if (count > 1024) count = 1024;",
         "n - start < 1024 ? n - start : 1024;",
         "Only a value of at most 1,024 is narrowed, so `k` stays small too."),
        ("Make count unsigned", "int count", "unsigned count",
         "That moves the limit to 2^32, where the first block's `count` is 0."),
        ("Treat a negative count as a whole tile", "count > 1024", "count > 1024 || count < 0",
         "A narrowed value need not be negative. At 2^32 it is 0."),
    ),
    _exercise(
        "a",
        "Make the softmax right for any `rows` that fits in an `int`. `cols` is a few thousand at most.",
        "The type of a product comes from its factors, not from the variable that receives it.",
        [_domain(rows=_int(6), cols=Size(71, _THOUSANDS, looped=True))],
        "rows=2^25+1 cols=64; rows=2^26+1 cols=64",
        ("Cast row to long long", "row * cols", "(long long)row * cols",
         "One wide factor makes the multiplication wide."),
        ("Cast the product to long long", "row * cols", "(long long)(row * cols)",
         "The assignment did that already. The product overflows before the cast."),
        ("Cast row to unsigned", "row * cols", "(unsigned)row * cols",
         "That moves the limit to 2^32, and makes the failure silent."),
        ("Skip the rows that start past INT_MAX", "row >= rows", "row >= rows || row > 2147483647 / cols",
         "Nothing overflows, because the last rows are never computed."),
    ),
    _exercise(
        "c",
        "Count each value in its own bin. `bins` and `high - low` each fit in an `int`.",
        "The result is small. What is the largest value on the way to it?",
        [_domain(modes=["low=-300"], n=_int(1001)), _RANGES],
        "n=65536; n=100000",
        ("Cast the difference to long long", "(v - low) *", "(long long)(v - low) *",
         "The product of two `int` values always fits in 64 bits."),
        ("Cast the difference to unsigned", "(v - low) *", "(unsigned)(v - low) *",
         "That is enough for 65,536 values in 65,536 bins, and no further."),
        ("Divide first, then multiply", "* bins / (high - low)", "/ (high - low) * bins",
         "Integer division rounds down, so every value lands in bin 0."),
        ("Clamp bin to the table", "counts[bin]", "counts[max(0LL, min(bin, bins - 1LL))]",
         "The out-of-bounds write is gone, and the value is counted in the wrong bin."),
    ),
    _exercise(
        "d",
        "Make the step update every weight, however many there are.",
        "Every variable in the body has 64 bits. Where does the limit on `end` come from?",
        [_CHUNKS],
        "count=2^31 chunk=1024; count=2^32+5 chunk=1024; count=2^32-1 chunk=1024",
        ("Make count a long long", "int count", "long long count", "The size now arrives whole."),
        ("Make count unsigned", "int count", "unsigned count",
         "From 2^32 on, the count is too small, and most weights are left alone."),
        ("Make chunk a long long", "int chunk", "long long chunk", "`chunk` was never too large."),
        ("Remove the test against count", "if (end > count) end = count;", "",
         "The last block then runs past the end whenever its chunk is not full."),
    ),
    _exercise(
        "e",
        "Make the loop right for any `n` that fits in an `int`. A thread may have several outputs to do, "
        "and `window` is at most 12.",
        "What is `i` just after a thread's last iteration?",
        [_domain("n*window", "per_thread", n=_int(5001), window=Size(3, 12, looped=True),
                 per_thread=Size(2, 3))],
        "n=2^30+1; n=2^31-1 window=2",
        ("Make i a long long", "int i =", "long long i =",
         "The counter must also hold its value after the last iteration: almost `n` plus the stride."),
        ("Make n a long long", "int n,", "long long n,", "`n` did fit. The counter is what overflows."),
        ("Make first a long long", "int first", "long long first", "It is copied into an `int` at once."),
        ("Leave the loop after one iteration", "/ window);", "/ window);\n        break;",
         "That works only while there is a thread for every output."),
    ),
    _exercise(
        "g",
        "Make every row of `y` right, for any number of rows. Those of `x` may be padded, and `width` is "
        "a few thousand at most.",
        "The two row pointers look alike. Compare the types of their factors.",
        [_domain("rows*width", "rows*padding", rows=_int(3), width=Size(301, _THOUSANDS, looped=True),
                 padding=Size(5, least=0))],
        "rows=2^23+1 width=256; rows=2^24+1 width=256",
        ("Cast blockIdx.x to long long for out", "blockIdx.x * width", "(long long)blockIdx.x * width",
         "The input's offset was wide only because `x_stride` is. Now the output's is too."),
        ("Cast the product to long long", "blockIdx.x * width", "(long long)(blockIdx.x * width)",
         "The product has wrapped before the cast sees it."),
        ("Cast blockIdx.x to int for out", "blockIdx.x * width", "(int)blockIdx.x * width",
         "A signed product fails sooner, at 2^31."),
        ("Cast blockIdx.x to long long for in", "blockIdx.x * x_stride", "(long long)blockIdx.x * x_stride",
         "That product had 64 bits already."),
    ),
    _exercise(
        "h",
        "Sum every tile, the last partial one too, for any `n` from 0 to `INT_MAX`. "
        "`tile` is from 4 to 2^20.",
        "Round up without making a number larger than `n`.",
        [_TILES],
        "n=1024 tile=8; n=2^31-20 tile=32 per_thread=1",
        ("Divide, then add 1 if there is a remainder", "(n + tile - 1) / tile", "n / tile + (n % tile != 0)",
         "No step of that is larger than `n`, so 32 bits are enough."),
        ("Make tiles a long long", "int tiles", "long long tiles", "The sum is still worked out in `int`."),
        ("Round down", "(n + tile - 1) / tile", "n / tile", "The last, partial tile is never summed."),
        ("Divide, then always add 1", "(n + tile - 1) / tile", "n / tile + 1",
         "When `tile` divides `n` that is one too many, and its sum is written past the end."),
    ),
)
# fmt: on
