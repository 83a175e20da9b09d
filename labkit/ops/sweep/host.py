"""The files whose changed code only prepares a library call. Its numbers are shown; the call is not run."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from labkit.ops.op import Op, Setting, Settings
from labkit.ops.sweep.shared import (
    BRANCH,
    DIVISOR,
    LOOP,
    SIZE_CHECK,
    around,
    axis_setting,
    positive,
    presets,
    sweep_op,
)
from labkit.ops.tensors import host_call, shape_setting
from wrapcheck import Kernel, LabkitError, Step

IMAGES = ("samples", "channels", "height", "width")
MATRICES = ("...", "rows", "columns")


def _host(
    name: str,
    summary: str,
    mechanism: str,
    main: str,
    axes: Sequence[str],
    tries: Sequence[str],
    extra: Sequence[Setting] = (),
) -> Op:
    """`axes` names the shape's axes for the function, with "..." for any others. The first of `tries` lies
    just under the trigger, and the second, which is the default, at it."""

    def steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
        shape, named = settings["shape"], [axis for axis in axes if axis != "..."]
        if len(shape) < len(named) or (len(shape) > len(named) and "..." not in axes):
            raise LabkitError(f"sweep/{name} takes a shape [{', '.join(axes)}], not {list(shape)}")
        if math.prod(filter(None, shape)) >= 2**63:
            raise LabkitError(f"the shape {list(shape)} has more elements than 64 bits can count")
        sizes = {key: value for key, value in settings.items() if key != "shape"}
        sizes |= dict(zip(reversed(named), reversed(shape), strict=False)) | {"numel": math.prod(shape)}
        if "axis" in sizes:
            sizes |= dict(zip(("before", "length", "after"), around(shape, sizes["axis"]), strict=True))
            sizes |= {"axis": sizes["axis"] % len(shape), "longest": max(shape)}
        _require_even_split(sizes)
        return [host_call(code, main.removesuffix(".cu"), sizes)]

    settings = (shape_setting(tries[1], f"the shape of the input: {', '.join(axes)}"), *extra)
    return sweep_op(
        name,
        main,
        summary=summary,
        mechanism=mechanism,
        settings=settings,
        presets=presets(*tries),
        steps=steps,
    )


def _require_even_split(sizes: Mapping[str, int]) -> None:
    for total, parts in (("planes", "window"), ("channels", "groups"), ("filters", "groups")):
        if parts in sizes and sizes[total] % sizes[parts]:
            raise LabkitError(f"{total} ({sizes[total]}) must be a multiple of {parts} ({sizes[parts]})")


_FOLD: dict[str, Any] = {
    "main": "fold.cu",
    "axes": ("samples", "planes", "patches"),
    "tries": ("2^31-1,1,1", "2^31,1,1", "2^32+5,1,1", "1,2^31,1"),
    "extra": (Setting("window", "1", "the elements in a patch of one plane", positive),),
}
_UNFOLD: dict[str, Any] = {
    "main": "unfold.cu",
    "axes": IMAGES,
    "tries": ("2^31-1,1,1,1", "2^31,1,1,1", "2^32+5,1,1,1", "1024,3,1024,1024"),
}
_CONV: dict[str, Any] = {
    "axes": IMAGES,
    "tries": ("2^31-1,1,1,1", "2^31,1,1,1", "2^32+5,1,1,1", "1,2^31-1,1,1", "1,2^31,1,1"),
    "extra": (
        Setting("filters", "1", "the output channels", positive),
        Setting("groups", "1", "the groups that the channels are split into", positive),
    ),
}
_GUMBEL: dict[str, Any] = {
    "main": "gumbel_softmax.cu",
    "axes": ("...",),
    "tries": ("2^31-1", "2^31", "2^32", "65536,32767 axis=0", "65536,32768 axis=0"),
    "extra": (axis_setting("-1", "the axis of the classes"),),
}
_SPECTRAL: dict[str, Any] = {
    "main": "spectral_norm.cu",
    "axes": ("...",),
    "tries": ("1,2^31-1", "1,2^31", "1,65536,32768", "1,2^31 axis=1"),
    "extra": (axis_setting("0", "the axis of the weight that becomes the rows"),),
}
_TALL = ("2^31-1,1", "2^31,1", "1,2^31")

OPS = (
    _host("fold", "the loop over the samples is skipped, so the output stays zero", LOOP, **_FOLD),
    _host("fold_grad", "the loop over the samples is skipped, so the gradient is never set", LOOP, **_FOLD),
    _host("unfold", "the loop over the samples is skipped, so the output is never set", LOOP, **_UNFOLD),
    _host("unfold_grad", "the loop over the samples is skipped, so the gradient stays zero", LOOP, **_UNFOLD),
    _host(
        "conv",
        "the loop over the samples is skipped, or a slice of the channels ends below zero",
        LOOP,
        "conv.cu",
        **_CONV,
    ),
    _host(
        "conv_grad",
        "as conv, with five loops",
        LOOP,
        "conv_grad.cu",
        **_CONV,
    ),
    _host(
        "svdvals_grad",
        "rows times columns wraps, and is then a divisor: the wrong branch, or a division by zero",
        DIVISOR,
        "svdvals_grad.cu",
        MATRICES,
        ("65536,32767", "65536,32768", "46340,46340", "46341,46341", "65536,65536"),
    ),
    _host(
        "gumbel_softmax",
        "upstream checks the axis length, but not the products round it",
        SIZE_CHECK,
        **_GUMBEL,
    ),
    _host("gumbel_softmax_grad", "as gumbel_softmax, for the backward routine", SIZE_CHECK, **_GUMBEL),
    _host(
        "lrn",
        "a dimension turns negative on its way to the routine; upstream refuses it",
        SIZE_CHECK,
        "lrn.cu",
        IMAGES,
        ("1,1,1,2^31-1", "1,1,1,2^31"),
    ),
    _host(
        "lstm",
        "four times the hidden size wraps",
        BRANCH,
        "lstm.cu",
        ("steps", "width"),
        ("1,2^31-4", "1,2^31", "1,2^33"),
    ),
    _host(
        "lstsq",
        "a tall system looks wide, so its residuals are skipped",
        BRANCH,
        "lstsq.cu",
        MATRICES,
        _TALL,
    ),
    _host(
        "qr_grad",
        "a tall matrix takes the branch for wide ones, with a negative slice bound",
        BRANCH,
        "qr_grad.cu",
        MATRICES,
        _TALL,
    ),
    _host(
        "svd_grad",
        "a long dimension looks short, so a term of the gradient is left out",
        BRANCH,
        "svd_grad.cu",
        MATRICES,
        _TALL,
    ),
    _host("spectral_norm", "the weight is viewed as a matrix with a negative dimension", BRANCH, **_SPECTRAL),
    _host("spectral_norm_grad", "as spectral_norm, where that shape is also allocated", BRANCH, **_SPECTRAL),
)
