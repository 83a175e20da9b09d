"""A question that the learner answers before a run does."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from labkit import choices
from labkit.views import curtain
from labkit.views.markup import AMBER, BLUE, GREEN, View, aside, card, fold, para, prose
from labkit.widgets.live import Live, Panel, button, in_notebook, radio, row, watch
from wrapcheck import Build, LabkitError, Report, words

_KEYS = "Keys: Shift+Tab comes back to the question, the arrows or Space choose, and Enter presses a button."
_SKIPPED = "skipped"
_asked: dict[str, "Prediction"] = {}  # in this kernel, by question and options


class Prediction:
    """What `predict` returns. `choice` is the key that the learner committed to, or None."""

    def __init__(self, question: str, options: Mapping[Any, str | tuple[str, str]]) -> None:
        pairs = {key: (text, "") if isinstance(text, str) else text for key, text in options.items()}
        self._labels = {key: label for key, (label, _) in pairs.items()}
        self._reasons = {key: reason for key, (_, reason) in pairs.items()}
        if len(pairs) < 2 or len(set(self._labels.values())) < len(pairs):
            raise LabkitError("a prediction needs two or more options, each with its own text")
        self.choice: Any = None
        self._right: list[Any] = []  # the right key, once a run has given it
        self._radio = radio([label.replace("`", "") for label in self._labels.values()])
        self._commit = button("Commit to this answer", self._lock, button_style="primary", disabled=True)
        watch(self._radio, lambda: setattr(self._commit, "disabled", self._radio.index is None))
        self._skip = button("Skip this question", self._pass_over)
        self._status = Panel(aside(_KEYS) + curtain.CLOSED)
        self._tag = f"labkit-answer-{zlib.crc32(repr((question, pairs)).encode()):08x}"
        head = f"<b>Predict.</b> {prose(question)}"
        items = "".join(f"<li>{prose(label)}</li>" for label in self._labels.values())
        buttons = row([self._commit, self._skip])
        children = [Panel(card(BLUE, head)).widget, self._radio, buttons, self._status.widget]
        css = f"{curtain.STYLE}body:has(.{self._tag}-known) .{self._tag}{{display:none}}"
        self._live = Live("prediction", children, card(BLUE, head, f"<ul>{items}</ul>"), css)
        self._restore()

    def reveal(self, result: Any, build: Build = "optimized") -> View:
        """Says which option `result` makes right, and whether the learner chose it.

        For a Report that is the option keyed by its outcome in `build`, or else by its verdict. Anything
        else is itself the key. If no option fits, this raises: the question has gone out of date.
        Until the learner has committed, the answer stays folded; they can still commit afterwards.
        """
        keys = [result.outcome.get(build), result.verdict] if isinstance(result, Report) else [result]
        right = [key for found in keys for key in self._labels if key == found][:1]
        if not right:
            raise LabkitError(f"the result is {keys[0]!r}, but the options are {list(self._labels)}")
        self._right = right
        if self._radio.disabled:
            self._status.show("")
            return View(self._feedback(), "<the answer to the prediction>")
        folded = fold("Show the answer", self._answer(), self._tag)
        return View(folded, "<the answer to the prediction>")

    def _restore(self) -> None:
        """What the learner did before the kernel was restarted."""
        earlier = choices.read(self._tag)
        if earlier == _SKIPPED:
            self._pass_over()
        elif earlier and earlier in [str(index) for index in range(len(self._labels))]:
            self._radio.index = int(earlier)
            self._lock()

    def _pass_over(self) -> None:
        """The button stays, because it must keep the focus for Shift+Enter to work."""
        if not self._radio.disabled:
            self._skip.description = "Skipped"
            self._status.show(aside("You can still answer it. Press Shift+Enter to go on."))
            choices.write(self._tag, _SKIPPED)

    def _lock(self) -> None:
        if self._radio.index is None or self._radio.disabled:
            return
        self.choice = list(self._labels)[self._radio.index]
        self._radio.disabled = True  # but not the button, which must keep the focus for Shift+Enter to work
        self._commit.description, self._commit.button_style = "Committed", ""
        self._skip.layout.display = "none"
        self._live.widget.add_class(f"{self._tag}-known")
        choices.write(self._tag, str(self._radio.index))
        self._status.show(self._feedback() if self._right else aside("Press Shift+Enter to go on."))

    def _answer(self) -> str:
        key = self._right[0]
        return para(f"<b>The answer:</b> {prose(self._labels[key])}") + self._reason(key)

    def _reason(self, key: Any) -> str:
        return para(prose(self._reasons[key])) if self._reasons[key] else ""

    def _feedback(self) -> str:
        chosen = prose(self._labels[self.choice])
        if self.choice == self._right[0]:
            return card(GREEN, f"<b>✓ As you predicted:</b> {chosen}", self._reason(self.choice))
        head = f"<b>✗ Not this time.</b> You predicted: {chosen}"
        return card(AMBER, head, self._reason(self.choice) + self._answer())

    def _ipython_display_(self) -> None:
        """Nothing: `predict` has shown the question already."""


def predict(question: str, options: Mapping[Any, str | tuple[str, str]] | Iterable[Any]) -> Prediction:
    """Shows a question at once, and returns it so that a later run can settle it.

        guess = predict("What happens at 2^31?", {"ok": "It works", "wrong": "Wrong values, no error"})
        guess.reveal(op.run(shape=2**31))  # as the last line of a later cell

    `options` maps each possible result (an outcome, a verdict or any value) to its text, or to
    `(text, explanation)`. A plain list of values will do too. For a quiz, settle it in the same cell
    with `predict(...).reveal(computed_value)`: the learner gets the explanation on committing.

    The cells below stay hidden until the learner commits or skips. The choice survives a restart.
    """
    if not isinstance(options, Mapping):
        options = {value: words.number(value) for value in options}
    key = repr((question, options))
    prediction = _asked.get(key) or Prediction(question, options)
    if in_notebook():
        _asked[key] = prediction
    prediction._live._ipython_display_()
    return prediction
