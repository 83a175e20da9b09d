"""kldiv_loss and its gradient: the kernels are right, but the host gives them a wrong divisor."""

import math
from typing import Any

import numpy as np

from labkit.ops import tensors
from labkit.ops.op import Op, Setting, Settings
from labkit.ops.sweep.shared import DIVISOR, presets, result, same_shape, sweep_op
from labkit.ops.sweep.slices import WIDE_FLOATS
from labkit.ops.tensors import call, output, patterned
from wrapcheck import Array, Expect, Kernel, LabkitError, Step, Tensor

REDUCTIONS = ("batchmean", "mean", "sum", "none")  # in the order of kldiv.cuh


def _settings(reduction: str) -> tuple[Setting, ...]:
    return (
        tensors.shape_setting("2^31", "the shape of x and the target; the first axis is the batch"),
        tensors.dtype_setting(WIDE_FLOATS),
        Setting("reduction", reduction, "how the terms become the loss", choices=REDUCTIONS),
    )


def _step(code: Kernel, target: Tensor, reduction: str, args: dict[str, Any], **expect: Expect) -> Step:
    sizes = {
        "reduction": REDUCTIONS.index(reduction),
        "numel": target.size,
        "samples": math.prod(target.shape[:1]),
    }
    return call(code, "launch", target.dtype, args | sizes, expect)


def _divisor(target: Tensor, reduction: str) -> int:
    return {"mean": target.size, "batchmean": math.prod(target.shape[:1])}.get(reduction) or 1


def _loss_shape(target: Tensor, reduction: str) -> tuple[int, ...]:
    return target.shape if reduction == "none" else ()


def _loss_steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    """To be summed, the target is 0 but for its last element, so that one thread decides the loss."""
    x, reduction = patterned(settings["shape"], settings["dtype"]), settings["reduction"]
    summed = reduction != "none"
    lone = Tensor(x.shape, x.dtype, set={x.size - 1: 4} if x.size else {})
    target = lone if summed else patterned(x.shape, x.dtype, 7, 3)

    def term(i: Array) -> Array:
        t = target.wide(i)
        return np.where(t > 0, t * (np.log(np.where(t > 0, t, 1.0)) - x.wide(i)), 0.0)

    expect = Expect(term, rtol=1e-5, atol=1e-6)
    if summed:
        loss = float(term(np.array([*lone.set], np.int64)).sum()) / _divisor(x, reduction)
        expect = Expect(lambda i: i * 0 + loss, rtol=1e-5, accumulated=True)
    return [_loss_step(code, x, target, reduction, loss=expect)]


def _loss_call(
    op: Op, x: Array, target: Array, reduction: str = "batchmean", *, version: str = "fixed"
) -> Array:
    """`target * (log(target) - x)` where the target is positive, reduced. An empty x has a loss of 0."""
    a, b = tensors.inputs(WIDE_FLOATS, x=x, target=target)
    reduction = op.parse({"reduction": reduction})["reduction"]
    return result([_loss_step(op.code(version, {}), a, b, reduction)], "loss")


def _loss_step(code: Kernel, x: Tensor, target: Tensor, reduction: str, **expect: Expect) -> Step:
    same_shape(x=x, target=target)
    args = {"x": x, "target": target, "loss": output(x, _loss_shape(x, reduction))}
    return _step(code, target, reduction, args, **expect)


def _grad_steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    target, reduction = patterned(settings["shape"], settings["dtype"], 7, 200), settings["reduction"]
    dloss = patterned(_loss_shape(target, reduction), target.dtype, 3, 157)
    return _grad_launches(code, target, dloss, reduction)


def _grad_call(
    op: Op, target: Array, dloss: Array, reduction: str = "mean", *, version: str = "fixed"
) -> Array:
    """The gradient of kldiv_loss with respect to x, given `dloss`, the gradient of the loss."""
    a, b = tensors.inputs(WIDE_FLOATS, target=target, dloss=dloss)
    reduction = op.parse({"reduction": reduction})["reduction"]
    if b.shape != (shape := _loss_shape(a, reduction)):
        raise LabkitError(f"dloss has shape {list(b.shape)}, but the loss has {list(shape)}")
    return result(_grad_launches(op.code(version, {}), a, b, reduction), "dx")


def _grad_launches(code: Kernel, target: Tensor, dloss: Tensor, reduction: str) -> list[Step]:
    def right(i: Array) -> Array:
        return -np.maximum(target.wide(i), 0.0) * dloss.wide(i % dloss.size) / _divisor(target, reduction)

    args = {"target": target, "dloss": dloss, "dx": output(target)}
    return [
        _step(code, target, reduction, args, dx=Expect(right, rtol=1e-5)),
        tensors.host_call(code, "count_repeats", {"numel": target.size, "dloss_size": dloss.size}),
    ]


KLDIV_LOSS = sweep_op(
    "kldiv_loss",
    "kldiv_loss.cu",
    summary="the batch size is narrowed, so batchmean returns the plain sum or divides by too little",
    mechanism=DIVISOR,
    settings=_settings("batchmean"),
    presets=presets("2^31-1", "2^31", "2^32+2", "2,2^30"),
    steps=_loss_steps,
    call=_loss_call,
)


KLDIV_LOSS_GRAD = sweep_op(
    "kldiv_loss_grad",
    "kldiv_loss_grad.cu",
    summary="the mean's divisor is narrowed, so the gradient changes sign",
    mechanism=DIVISOR,
    settings=_settings("mean"),
    presets=presets("2^31-1", "2^31", "2^31 reduction=batchmean", "2^31 reduction=sum"),
    steps=_grad_steps,
    call=_grad_call,
)
