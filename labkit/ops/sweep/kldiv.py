"""kldiv_loss and its gradient: the kernels are right, but the host gives them a wrong divisor."""

import math
from typing import Any

import numpy as np

from labkit.check import Slot, Step
from labkit.errors import LabkitError
from labkit.kernel import Kernel
from labkit.launch import Array, Expect, Tensor
from labkit.ops import tensors
from labkit.ops.base import Setting, Settings
from labkit.ops.sweep.base import DIVISOR, Source, Sweep, presets, result, same_shape, widen
from labkit.ops.sweep.slices import WIDE_FLOATS
from labkit.ops.tensors import output, patterned, typed

REDUCTIONS = ("batchmean", "mean", "sum", "none")  # in the order of kldiv.cuh


def _settings(reduction: str) -> tuple[Setting, ...]:
    return (
        tensors.shape_setting("2^31", "the shape of x and the target; the first axis is the batch"),
        tensors.dtype_setting(WIDE_FLOATS),
        Setting("reduction", reduction, "how the terms become the loss", choices=REDUCTIONS),
    )


def _step(kernel: Kernel, target: Tensor, reduction: str, args: dict[str, Any], **expect: Expect) -> Step:
    sizes = {"reduction": REDUCTIONS.index(reduction), "numel": target.size}
    args = args | sizes | {"divisor": Slot("divisor")}
    return Step(kernel, sizes | {"samples": math.prod(target.shape[:1])}, args, expect)


def _divisor(target: Tensor, reduction: str) -> int:
    return {"mean": target.size, "batchmean": math.prod(target.shape[:1])}.get(reduction) or 1


def _loss_shape(target: Tensor, reduction: str) -> tuple[int, ...]:
    return target.shape if reduction == "none" else ()


class KldivLoss(Sweep):
    name = "sweep/kldiv_loss"
    summary = "the batch size is narrowed, so batchmean returns the plain sum or divides by too little"
    mechanism = DIVISOR
    main = Source("kldiv_loss.cu", widen("batch"))
    settings = _settings("batchmean")
    presets = presets("2^31-1", "2^31", "2^32+2", "2,2^30")

    def steps(self, code: Kernel, version: str, settings: Settings) -> list[Step]:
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
            expect = Expect(lambda i: i * 0 + loss, rtol=1e-5, preset=True)
        return [self._step(code, x, target, reduction, loss=expect)]

    def __call__(
        self, x: Array, target: Array, reduction: str = "batchmean", *, version: str = "fixed"
    ) -> Array:
        """`target * (log(target) - x)` where the target is positive, reduced. An empty x has a loss of 0."""
        a, b = tensors.inputs(WIDE_FLOATS, x=x, target=target)
        reduction = self.parse({"reduction": reduction})["reduction"]
        return result([self._step(self.code(version, {}), a, b, reduction)], "loss")

    def _step(self, code: Kernel, x: Tensor, target: Tensor, reduction: str, **expect: Expect) -> Step:
        same_shape(x=x, target=target)
        args = {"x": x, "target": target, "loss": output(x, _loss_shape(x, reduction))}
        return _step(typed(code, "kldiv_loss", x.dtype), target, reduction, args, **expect)


class KldivLossGrad(Sweep):
    name = "sweep/kldiv_loss_grad"
    summary = "the mean's divisor is narrowed, so the gradient changes sign"
    mechanism = DIVISOR
    main = Source("kldiv_loss_grad.cu", widen("count", "copies"), widen("batch"))
    settings = _settings("mean")
    presets = presets("2^31-1", "2^31", "2^31 reduction=batchmean", "2^31 reduction=sum")

    def steps(self, code: Kernel, version: str, settings: Settings) -> list[Step]:
        target, reduction = patterned(settings["shape"], settings["dtype"], 7, 200), settings["reduction"]
        dloss = patterned(_loss_shape(target, reduction), target.dtype, 3, 157)
        return self._steps(code, target, dloss, reduction)

    def __call__(
        self, target: Array, dloss: Array, reduction: str = "mean", *, version: str = "fixed"
    ) -> Array:
        """The gradient of kldiv_loss with respect to x, given `dloss`, the gradient of the loss."""
        a, b = tensors.inputs(WIDE_FLOATS, target=target, dloss=dloss)
        reduction = self.parse({"reduction": reduction})["reduction"]
        if b.shape != (shape := _loss_shape(a, reduction)):
            raise LabkitError(f"dloss has shape {list(b.shape)}, but the loss has {list(shape)}")
        return result(self._steps(self.code(version, {}), a, b, reduction), "dx")

    def _steps(self, code: Kernel, target: Tensor, dloss: Tensor, reduction: str) -> list[Step]:
        def right(i: Array) -> Array:
            return -np.maximum(target.wide(i), 0.0) * dloss.wide(i % dloss.size) / _divisor(target, reduction)

        kernel = typed(code, "kldiv_loss_grad", target.dtype)
        args = {"target": target, "dloss": dloss, "dx": output(target)}
        return [
            _step(kernel, target, reduction, args, dx=Expect(right, rtol=1e-5)),
            Step(kernel, {"numel": target.size, "dloss_size": dloss.size}, plan="plan_repeats"),
        ]
