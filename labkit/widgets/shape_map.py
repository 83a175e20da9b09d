"""An explorer's map of the shapes that pass and fail. It takes some seconds, so it is drawn on request."""

from labkit.ops.op import Op, Settings
from labkit.views.markup import aside
from labkit.views.size_map import size_map
from labkit.widgets.live import Panel, button, ui
from wrapcheck import Bound, LabkitError, SizeMap, Verdict, edge

_HIGHEST = 2**33
_CAPTION = "Each mark is one simulated shape. They follow the edge between passing and failing."


def drawn(op: Op, version: str, texts: Settings) -> str:
    """For an op that has a plane. All other settings are held."""
    plane, settings = op.plane, op.parse(texts)
    assert plane

    def verdict_at(x: int, y: int) -> Verdict | None:
        try:
            return op.run(version, **{**settings, **plane.at(settings, x, y)}).verdict
        except LabkitError:
            return None

    name, product = plane.guide(settings)
    found = SizeMap(plane.names, tuple(edge(verdict_at, 1, _HIGHEST)), 1, _HIGHEST)
    return size_map(found, (name, Bound(plane.names, product))).html + aside(f"{plane.meaning} {_CAPTION}")


class ShapeMap:
    def __init__(self, op: Op) -> None:
        self._op, self._version, self._texts, self._shown_for = op, "", dict[str, str](), object()
        self.panel = Panel()
        self.button = button("Draw the map of safe and failing shapes", self.draw)
        self.widget = ui.VBox([self.button, self.panel.widget] if op.plane else [])

    def follow(self, version: str, texts: Settings) -> None:
        """The map stays while only its own two sizes change."""
        self._version, self._texts = version, dict(texts)
        if self._held() != self._shown_for:
            self.panel.show("")

    def draw(self) -> None:
        self._shown_for = self._held()
        self.panel.compute(lambda: drawn(self._op, self._version, self._texts))

    def _held(self) -> object:
        try:
            settings = self._op.parse(self._texts)
        except LabkitError:
            return None
        return self._version, settings | dict(self._op.plane.at(settings, 1, 1) if self._op.plane else {})
