"""Steps through the thread that failed."""

from labkit.views import curtain, frames, trace
from labkit.views.markup import View, aside
from labkit.widgets.live import Live, Panel, button, focus, row, ui, watch
from wrapcheck import Report


class Stepper(Live):
    def __init__(self, report: Report) -> None:
        self._report = report
        self._marked = [position for position, step in enumerate(report.trace, 1) if step.marked]
        self.slider = ui.IntSlider(1, min=1, max=len(report.trace), description="step", readout=False)
        self.back = button("◀ Back", lambda: self._go(self.slider.value - 1))
        self.next = button("Next ▶", lambda: self._go(self.slider.value + 1), button_style="primary")
        what = "wraps" if trace.is_question(report) else "goes wrong"
        self.jump = button(f"Jump to where it {what}", self._jump, disabled=not self._marked)
        # The explanation under it stays folded until the learner has come this far.
        self._telling = self._marked[0] if self._marked else len(report.trace)
        self.panel = Panel()
        watch(self.slider, self._moved)
        self._draw()
        static = trace.frame(report, self._marked[0] - 1 if self._marked else 0) + trace.transcript(report)
        controls = row([self.back, self.next, self.jump, self.slider])
        super().__init__(f"stepper: {report.title}", [controls, self.panel.widget], static)
        self.widget.add_class(curtain.WAITING)

    def _for_page(self) -> str:
        steps = [trace.frame(self._report, position) for position in range(len(self._report.trace))]
        controls = frames.step(self.back.description, -1) + frames.step(self.next.description, 1)
        controls += frames.jump(self.jump.description, self._telling - 1)
        return frames.frames(controls, steps, 0, until=self._telling - 1)

    def _go(self, position: int) -> None:
        self.slider.value = position  # the slider clamps it
        if self.back.disabled or self.next.disabled:
            focus(self.next if self.back.disabled else self.back)

    def _jump(self) -> None:
        self._go(next((at for at in self._marked if at > self.slider.value), self._marked[0]))

    def _moved(self) -> None:
        self._draw()
        if self.slider.value >= self._telling:
            self.widget.remove_class(curtain.WAITING)

    def _draw(self) -> None:
        self.back.disabled = self.slider.value == 1
        self.next.disabled = self.slider.value == self.slider.max
        self.panel.show(trace.frame(self._report, self.slider.value - 1))


def step(report: Report) -> Stepper | View:
    """A stepper through the thread that fails or wraps in `report`: host lines first, then the kernel's.

    Make it the last line of a cell. With no kernel it shows the step that goes wrong, and a table of all.
    """
    if report.trace:
        return Stepper(report)
    why = "this report has no trace of one" if report.findings else "no thread failed in this run"
    nothing = f"There is no failing thread to step through: {why}."
    return View(aside(nothing), nothing)
