"""The picture of a run's tensors: what is right, wrong or never written, and what is out of bounds."""

from collections import Counter

from labkit.views import svg
from labkit.views.markup import View, aside
from wrapcheck import LabkitError, Report, Span, State, TensorMap, words

_STATES: dict[State, tuple[str, str, str]] = {  # faults last, so that they are drawn on top
    "read": ("read", "dot", svg.BLUE),
    "written": ("written", "diamond", svg.BLUE),
    "right": ("right", "tick", svg.GREEN),
    "unwritten": ("never written", "square", svg.AMBER),
    "wrong": ("wrong", "cross", svg.RED),
}
_OUTSIDE = ("out-of-bounds access", "triangle", svg.RED)
_FAULTS: tuple[State, ...] = ("unwritten", "wrong")
LEFT, RIGHT, BAR, CAPTION, ROW = 44, svg.WIDTH - 44, 28, 26, 82
GLYPH = 12  # the room that one mark takes
MAX_CELLS = 56  # a tensor this small gets a cell and a mark for each element


def picture(report: Report, *names: str) -> View:
    """Draws each tensor of a run as a bar, from its first element to its last; `names` picks some of them.

    Shading is to scale. A sample too narrow to shade gets only its mark, and the rest stays blank.
    """
    known = {tensor.name: tensor for tensor in report.tensors}
    for name in names:
        if name not in known:
            raise LabkitError(f"this run has no tensor called {name!r}; it has {', '.join(known) or 'none'}")
    tensors = [known[name] for name in names or known]
    if not tensors:
        faulted = report.evidence.backend != "sim" and "out_of_bounds" in report.outcome.values()
        nothing = "This run has no tensors to draw" + ": a GPU cannot be read after a fault" * faulted + "."
        return View(aside(nothing), nothing)
    coarse = report.evidence.backend != "sim"
    parts, told, top = [], [], 8
    for tensor in tensors:
        facts, remarks = _facts(tensor, coarse), _remarks(tensor, coarse)
        shape = " \N{MULTIPLICATION SIGN} ".join(f"{size:,}" for size in tensor.shape) or "1"
        parts += [svg.label(LEFT, top + 14, f"({shape}) {tensor.dtype}", bold=tensor.name)]
        parts += [svg.label(RIGHT, top + 14, facts, "end")]
        if remarks or (tensor.spans and tensor.size > 1):  # otherwise the caption says it all
            parts += _bar(tensor, top + 21)
            top += ROW - CAPTION
        top += CAPTION
        for look, remark in remarks:
            parts += [svg.glyph(LEFT + 5, top - 2, *look[1:]), svg.label(LEFT + 16, top + 3, remark)]
            top += 20
        size = words.count(tensor.size, "element")
        told.append(f"{tensor.name} ({size}): {'; '.join([facts, *(remark for _, remark in remarks)])}.")
    seen = {span.state for tensor in tensors for span in tensor.spans}
    key: list[tuple[str, str | None, str]] = [look for state, look in _STATES.items() if state in seen]
    if any(tensor.strays for tensor in tensors):
        key.append(_OUTSIDE)
    if any(sum(span.stop - span.start for span in tensor.spans) < tensor.size for tensor in tensors):
        key.append(("blank: not checked", None, ""))
    how = words.origin(report.evidence)
    how = f"{how[0].upper()}{how[1:]}. "
    scale = "Each bar is a tensor, from its first element to its last."
    if coarse:
        scale = "A region is right only if all of it is."
    parts += [*svg.legend(top + 6, key), svg.label(11, top + 32, how + scale)]
    return svg.image(parts, top + 44, f"The tensors of {report.title}. {how}{' '.join(told)}")


def _facts(tensor: TensorMap, coarse: bool) -> str:
    """What happened to it, in words. A count of sampled elements would say more about the sample."""
    totals: Counter[State] = Counter()
    for span in tensor.spans:
        totals[span.state] += span.stop - span.start
    if not totals:
        if not tensor.size:
            return "empty"
        return "not checked" if coarse else "not touched by the blocks that ran"
    found = [(look[0], totals[state]) for state, look in _STATES.items() if totals[state]]
    if len(found) == 1 and found[0][1] == tensor.size and not (coarse and set(totals) & set(_FAULTS)):
        return f"all {found[0][0]}"
    if tensor.complete and not coarse:
        return ", ".join(f"{count:,} {name}" for name, count in found)
    if len(found) > 1 or coarse:
        return ", ".join(f"some {name}" for name, _ in found)
    return f"{found[0][0]} at the marks"


