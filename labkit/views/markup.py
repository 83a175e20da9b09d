"""The HTML that every view is built from.

It has to survive three readers. A trusted notebook shows everything. An untrusted one drops `<style>`,
inline `<svg>` and any declaration with `var()`. GitHub drops styles altogether. So styles are inline, tints
are translucent to suit any background, and words and signs carry the meaning without them.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from wrapcheck import printable

RED, GREEN, AMBER, BLUE, GREY = "229,57,53", "46,160,67", "240,150,0", "33,140,243", "128,128,128"
PURPLE = "168,95,214"
_RULE = f"1px solid rgba({GREY},0.3)"


@dataclass(frozen=True, repr=False)
class View:
    """Something to look at: HTML in a notebook, and text anywhere else."""

    html: str
    text: str

    def _repr_html_(self) -> str:
        return page(self.html)

    def __repr__(self) -> str:
        return printable(self.text)


def page(body: str) -> str:
    """The outermost element, which makes a cell's output and a widget's look alike."""
    style = (
        "max-width:62em;line-height:1.5;overflow-wrap:break-word;"
        "font-size:var(--jp-content-font-size1,14px);color:var(--jp-content-font-color1,inherit)"
    )
    return f'<div style="{style}">\n{body}\n</div>'


def tint(colour: str, strength: float = 0.14) -> str:
    return f"background-color:rgba({colour},{strength})"


def prose(text: str) -> str:
    """Escaped text, with `backticks` as code."""
    style = f"{tint(GREY)};padding:0 3px;font-size:0.93em"
    return re.sub(r"`([^`\n]+)`", rf'<code style="{style}">\1</code>', escape(text))


def para(body: str) -> str:
    return f'<p style="margin:0.45em 0">{body}</p>\n'


def aside(body: str) -> str:
    return f'<p style="margin:0.45em 0;font-size:0.93em;opacity:0.8">{body}</p>\n'


def pre(body: str) -> str:
    style = f"margin:0.45em 0;padding:0.5em 0.7em;{tint(GREY, 0.08)};border-radius:4px;line-height:1.4"
    return f'<pre style="{style};font-size:0.93em;white-space:pre;overflow-x:auto">{body}</pre>\n'


def fold(summary: str, body: str, css_class: str = "") -> str:
    head = f'<summary style="cursor:pointer;display:list-item">{summary}</summary>'
    inner = f'<div style="margin-left:1.1em">{body}</div>'
    named = f' class="{css_class}"' if css_class else ""
    return f'<details{named} style="margin:0.45em 0">{head}\n{inner}</details>\n'


def card(colour: str, head: str, body: str = "") -> str:
    """A box with a tinted first line. The head must say in words what the colour says."""
    inner = f'<div style="padding:0.3em 0.9em">\n{body}</div>' if body else ""
    return (
        f'<div style="margin:0.45em 0;border:{_RULE};border-left:4px solid rgb({colour});border-radius:4px">'
        f'<div style="padding:0.45em 0.9em;{tint(colour)}">{head}</div>{inner}</div>\n'
    )


def problem(head: str, message: str) -> str:
    return card(AMBER, f"<b>! {escape(head)}</b>", para(prose(message).replace("\n", "<br>")))


def grid(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of cells that are already HTML."""
    style = f"text-align:left;vertical-align:top;padding:0.25em 0.7em 0.25em 0.4em;border-bottom:{_RULE}"

    def row(tag: str, cells: Sequence[str]) -> str:
        inner = "".join(f'<{tag} style="{style}">{cell}</{tag}>' for cell in cells)
        return f'<tr style="background-color:transparent">{inner}</tr>\n'

    layout = "margin:0.45em 0;border-collapse:collapse;table-layout:auto;font-size:1em"
    return (
        f'<div style="overflow-x:auto"><table style="{layout}">'
        f"<thead>{row('th', head)}</thead><tbody>{''.join(row('td', cells) for cells in rows)}</tbody>"
        "</table></div>\n"
    )
