"""cross's exercises."""

from pathlib import Path

from labkit.ops.domain import ANY, Domain, Size
from labkit.ops.exercise import Candidate, Exercise


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


_SHAPE = "shape={outer},3,{inner} axis=1"
_PAST_FLOAT = "shape=2^25+1,3"  # a float offset gives wrong values here; further on it only leaves gaps
_PASSES = ("pass=forward", "pass=backward")


def _both_kernels(vectors: int) -> list[Domain]:
    sizes = {"outer": Size(2, vectors, least=0), "inner": Size(5, vectors, least=0)}
    return [Domain(f"{_SHAPE} {way}", sizes, ["3*outer*inner"], most=3 * vectors) for way in _PASSES]


_RESULT = ("int start_of", "int64_t start_of")
_SUM = ("int offset", "int64_t offset")
_ARGUMENT = ("int vector,", "int64_t vector,")
_LOOPS = ("GRID_LOOP(int,", "GRID_LOOP(int64_t,")
_FORWARD_LOOP = "T* out,\n" + " " * 41 + "int64_t vectors, int64_t inner) {\n    GRID_LOOP(int"

OFFSET = Exercise(
    name="cross/offset",
    task="At shape [715827884, 3] the last vector starts before the tensor does. "
    "Make both passes right for any shape with up to 2^31 vectors.",
    starter=_source("buggy.cu"),
    solution=Candidate(
        "Make offset and the result of start_of int64_t",
        [_RESULT, _SUM],
        "The offset now has 64 bits all the way from the multiply to the address.",
    ),
    half_fixes=(
        Candidate(
            "Make offset int64_t",
            [_SUM],
            "The sum is right now, but `return` converts it to the function's type, which is still `int`.",
        ),
        Candidate(
            "Make offset and the result of start_of unsigned",
            [("int start_of", "unsigned start_of"), ("int offset", "unsigned offset")],
            "That holds up to 2^32. Then the offset wraps to the front of the tensor, and nothing faults.",
        ),
        Candidate(
            "Make the loop index int64_t",
            [_LOOPS],
            "The vector's number fits in an `int` here. Its offset, three times as large, does not.",
        ),
    ),
    hints=(
        "`start` has 64 bits, and so has the product in `start_of`. What lies between them?",
        "A function's return type converts a value, just as a variable's type does.",
    ),
    domains=_both_kernels(vectors=2**31),
    examples=[_PAST_FLOAT, "shape=715827884,3", "shape=1431655767,3"],
)

INDEX = Exercise(
    name="cross/index",
    task="The offset has 64 bits now, but shape [3, 2^31 + 1] still fails. "
    "Make both passes right at any size.",
    starter=OFFSET.source(OFFSET.solution),
    solution=Candidate(
        "Make both loop indices and the parameter vector int64_t",
        [_LOOPS, _ARGUMENT],
        "The vector's number now keeps its 64 bits from the loop's hidden counter to the division.",
    ),
    half_fixes=(
        Candidate(
            "Make both loop indices int64_t",
            [_LOOPS],
            "`i` is right now, but the call narrows it again: `start_of` still takes an `int`.",
        ),
        Candidate(
            "Make the parameter vector int64_t",
            [_ARGUMENT],
            "`i` is an `int` copy of the loop's counter. It is already negative when it is widened.",
        ),
        Candidate(
            "Make both loop indices and the parameter vector unsigned",
            [("GRID_LOOP(int,", "GRID_LOOP(unsigned,"), ("int vector,", "unsigned vector,")],
            "Vector 2^32 becomes vector 0. The first vectors are computed twice, and the last ones never.",
        ),
        Candidate(
            "Make the forward loop's index and the parameter vector int64_t",
            [(_FORWARD_LOOP, _FORWARD_LOOP + "64_t"), _ARGUMENT],
            "The forward pass is right. The backward pass has a loop of its own.",
        ),
    ),
    hints=(
        "With the components on axis 0, a vector's offset is just its number. Which variables hold that?",
        "The first argument of `GRID_LOOP` is the type of `i`. There are two loops, and each makes a call.",
    ),
    domains=_both_kernels(vectors=ANY),
    examples=[_PAST_FLOAT, "shape=3,2^31+1", "shape=3,2^31+1 pass=backward", "shape=3,2^32+1"],
)

_SIZES = [("auto outer", "int64_t outer"), ("auto inner", "int64_t inner")]
_CASTS = ("int(dims[d])", "dims[d]")
_COUNTERS = [("auto i =", "int64_t i ="), ("auto k =", "int64_t k =")]

AUTO = Exercise(
    name="cross/auto",
    task="These CPU loops fail from 2^31 + 1 elements on, in either layout. Make them right at any size.",
    starter=_source("cpu_buggy.cu"),
    solution=Candidate(
        "Make outer, inner, i and k int64_t, and drop the casts",
        [*_SIZES, _CASTS, *_COUNTERS],
        "`here`, `next` and `last` can stay `auto`: they now take their type from 64-bit operands.",
    ),
    half_fixes=(
        Candidate(
            "Make here, next and last int64_t",
            [(f"auto {name}", f"int64_t {name}") for name in ("here", "next", "last")],
            "The right-hand sides are still computed in `int`. They overflow first, and are widened after.",
        ),
        Candidate(
            "Make outer and inner int64_t, and drop the casts",
            [*_SIZES, _CASTS],
            "`i` takes its type from the literal 0, not from its bound. So `3 * i + j` is still an `int`.",
        ),
        Candidate(
            "Make outer, inner, i and k int64_t",
            [*_SIZES, *_COUNTERS],
            "The casts still cut each dimension to 32 bits. One of 2^31 turns negative: its loop never runs.",
        ),
    ),
    hints=(
        "`auto` takes the type of the initial value. What is the type of `1`, and of `0`?",
        "Two sizes and two counters can pass 2^31. Look at what the sizes are multiplied by, too.",
    ),
    domains=[
        Domain(
            f"{_SHAPE} device=cpu",
            {"outer": Size(2, least=0, looped=True), "inner": Size(2, least=0)},
            ["3*outer*inner"],
            _PASSES,
        ),
        Domain("shape={a},2,3,2,{a} axis=2 device=cpu", {"a": Size(2, 2, 2)}),
    ],
    examples=["shape=715827883,3 device=cpu"],
)

EXERCISES = (OFFSET, INDEX, AUTO)
