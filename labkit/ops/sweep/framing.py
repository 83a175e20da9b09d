"""frame, stft and their gradients: four files that hand a narrowed row length to one framing routine."""

from typing import Any

import numpy as np

from labkit.ops import tensors
from labkit.ops.op import Op, Setting, Settings
from labkit.ops.sweep.shared import PITCH, around, positive, presets, result, sweep_op
from labkit.ops.tensors import FLOATS, call, output, patterned
from wrapcheck import Array, Expect, Kernel, LabkitError, Step, Tensor, close_to

MAX_OVERLAP = 64  # the reference for the gradient has a term for each frame that holds an element


def _settings(shape: str, hop: str) -> tuple[Setting, ...]:
    return (
        tensors.shape_setting(shape, "the shape of x, whose last axis is cut into frames"),
        tensors.dtype_setting(),
        Setting("frame_length", "512", "the elements in a frame", positive),
        Setting("hop", hop, "how far apart the frames start", positive),
    )


def _framed(shape: tuple[int, ...], width: int, hop: int) -> tuple[int, ...]:
    _, length, _ = around(shape, -1)
    if positive(width, "frame_length") > length:
        raise LabkitError(f"frame_length is {width}, but the last axis has only {length} elements")
    return (*shape[:-1], width, (length - width) // positive(hop, "hop") + 1)


def _geometry(items: int, length: int, frames: int, width: int, hop: int) -> dict[str, int]:
    return {"items": items, "length": length, "frames_per_row": frames, "width": width, "hop": hop}


def _frame_steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    x = patterned(settings["shape"], settings["dtype"])
    return [_frame_step(code, x, settings["frame_length"], settings["hop"])]


def _frame_call(op: Op, x: Array, frame_length: int, hop: int, *, version: str = "fixed") -> Array:
    """Cuts the last axis into frames, giving `[..., frame_length, frames]`. For stft, no FFT follows."""
    (given,) = tensors.inputs(FLOATS, x=x)
    return result([_frame_step(op.code(version, {}), given, frame_length, hop)], "out")


def _frame_step(code: Kernel, x: Tensor, width: int, hop: int) -> Step:
    out = output(x, _framed(x.shape, width, hop))
    length, frames = x.shape[-1], out.shape[-1]
    right = Expect(lambda i: x.wide(i // (width * frames) * length + i % frames * hop + i // frames % width))
    args = {"x": x, "out": out, **_geometry(out.size, length, frames, width, hop)}
    return call(code, "launch_frame", x.dtype, args, {"out": right})


def _grad_steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    shape, width, hop = settings["shape"], settings["frame_length"], settings["hop"]
    if width > MAX_OVERLAP * hop:
        raise LabkitError(f"frame_length may be at most {MAX_OVERLAP} times hop")
    return [_grad_step(code, patterned(_framed(shape, width, hop), settings["dtype"]), shape[-1], hop)]


def _grad_call(op: Op, dout: Array, length: int, hop: int, *, version: str = "fixed") -> Array:
    """The gradient for rows of `length` elements, given `dout`, the gradient of their frames."""
    (given,) = tensors.inputs(FLOATS, dout=dout)
    length, shape = positive(length, "length"), given.shape
    if len(shape) < 2 or shape != _framed((*shape[:-2], length), shape[-2], hop):
        raise LabkitError(f"dout has shape {list(shape)}: those are not the frames of {length} elements")
    return result([_grad_step(op.code(version, {}), given, length, hop)], "dx")


def _grad_step(code: Kernel, dout: Tensor, length: int, hop: int) -> Step:
    *rows, width, frames = dout.shape
    dx, overlap = output(dout, (*rows, length)), -(-width // hop)

    def right(i: Array) -> Array:
        total, place = i * 0.0, i % length
        for back in range(overlap):
            frame, within = place // hop - back, place % hop + back * hop
            holds = (frame >= 0) & (frame < frames) & (within < width)
            index = np.where(holds, (i // length * width + within) * frames + frame, 0)
            total = total + np.where(holds, dout.wide(index), 0.0)
        return total

    args = {"dout": dout, "dx": dx, **_geometry(dx.size, length, frames, width, hop)}
    return call(code, "launch_frame_grad", dx.dtype, args, {"dx": close_to(right, dx.dtype)})


def _size_t_file(version: str, settings: Settings) -> str:
    return "buggy/frame.cu" if version == "buggy" else "fixed/size_t/frame.cu"


_FRAME: dict[str, Any] = {
    "settings": _settings("2,2^31", hop="512"),
    "presets": presets("2,2^31-1", "2,2^31", "1,2^31", "1,2^31+1 frame_length=2 hop=1"),
    "steps": _frame_steps,
    "call": _frame_call,
    "mechanism": PITCH,
}
_GRAD: dict[str, Any] = {
    "settings": _settings("1,2^31", hop="256"),
    "presets": presets("1,2^31-1", "1,2^31", "2,2^31-1", "2,2^31"),
    "steps": _grad_steps,
    "call": _grad_call,
    "mechanism": PITCH,
}
OPS = (
    sweep_op(
        "frame",
        "frame.cu",
        summary="a negative row length is sign-extended, so row 1 lies before the buffer",
        **_FRAME,
    ),
    sweep_op(
        "frame_grad", "frame.cu", summary="the row length becomes about 1.8e19, so no row ever ends", **_GRAD
    ),
    sweep_op(
        "stft",
        "frame.cu",
        summary="as frame, but fixed with size_t; the window and the FFT are not run",
        file=_size_t_file,
        **_FRAME,
    ),
    sweep_op(
        "stft_grad",
        "frame.cu",
        summary="as frame_grad, but fixed with size_t; the FFT is not run",
        file=_size_t_file,
        **_GRAD,
    ),
)
