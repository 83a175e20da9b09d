"""Small SVG drawings. One is shown as an `<img>`, which survives an untrusted notebook and has alt text."""

import base64
from html import escape

from labkit.views.markup import View

WIDTH = 800
RED, GREEN, AMBER, BLUE, PURPLE, GREY = "#e53935", "#2a9d4a", "#e08600", "#2a8cf0", "#a85fd6", "#888"
# Shapes about 10 units across, around the origin. Every state has its own, so colour is never needed.
_SHAPES = {
    "tick": "M-4.5 0l3 4l6-8",
    "cross": "M-4-4l8 8m0-8l-8 8",
    "square": "M-4-4h8v8h-8z",
    "dot": "M-1.2 0a1.2 1.2 0 1 0 2.4 0a1.2 1.2 0 1 0-2.4 0",
    "diamond": "M0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z",
    "triangle": "M0-4.5l5 9h-10z",
    "bar": "M-5 0h10",
    "ring": "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
    "hourglass": "M-4-4.5h8l-8 9h8z",
}
# An image cannot see the page's variables, so it brings its own background for each colour scheme.
_STYLE = (
    "text{font-family:system-ui,sans-serif;fill:#222}.paper{fill:#fff}"
    "@media(prefers-color-scheme:dark){text{fill:#e6e6e6}.paper{fill:#111}}"
)


def image(parts: list[str], height: int, alt: str) -> View:
    drawing = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}"><style>{_STYLE}</style>'
        f'<rect class="paper" width="{WIDTH}" height="{height}" rx="4"/>{"".join(parts)}</svg>'
    )
    data = base64.b64encode(drawing.encode()).decode()
    tag = (
        f'<img alt="{escape(alt)}" src="data:image/svg+xml;base64,{data}" style="width:57em;max-width:100%">'
    )
    return View(f"<div>{tag}</div>\n", alt)


def label(
    x: float, y: float, text: str, anchor: str = "start", bold: str = "", turn: int = 0, size: float = 13
) -> str:
    """`text`, after `bold` in bold."""
    lead = f'<tspan font-weight="bold">{escape(bold)}</tspan> ' if bold else ""
    place = f"translate({x:.1f} {y:.1f}) rotate({turn})"
    return f'<text transform="{place}" text-anchor="{anchor}" font-size="{size}">{lead}{escape(text)}</text>'


def glyph(x: float, y: float, shape: str, colour: str) -> str:
    return (
        f'<path transform="translate({x:.1f} {y:.1f})" d="{_SHAPES[shape]}" fill="none" stroke="{colour}" '
        'stroke-width="2.2" stroke-linecap="round" stroke-linejoin="round"/>'
    )


def box(x: float, y: float, width: float, height: float, colour: str | None, opacity: float = 0.25) -> str:
    """A tinted rectangle, or with no colour an empty one."""
    paint = f'fill="{colour}" fill-opacity="{opacity}"' if colour else f'fill="none" stroke="{GREY}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {paint}/>'


def area(corners: list[tuple[float, float]], colour: str, opacity: float) -> str:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
    return f'<polygon points="{points}" fill="{colour}" fill-opacity="{opacity}"/>'


def rule(x: float, top: float, bottom: float) -> str:
    return f'<path d="M{x:.1f} {top:.1f}V{bottom:.1f}" stroke="{GREY}" stroke-dasharray="3 2"/>'


def line(x: float, y: float, to_x: float, to_y: float, colour: str, width: float = 2.2) -> str:
    return f'<path d="M{x:.1f} {y:.1f}L{to_x:.1f} {to_y:.1f}" stroke="{colour}" stroke-width="{width}"/>'


def power(exponent: int) -> str:
    return "2" + str(exponent).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def legend(y: float, entries: list[tuple[str, str | None, str]]) -> list[str]:
    """A row of (name, shape, colour). No shape stands for an empty box."""
    parts, x = [], 18.0
    for name, shape, colour in entries:
        parts += [glyph(x, y, shape, colour) if shape else box(x - 7, y - 6, 14, 12, None)]
        parts += [label(x + 12, y + 4.5, name)]
        x += 34 + 6.6 * len(name)
    return parts
