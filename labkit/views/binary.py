"""An integer's bits: those that a narrow type keeps, and those that it loses."""

from html import escape

from labkit.views.markup import AMBER, RED, View, aside, pre, tint
from wrapcheck import LabkitError, whole


def bits(value: int | str, width: int = 32) -> View:
    """The bits of `value`, and what a signed and an unsigned integer of `width` bits make of them.

    `value` may be an expression, such as "2^31 + 5". `width` is 8, 16, 32 or 64.
    """
    exact = whole(value, "value")
    if width not in (8, 16, 32, 64):
        raise LabkitError(f"width must be 8, 16, 32 or 64, not {width!r}")
    if abs(exact) > 2**128:
        raise LabkitError("value is too large: the limit is 2^128")
    unsigned = exact % 2**width
    signed = unsigned - 2**width * (unsigned >> (width - 1))
    rows = {f"as int{width}": signed, f"as uint{width}": unsigned}
    return _layout(exact, rows, width, _why(exact, signed, width))


def compare(exact: int, machine: int, width: int) -> View:
    """The value that the arithmetic should give, over the one that the machine holds."""
    return _layout(exact, {"machine": machine}, width, _why(exact, machine, width))


def pattern(value: int, width: int) -> str:
    """The low `width` bits of `value` in two's complement, in bytes."""
    digits = f"{value % 2**width:0{width}b}"
    return " ".join(digits[start : start + 8] for start in range(0, width, 8))


def _lost(exact: int, width: int) -> int:
    """How many bits, in whole bytes, `exact` needs beyond `width`."""
    needed = exact.bit_length() if exact >= 0 else (~exact).bit_length() + 1
    return max(0, -(-(needed - width) // 8) * 8)


def _why(exact: int, machine: int, width: int) -> str:
    if exact == machine:
        return f"It fits in {width} bits."
    if (exact - machine) % 2**width:
        return "It was computed from a value that had already gone wrong."
    sign = f"the top bit is 1, and in a signed integer that bit is worth -2^{width - 1}."
    if _lost(exact, width):
        return f"Only the low {width} bits are kept." + (f" Of those, {sign}" if machine < 0 else "")
    if machine < 0:
        return f"No bit is lost, but {sign}"
    return f"No bit is lost, but read as unsigned the top bit is worth +2^{width - 1}."


def _layout(exact: int, held: dict[str, int], width: int, why: str) -> View:
    lost = _lost(exact, width)
    rows = {"exact": exact} | held
    names, digits = max(map(len, rows)), max(len(f"{value:,}") for value in rows.values())
    high = pattern(exact >> width, lost) if lost else ""
    bar = " | " if lost else ""
    head = f"{'':{names + digits + 4}}{'lost' if lost else '':>{len(high)}}{bar}the {width} bits kept"
    plain, rich = [head], [f'<span style="opacity:0.7">{head}</span>']
    for name, value in rows.items():
        label, kept = f"{name:{names}}  {value:>{digits},}  ", pattern(value, width)
        gone = high if name == "exact" else " " * len(high)
        plain.append(f"{label}{gone}{bar}{kept}")
        if gone.strip():
            gone = f'<span style="{tint(RED, 0.22)}">{gone}</span>'
        if value < 0:
            kept = f'<u style="{tint(AMBER, 0.4)}"><b>{kept[0]}</b></u>{kept[1:]}'
        rich.append(f"{label if value == exact else f'<b>{label}</b>'}{gone}{bar}{kept}")
    body = "\n".join(rich)
    if lost:  # smaller, or a narrow notebook hides the lowest bits
        body = f'<span style="font-size:0.88em">{body}</span>'
    return View(pre(body) + aside(escape(why)), "\n".join([*plain, why]))
