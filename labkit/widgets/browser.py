"""Chooses among a family of ops, and shows the explorer and the diff of the one chosen."""

from collections.abc import Iterable
from html import escape

from labkit import ops, views
from labkit.ops.op import Op
from labkit.views.markup import fold, grid, para, prose
from labkit.widgets.explorer import Explorer
from labkit.widgets.live import Live, Panel, menu, row, ui, watch
from wrapcheck import LabkitError


class Browser(Live):
    """What `browse` returns. `explorer` is that of the op now chosen."""

    def __init__(self, family: list[Op]) -> None:
        self._ops = {op.name: op for op in sorted(family, key=lambda op: op.name)}
        kinds = {"all": ""} | {op.mechanism: op.mechanism for op in family if op.mechanism}
        self.mechanism = menu("mechanism", kinds, "")
        self.name = menu("name", {name: name for name in self._ops}, next(iter(self._ops)))
        self.about, self._slot = Panel(), ui.VBox()
        self._explorers: dict[str, Explorer] = {}
        watch(self.mechanism, self._filter)
        watch(self.name, self._choose)
        self._open()
        rows = [[escape(op.name), prose(op.mechanism), prose(op.summary)] for op in family]
        children = [row([self.mechanism, self.name]), self._slot, self.about.widget]
        super().__init__(f"browser: {len(family)} ops", children, grid(["Op", "Mechanism", "Summary"], rows))

    def _ipython_display_(self) -> None:
        super()._ipython_display_()
        self.explorer.slider.survey()

    def _filter(self) -> None:
        self.name.options = [
            name for name, op in self._ops.items() if self.mechanism.value in ("", op.mechanism)
        ]
        self.name.index = self.name.index or 0

    def _choose(self) -> None:
        if self.name.value is not None:
            self._open()
            self.explorer.slider.survey()

    def _open(self) -> None:
        op = self._ops[self.name.value]
        self._slot.children = []
        changes = fold(f"{escape(op.name)}: what goes wrong", para(prose(op.summary)))
        changes += views.diff(op, *op.versions[:2]).html
        if {"upstream", "fixed"} <= set(op.versions):
            changes += fold("From upstream's fix to a complete one", views.diff(op, "upstream", "fixed").html)
        self.about.show(changes)
        if op.name not in self._explorers:
            self._explorers[op.name] = Explorer(op, op.versions[0], "sim", {})
        self.explorer = self._explorers[op.name]
        self._slot.children = [self.explorer.widget]


def browse(family: Iterable[Op | str] | str = "sweep/") -> Browser:
    """Picks an op by mechanism or by name, and shows its explorer and its diff.

    `family` is a list of ops or names, or the prefix of their names. With no kernel it shows a table.
    """
    if isinstance(family, str):
        family = [name for name in ops.names() if name.startswith(family)]
    chosen = [ops.get(op) if isinstance(op, str) else op for op in family]
    if not chosen:
        raise LabkitError(f"there are no ops to browse; the names are {', '.join(ops.names())}")
    return Browser(chosen)
