"""Asks what the commas in a shape mean, where they could mark thousands."""

import re
from collections.abc import Callable, Mapping

from labkit.ops import commas
from labkit.views.markup import AMBER, card, para, prose
from labkit.widgets.live import Panel, button, row, ui


class CommaQuestion:
    """Either button gives `answer` the texts, rewritten so that they can be read in only one way."""

    def __init__(self, answer: Callable[[Mapping[str, str]], None]) -> None:
        self._as_thousands: dict[str, str] = {}
        self._as_dimensions: dict[str, str] = {}
        self.thousands = button("", lambda: answer(self._as_thousands), button_style="primary")
        self.dimensions = button("", lambda: answer(self._as_dimensions))
        self.question = Panel()
        self.widget = ui.VBox([self.question.widget, row([self.thousands, self.dimensions])])
        self.asks({})

    def asks(self, texts: Mapping[str, str]) -> bool:
        """Shows the question if any of these texts needs it, and hides it if none does."""
        readings = {name: commas.other_reading(text) for name, text in texts.items()}
        self._as_thousands = {name: other for name, other in readings.items() if other}
        self._as_dimensions = {name: re.sub(", *", ", ", texts[name]) for name in self._as_thousands}
        self.widget.layout.display = None if self._as_thousands else "none"
        if not self._as_thousands:
            return False
        first = next(iter(self._as_thousands))
        why = para(prose(f"`{texts[first]}` can be read in two ways, so nothing has been run yet."))
        self.question.show(card(AMBER, "<b>? What do the commas mean?</b>", why))
        self.thousands.description = f"They mark thousands: {self._as_thousands[first]}"
        self.dimensions.description = f"They separate dimensions: {self._as_dimensions[first]}"
        return True