def _remarks(tensor: TensorMap, coarse: bool) -> list[tuple[tuple[str, str, str], str]]:
    """A line for each kind of fault, since one element is far too narrow to see in the bar."""
    remarks = [(_OUTSIDE, _out_of_bounds(tensor))] if tensor.strays else []
    for state in () if coarse or tensor.size == 1 else _FAULTS:
        if spans := _joined(tensor.spans, state):
            first, last = spans[0].start, spans[-1].stop - 1
            if first == last:
                which = f"element {first:,}"
            elif len(spans) == 1:
                which = f"elements {first:,} to {last:,}"
            else:
                which = f"the marked elements from {first:,} to {last:,}"
            at_end = ", at the very end" if last == tensor.size - 1 and len(spans) == 1 and first else ""
            remarks.append((_STATES[state], f"{_STATES[state][0]}: {which}{at_end}"))
    return remarks


def _out_of_bounds(tensor: TensorMap) -> str:
    index = tensor.strays[0]
    side = "before the tensor's start" if index < 0 else f"{index - tensor.size + 1:,} past the last"
    more = ", among others" if len(set(tensor.strays)) > 1 else ""
    return f"out-of-bounds access at element {index:,}, {side}{more}"


def _bar(tensor: TensorMap, top: int) -> list[str]:
    def x(index: int) -> float:
        return LEFT + (RIGHT - LEFT) * index / max(tensor.size, 1)

    parts = [svg.box(LEFT, top, RIGHT - LEFT, BAR, None)]
    for state, (_, shape, colour) in _STATES.items():
        # Faults have a lane of their own: at a threshold, right and wrong elements share a pixel.
        lane = top + BAR * (0.72 if state in _FAULTS else 0.28)
        last = -float(GLYPH)
        for span in _joined(tensor.spans, state):
            start, width = x(span.start), x(span.stop) - x(span.start)
            if width >= 1:
                parts.append(svg.box(start, top, width, BAR, colour))
            marks = span.stop - span.start if tensor.size <= MAX_CELLS else max(1, int(width / (3 * GLYPH)))
            for mark in range(marks):
                middle = start + width * (mark + 0.5) / marks
                if middle - last >= (GLYPH / 2 if shape == "dot" else GLYPH):
                    parts.append(svg.glyph(middle, lane, shape, colour))
                    last = middle
    if tensor.size <= MAX_CELLS:
        parts += [svg.rule(x(index), top, top + BAR) for index in range(1, tensor.size)]
    under, taken = top + BAR + 17, [x(0)]
    parts.append(svg.label(LEFT, under, "0", "middle"))
    for exponent in (31, 32):
        if 2**exponent <= tensor.size:
            at = x(2**exponent)
            parts.append(svg.rule(at, top, top + BAR + 5))
            if at - taken[-1] > 20:
                parts.append(svg.label(at, under, svg.power(exponent), "middle"))
                taken.append(at)
    end = f"{tensor.size:,}"
    if RIGHT + 30 - 7.5 * len(end) > taken[-1] + 14:
        parts.append(svg.label(min(RIGHT + 30, RIGHT + 3.7 * len(end)), under, end, "end"))
    sides = {LEFT - 22 if index < 0 else RIGHT + 22 for index in tensor.strays}
    return parts + [svg.glyph(side, top + BAR / 2, *_OUTSIDE[1:]) for side in sorted(sides)]


def _joined(spans: tuple[Span, ...], state: State) -> list[Span]:
    """The spans in this state, in order, with those that touch made one. A gap is never bridged."""
    joined: list[Span] = []
    for span in sorted((span for span in spans if span.state == state), key=lambda span: span.start):
        if joined and span.start <= joined[-1].stop:
            joined[-1] = Span(joined[-1].start, max(span.stop, joined[-1].stop), state)
        else:
            joined.append(span)
    return joined
