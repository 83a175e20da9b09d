"""A widget together with its static equivalent, and the few controls that every widget uses."""

import os
import zlib
from collections.abc import Callable
from html import escape
from typing import Any

from labkit.views.markup import aside, page, problem
from wrapcheck import LabkitError, Unavailable

try:
    import ipywidgets as ui
    from IPython.core.getipython import get_ipython
    from IPython.display import display
except ImportError as error:
    raise Unavailable("labkit's widgets need a notebook and ipywidgets: pip install ipywidgets") from error

FIELD = {
    "style": {"description_width": "initial"},
    "layout": {"width": "auto", "margin": "2px 14px 2px 2px"},
}
_ADVICE = "Run this cell to use its controls. After a restart, first choose Run, Run All Above Selected Cell."
# ipywidgets gives a radio button's label one line of fixed height.
_STYLE = (
    ".labkit .widget-radio-box label{height:auto;line-height:1.5;margin:3px 0;white-space:normal;"
    "font-size:var(--jp-content-font-size1,14px)}"
    ".labkit .widget-radio-box input{float:none;height:auto;margin:0 8px 0 1px;order:-1}"
    ".labkit .widget-radio-box label{display:flex;align-items:center}"
    ".labkit .widget-html-content{min-width:0}"
    ".labkit .labkit-in-a-row .widget-radio-box{flex-flow:row wrap;column-gap:1.5em;margin:0}"
    ".labkit .labkit-slider .slider-container{margin:0}"
    f'.labkit.jupyter-widgets-disconnected::after{{content:"The kernel has gone. {_ADVICE}";order:-1}}'
)
# Hides JupyterLab's "model not found", which stands where the widget of a kernel that has gone was.
_NO_ERROR = (
    "<style>.jp-OutputArea-child:has(+ * .labkit-still):has(.jupyter-widgets):not(:has(.labkit))"
    "{display:none}</style>"
)
# JupyterLab would take the arrow keys from a slider or a radio button, to move among the cells.
# It has no setting for the language of one cell. `labkit lab` exposes the application, so this can set it.
_SCRIPT = """<script>
window.labkitKeys ??= addEventListener("keydown", ({target, key}) => {
  if (target.matches?.(".labkit [type=radio], .labkit [role=slider]"))
    target.toggleAttribute("data-lm-suppress-shortcuts", key.startsWith("Arrow"));
}, true) ?? true;
for (const {model} of window.jupyterapp?.shell.currentWidget?.content?.widgets ?? [])
  if (/^%%(exercise (?!triton)|check_kernel )/.test(model?.sharedModel?.getSource()))
    model.mimeType = "text/x-c++src";
</script>"""


class Live:
    """Displays as two outputs: the widget, and static HTML that the widget hides while it is alive.

    One bundle of both would not do: in a trusted notebook whose kernel has gone, JupyterLab still picks
    the widget, and shows only "model not found".
    """

    def __init__(self, name: str, children: list[Any], static: str, css: str = "") -> None:
        self._name, self._static = name, static
        self._tag = f"labkit-{zlib.crc32(static.encode()):08x}"
        css += f"{_STYLE}.{self._tag}{{display:none}}"
        style = ui.HTML(f"<style>{css}</style>", layout={"display": "none"})
        self.widget = ui.VBox([style, *children], layout={"width": "100%"})
        self.widget.add_class("labkit")

    def __repr__(self) -> str:
        return f"<{self._name}>"

    def _for_page(self) -> str:
        """What a static page shows in its place."""
        return self._static

    def _ipython_display_(self) -> None:
        if is_for_page():
            display({"text/html": page(self._for_page()), "text/plain": repr(self)}, raw=True)
            return
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        live = {"application/vnd.jupyter.widget-view+json": view, "text/html": "", "text/plain": repr(self)}
        display(live, raw=True)
        still = page(aside(f"<i>{_ADVICE}</i>") + self._static)
        html = f'<div class="{self._tag} labkit-still">{_NO_ERROR}{_SCRIPT}{still}</div>'
        display({"text/html": html}, raw=True)


class Panel:
    """Where a result is shown. It never shows the result of anything but the latest request."""

    def __init__(self, body: str = "") -> None:
        self.widget = ui.HTML(layout={"margin": "0"})
        self._latest = object()
        self.show(body)

    def show(self, body: str) -> None:
        self._latest = object()
        self.body = body
        self.widget.value = page(body)

    def progress(self, news: str) -> None:
        self.widget.value = page(f'{aside(escape(news))}<div style="opacity:0.25">{self.body}</div>')

    def compute(self, make: Callable[[], str]) -> None:
        """Shows what `make` returns, or why it failed. The old result fades meanwhile."""
        self.progress("Running…")
        request = self._latest = object()
        body = problem("The run stopped", "It was interrupted, or it met a fault in labkit: see the log.")
        try:
            body = make()
        except LabkitError as error:
            body = problem("This cannot run", str(error))
        finally:
            if request is self._latest:  # JupyterLab may run callbacks on several threads
                self.show(body)


def is_for_page() -> bool:
    """Whether the notebook is being run to make a static page, whose reader will have no kernel."""
    return "LABKIT_STATIC_PAGE" in os.environ


def in_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def button(label: str, action: Callable[[], None], **options: Any) -> Any:
    control = ui.Button(description=label, layout={"width": "auto"}, **options)
    control.on_click(lambda _: action())
    return control


def folded(title: str, content: Any) -> Any:
    accordion = ui.Accordion([content])
    accordion.set_title(0, title)
    accordion.selected_index = None
    return accordion


def focus(control: Any) -> None:
    """A control that is disabled or hidden drops the focus, and then no key works. So hand it on."""
    if hasattr(control, "focus"):  # from ipywidgets 8
        control.focus()


def menu(name: str, options: dict[str, str], value: str) -> Any:
    chosen = next((option for option in options.values() if option.lower() == value.lower()), None)
    if chosen is None:
        raise LabkitError(f"{name} must be one of {', '.join(options.values())}, not {value!r}")
    return ui.Dropdown(options=list(options.items()), value=chosen, description=name, **FIELD)


def radio(labels: list[str]) -> Any:
    """Radio buttons with none chosen. Use their `index`."""
    control = ui.RadioButtons(options=labels, layout={"width": "auto"})
    control.index = None
    return control


def row(children: list[Any]) -> Any:
    return ui.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def watch(control: Any, action: Callable[[], None]) -> None:
    control.observe(lambda _: action(), "value")
