"""One op at a row of sizes that grow by a fixed factor, with every other setting held."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from labkit.ops.op import Op
from wrapcheck import LabkitError, Report

THRESHOLDS = (31, 32)  # powers of two
_ELEMENTS = [int(float(f"{2 ** (k / 2):.3g}")) if k % 2 else 2 ** (k // 2) for k in range(48, 69)]
Texts = Mapping[str, str]  # settings, as a user would type them
Pattern = tuple[int | None, ...]  # a shape, with None where the size that varies goes


@dataclass(frozen=True)
class Axis:
    """The settings, with a gap for one dimension of the shape."""

    held: tuple[tuple[str, str], ...]
    shapes: tuple[tuple[str, Pattern], ...]  # "shape" comes first. The others have that dimension too.

    @classmethod
    def of(cls, op: Op, texts: Texts) -> "Axis | None":
        """The longest dimension varies. None if there is no shape, or an empty one."""
        parsed = op.parse(texts)
        shape = parsed.get("shape")
        if not shape or 0 in shape:
            return None
        axis, defaults = shape.index(max(shape)), {item.name: item.default for item in op.settings}
        shapes = {"shape": tuple(None if k == axis else size for k, size in enumerate(shape))}
        for name, text in texts.items():
            if name != "shape" and isinstance(parsed[name], tuple) and text != defaults[name]:
                places = (axis, axis + len(parsed[name]) - len(shape))  # from the left, and from the right
                dims = enumerate(parsed[name])
                shapes[name] = tuple(None if k in places and n == shape[axis] else n for k, n in dims)
        held = {name: text for name, text in {**defaults, **texts}.items() if name not in shapes}
        return cls(tuple(held.items()), tuple(shapes.items()))

    @property
    def others(self) -> int:
        """The product of the shape's other dimensions."""
        return math.prod(size for size in self.shapes[0][1] if size is not None)

    def at(self, size: int) -> dict[str, str]:
        shapes = {
            name: ", ".join(f"{size if n is None else n:_}" for n in dims) for name, dims in self.shapes
        }
        return dict(self.held) | shapes


class Ladder:
    """`sizes` are its rungs. `runs` has those that were simulated, with None for one that cannot be."""

    def __init__(self, op: Op, version: str, axis: Axis) -> None:
        self.op, self.version, self.axis = op, version, axis
        self.runs: dict[int, Report | None] = {}
        self.first_failure: int | None = None
        self.surveyed = False
        edges = (self.reaching(2**power) + step for power in THRESHOLDS for step in (-1, 0, 1))
        self.sizes = sorted({*map(self.reaching, _ELEMENTS), *edges} - {0})

    def reaching(self, elements: int) -> int:
        """The least size at which the tensor has so many elements."""
        return -(-elements // self.axis.others)

    def run(self, size: int) -> Report:
        report = self.runs.get(size) or self.op.run(self.version, **dict[str, Any](self.axis.at(size)))
        self.runs[size] = report
        return report

    def survey(self) -> Iterator[None]:
        """Runs each rung, and then finds where the first failure starts. It yields after each run."""
        for size in self.sizes:
            self._fails(size)
            yield
        failing = next((k for k, size in enumerate(self.sizes) if self._fails(size)), 0)
        if failing:
            low, high = self.sizes[failing - 1 : failing + 1]
            while high - low > 1:
                middle = next((size for size in self._preset_sizes() if low < size < high), (low + high) // 2)
                low, high = (low, middle) if self._fails(middle) else (middle, high)
                yield
            self.first_failure, self.sizes = high, sorted({*self.sizes, low, high})
        self.surveyed = True

    def _fails(self, size: int) -> bool:
        if size not in self.runs:
            try:
                self.run(size)
            except LabkitError:
                self.runs[size] = None
        report = self.runs[size]
        return report is not None and report.verdict == "bug"

    def _preset_sizes(self) -> list[int]:
        """A preset often lies at an edge, so trying these first saves most of the bisection."""
        return [max(self.op.parse(preset.settings)["shape"]) for preset in self.op.presets]
