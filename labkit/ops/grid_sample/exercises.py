"""grid_sample's exercises."""

from dataclasses import replace
from pathlib import Path

from labkit.ops.domain import Domain, Size, modes
from labkit.ops.exercise import Candidate, Exercise
from labkit.ops.grid_sample.graded import REACH


def _text(file: str) -> str:
    return Path(__file__).with_name(file).read_text(encoding="utf-8")


def _case(shape: str, grid: str, more: str = "") -> str:
    return f"shape={shape} grid={grid} dtype=float32 {more}"


_LARGE_X = _case("32769,1,256,256", "32769,1,1,2")
_LARGE_OUT = _case("524289,4,1,1", "524289,32,32,2")
_LARGE_GRID = _case("1,1,2,2", "1,32768,32769,2")
_MANY_POINTS = _case("1,1,2,2", "1,65536,32768,2")
_EXAMPLES = [_LARGE_X, _LARGE_OUT, _LARGE_GRID, _MANY_POINTS]

_PADDINGS = ("zeros", "border", "reflection")
_READINGS = {"mode": ("bilinear", "nearest"), "align_corners": ("true", "false")}
# Points all over a small image and well beyond it, in every mode.
_EVERY_MODE = Domain(
    _case("2,2,5,{w}", "2,9,61,2"),
    {"w": Size(7, 7)},
    modes=[*modes(reach=["3.5"], padding=_PADDINGS, **_READINGS), *modes(reach=("1e30", "nan"))],
)
# Each value of each option, for the launch of the `int` kernel and for that of the 64-bit one.
_OPTIONS = ("padding=border mode=nearest align_corners=false", "padding=reflection align_corners=true", "")
_EACH_LAUNCH = [
    Domain(_case(f"{n},1,5,7", f"{n},3,11,2", "reach=3.5"), {}, modes=_OPTIONS) for n in ("2", "2^26")
]
_TOO_HARD = "this kernel has too many sizes and modes for the time that grading may take"
_MAX_DIM = 2**16
_IMAGES = Domain(
    _case("{n},{c},{h},{w}", "{n},5,{p},2"),
    {
        "n": Size(2, least=0),
        "c": Size(3, looped=True),
        "h": Size(5, _MAX_DIM),
        "w": Size(7, _MAX_DIM),
        "p": Size(4),
    },
    ["n*c*h*w", "5*n*c*p"],
    most=2**40,  # the next domain goes further, at less cost
)
# Only with one channel is the grid the largest tensor.
_ONE_CHANNEL = Domain(_case("{n},1,3,2", "{n},1,{p},2"), {"n": Size(2), "p": Size(3)}, ["2*n*p"])

_OFFSETS = ("grid_offset", "input_offset", "output_base")
_IN_KERNEL = ("count", "points", "channels", "height", "width", "image", "col", "c", *_OFFSETS)


def _retype(names: tuple[str, ...], to: str = "int64_t") -> list[tuple[str, str]]:
    ends = {"count": ",", "points": ",", "channels": ",", "height": ",", "width": ")"}
    return [(f"int {name}{ends.get(name, ' =')}", f"{to} {name}{ends.get(name, ' =')}") for name in names]


_WIDE_KERNEL = [*_retype(_IN_KERNEL), ("GRID_LOOP(int,", "GRID_LOOP(int64_t,")]

WIDEN = Exercise(
    name="grid_sample/widen",
    task="Four quantities overflow in this file, each at a shape of its own. "
    "Make it right however large the three tensors are; no dimension of an image will pass 2^16 pixels.",
    starter=_text("buggy.cu"),
    solution=Candidate(
        "Make every size and index int64_t, in the kernel and the launcher",
        [*_WIDE_KERNEL, *_retype(("point_count",))],
        "Every product now has 64-bit factors, and every result a 64-bit home.",
    ),
    half_fixes=(
        Candidate(
            "Make the four variables int64_t",
            _retype((*_OFFSETS, "point_count")),
            "A product of two `int` values is an `int`. It wraps before it reaches the wider variable.",
        ),
        Candidate(
            "Make image and input_offset int64_t",
            _retype(("image", "input_offset")),
            "That cures the shape that crashed first. The other three quantities have shapes of their own.",
        ),
        Candidate(
            "Make every size and index in the kernel int64_t",
            _WIDE_KERNEL,
            "The kernel is right, but the launcher still counts the points in an `int`.",
        ),
    ),
    hints=(
        "The type of a product comes from its factors, not from the variable that receives it.",
        "Start with the parameters and the loop's index. Then look at each `int` left, in the launcher too.",
    ),
    domains=[_IMAGES, _ONE_CHANNEL, _EVERY_MODE],
    examples=_EXAMPLES,
    variation=REACH,
    why_sampled=_TOO_HARD,
)

