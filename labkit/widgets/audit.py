"""The audit: the learner decides what each snippet needs, and gives a shape that breaks it."""

from html import escape

from labkit import views
from labkit.ops import commas
from labkit.ops.sweep.audit import AUDIT, DECISIONS, SNIPPETS, Shape, judge
from labkit.views.markup import AMBER, BLUE, GREEN, RED, View, aside, card, fold, para, prose
from labkit.views.report import caution
from labkit.widgets.commas import CommaQuestion
from labkit.widgets.exercises import Attempt
from labkit.widgets.live import Live, Panel, button, radio, row, ui, watch
from wrapcheck import LabkitError

_TASK = (
    "Decide what the snippet needs. Then give a shape (rows, columns) that breaks it as it stands. "
    "If you would leave it, give the shape that worries you most."
)


class Auditor(Live):
    """What `audit` returns. `solved` holds the snippets that have been answered rightly."""

    def __init__(self) -> None:
        self.solved: set[str] = set()
        self.snippet = ui.ToggleButtons(options=list(SNIPPETS), style={"button_width": "3em"})
        self.decision = radio(list(DECISIONS))
        self.decision.add_class("labkit-in-a-row")
        self.commas = CommaQuestion(lambda texts: setattr(self.shape, "value", texts["shape"]))
        self.shape = ui.Text(description="shape", placeholder="rows, columns", continuous_update=False)
        self.run = button("Run", self._run, button_style="primary")
        self.listing, self.panel, self.score = Panel(), Panel(), ui.Label()
        watch(self.snippet, self._open)
        watch(self.decision, self._preview)
        watch(self.shape, self._entered)
        self._open()
        head = card(BLUE, "<b>Audit</b>", para(_TASK))
        static = head + "".join(fold(f"Snippet {name}", _listing(name)) for name in SNIPPETS)
        question = [Panel(aside(_TASK)).widget, row([self.snippet, self.score]), self.listing.widget]
        answer = [row([self.decision, self.shape, self.run]), self.commas.widget, self.panel.widget]
        super().__init__("audit", [*question, *answer], static)

    def check(self, snippet: str, decision: str, shape: Shape | str) -> Attempt:
        """Grades one answer, such as `check("a", "guard", "4, 2^30")`. The result has `.passed`."""
        cautions = commas.cautions("shape", shape)
        try:
            result = judge(snippet, decision, shape)
        except LabkitError as error:
            raise LabkitError("\n".join([str(error), *cautions])) from None
        name = AUDIT.parse({"snippet": snippet})["snippet"]
        if result.undecided:
            head = f"Snippet {name}: we cannot tell"
            body = para("One run is inconclusive, which is no mistake of yours. Try a smaller shape.")
            body += fold("That run", views.html(result.evidence or result.tried))
            return Attempt(card(AMBER, f"<b>? {escape(head)}</b>", body), head, False, result.tried)
        if result.tried.verdict == "bug":
            about_shape = "✓ It breaks the snippet."
        elif result.tried.verdict == "inconclusive":
            about_shape = "? This run is inconclusive. Try a smaller shape."
        elif result.shape_is_right:
            about_shape = "✓ The snippet is clean there."
        else:
            about_shape = "✗ It does not break the snippet, but another shape does."
        body = para(f"<b>Your decision:</b> {f'✗ {result.complaint}' if result.complaint else '✓ Right.'}")
        body += para(f"<b>Your shape:</b> {about_shape}")
        if result.passed:
            self.solved.add(name)
            self._count()
            body += para(prose(SNIPPETS[name][1]))
        body += fold("The snippet as it stands, at your shape", views.html(result.tried))
        if result.evidence:
            body += fold("The run that fails", views.html(result.evidence))
        runs = {" by ".join(f"{size:,}" for size in sizes): run for sizes, run in result.edit.items()}
        body += fold("Your decision, at each shape that was run", views.table(runs).html)
        head = f"Snippet {name}: {'passed' if result.passed else 'not yet'}"
        colour, sign = (GREEN, "✓") if result.passed else (RED, "✗")
        parts = [*map(caution, cautions), View(card(colour, f"<b>{sign} {escape(head)}</b>", body), head)]
        html, text = "".join(part.html for part in parts), "\n".join(part.text for part in parts)
        return Attempt(html, text, result.passed, result.tried)

    def _count(self) -> None:
        left = ", ".join(name for name in SNIPPETS if name not in self.solved)
        self.score.value = f"Still to do: {left}" if left else "All done."

    def _open(self) -> None:
        self.decision.index, self.shape.value = None, ""
        self.listing.show(_listing(self.snippet.value))
        self._count()
        self._preview()

    def _preview(self) -> None:
        self.panel.show(self._edit())

    def _edit(self) -> str:
        if self.decision.value in (None, "leave"):
            return ""
        before = AUDIT.source(snippet=self.snippet.value)
        after = AUDIT.source(snippet=self.snippet.value, decision=self.decision.value)
        return aside("Your decision makes this edit:") + views.diff(before, after).html

    def _entered(self) -> None:
        if self.decision.value and self.shape.value.strip():
            self._run()
        else:
            self.commas.asks({"shape": self.shape.value})

    def _run(self) -> None:
        if self.commas.asks({"shape": self.shape.value}):
            self.panel.show("")
        else:
            self.panel.compute(self._answer)

    def _answer(self) -> str:
        if self.decision.value is None or not self.shape.value.strip():
            raise LabkitError("choose a decision, and type a shape such as `1000, 2^20`")
        return self.check(self.snippet.value, self.decision.value, self.shape.value).html + self._edit()


def audit() -> Auditor:
    """Eight snippets to review, some of them harmless. Make it the last line of a cell.

    Each needs "widen", "cast first", "guard" or "leave". The decision is made as an edit, which is run at
    each threshold, and the learner's shape is run too. In code, `.check(snippet, decision, shape)` grades.
    """
    return Auditor()


def _listing(snippet: str) -> str:
    return views.show_source(AUDIT, snippet=snippet).html
