"""A benchmark's timings, how they stand against the targets, and their table and plot."""

import itertools
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from labkit.bench.cases import WIDTHS
from labkit.views import svg
from labkit.views.markup import View, aside, grid, page, prose
from wrapcheck import LabkitError

OF_COPY = 0.92  # the target for lerp, cross and allclose, which must also be no slower than PyTorch
GRID_SAMPLE_SPEEDUP = 1.3
_COLOURS = {
    **{"int32": svg.BLUE, "int64": svg.AMBER, "dispatch": svg.PURPLE},
    **{"buggy": svg.RED, "upstream": svg.PURPLE, "fixed": svg.AMBER, "tuned": svg.GREEN, "pytorch": svg.BLUE},
}
_HEAD = ("kernel", "dtype", "elements", "version", "ms", "of copy", "registers")


@dataclass(frozen=True)
class Timing:
    kernel: str
    dtype: str
    elements: int  # in its largest tensor
    version: str
    outcome: Literal["ok", "wrong", "rejected", "no_memory"]
    ms: float | None  # only if it is ok
    copy_ms: float  # what a device copy takes to move as many bytes as the kernel must
    registers: int | None = None

    def cells(self) -> tuple[str, ...]:
        timed = (f"{self.ms:.3f}", f"{self.copy_ms / self.ms:.0%}") if self.ms else (self.outcome, "")
        return self.kernel, self.dtype, f"{self.elements:,}", self.version, *timed, str(self.registers or "")


def _case(row: Timing) -> tuple[str, ...]:
    return row.cells()[:3]


@dataclass(frozen=True, repr=False)
class Benchmark:
    """What `labkit.benchmark` returns."""

    backend: str
    card: str
    versions: dict[str, str]
    code: str  # a fingerprint of the kernels that were timed
    rows: tuple[Timing, ...]

    @property
    def source(self) -> str:
        """The CUDA text of `twice`, `permute` and their launchers."""
        return WIDTHS.source

    def only(self, **fields: Any) -> "Benchmark":
        """The rows with these values, such as `kernel="twice"`."""
        rows = tuple(row for row in self.rows if fields.items() <= asdict(row).items())
        if not rows:
            raise LabkitError(f"no row has {fields}")
        return replace(self, rows=rows)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"targets": self._targets()}

    def plot(self) -> View:
        """A bar for each row: its bandwidth, against that of a device copy."""
        left, full, top, told = 130, 460, 36, []
        parts = [svg.label(8, 22, "", bold="Bandwidth: a longer bar is faster", size=16)]
        for (kernel, dtype, elements), rows in itertools.groupby(self.rows, _case):
            heading = f"{kernel}: {elements} elements of {dtype}"
            parts.append(svg.label(8, top + 22, "", bold=heading, size=15))
            top += 32
            for row in rows:
                ms, share = row.cells()[4:6]
                length = full * row.copy_ms / row.ms if row.ms else 0
                parts.append(svg.label(left - 8, top + 20, row.version, "end", size=15))
                parts.append(svg.box(left, top, length, 28, _COLOURS.get(row.version, svg.GREY), opacity=1))
                parts.append(
                    svg.label(left + 1.12 * full, top + 20, f"{share}, {ms} ms" if share else ms, size=15)
                )
                told.append(f"{heading}, {row.version}: {share or ms}")
                top += 34
        parts += [
            svg.rule(left + full, 28, top),
            svg.label(left + full, 22, "device copy: 100%", "middle", size=15),
            svg.label(8, top + 18, self._origin()),
        ]
        alt = f"Bandwidth against a device copy's: more is faster. {'; '.join(told)}. {self._origin()}"
        return svg.image(parts, top + 28, alt)

    def _targets(self) -> list[dict[str, Any]]:
        """One for each tuned row. `met` is None if only PyTorch's time, which is missing, could settle it."""
        found = []
        for row in (row for row in self.rows if row.version == "tuned"):
            case = {"kernel": row.kernel, "dtype": row.dtype, "elements": row.elements}
            rival = next((other.ms for other in self.only(**case).rows if other.version == "pytorch"), None)
            floor, factor = (0, GRID_SAMPLE_SPEEDUP) if row.kernel == "grid_sample" else (OF_COPY, 1)
            share = row.copy_ms / row.ms if row.ms else None
            speedup = rival / row.ms if rival and row.ms else None
            met = False if share is None or share < floor else None if speedup is None else speedup >= factor
            found.append(case | {"of_copy": share, "speedup": speedup, "met": met})
        return found

    def _origin(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        return f"{'Recorded' if self.backend == 'recorded' else 'Measured'} on {self.card} ({versions})."

    def _repr_html_(self) -> str:
        return page(
            grid(_HEAD, (list(map(prose, row.cells())) for row in self.rows)) + aside(prose(self._origin()))
        )

    def __repr__(self) -> str:
        table = [_HEAD, *(row.cells() for row in self.rows)]
        sizes = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(itertools.starmap(str.rjust, zip(cells, sizes, strict=True))) for cells in table]
        if targets := self._targets():
            wanted = f"{OF_COPY:.0%} of a copy and no slower than PyTorch"
            lines += [
                "",
                f"Targets for tuned: {wanted}; for grid_sample, {GRID_SAMPLE_SPEEDUP} times PyTorch.",
            ]
        for target in targets:
            word = {True: "met", False: "missed", None: "unsettled"}[target["met"]]
            share = f"{target['of_copy']:.1%} of a copy" if target["of_copy"] else "no right result"
            speedup = (
                f"{target['speedup']:.3f} times PyTorch" if target["speedup"] else "not timed against PyTorch"
            )
            lines.append(
                "{:>9}  {kernel}, {dtype}, {elements:,}: {}, {}".format(word, share, speedup, **target)
            )
        return "\n".join([self._origin(), "", *map(str.rstrip, lines)])
