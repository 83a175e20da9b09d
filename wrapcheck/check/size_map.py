"""Finds the edge between the shapes that pass and those that fail, for a map of two sizes."""

from collections.abc import Callable, Iterator

from wrapcheck.check import written
from wrapcheck.check.vary import Search
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.report import SizeMap, SizeSearch
from wrapcheck.model.verdict import Verdict

Point = tuple[int, int, Verdict]


def edge(verdict_at: Callable[[int, int], Verdict | None], low: int, high: int) -> Iterator[Point]:
    """From the top left corner, it steps down at a shape that is not clean, and right at one that is.

    `verdict_at` gives None for a shape that is out of range.
    """
    columns, rows = (_rungs(low, high, step) for step in (2, 1))
    x, y = 0, len(rows) - 1
    while x < len(columns) and y >= 0:
        if verdict := verdict_at(columns[x], rows[y]):
            yield columns[x], rows[y], verdict
        if verdict == "clean":
            x += 1
        else:
            y -= 1


def _rungs(low: int, high: int, step: int) -> list[int]:
    """The two ends, and the powers of two between them, this many doublings apart."""
    return sorted({low, *(2**k for k in range(0, high.bit_length(), step) if low < 2**k), high})


def map_of(search: Search, found: SizeSearch) -> SizeMap:
    def verdict_at(*shape: int) -> Verdict | None:
        try:
            launch = search.space.launch_at(search.named(shape))
            if search.main.largest(launch) > found.elements:
                return None
            return written.with_filled(search.space.run(launch), launch.tensors, search.filled).report.verdict
        except LabkitError:
            return None

    points = {(x, y): report.verdict for (x, y), report in search.reports.items()}
    points |= {(x, y): verdict for x, y, verdict in edge(verdict_at, found.from_, found.up_to)}
    limits = search.proof.limits(found.elements) if search.proof else None
    proved = found.bounds if limits is not None and (found.safe_if or found.all_sizes) else None
    marks = tuple((*at, verdict) for at, verdict in points.items())
    return SizeMap(found.names, marks, found.from_, found.up_to, limits or (), proved)