_KEEP_INT = 2_100_000_000  # a little under the true limit, so that a condition may leave a margin
_FITS = "x_size <= INT_MAX && grid_size <= INT_MAX && out_size <= INT_MAX"
_X_FITS = "x_size <= INT_MAX"


def _condition(test: str, why: str) -> Candidate:
    return Candidate(f"fits = {test}", [(f"fits = {_X_FITS};", f"fits = {test};")], why)


DISPATCH = Exercise(
    name="grid_sample/dispatch",
    task="The kernel is now a template, and the launcher picks `int` or `int64_t` for it. "
    "Change the line that sets `fits`. It must choose `int` only when no offset can overflow, and always "
    "when every offset is below 2.1 billion. No dimension of an image will pass 2^16 pixels.",
    starter=_text("upstream.cu").replace(_FITS, _X_FITS),
    solution=_condition(_FITS, "Each offset is smaller than the tensor that it points into."),
    half_fixes=(
        _condition(
            "x_size <= INT_MAX && out_size <= INT_MAX",
            "The grid holds two numbers for each point, so with one channel it is twice the size of `out`.",
        ),
        _condition(
            "count <= INT_MAX",
            "That protects the loop's index. The offsets are multiples of it, or do not depend on it at all.",
        ),
        _condition(
            "false", "This is safe, and often a fair choice. But the task is to keep the `int` kernel."
        ),
    ),
    hints=("The kernel indexes three tensors.", "Any one of the three can be the largest."),
    domains=[*(replace(domain, keeps_int=_KEEP_INT) for domain in (_IMAGES, _ONE_CHANNEL)), *_EACH_LAUNCH],
    variation=REACH,
    why_sampled=_TOO_HARD,
    examples=[
        *_EXAMPLES,
        _case("32000,2,128,256", "32000,128,256,2"),  # all three tensors are nearly too large
        _case("2,8,3,2", "2,1,2^28+1,2"),  # the output is past 2^32, and the others are under 2^31
    ],
    version="upstream",
)

_PERIOD = ("2 * length", "2 * Math(length)")
_INSIDE = ("int pixel, int size", "int64_t pixel, int64_t size")
_RANGE = ("at >= -INT_MAX - 1 && at <= INT_MAX - 1", "at >= -1 && double(at) < double(size)")

EDGES = Exercise(
    name="grid_sample/edges",
    task="The kernel calls these helpers, and three of their lines still assume 32 bits. "
    "Make them right for an image of any width or height; a point far outside it, or NaN, must still read 0.",
    starter=_text("edges.cuh") + '\n#include "upstream.cu"  // the kernel and its launcher\n',
    solution=Candidate(
        "Change period, inside and the range test",
        [_PERIOD, _INSIDE, _RANGE],
        "The length is doubled as a float, and both tests now go by the image's real size.",
    ),
    half_fixes=(
        Candidate(
            "Change inside and the range test",
            [_INSIDE, _RANGE],
            "`2 * length` is no offset, so the dispatch does not protect it: it wraps in the `int` kernel.",
        ),
        Candidate(
            "Change period and the range test",
            [_PERIOD, _RANGE],
            "The 64-bit kernel still passes its width to an `int` parameter, and the compiler narrows it.",
        ),
        Candidate(
            "Change period and inside",
            [_PERIOD, _INSIDE],
            "Nothing wraps now, but the range test still throws away every position past `INT_MAX`.",
        ),
    ),
    hints=(
        "Which value can be larger than any of the three tensors?",
        "Look for `int` and `INT_MAX`. A position needs keeping only if it is from -1 up to `size`.",
        "A `float` cannot hold every size, so compare the position with the size as `double` values.",
    ),
    domains=[
        _EVERY_MODE,
        *(
            Domain(_case("1,1,1,{w}", "1,1,9,2", f"padding={way}"), {"w": Size(7)}, modes=modes(**_READINGS))
            for way in ("zeros", "reflection")
        ),
        Domain(_case("2,1,{h},{w}", "2,5,5,2", "padding=border"), {"h": Size(5), "w": Size(3)}, ["2*h*w"]),
    ],
    examples=[
        _case("1,1,1,2^30+1", "1,1,2,2", "padding=reflection"),
        _case("1,1,1,2^31", "1,1,2,2"),
        _case("1,1,1,2^33+1", "1,1,5,2"),
    ],
    version="upstream",
    variation=REACH,
    why_sampled=_TOO_HARD,
)

EXERCISES = (WIDEN, DISPATCH, EDGES)
