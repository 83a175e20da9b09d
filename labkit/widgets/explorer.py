"""Runs an op at whatever size the learner types."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from labkit import ops, views
from labkit.ops.ladder import THRESHOLDS
from labkit.ops.op import Op, Setting, Settings
from labkit.views import frames
from labkit.views.markup import aside, fold, problem
from labkit.views.strip import strip
from labkit.widgets.commas import CommaQuestion
from labkit.widgets.live import FIELD, Live, Panel, button, focus, folded, menu, row, ui, watch
from labkit.widgets.shape_map import ShapeMap, drawn
from labkit.widgets.slider import SizeSlider
from wrapcheck import LabkitError, Report, Unavailable, words

BACKENDS = {"simulator": "sim", "this machine's GPU": "gpu", "recorded on a GPU": "recorded"}


class Explorer(Live):
    """What `explore` returns. `report` is the latest run's, or None if it could not run."""

    def __init__(self, op: Op, version: str, backend: str, settings: dict[str, Any]) -> None:
        self._op, self._held = op, False
        self._preset: dict[str, str] = {}  # what the last preset put in the boxes
        self.report: Report | None = None
        given = {name.rstrip("_"): _as_text(value) for name, value in settings.items()}
        self.fields = {item.name: _field(item, given.pop(item.name, item.default)) for item in op.settings}
        if given:
            raise LabkitError(f"{op.name} has no setting {', '.join(given)}; it has {', '.join(self.fields)}")
        self.version = menu("version", {name: name for name in op.versions}, version)
        self.backend = menu("run on", BACKENDS, backend)
        self.guards = ui.Checkbox(True, description="guard pages round each tensor", indent=False)
        self.presets = [button(preset.label, partial(self._apply, preset.settings)) for preset in op.presets]
        self.slider, self.commas, self.panel = (
            SizeSlider(op, self._fill),
            CommaQuestion(self._reread),
            Panel(),
        )
        self.map = ShapeMap(op)
        for control in (*self.fields.values(), self.backend, self.guards):
            watch(control, self._reshape if control is self.fields.get("shape") else self._refresh)
        watch(self.version, self._change_version)
        self._refresh()
        main = [self.fields["shape"]] if "shape" in self.fields else [*self.fields.values()]
        others = [field for field in self.fields.values() if field not in main]
        children = [
            row([*main, *([self.version] if op.versions[1:] else []), self.slider.colour]),
            self.slider.widget,
            row([ui.Label("Try:"), *self.presets] if self.presets else []),
            folded("More settings", row([*others, self.backend, self.guards])),
            self.commas.widget,
            self.panel.widget,
            self.map.widget,
        ]
        super().__init__(f"explorer: {op.name}", children, self.panel.body)

    def _ipython_display_(self) -> None:
        """The verdict is shown first, because the strip takes some seconds to fill in."""
        super()._ipython_display_()
        self.slider.survey()

    def _for_page(self) -> str:
        self.slider.survey()
        ladder, sizes, controls = self.slider.ladder, self.slider.sizes, ""
        bodies, first = [self.panel.body], 0
        if ladder:
            bodies, first = [self._frame(ladder.axis.at(size)) for size in sizes], self.slider.handle.value
            controls = frames.slider("size", len(sizes), first) + strip(ladder, sizes, THRESHOLDS, None)
        for preset in self._op.presets:
            controls += frames.jump(preset.label, len(bodies))
            bodies.append(self._frame(preset.settings))
        shapes = drawn(self._op, self.version.value, self._settings()) if self._op.plane else ""
        return frames.frames(controls, bodies, first) + shapes

    def _frame(self, settings: Settings) -> str:
        try:
            return self._shown(self._op.run(self.version.value, **settings), settings)
        except LabkitError as error:
            return problem("This cannot run", str(error))

    def _change_version(self) -> None:
        self._refresh()
        self.slider.survey()

    def _apply(self, preset: Settings) -> None:
        """A preset is a whole set of settings, so those that it leaves out go back to their defaults."""
        self._preset = dict(preset)
        self._fill({item.name: preset.get(item.name, item.default) for item in self._op.settings})

    def _reshape(self) -> None:
        """What a preset chose to go with its shape follows a new one, or gives way if it does not fit."""
        if self._held:
            return
        now, old = self._settings(), self._preset.get("shape")
        boxes = (item for item in self._op.settings if not item.choices and item.name != "shape")
        left = [item for item in boxes if self.fields[item.name].value == self._preset.get(item.name)]
        changes = {item.name: self.fields["shape"].value for item in left if now[item.name] == old}
        self._preset |= {**changes, "shape": self.fields["shape"].value}
        defaults = {item.name: item.default for item in left}
        self._fill(defaults if not self._fits(now | changes) and self._fits(now | defaults) else changes)

    def _reread(self, texts: Mapping[str, str]) -> None:
        """A setting that has followed the shape goes on doing so."""
        for name, text in texts.items():
            if self._preset.get(name) == self.fields[name].value:
                self._preset[name] = text
        self._fill(texts)
        focus(self.fields[next(iter(texts))])  # the button has gone

    def _fits(self, settings: Settings) -> bool:
        try:
            self._op.gpu_bytes(**settings)
        except LabkitError:
            return False
        return True

    def _fill(self, values: Mapping[str, str]) -> None:
        """Changes several settings, and runs once."""
        self._held = True
        try:
            for name, value in values.items():
                self.fields[name].value = value
        finally:
            self._held = False
        self._refresh()

    def _settings(self) -> dict[str, Any]:
        return {name: field.value for name, field in self.fields.items() if field.value.strip()}

    def _refresh(self) -> None:
        if self._held:
            return
        self.report, settings = None, self._settings()
        self.map.follow(self.version.value, settings)
        self.guards.layout.display = None if self.backend.value == "gpu" else "none"
        if self.commas.asks(
            {name: text for name, text in settings.items() if not self._op.is_own(name, text)}
        ):
            self.slider.hide()
            self.panel.show("")
            return
        if self.backend.value == "sim":
            self.slider.follow(self.version.value, settings)
        else:
            self.slider.hide()
        if self.slider.ladder and self.slider.ladder.runs.get(self.slider.size):
            self.panel.show(self._run())  # at once, so that dragging does not flicker
        else:
            self.panel.compute(self._run)
        self.slider.draw()

    def _run(self) -> str:
        version, backend, settings = self.version.value, self.backend.value, self._settings()
        if self.slider.ladder:
            self.report = self.slider.ladder.run(self.slider.size)
        else:
            guards = self.guards.value or backend != "gpu"
            self.report = self._op.run(
                version, backend, guards=guards, progress=self.panel.progress, **settings
            )
        return self._shown(self.report, settings)

    def _shown(self, report: Report, settings: Settings) -> str:
        body = views.summary(report).html + _picture(report)
        if need := self._op.gpu_bytes(**settings):
            body += aside(
                f"As plain allocations, these tensors would take <b>{words.memory(need)}</b> of a GPU."
            )
        body += fold("The full report", views.html(report))
        if report.evidence.backend != "sim" or report.evidence.host_only:
            return body
        try:
            recorded = self._op.run(self.version.value, "recorded", **settings)
        except Unavailable:
            return body + aside("No run on a real GPU is recorded for these settings.")
        beside = views.table({"Simulator": report, "Real GPU": recorded}).html
        return body + beside + fold("The recorded run in full", views.html(recorded) + _picture(recorded))


def explore(op: Op | str, version: str = "buggy", backend: str = "sim", **settings: Any) -> Explorer:
    """A size slider and other controls for an op, over the verdict and the picture of that run.

    The arguments are where it starts, and what a reader with no kernel sees. Make it the last line of a
    cell. A box takes `2**31`, `2^31+1`, `2.2e9` or `2_147_483_648`, and runs on Enter.
    """
    return Explorer(ops.get(op) if isinstance(op, str) else op, version, backend, settings)


def _picture(report: Report) -> str:
    return views.picture(report).html if report.tensors else ""


def _as_text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _field(setting: Setting, value: str) -> Any:
    if setting.choices:
        field = menu(setting.name, {choice: choice for choice in setting.choices}, value)
    else:  # not an integer box, which would read 2**31 as 2
        field = ui.Text(value, description=setting.name, continuous_update=False, **FIELD)
        field.placeholder = setting.default
        field.layout.width = "22em" if setting.name in ("shape", "grid") else "15em"
    setattr(field, "tooltip" if field.has_trait("tooltip") else "description_tooltip", setting.help)
    return field
