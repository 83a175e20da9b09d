"""The kernels of lessons 07 and 09. Those of 09 go by letters, so that a name says nothing of a bug."""

import inspect
from collections.abc import Callable
from pathlib import Path

from labkit.check import Step
from labkit.errors import LabkitError
from labkit.kernel import Kernel
from labkit.launch import Tensor
from labkit.ops.base import Op, Setting, Settings
from labkit.ops.wild import launches
from labkit.ops.wild.exercises import EXERCISES
from labkit.text import whole


def _size(value: object, name: str) -> int:
    size = whole(value, name)
    if size < 1 and name != "low":
        raise LabkitError(f"{name} must be at least 1, not {size}")
    return size


class Specimen(Op):
    """One file and one launch. Its only version is the file as it stands, whether or not that has a bug."""

    listed = False
    versions = ("buggy",)
    presets = ()

    def __init__(self, stem: str, launch: Callable[..., launches.Checked], lesson: int = 9) -> None:
        self.name, self.lesson, self._launch = f"wild/{stem}", lesson, launch
        self._file = Path(__file__).with_name(f"{stem}.cu")
        sizes = inspect.signature(launch).parameters.values()
        self.settings = [Setting(size.name, str(size.default), "a size", _size) for size in sizes]
        self.exercises = [exercise for exercise in EXERCISES if exercise.name == f"{self.name}/fix"]

    @property
    def summary(self) -> str:  # type: ignore[override]
        """The launch at the default sizes."""
        launch, _ = self._launch()
        grid, block = (" x ".join(f"{n:,}" for n in dims if n > 1) for dims in (launch.grid, launch.block))
        args = (
            f"{name}: {value.size:,} elements" if isinstance(value, Tensor) else f"{name} = {value:,}"
            for name, value in launch.args.items()
        )
        return f"{grid} blocks of {block} threads; {'; '.join(args)}"

    def path(self, version: str, settings: Settings) -> Path:
        return self._file

    def steps(self, code: Kernel, version: str, settings: Settings) -> list[Step]:
        launch, expect = self._launch(**settings)
        kernel = code.using(self._launch.__name__)
        return [Step(kernel, {}, launch.args, expect, grid=launch.grid, block=launch.block)]


OPS = (
    Specimen("channels", launches.chan, lesson=7),
    Specimen("a", launches.warp_softmax),
    Specimen("b", launches.rotate_image),
    Specimen("c", launches.bin_count),
    Specimen("d", launches.chunked_sgd),
    Specimen("e", launches.window_average),
    Specimen("f", launches.fill_noise),
    Specimen("g", launches.rms_rows),
    Specimen("h", launches.tile_checksums),
)
