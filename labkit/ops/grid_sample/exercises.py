"""grid_sample's exercises."""

from pathlib import Path

from labkit.ops.exercise import Candidate, Exercise
from labkit.ops.op import Settings
from wrapcheck import Report


def _text(file: str) -> str:
    return Path(__file__).with_name(file).read_text(encoding="utf-8")


def _case(shape: str, grid: str, **more: str) -> dict[str, str]:
    return {"shape": shape, "grid": grid, "dtype": "float32", **more}


_SMALL = _case("2,2,5,7", "2,3,4,2", align_corners="false")
_LARGE_X = _case("32769,1,256,256", "32769,1,1,2")
_LARGE_OUT = _case("524289,4,1,1", "524289,32,32,2")
_LARGE_GRID = _case("1,1,2,2", "1,32768,32769,2")
_MANY_POINTS = _case("1,1,2,2", "1,65536,32768,2")

_OFFSETS = ("grid_offset", "input_offset", "output_base")
_IN_KERNEL = ("count", "points", "channels", "height", "width", "image", "col", "c", *_OFFSETS)


def _retype(names: tuple[str, ...], to: str = "int64_t") -> list[tuple[str, str]]:
    ends = {"count": ",", "points": ",", "channels": ",", "height": ",", "width": ")"}
    return [(f"int {name}{ends.get(name, ' =')}", f"{to} {name}{ends.get(name, ' =')}") for name in names]


_WIDE_KERNEL = [*_retype(_IN_KERNEL), ("GRID_LOOP(int,", "GRID_LOOP(int64_t,")]

WIDEN = Exercise(
    name="grid_sample/widen",
    task="Four quantities overflow in this file, each at a shape of its own. "
    "Make it right however large the three tensors are; no side of an image will pass 2^16 pixels.",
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
    cases=[
        *(_SMALL, _LARGE_X, _LARGE_OUT, _LARGE_GRID, _MANY_POINTS),
        _case("1,2,65536,65536", "1,2,2,2"),
        _case("2,1,2,2", "2,65536,65537,2"),
        _case("2^32+1,1,1,1", "2^32+1,1,1,2"),
    ],
)


def _uses_int_where_safe(settings: Settings, report: Report) -> str | None:
    wide = any(slot.name == "variant" and slot.value for slot in report.handed_on)
    if wide and all(tensor.size < 2**31 for tensor in report.tensors):
        return "The answer is right, but it came from the 64-bit kernel, and `int` is enough for this shape."
    return None


_FITS = "x_size <= INT_MAX && grid_size <= INT_MAX && out_size <= INT_MAX"
_X_FITS = "x_size <= INT_MAX"


def _condition(test: str, why: str) -> Candidate:
    return Candidate(f"fits = {test}", [(f"fits = {_X_FITS};", f"fits = {test};")], why)


DISPATCH = Exercise(
    name="grid_sample/dispatch",
    task="The kernel is now a template, and the launcher picks `int` or `int64_t` for it. "
    "Correct `fits`, so that `int` is picked when no offset can overflow, and only then.",
    starter=_text("upstream.cu").replace(_FITS, _X_FITS),
    solution=_condition(_FITS, "Each offset is smaller than the tensor that it points into."),
    half_fixes=(
        _condition(
            "x_size <= INT_MAX && out_size <= INT_MAX",
            "The grid holds two numbers for each point, so with one channel it is twice the size of `out`.",
        ),
        _condition(
            "point_count <= INT_MAX",
            "That protects the loop's index. The offsets are multiples of it, or do not depend on it at all.",
        ),
        _condition(
            "false", "This is safe, and often a fair choice. But the task is to keep the `int` kernel."
        ),
    ),
    hints=("The kernel indexes three tensors.", "Any one of the three can be the largest."),
    cases=[
        _SMALL,
        _case("32767,1,256,256", "32767,128,256,2"),  # x and the grid are both just under the limit
        _case("524287,4,1,1", "524287,32,32,2"),
        *(_LARGE_X, _LARGE_OUT, _LARGE_GRID, _MANY_POINTS),
    ],
    version="upstream",
    demand=_uses_int_where_safe,
)

_PERIOD = ("2 * length", "2 * Math(length)")
_INSIDE = ("int pixel, int size", "int64_t pixel, int64_t size")
_RANGE = ("at >= -INT_MAX - 1 && at <= INT_MAX - 1", "at >= -1 && double(at) < double(size)")

EDGES = Exercise(
    name="grid_sample/edges",
    task="The kernel calls these helpers, and three of their lines still assume 32 bits. "
    "Make them right for an image of any width.",
    starter=_text("edges.cuh") + '\n#include "upstream.cu"  // the kernel and its launcher\n',
    solution=Candidate(
        "Change period, inside and the range test",
        [_PERIOD, _INSIDE, _RANGE],
        "The length is doubled as a float, and both tests now go by the image's true size.",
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
    cases=[
        _SMALL | {"padding": "reflection"},
        _case("1,1,1,2^30+1", "1,1,2,2", padding="reflection"),
        _case("1,1,1,2^31", "1,1,2,2"),
        _case("1,1,1,2^33+1", "1,1,5,2"),
        _case("1,1,2^33+1,1", "1,5,1,2", padding="reflection"),
    ],
    version="upstream",
)

EXERCISES = (WIDEN, DISPATCH, EDGES)
