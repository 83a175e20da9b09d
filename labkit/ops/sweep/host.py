"""The files whose changed code only prepares a library call. Its numbers are shown; the call is not run."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from labkit.check import Step
from labkit.errors import LabkitError
from labkit.kernel import Kernel
from labkit.ops.base import Setting, Settings
from labkit.ops.sweep.base import (
    BRANCH,
    DIVISOR,
    GUARD,
    LOOP,
    Source,
    Sweep,
    around,
    axis_setting,
    positive,
    presets,
    widen,
)
from labkit.ops.tensors import shape_setting

IMAGES = ("samples", "channels", "height", "width")
MATRICES = ("...", "rows", "columns")


class Host(Sweep):
    """`axes` names the shape's axes for the plan, with "..." for any others. The first of `tries` lies just
    under the trigger, and the second, which is the default, at it."""

    def __init__(
        self,
        name: str,
        summary: str,
        mechanism: str,
        main: Source,
        axes: Sequence[str],
        tries: Sequence[str],
        extra: Sequence[Setting] = (),
    ) -> None:
        self.name, self.summary, self.mechanism, self.main = f"sweep/{name}", summary, mechanism, main
        self.axes, self.presets = axes, presets(*tries)
        self.settings = (shape_setting(tries[1], f"the shape of the input: {', '.join(axes)}"), *extra)

    def steps(self, code: Kernel, version: str, settings: Settings) -> list[Step]:
        shape, named = settings["shape"], [axis for axis in self.axes if axis != "..."]
        if len(shape) < len(named) or (len(shape) > len(named) and "..." not in self.axes):
            raise LabkitError(f"{self.name} takes a shape [{', '.join(self.axes)}], not {list(shape)}")
        if math.prod(filter(None, shape)) >= 2**63:
            raise LabkitError(f"the shape {list(shape)} has more elements than 64 bits can count")
        sizes = {name: value for name, value in settings.items() if name != "shape"}
        sizes |= dict(zip(reversed(named), reversed(shape), strict=False)) | {"numel": math.prod(shape)}
        if "axis" in sizes:
            sizes |= dict(zip(("before", "length", "after"), around(shape, sizes["axis"]), strict=True))
            sizes |= {"axis": sizes["axis"] % len(shape), "longest": max(shape)}
        _require_even_split(sizes)
        return [Step(code, sizes)]

    def __call__(self, *arrays: Any, **options: Any) -> None:
        raise LabkitError(f"{self.name} is host arithmetic only, and takes no arrays: use its `run`")


def _require_even_split(sizes: Mapping[str, int]) -> None:
    for total, parts in (("planes", "window"), ("channels", "groups"), ("filters", "groups")):
        if parts in sizes and sizes[total] % sizes[parts]:
            raise LabkitError(f"{total} ({sizes[total]}) must be a multiple of {parts} ({sizes[parts]})")


_FOLD: dict[str, Any] = {
    "main": Source("fold.cu", widen("batch", "given", "merged", "sample")),
    "axes": ("samples", "planes", "patches"),
    "tries": ("2^31-1,1,1", "2^31,1,1", "2^32+5,1,1", "1,2^31,1"),
    "extra": (Setting("window", "1", "the elements in a patch of one plane", positive),),
}
_UNFOLD: dict[str, Any] = {
    "main": Source("unfold.cu", widen("batch", "sample")),
    "axes": IMAGES,
    "tries": ("2^31-1,1,1,1", "2^31,1,1,1", "2^32+5,1,1,1", "1024,3,1024,1024"),
}
_CONV_FIX = (
    *widen("batch", "inputs_each", "outputs_each", "sample"),
    ("int(channels)", "channels"),
    ("int(filters)", "filters"),
)
_CONV: dict[str, Any] = {
    "axes": IMAGES,
    "tries": ("2^31-1,1,1,1", "2^31,1,1,1", "2^32+5,1,1,1", "1,2^31-1,1,1", "1,2^31,1,1"),
    "extra": (
        Setting("filters", "1", "the output channels", positive),
        Setting("groups", "1", "the groups that the channels are split into", positive),
    ),
}
_AXIS_GUARD = """    REQUIRE(axis_length <= INT_MAX,
            "softmax takes an axis of at most 2147483647 elements, not %lld", axis_length);
