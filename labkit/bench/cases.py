"""What is timed: two small kernels at each index width, and the four ops beside PyTorch."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from labkit import ops
from labkit.ops.grid_sample.reference import expected
from labkit.ops.op import INCLUDE
from labkit.ops.tensors import patterned
from wrapcheck import Array, Expect, Kernel, Step, Tensor, compile_kernel, simulate_step

WIDTHS = Kernel.from_file(Path(__file__).with_name("widths.cu"), include_dirs=[INCLUDE])
CHANNELS, SIDE = 64, 256  # of grid_sample's images
_AXES = (7, 5, 3, 64)  # B, C, D and E, as widths.cu passes them to permute
_COS, _SIN, _ONE = 1019, 102, 1024  # a rotation by 0.1 radians, in whole numbers so that it rounds only once


@dataclass(frozen=True)
class Case:
    """Versions of one kernel that take the same tensors."""

    kernel: str
    steps: dict[str, Step]  # by version
    # The same work, given the torch module and the tensors by name. It returns the last tensor's values.
    pytorch: Callable[..., Any] | None = None
    # By version: a step that must be right too, where doing nothing would pass the timed one.
    controls: dict[str, Step] = field(default_factory=dict)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return next(iter(self.steps.values())).tensors

    @property
    def nbytes(self) -> int:
        """The least traffic: each input read once, and each output written once."""
        return sum(tensor.nbytes for tensor in self.tensors.values())


def widths(elements: int) -> Iterator[Case]:
    b, c, d, e = _AXES
    n = elements - elements % (b * c * d * e)
    x = patterned([n], "float32")

    def permuted(i: Array) -> Array:
        outer, at_d, at_c, at_b = i // (e * b * c * d), i // (e * b * c) % d, i // (e * b) % c, i // e % b
        return x.wide((((outer * b + at_b) * c + at_c) * d + at_d) * e + i % e)

    for name, values in (("twice", lambda i: 2 * x.wide(i)), ("permute", permuted)):
        args = {"permuted": name == "permute", "x": x, "out": Tensor(n), "n": n}
        hows = ("int32", "int64", "dispatch")
        yield Case(
            name, {how: Step(WIDTHS.function(f"launch_{how}"), args, {"out": Expect(values)}) for how in hows}
        )


def tuned(elements: int) -> Iterator[Case]:
    for dtype in ("float16", "float32"):
        yield Case("lerp", _steps("lerp", shape=elements, dtype=dtype), _lerp)
        yield Case("cross", _steps("cross", shape=(elements // 3, 3), dtype=dtype), _cross)
        equal, unequal = (
            _steps("allclose", shape=elements, dtype=dtype, mismatch=at) for at in ("none", "last")
        )
        yield Case("allclose", equal, lambda torch, x, y, result: torch.allclose(x, y), unequal)
    images = elements // (CHANNELS * SIDE * SIDE)
    given = {"shape": (images, CHANNELS, SIDE, SIDE), "grid": (images, SIDE, SIDE, 2), "dtype": "float32"}
    steps = {version: _rotating(step, given) for version, step in _steps("grid_sample", **given).items()}
    yield Case("grid_sample", steps, _grid_sample)


PARTS = {"widths": widths, "tuned": tuned}


def fingerprint(cases: list[Case]) -> str:
    """Changes with the PTX and the grids that these cases time, but not with line numbers."""
    timed = []
    for step in (step for case in cases for step in case.steps.values()):
        if job := simulate_step(step).jobs.get("optimized"):
            ptx = re.sub(r"//.*|\.(loc|file)\b.*", "", compile_kernel(job.kernel).ptx("optimized").text)
            timed.append([job.launch.grid, job.launch.block, ptx.partition(".section")[0].split()])
    return hashlib.sha256(json.dumps(timed).encode()).hexdigest()[:20]


def _steps(name: str, **given: Any) -> dict[str, Step]:
    op = ops.get(name)
    settings = op.parse(given)
    return {version: op.steps_of(version, settings)[0] for version in ("fixed", "tuned")}


def _rotating(step: Step, given: dict[str, Any]) -> Step:
    """grid_sample's step, with a grid that turns each image about its centre."""

    def turned(index: Array) -> Array:
        across, down = (2 * (index // stride % SIDE) - (SIDE - 1) for stride in (2, 2 * SIDE))
        whole = np.where(index % 2 == 0, _COS * across - _SIN * down, _SIN * across + _COS * down)
        return whole / (_ONE * (SIDE - 1))

    grid = Tensor(given["grid"], given["dtype"], turned)
    right = expected(step.tensors["x"], grid, ops.get("grid_sample").parse(given))
    expect = replace(step.expect["out"], values=right.values)
    return replace(step, args={**step.args, "grid": grid}, expect={"out": expect})


def _lerp(torch: Any, weight: Any, dout: Any, dx: Any, dy: Any) -> Any:
    """Two multiplies, by the op's one weight as a Python number: reading it from the GPU would wait."""
    torch.mul(dout, 0.75, out=dx)
    return torch.mul(dout, 0.25, out=dy)


def _cross(torch: Any, x: Any, y: Any, out: Any) -> Any:
    return torch.linalg.cross(x, y, out=out)


def _grid_sample(torch: Any, x: Any, grid: Any, out: Any) -> Any:
    return torch.nn.functional.grid_sample(x, grid, align_corners=True)
