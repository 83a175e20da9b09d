"""Lesson 00's kernel, whose thread index is an `int`, and its exercise."""

from pathlib import Path

import numpy as np

from labkit.ops import tensors
from labkit.ops.domain import Domain, Size
from labkit.ops.exercise import Candidate, Exercise
from labkit.ops.op import Op, Preset, Settings
from wrapcheck import Expect, Kernel, LabkitError, Step, Tensor

_BLOCK = 512
_INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x"


def _steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    out = Tensor(settings["shape"], "float32", written=True)
    if not out.size:
        raise LabkitError("fill needs at least one element")
    right = {"out": Expect(np.ones_like, required=True)}
    blocks = -(-out.size // _BLOCK)
    return [Step(code.using("fill"), {"out": out, "n": out.size}, right, grid=blocks, block=_BLOCK)]


def _index(label: str, index: str, why: str) -> Candidate:
    return Candidate(label, [(_INDEX, index)], why)


WIDEN = Exercise(
    name="start/fill/widen",
    task="This kernel writes outside `out` once that has more than 2^31 elements. "
    "Make it fill every element, at any size up to 2^39.",
    starter=Path(__file__).with_name("fill.cu").read_text(encoding="utf-8"),
    solution=_index(
        "Make i a long long, and cast blockIdx.x to long long",
        "long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x",
        "One factor has 64 bits, so the product and the sum have 64 bits too, and `i` can hold them.",
    ),
    half_fixes=(
        _index(
            "Make i unsigned",
            "unsigned i = blockIdx.x * blockDim.x + threadIdx.x",
            "`unsigned` has the same 32 bits. The limit only moves from 2^31 to 2^32.",
        ),
        _index(
            "Make i a long long",
            "long long i = blockIdx.x * blockDim.x + threadIdx.x",
            "`i` is wide enough now, but the product is not. Both factors are `unsigned`, so it wraps at "
            "2^32, before `i` gets it.",
        ),
        _index(
            "Make i a long long, and cast the product to long long",
            "long long i = (long long)(blockIdx.x * blockDim.x) + threadIdx.x",
            "The cast comes too late. The product inside the brackets has already wrapped.",
        ),
    ),
    hints=(
        "`i` needs a type with 64 bits, such as `long long`.",
        "The product needs 64 bits too. Write `(long long)` before one of its factors.",
    ),
    domains=[Domain("shape={n}", {"n": Size(701, 2**39)})],
    examples=["shape=2^31+1", "shape=2^32+1"],
)
FILL = Op(
    name="start/fill",
    summary="a thread's index is an int",
    lesson=0,
    listed=False,
    versions=("buggy",),
    settings=(tensors.shape_setting("2^31+1", "the shape of out"),),
    presets=(
        Preset("1,000", {"shape": "1000"}),
        Preset("2^31", {"shape": "2^31"}),
        Preset("2^31 + 1", {"shape": "2^31+1"}),
        Preset("2^32 + 1", {"shape": "2^32+1"}),
    ),
    steps=_steps,
    file=lambda *_: "fill.cu",
    exercises=(WIDEN,),
)
OPS = (FILL,)