"""
_GUMBEL: dict[str, Any] = {
    "main": Source(
        "gumbel_softmax.cu",
        [*widen("axis_length"), ("    int height", _AXIS_GUARD + "    int height")],
        [(_AXIS_GUARD, ""), *widen("classes", "height", "width")],
    ),
    "axes": ("...",),
    "tries": ("2^31-1", "2^31", "2^32", "65536,32767 axis=0", "65536,32768 axis=0"),
    "extra": (axis_setting("-1", "the axis of the classes"),),
}
_LRN_GUARD = """    REQUIRE(n <= INT_MAX && c <= INT_MAX && h <= INT_MAX && w <= INT_MAX,
            "lrn takes dimensions up to 2147483647, not [%lld, %lld, %lld, %lld]", n, c, h, w);
"""
_LRN = Source(
    "lrn.cu",
    [*widen("n ="), ("    N =", _LRN_GUARD + "    N =")],
    [(_LRN_GUARD, ""), ("Dimension = int", "Dimension = int64_t")],
)
_SPECTRAL: dict[str, Any] = {
    "main": Source("spectral_norm.cu", widen("height", "width"), widen("entry")),
    "axes": ("...",),
    "tries": ("1,2^31-1", "1,2^31", "1,65536,32768", "1,2^31 axis=1"),
    "extra": (axis_setting("0", "the axis of the weight that becomes the rows"),),
}
_SIDES = widen("m =", "n =")
_TALL = ("2^31-1,1", "2^31,1", "1,2^31")

OPS = (
    Host("fold", "the loop over the samples is skipped, so the output stays zero", LOOP, **_FOLD),
    Host("fold_grad", "the loop over the samples is skipped, so the gradient is never set", LOOP, **_FOLD),
    Host("unfold", "the loop over the samples is skipped, so the output is never set", LOOP, **_UNFOLD),
    Host("unfold_grad", "the loop over the samples is skipped, so the gradient stays zero", LOOP, **_UNFOLD),
    Host(
        "conv",
        "the loop over the samples is skipped, or a slice of the channels ends below zero",
        LOOP,
        Source("conv.cu", _CONV_FIX),
        **_CONV,
    ),
    Host(
        "conv_grad",
        "as conv; upstream left three of its five loops counting in int",
        LOOP,
        Source("conv_grad.cu", _CONV_FIX, widen("again")),
        **_CONV,
    ),
    Host(
        "svdvals_grad",
        "rows times columns wraps, and is then a divisor: the wrong branch, or a division by zero",
        DIVISOR,
        Source("svdvals_grad.cu", [*_SIDES, *widen("count")]),
        MATRICES,
        ("65536,32767", "65536,32768", "46340,46340", "46341,46341", "65536,65536"),
    ),
    Host(
        "gumbel_softmax", "upstream guards the axis length, but not the products round it", GUARD, **_GUMBEL
    ),
    Host("gumbel_softmax_grad", "as gumbel_softmax, for the backward routine", GUARD, **_GUMBEL),
    Host(
        "lrn",
        "a dimension turns negative on its way to the routine; upstream refuses it",
        GUARD,
        _LRN,
        IMAGES,
        ("1,1,1,2^31-1", "1,1,1,2^31"),
    ),
    Host(
        "lstm",
        "four times the hidden size wraps, but only with 2^60 weights, which no machine can allocate",
        BRANCH,
        Source("lstm.cu", widen("hidden"), widen("units")),
        ("steps", "width"),
        ("1,2^31-4", "1,2^31", "1,2^33"),
    ),
    Host(
        "lstsq",
        "a tall system looks wide, so its residuals are skipped",
        BRANCH,
        Source("lstsq.cu", _SIDES),
        MATRICES,
        _TALL,
    ),
    Host(
        "qr_grad",
        "a tall matrix takes the branch for wide ones, with a negative slice bound",
        BRANCH,
        Source("qr_grad.cu", _SIDES),
        MATRICES,
        _TALL,
    ),
    Host(
        "svd_grad",
        "a long side looks short, so a term of the gradient is left out",
        BRANCH,
        Source("svd_grad.cu", [*_SIDES, *widen("k =")]),
        MATRICES,
        _TALL,
    ),
    Host("spectral_norm", "the weight is viewed as a matrix with a negative side", BRANCH, **_SPECTRAL),
    Host("spectral_norm_grad", "as spectral_norm, where that shape is also allocated", BRANCH, **_SPECTRAL),
)
