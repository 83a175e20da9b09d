"""Drawings for a first lesson: how a value wraps, and how threads get their indices."""

from collections import Counter
from collections.abc import Iterable

from labkit.views import svg
from labkit.views.markup import View
from wrapcheck import LabkitError, whole

_HALF = 2**31
_HALVES = 4  # the axis of exact values ends at 2^33
_MAX_THREADS = 24
_PER_ROW, _MAX_CELLS = 32, 640
_CELL_WIDTH, _CELL_HEIGHT = 24.5, 20


def plot_wrap(value: int | str) -> View:
    """What an `unsigned` and an `int` keep of each exact value below 2^33, with `value` marked."""
    if not 0 <= (exact := whole(value, "value")) < _HALVES * _HALF:
        raise LabkitError(f"value must be from 0 to 2^33 - 1, not {exact:,}")
    ticks = {-1: f"-{svg.power(31)}", 0: "0", 1: svg.power(31), 2: svg.power(32), 4: svg.power(33)}
    parts, told = [], []
    for left, name, least, colour in ((60, "unsigned", 0, svg.BLUE), (460, "int", -1, svg.PURPLE)):

        def at(across: float, up: float, left: int = left) -> tuple[float, float]:
            return left + 78 * across, 160 - 56 * up

        held = (exact - least * _HALF) % 2**32 + least * _HALF
        told.append(f"{name} holds {held:,}")
        parts.append(svg.label(left, 22, f"holds {held:,}", bold=name))
        for tick, text in ticks.items():
            if tick <= 2:
                parts.append(svg.line(*at(0, tick), *at(_HALVES, tick), svg.GREY, 1 if tick == 0 else 0.3))
                parts.append(svg.label(left - 8, at(0, tick)[1] + 4, text, "end"))
            if tick >= 0:
                parts += [svg.rule(at(tick, 0)[0], 48, 220), svg.label(at(tick, 0)[0], 236, text, "middle")]
        for start in range(least, _HALVES, 2):  # each tooth of the saw
            first, last = max(start, 0), min(start + 2, _HALVES)
            parts.append(svg.line(*at(first, first - start + least), *at(last, last - start + least), colour))
        parts.append(svg.glyph(*at(exact / _HALF, held / _HALF), "ring", svg.RED))
    key = f"Across: the exact value. Up: the value that is held. The ring marks {exact:,}."
    alt = f"Two saw-tooth lines. An unsigned drops to 0 at 2^32, and an int to -2^31 at 2^31. {key}"
    return svg.image([*parts, svg.label(11, 264, key)], 276, f"{alt} There {' and '.join(told)}.")


def plot_threads(blocks: int, threads: int, n: int) -> View:
    """Which of `n` elements each thread gets, if its index is `blockIdx.x * blockDim.x + threadIdx.x`."""
    blocks, threads, n = whole(blocks, "blocks"), whole(threads, "threads"), whole(n, "n")
    if min(blocks, threads, n) < 1 or max(blocks * threads, n) > _MAX_THREADS:
        raise LabkitError(f"there is room to draw from 1 to {_MAX_THREADS} threads, and as many elements")
    left, step = 110, min(56, 680 / max(blocks * threads, n))
    parts = [svg.label(left - 12, y, text, "end") for y, text in ((29, "blockIdx.x"), (61, "threadIdx.x"))]
    parts.append(svg.label(left - 12, 125, "element i", "end"))

    def cell(first: int, count: int, top: int, text: object, colour: str | None) -> list[str]:
        x, width = left + first * step, count * step
        return [
            svg.box(x + 2, top, width - 4, 28, colour),
            svg.label(x + width / 2, top + 19, str(text), "middle"),
        ]

    colours = [(svg.BLUE, svg.PURPLE)[i // threads % 2] for i in range(blocks * threads)]
    for i, colour in enumerate(colours):
        parts += cell(i, threads, 10, i // threads, colour) if i % threads == 0 else []
        parts += cell(i, 1, 42, i % threads, colour)
        middle = left + (i + 0.5) * step
        parts.append(
            svg.line(middle, 72, middle, 104, colour) if i < n else svg.glyph(middle, 88, "bar", svg.GREY)
        )
    for i in range(n):
        parts += cell(i, 1, 106, i, colours[i] if i < len(colours) else None)
    extra = len(colours) - n
    key = f"i = blockIdx.x * {threads} + threadIdx.x. "
    key += f"Out-of-range threads: {extra}." if extra >= 0 else f"Elements with no thread: {-extra}."
    alt = f"{blocks} blocks of {threads} threads, over a row of {n} elements. {key}"
    return svg.image([*parts, svg.label(left, 160, key)], 174, alt)


def plot_indices(indices: Iterable[int | str], n: int) -> View:
    """A cell for each thread, with the index that it computed, over a cell for each of `n` elements."""
    held, n = [whole(index, "an index") for index in indices], whole(n, "n")
    if not (0 < len(held) <= _MAX_CELLS and 0 < n <= _MAX_CELLS):
        raise LabkitError(f"there is room to draw from 1 to {_MAX_CELLS} threads, and as many elements")
    chosen = Counter(held)
    threads = [(str(index), svg.GREEN if index == k else svg.RED) for k, index in enumerate(held)]
    elements = [(str(chosen[k]), {0: svg.AMBER, 1: svg.GREEN}.get(chosen[k], svg.RED)) for k in range(n)]
    wrapped = [k for k, index in enumerate(held) if index != k]
    about_threads = "Each holds its own number."
    if wrapped:
        about_threads = f"Thread {wrapped[0]} is the first whose index wraps: it holds {held[wrapped[0]]}."
    missed, repeated = sum(not chosen[k] for k in range(n)), sum(chosen[k] > 1 for k in range(n))
    about_elements = f"{missed} get no thread, and {repeated} get more than one."
    parts, top = [], 22
    for title, about, cells in (
        (f"The {len(held)} threads, each with its index.", about_threads, threads),
        (f"The {n} elements, each with its number of threads.", about_elements, elements),
    ):
        parts.append(svg.label(8, top, about, bold=title))
        for k, (text, colour) in enumerate(cells):
            x, y = 8 + k % _PER_ROW * _CELL_WIDTH, top + 8 + k // _PER_ROW * _CELL_HEIGHT
            parts.append(svg.box(x, y, _CELL_WIDTH - 1.5, _CELL_HEIGHT - 1.5, colour))
            parts.append(svg.label(x + _CELL_WIDTH / 2 - 0.7, y + 13, text, "middle", size=10.5))
        top += 34 + -(-len(cells) // _PER_ROW) * _CELL_HEIGHT
    alt = f"{len(held)} threads over {n} elements. {about_threads} Of the elements, {about_elements}"
    return svg.image(parts, top - 18, alt)
