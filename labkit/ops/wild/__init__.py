"""The kernels of lessons 07 to 09. Those of 09 go by letters, so that a name says nothing of a bug."""

import inspect
from collections.abc import Callable

from labkit.ops.op import Op, Setting, Settings
from labkit.ops.wild import launches
from labkit.ops.wild.exercises import EXERCISES
from wrapcheck import Kernel, LabkitError, Launch, Policy, Step, Tensor, whole


def _size(value: object, name: str) -> int:
    size = whole(value, name)
    least = 0 if name in ("padding", "span", "bins", "n") else 1
    if size < least and name != "low":
        raise LabkitError(f"{name} must be at least {least}, not {size}")
    return size


def _specimen(
    stem: str, launch_at: Callable[..., launches.Checked], lesson: int = 9, wraps: tuple[int, ...] = ()
) -> Op:
    """One file and one launch. Its only version is the file as it stands, whether or not that has a bug.

    `wraps` marks the lines of that file that wrap intentionally. A comment there would give the answer away.
    """
    policy = Policy(lines=frozenset((f"{stem}.cu", line) for line in wraps))

    def steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
        launch, expect = launch_at(**settings)
        kernel = code.using(launch_at.__name__)
        return [Step(kernel, launch.args, expect, grid=launch.grid, block=launch.block, policy=policy)]

    sizes = inspect.signature(launch_at).parameters.values()
    return Op(
        name=f"wild/{stem}",
        summary=_described(launch_at()[0]),
        lesson=lesson,
        listed=False,
        versions=("buggy",),
        settings=[Setting(size.name, str(size.default), "a size", _size) for size in sizes],
        steps=steps,
        file=lambda *_: f"{stem}.cu",
        exercises=[exercise for exercise in EXERCISES if exercise.name == f"wild/{stem}/fix"],
    )


def _described(launch: Launch) -> str:
    grid, block = (" x ".join(f"{n:,}" for n in dims if n > 1) for dims in (launch.grid, launch.block))
    args = (
        f"{name}: {value.size:,} elements" if isinstance(value, Tensor) else f"{name} = {value:,}"
        for name, value in launch.args.items()
    )
    return f"{grid} blocks of {block} threads; {'; '.join(args)}"


OPS = (
    _specimen("channels", launches.chan, lesson=7),
    _specimen("tiles", launches.twice, lesson=8),
    _specimen("a", launches.warp_softmax),
    _specimen("b", launches.rotate_image),
    _specimen("c", launches.bin_count),
    _specimen("d", launches.chunked_sgd),
    _specimen("e", launches.window_average),
    _specimen("f", launches.fill_noise, wraps=(5, 6, 8, 10)),
    _specimen("g", launches.rms_rows),
    _specimen("h", launches.tile_checksums),
)
