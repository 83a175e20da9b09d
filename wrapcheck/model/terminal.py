"""Text that is bound for a terminal."""

import re
from collections.abc import Callable
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_formatters: list[Callable[[Any], str]] = [repr]


def printable(text: str) -> str:
    """Spells out each control character but tabs and newlines, so that a terminal obeys none of them."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text.replace("\r\n", "\n"))


def print_reports_with(formatter: Callable[[Any], str]) -> None:
    """Chooses what `print(report)` shows. The checker itself has no views."""
    _formatters.append(formatter)


def report_text(report: Any) -> str:
    return _formatters[-1](report)
