"""grid_sample: four quantities overflow, each at its own shape, and a dispatch picks the index type."""

import math
from dataclasses import replace
from typing import Any

from labkit.ops import tensors
from labkit.ops.grid_sample.exercises import EXERCISES
from labkit.ops.grid_sample.reference import expected, spanning_grid
from labkit.ops.op import WITH_TUNED, Op, Plane, Preset, Setting, Settings
from wrapcheck import Array, Formula, Kernel, LabkitError, Policy, Step, Tensor, execute_step, parse_shape

DTYPES = ("float16", "float32", "float64")
PADDINGS = ("zeros", "border", "reflection")  # in the order of the enum in edges.cuh
_AUTO_POINTS = 4  # the most points in each dimension, in a grid that is chosen to fit
_GROUP = 16  # as in tuned.cu


def _shape_or_auto(value: Any, name: str) -> tuple[int, ...] | None:
    return None if value is None or str(value).strip() == "auto" else parse_shape(value, name)


def _preset(label: str, shape: str, grid: str, **more: str) -> Preset:
    return Preset(label, {"shape": shape, "grid": grid, **more})


def _with_grid(settings: Settings) -> Settings:
    shape, grid = settings["shape"], settings["grid"]
    if grid is None:
        grid = (*shape[:1], *(min(dim, _AUTO_POINTS) for dim in shape[2:]), len(shape) - 2)
    _check_shapes(shape, grid)
    return {**settings, "grid": grid}


def _file(version: str, settings: Settings) -> str:
    """Volumes have a kernel of their own, which upstream's fix did not touch."""
    if len(settings["shape"]) == 4:
        return f"{version}.cu"
    return "buggy_5d.cu" if version in ("buggy", "upstream") else "fixed_5d.cu"


def _steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    x = tensors.patterned(settings["shape"], settings["dtype"], 97)  # neighbours differ widely
    grid = spanning_grid(settings["grid"], settings["dtype"])
    expect = expected(x, grid, settings)
    if version == "tuned" and len(x.shape) == 4:
        expect = replace(expect, item=_tuned_item(x.shape[1], math.prod(grid.shape[1:-1])))
    return [replace(_step(code, x, grid, settings), expect={"out": expect}, policy=Policy(rounds=True))]


def _call(
    op: Op,
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding: str = "zeros",
    align_corners: bool = True,
    *,
    version: str = "fixed",
) -> Array:
    """Reads `x` [N,C,H,W] at the points of `grid` [N,Ho,Wo,2], giving [N,C,Ho,Wo]; or the same in 5-D.

    A point is (column, row), each from -1 to 1. `align_corners` is true unless set, as in Paddle; in
    PyTorch it is false. NumPy arrays are simulated in full; CuPy arrays use their GPU.
    """
    image, points = tensors.inputs(DTYPES, x=x, grid=grid)
    options = {"mode": mode, "padding": padding, "align_corners": align_corners}
    settings = op.parse({"shape": image.shape, "grid": points.shape, **options})
    step = _step(op.code(version, settings), image, points, settings)
    execute_step(step)
    return step.tensors["out"].fill


def _check_shapes(shape: tuple[int, ...], grid: tuple[int, ...]) -> None:
    if len(shape) not in (4, 5):
        raise LabkitError(f"x must have the shape [N, C, H, W] or [N, C, D, H, W], not {list(shape)}")
    if len(grid) != len(shape) or grid[0] != shape[0] or grid[-1] != len(shape) - 2:
        wanted = f"[{shape[0]}, {'Ho, Wo, 2' if len(shape) == 4 else 'Do, Ho, Wo, 3'}]"
        raise LabkitError(f"for x of shape {list(shape)} the grid must be {wanted}, not {list(grid)}")
    if 0 in shape[2:] and 0 not in (shape[1], *grid):
        raise LabkitError(f"x of shape {list(shape)} has no pixels for the grid's points to read")


