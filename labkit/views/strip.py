"""The strip under a size slider: a cell for each size, coloured by its outcome."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from labkit.views import svg
from labkit.views.markup import AMBER, BLUE, GREEN, GREY, PURPLE, RED, tint
from wrapcheck import Report, words

if TYPE_CHECKING:
    from labkit.ops.ladder import Ladder

_Look = tuple[str, str, str]  # what it is called, its sign and its colour
_NOT_RUN = ("not run yet", "", GREY)
_FAILURES = {"out_of_bounds": ("▲", PURPLE), "launch_failed": ("■", AMBER), "hang": ("∞", RED)}


def strip(ladder: "Ladder", sizes: Sequence[int], thresholds: Sequence[int], current: int | None) -> str:
    """`thresholds` are the powers of two to mark, in elements."""
    looks = [_look(ladder.runs[size]) if size in ladder.runs else _NOT_RUN for size in sizes]
    cells = "".join(_cell(size, look, size == current) for size, look in zip(sizes, looks, strict=True))
    elements = [size * ladder.axis.others for size in sizes]
    axis = _placed(0, f"{elements[0]:,} elements") + _placed(1, f"{elements[-1]:,}", to_left=True)
    for power in thresholds:
        if elements[0] < 2**power <= elements[-1]:
            share = sum(count < 2**power for count in elements) / len(sizes)
            axis += _placed(share, svg.power(power), rule=True)
    rows = [f'<div style="display:flex">{cells}</div>', _row(axis)]
    if ladder.first_failure and ladder.first_failure in sizes:
        share = (sizes.index(ladder.first_failure) + 0.5) / len(sizes)
        shape = ladder.axis.at(ladder.first_failure)["shape"]
        rows.append(_row(_placed(share, f"first failure on this strip: {shape}", share > 0.5, rule=True)))
    key = " &ensp;".join(f"{_swatch(look)} {look[0]}" for look in dict.fromkeys(looks))
    rows.append(f"<div>{key} &ensp;Each cell is one simulated size.</div>")
    return f'<div style="font-size:12px;line-height:18px">{"".join(rows)}</div>'


def _look(report: Report | None) -> _Look:
    """Only a clean verdict is green, whatever one build happens to do."""
    if report is None:
        return "cannot run", "-", GREY
    if report.verdict == "inconclusive":
        return "inconclusive", "?", GREY
    if report.verdict == "clean":
        rejected = report.outcome["debug"] == "rejected"
        return (words.OUTCOMES["rejected"], "○", BLUE) if rejected else ("clean", "✓", GREEN)
    if report.outcome["optimized"] in ("ok", "unknown"):
        return words.outcome_name(report, "debug"), *_FAILURES.get(report.outcome["debug"], ("✗", RED))
    return words.outcome_name(report, "optimized"), *_FAILURES.get(report.outcome["optimized"], ("✗", RED))


def _cell(size: int, look: _Look, chosen: bool) -> str:
    name, sign, colour = look
    style = (
        f"flex:1;min-width:0;margin:0 1px;line-height:22px;height:22px;text-align:center;{tint(colour, 0.45)}"
    )
    if chosen:
        style += ";outline:2px solid currentColor"
    return f'<div title="{size:,}: {escape(name)}" style="{style}">{sign}</div>'


def _swatch(look: _Look) -> str:
    return f'<span style="padding:0 5px;{tint(look[2], 0.45)}">{look[1] or "&ensp;"}</span>'


def _row(labels: str) -> str:
    return f'<div style="position:relative;height:18px">{labels}</div>'


def _placed(share: float, text: str, to_left: bool = False, rule: bool = False) -> str:
    """A label that starts, or with `to_left` ends, at this share of the strip's width."""
    side, distance = ("right", 1 - share) if to_left else ("left", share)
    style = f"position:absolute;{side}:{distance:.2%};white-space:nowrap"
    if rule:
        style += f";border-{side}:2px solid;padding-{side}:3px"
    return f'<span style="{style}">{escape(text)}</span>'
