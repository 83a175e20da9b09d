"""Runs an op at whatever size the learner types, and browses a family of ops."""

from collections.abc import Iterable, Mapping
from functools import partial
from html import escape
from typing import Any

from labkit import ops, views
from labkit.ops import commas
from labkit.ops.op import Op, Setting, Settings
from labkit.views.markup import aside, fold, grid, para, prose
from labkit.widgets.live import Live, Panel, button, focus, row, ui, watch
from wrapcheck import LabkitError, Report, Unavailable, words

BACKENDS = {"simulator": "sim", "this machine's GPU": "gpu", "recorded on a GPU": "recorded"}
_FIELD = {
    "style": {"description_width": "initial"},
    "layout": {"width": "auto", "margin": "2px 14px 2px 2px"},
}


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
        self.version = _menu("version", {name: name for name in op.versions}, version)
        self.backend = _menu("run on", BACKENDS, backend)
        self.guards = ui.Checkbox(True, description="guard pages round each tensor", indent=False)
        self.presets = [button(preset.label, partial(self._apply, preset.settings)) for preset in op.presets]
        self.reread = button("", self._reread, button_style="warning")
        self.panel = Panel()
        for control in (*self.fields.values(), self.version, self.backend, self.guards):
            watch(control, self._reshape if control is self.fields.get("shape") else self._refresh)
        self._refresh()
        children = [
            row([*self.fields.values()]),
            row([self.version, self.backend, self.guards]),
            row([ui.Label("Try:"), *self.presets] if self.presets else []),
            row([self.reread]),
            self.panel.widget,
        ]
        super().__init__(f"explorer: {op.name}", children, self.panel.body)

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

    def _reread(self) -> None:
        """A setting that has followed the shape goes on doing so."""
        others = self._other_readings()
        for name, text in others.items():
            if self._preset.get(name) == self.fields[name].value:
                self._preset[name] = text
        self._fill(others)
        focus(self.version)  # the button has gone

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

    def _other_readings(self) -> dict[str, str]:
        typed = {name: text for name, text in self._settings().items() if not self._op.is_own(name, text)}
        return {name: other for name, text in typed.items() if (other := commas.other_reading(text))}

    def _refresh(self) -> None:
        if not self._held:
            others = "; ".join(f"{name} = {text}" for name, text in self._other_readings().items())
            self.reread.description = f"Read the commas as thousands: {others}"
            self.reread.layout.display = None if others else "none"
            self.guards.layout.display = None if self.backend.value == "gpu" else "none"
            self.panel.compute(self._run)

    def _run(self) -> str:
        self.report = None
        version, backend = self.version.value, self.backend.value
        settings = self._settings()
        need = self._op.gpu_bytes(**settings)
        guards = self.guards.value or backend != "gpu"
        self.report = self._op.run(version, backend, guards=guards, progress=self.panel.progress, **settings)
        body = aside(f"As plain allocations, these tensors would take <b>{words.memory(need)}</b> of a GPU.")
        body = body * bool(need) + _result(self.report)
        if backend != "sim":
            return body
        try:
            recorded = self._op.run(version, "recorded", **settings)
        except Unavailable:
            if self.report.evidence.host_only:
                return body + aside(
                    "No kernel starts at these settings, so there is no recording from a GPU."
                )
            return body + aside("No run on a real GPU is recorded for these settings.")
        beside = views.table({"Simulator": self.report, "Real GPU": recorded}).html
        return body + beside + fold("The recorded run in full", _result(recorded))


class Browser(Live):
    """What `browse` returns. `explorer` is that of the op now chosen."""

    def __init__(self, family: list[Op]) -> None:
        self._ops = {op.name: op for op in sorted(family, key=lambda op: op.name)}
        self._mechanisms = {op.name: op.mechanism for op in family}
        kinds = {"all": ""} | {kind: kind for kind in self._mechanisms.values() if kind}
        self.mechanism = _menu("mechanism", kinds, "")
        self.name = _menu("name", {name: name for name in self._ops}, next(iter(self._ops)))
        self.about, self._slot = Panel(), ui.VBox()
        self._explorers: dict[str, Explorer] = {}
        watch(self.mechanism, self._filter)
        watch(self.name, self._open)
        self._open()
        rows = [[escape(op.name), prose(self._mechanisms[op.name]), prose(op.summary)] for op in family]
        children = [row([self.mechanism, self.name]), self.about.widget, self._slot]
        super().__init__(f"browser: {len(family)} ops", children, grid(["Op", "Mechanism", "Summary"], rows))

    def _filter(self) -> None:
        self.name.options = [
            name for name in self._ops if self.mechanism.value in ("", self._mechanisms[name])
        ]
        self.name.index = self.name.index or 0

    def _open(self) -> None:
        if self.name.value is None:
            return
        op = self._ops[self.name.value]
        self._slot.children = []
        about = para(f"<b>{escape(op.name)}</b>: {prose(op.summary)}")
        if self._mechanisms[op.name]:
            about += aside(f"Mechanism: {prose(self._mechanisms[op.name])}")
        about += views.diff(op, *op.versions[:2]).html
        if {"upstream", "fixed"} <= set(op.versions):
            about += fold("From upstream's fix to a complete one", views.diff(op, "upstream", "fixed").html)
        self.about.show(about)
        if op.name not in self._explorers:
            self._explorers[op.name] = Explorer(op, op.versions[0], "sim", {})
        self.explorer = self._explorers[op.name]
        self._slot.children = [self.explorer.widget]


def explore(op: Op | str, version: str = "buggy", backend: str = "sim", **settings: Any) -> Explorer:
    """Controls for an op's settings, version and backend, over the report and the picture of that run.

    The arguments are where it starts, and what a reader with no kernel sees. Make it the last line of a
    cell. A box takes `2**31`, `2^31+1`, `2.2e9` or `2_147_483_648`, and runs on Enter.
    """
    return Explorer(ops.get(op) if isinstance(op, str) else op, version, backend, settings)


def browse(family: Iterable[Op | str] | str = "sweep/") -> Browser:
    """Picks an op by mechanism or by name, and shows its summary, its diff and its explorer.

    `family` is a list of ops or names, or the prefix of their names. With no kernel it shows a table.
    """
    if isinstance(family, str):
        family = [name for name in ops.names() if name.startswith(family)]
    chosen = [ops.get(op) if isinstance(op, str) else op for op in family]
    if not chosen:
        raise LabkitError(f"there are no ops to browse; the names are {', '.join(ops.names())}")
    return Browser(chosen)


def _result(report: Report) -> str:
    return views.html(report) + (views.picture(report).html if report.tensors else "")


def _as_text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _field(setting: Setting, value: str) -> Any:
    if setting.choices:
        field = _menu(setting.name, {choice: choice for choice in setting.choices}, value)
    else:  # not an integer box, which would read 2**31 as 2
        field = ui.Text(value, description=setting.name, continuous_update=False, **_FIELD)
        field.placeholder = setting.default
        field.layout.width = "22em" if setting.name in ("shape", "grid") else "15em"
    setattr(field, "tooltip" if field.has_trait("tooltip") else "description_tooltip", setting.help)
    return field


def _menu(name: str, options: dict[str, str], value: str) -> Any:
    chosen = next((option for option in options.values() if option.lower() == value.lower()), None)
    if chosen is None:
        raise LabkitError(f"{name} must be one of {', '.join(options.values())}, not {value!r}")
    return ui.Dropdown(options=list(options.items()), value=chosen, description=name, **_FIELD)