def _tuned_item(channels: int, points: int) -> Formula:
    """The thread of tuned.cu that writes an element: there is one for each point of each group."""

    def item(index: Array) -> Array:
        image, channel = divmod(index // points, channels)
        return (image * -(-channels // _GROUP) + channel // _GROUP) * points + index % points

    return item


def _step(code: Kernel, x: Tensor, grid: Tensor, settings: Settings) -> Step:
    batch, channels, *dims = x.shape
    out = tensors.output(x, (batch, channels, *grid.shape[1:-1]))
    points = math.prod(out.shape[2:])
    sizes = {"batch": batch, "points": points, "x_size": x.size, "grid_size": grid.size, "out_size": out.size}
    args = {
        "x": x,
        "grid": grid,
        "out": out,
        "nearest": settings["mode"] == "nearest",
        "padding": PADDINGS.index(settings["padding"]),
        "corners": settings["align_corners"] == "true",
        "channels": channels,
        **dict(zip(("depth", "height", "width")[-len(dims) :], dims, strict=True)),
    }
    return tensors.call(code, "launch", x.dtype, args | sizes)


def _batch_and_points(settings: Settings, images: int, points: int) -> Settings:
    dims = settings["shape"][2:]
    grid = (images, *[1] * (len(dims) - 1), points, len(dims))
    return {"shape": (images, *settings["shape"][1:]), "grid": grid}


GRID_SAMPLE = Op(
    name="grid_sample",
    summary="three offsets and a count overflow, each at its own shape; a dispatch picks the index type",
    lesson=3,
    pull_request=72628,
    exercises=EXERCISES,
    settings=(
        tensors.shape_setting("32769,1,256,256", "the shape of x: N,C,H,W or N,C,D,H,W"),
        Setting(
            "grid",
            "auto",
            f"the shape of the grid: N,H,W,2 or N,D,H,W,3; auto has up to {_AUTO_POINTS} points per axis",
            _shape_or_auto,
        ),
        Setting("mode", "bilinear", "how to read between pixels", choices=("bilinear", "nearest")),
        Setting("padding", "zeros", "what lies outside the image", choices=PADDINGS),
        Setting(
            "align_corners",
            "true",
            "whether -1 and 1 are the centres of the corner pixels, or their outer edges",
            choices=("true", "false"),
        ),
        tensors.dtype_setting(DTYPES),
    ),
    presets=(
        _preset("32,768 images", "32768,1,256,256", "32768,1,1,2"),
        _preset("32,769 images", "32769,1,256,256", "32769,1,1,2"),
        _preset("output of 2^31", "131072,16,1,1", "131072,32,32,2"),
        _preset("output over 2^31", "131073,16,1,1", "131073,32,32,2"),
        _preset("2^30 points", "1,1,2,2", "1,32768,32768,2"),
        _preset("over 2^30 points", "1,1,2,2", "1,32768,32769,2"),
        _preset("2^31 points", "1,1,2,2", "1,65536,32768,2"),
        _preset("4 volumes", "4,244,80,94,311", "4,4,4,4,3"),
        _preset("16 volumes", "16,64,80,94,311", "16,4,4,4,3"),
        _preset("reflect 2^30 wide", "1,1,1,1073741824", "1,1,2,2", padding="reflection"),
        _preset("reflect 2^30 + 1 wide", "1,1,1,1073741825", "1,1,2,2", padding="reflection"),
        _preset("2^31 - 128 wide", "1,1,1,2147483520", "1,1,2,2"),
        _preset("2^31 wide", "1,1,1,2147483648", "1,1,2,2"),
    ),
    plane=Plane(
        ("images", "points"),
        "The grid has this many points for each image. The channels, height and width are held.",
        _batch_and_points,
        lambda settings: ("2³¹ elements in the grid", 2**31 // settings["grid"][-1]),
    ),
    steps=_steps,
    file=_file,
    call=_call,
    versions=WITH_TUNED,
    complete=_with_grid,
)
OPS = (GRID_SAMPLE,)
