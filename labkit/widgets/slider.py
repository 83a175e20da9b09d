"""The size slider, with its strip of outcomes."""

from collections.abc import Callable, Mapping

from labkit.ops.ladder import THRESHOLDS, Axis, Ladder, Texts
from labkit.ops.op import Op
from labkit.views.strip import strip
from labkit.widgets.live import Panel, button, focus, ui, watch
from wrapcheck import LabkitError


class SizeSlider:
    """It follows the settings through `follow`. When the learner moves it, it gives `choose` new settings."""

    def __init__(self, op: Op, choose: Callable[[Mapping[str, str]], None]) -> None:
        self._op, self._choose, self._held = op, choose, False
        self._ladders: dict[tuple[str, Axis], Ladder] = {}
        self.ladder: Ladder | None = None
        self.size = 0
        self.sizes: list[int] = []  # one for each stop
        self.handle = ui.IntSlider(readout=False, layout={"width": "auto"})
        self.handle.add_class("labkit-slider")
        self.strip, self.colour = Panel(), button("Run every size on the strip", self._colour)
        self.widget = ui.VBox([self.handle, self.strip.widget], layout={"max_width": "62em"})
        watch(self.handle, self._moved)

    def follow(self, version: str, texts: Texts) -> None:
        """While the learner drags, the same dimension varies, even where it is no longer the longest."""
        if self.ladder and self.ladder.version == version and texts == self.ladder.axis.at(self.size):
            return
        try:
            axis = Axis.of(self._op, texts)
        except LabkitError:
            axis = None
        if axis is None:
            self.hide()
            return
        self.ladder = self._ladders.setdefault((version, axis), Ladder(self._op, version, axis))
        self.size = max(self._op.parse(texts)["shape"])
        self._place()

    def hide(self) -> None:
        self.ladder = None
        self.widget.layout.display = self.colour.layout.display = "none"

    def survey(self) -> None:
        """Colours the whole strip. It stops if the learner has meanwhile chosen other settings."""
        ladder = self.ladder
        for _ in ladder.survey() if ladder and not ladder.surveyed else ():
            if ladder is not self.ladder:
                return
            self.draw()
        self._place()

    def draw(self) -> None:
        if self.ladder:
            self.strip.show(strip(self.ladder, self.sizes, THRESHOLDS, self.size))

    def _colour(self) -> None:
        focus(self.handle)  # the button will go
        self.survey()

    def _place(self) -> None:
        """A size that was typed gets a stop of its own, which stays while the learner drags."""
        if self.ladder is None:
            return
        self.sizes, self._held = sorted({*self.ladder.sizes, self.size}), True
        try:
            self.handle.max = len(self.sizes) - 1
            self.handle.value = self.sizes.index(self.size)
        finally:
            self._held = False
        self.handle.layout.margin = f"0 {0.5 / len(self.sizes):.2%}"
        self.widget.layout.display = None
        self.colour.layout.display = "none" if self.ladder.surveyed else None
        self.draw()

    def _moved(self) -> None:
        if self.ladder and not self._held:
            self.size = self.sizes[self.handle.value]
            self._choose(self.ladder.axis.at(self.size))
