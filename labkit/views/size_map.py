"""The map of safe and failing shapes, for two sizes on logarithmic axes."""

import math
from collections.abc import Sequence

from labkit.views import svg
from labkit.views.markup import View
from wrapcheck import Bound, SizeMap, words

_LEFT, _TOP, _WIDTH, _HEIGHT = 70, 34, 500, 300
_STEPS = 72  # along the upper edge of a region
_MARKS = {
    "clean": ("clean", "tick", svg.GREEN),
    "bug": ("bug", "cross", svg.RED),
    "inconclusive": ("inconclusive", "diamond", svg.AMBER),
}


class _Plot:
    def __init__(self, found: SizeMap) -> None:
        self.names, self.low, self.high = found.names, math.log2(found.low), math.log2(max(found.high, 2))

    def at(self, x: float, y: float) -> tuple[float, float]:
        """The place of two exponents of 2."""
        across, up = ((power - self.low) / ((self.high - self.low) or 1) for power in (x, y))
        return _LEFT + across * _WIDTH, _TOP + (1 - up) * _HEIGHT

    def upper_edge(self, bounds: Sequence[Bound]) -> list[tuple[float, float]]:
        """That of the shapes within these bounds. On these axes a bound on a product is a straight line."""
        right, lines = self.high, []
        for bound in bounds:
            across, up = (bound.names.count(name) for name in self.names)
            most = math.log2(max(bound.most, 1))
            if across:
                right = min(right, (most - up * self.low) / across)
            if up:
                lines.append((most / up, across / up))
        steps = [self.low + (right - self.low) * k / _STEPS for k in range(_STEPS + 1)]
        tops = [min([self.high, *(start - slope * x for start, slope in lines)]) for x in steps]
        return [self.at(x, y) for x, y in zip(steps, tops, strict=True) if min(right, y + 1e-9) >= self.low]

    def region(self, bounds: Sequence[Bound], colour: str, opacity: float) -> str:
        edge, bottom = self.upper_edge(bounds), _TOP + _HEIGHT
        return svg.area([(_LEFT, bottom), *edge, (edge[-1][0], bottom)], colour, opacity) if edge else ""

    def axes(self) -> list[str]:
        parts = [
            svg.box(_LEFT, _TOP, _WIDTH, _HEIGHT, None),
            svg.label(_LEFT + _WIDTH / 2, _TOP + _HEIGHT + 40, self.names[0], "middle"),
            svg.label(22, _TOP + _HEIGHT / 2, self.names[1], "middle", turn=-90),
        ]
        step = 4 if self.high - self.low > 12 else 1
        for power in range(math.ceil(self.low / step) * step, math.floor(self.high) + 1, step):
            x, y = self.at(power, power)
            parts.append(svg.label(x, _TOP + _HEIGHT + 22, svg.power(power), "middle"))
            parts.append(svg.label(_LEFT - 12, y + 4, svg.power(power), "end"))
        return parts


def size_map(found: SizeMap, guide: tuple[str, Bound] | None = None) -> View:
    """`guide` is a line to draw, and its name."""
    plot, key = _Plot(found), list[tuple[str, str, str]]()
    parts = [svg.label(_LEFT, 20, "", bold=f"Which shapes fail, by {' and '.join(found.names)}")]
    if found.limits:
        parts.append(plot.region(found.limits, svg.GREY, 0.12))
    if found.proved is not None:
        parts.append(plot.region([*found.limits, *found.proved], svg.GREEN, 0.3))
        key.append(("proved for every shape", "area", svg.GREEN))
    if found.limits:
        key.append(("in the range of the search", "area", svg.GREY))
    if guide and (edge := plot.upper_edge([guide[1]])):
        parts.append(svg.line(*edge[0], *edge[-1], svg.BLUE, 1))
        key.append((guide[0], "bar", svg.BLUE))
    for verdict, (name, shape, colour) in _MARKS.items():
        points = [plot.at(math.log2(x), math.log2(y)) for x, y, own in found.points if own == verdict]
        parts += [svg.glyph(x, y, shape, colour) for x, y in points]
        if points:
            key.append((f"a shape that ran: {name}", shape, colour))
    for row, (name, shape, colour) in enumerate(key):
        x, y = _LEFT + _WIDTH + 26, _TOP + 10 + 24 * row
        sign = (
            svg.box(x - 7, y - 6, 14, 12, colour, 0.3) if shape == "area" else svg.glyph(x, y, shape, colour)
        )
        parts += [sign, svg.label(x + 14, y + 4.5, name)]
    return svg.image([*parts, *plot.axes()], _TOP + _HEIGHT + 52, _in_words(found))


def _in_words(found: SizeMap) -> str:
    said = [f"A map of {len(found.points)} shapes that were simulated, by {' and '.join(found.names)}."]
    failing = [(x, y) for x, y, verdict in found.points if verdict == "bug"]
    ends = dict.fromkeys([min(failing), min(failing, key=lambda shape: shape[::-1])] if failing else [])
    said += [f"It fails at {words.sizes(dict(zip(found.names, end, strict=True)))}." for end in ends]
    return " ".join(said if failing else [*said, "None of them fails."])
