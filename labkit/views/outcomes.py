"""Many runs at a glance: a table of reports, and a plot of outcome against size."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from html import escape
from itertools import compress, groupby

from labkit.views import svg
from labkit.views.markup import View, aside, grid, tint
from labkit.views.report import badge
from wrapcheck import BUILDS, LabkitError, Outcome, Report, whole, words

_LOOKS: dict[Outcome, tuple[str, str]] = {
    "ok": ("tick", svg.GREEN),
    "wrong": ("cross", svg.RED),
    "out_of_bounds": ("triangle", svg.PURPLE),
    "launch_failed": ("square", svg.AMBER),
    "rejected": ("bar", svg.BLUE),
    "crash": ("diamond", svg.RED),
    "hang": ("hourglass", svg.GREY),
    "unknown": ("ring", svg.GREY),
}
ROW = 34


def table(reports: Iterable[Report] | Mapping[str, Report]) -> View:
    """One row for each report. Pass a dict to label the rows yourself; otherwise they take their titles."""
    runs = list(reports.items()) if isinstance(reports, Mapping) else [(run.title, run) for run in reports]
    split = any(len(set(report.outcome.values())) > 1 for _, report in runs)
    head = ["Run", "Verdict", *(["Debug", "Optimized"] if split else ["Outcome"])]
    head += ["Cause", "Evidence", "compute-sanitizer"]
    rows, lines = [], []
    for label, report in runs:
        sign, colour, said = badge(report)
        verdict = f'<b style="{tint(colour)};padding:1px 6px;white-space:nowrap">{sign} {said}</b>'
        builds = [words.outcome_name(report, build) for build in BUILDS]
        outcome = builds if split else builds[:1]
        facts = [
            *outcome,
            _root_cause(report),
            words.origin(report.evidence)
            + (
                "; the proof is the checker's"
                if report.evidence.proved and report.evidence.backend != "sim"
                else ""
            ),
            report.evidence.sanitizer or "",
        ]
        rows.append([escape(str(label)), verdict, *map(escape, facts)])
        lines.append(f"{label}: {said}, {words.both(report.outcome)}")
    used = [any(column) for column in zip(*rows, strict=True)]
    html = grid([*compress(head, used)], ([*compress(row, used)] for row in rows))
    if any(map(words.simulated_cause, (report for _, report in runs))):
        html += aside(words.SIMULATED_CAUSE)
    return View(html, "\n".join(lines))


def _root_cause(report: Report) -> str:
    if not report.findings:
        return ""
    finding = report.findings[0]
    header = (
        f" of {finding.file}" if finding.file not in (None, next(iter(report.sources), finding.file)) else ""
    )
    return (f"line {finding.line}{header}: " if finding.line else "") + words.cause(finding)


def plot_outcomes(series: Mapping[str, Iterable[tuple[int | str, Outcome | Report]]]) -> View:
    """Outcome against size, a row for each label: `{"buggy": [(size, outcome), ...], "fixed": ...}`.

    A Report stands for its optimized build's outcome. The sizes are spaced evenly, in order, so that
    both sides of a threshold can be seen; nothing is drawn for sizes that were not run.
    """
    rows = {
        str(label): dict(sorted((whole(size, "size"), _outcome(result)) for size, result in points))
        for label, points in series.items()
    }
    sizes = sorted({size for row in rows.values() for size in row})
    if not sizes:
        raise LabkitError("there is nothing to plot: give each label a list of (size, outcome) pairs")
    left = min(max(100, 24 + 8 * max(map(len, rows))), 300)
    step, bottom = (svg.WIDTH - 12 - left) / len(sizes), 26 + ROW * len(rows)
    x = {size: left + step * (column + 0.5) for column, size in enumerate(sizes)}
    parts, told, changes = [], [], {sizes[0], sizes[-1]}
    for index, (label, row) in enumerate(rows.items()):
        top = 26 + ROW * index
        parts.append(svg.label(left - 8, top + 20, "", "end", bold=label))
        for size, outcome in row.items():
            parts.append(svg.box(x[size] - step * 0.46, top + 2, step * 0.92, ROW - 6, _LOOKS[outcome][1]))
            parts.append(svg.glyph(x[size], top + ROW / 2 - 1, *_LOOKS[outcome]))
        stretches = [(outcome, list(same)) for outcome, same in groupby(row, row.__getitem__)]
        changes |= {same[0] for _, same in stretches}
        phrases = [
            f"{words.OUTCOMES[outcome]} at {same[0]:,}" + (f" to {same[-1]:,}" if len(same) > 1 else "")
            for outcome, same in stretches
        ]
        told.append(f"{label}: {'; '.join(phrases)}.")
    for exponent in (31, 32):
        if sizes[0] < 2**exponent <= sizes[-1]:
            edge = left + step * bisect_left(sizes, 2**exponent)
            anchor = "end" if exponent == 31 else "start"
            sign = f"below {svg.power(31)} " if exponent == 31 else f" from {svg.power(32)}"
            parts += [
                svg.rule(edge, 8, bottom),
                svg.label(edge + (4 if exponent == 32 else -4), 19, sign, anchor),
            ]
    labelled: list[int] = []
    for size in [*sorted(changes), *sizes]:  # where there is no room for all, those where an outcome changes
        if all(abs(x[size] - x[other]) >= 22 for other in labelled):
            labelled.append(size)
            parts.append(svg.label(x[size] + 4, bottom + 10, f"{size:,}", "end", turn=-40))
    bottom += 28 + 5 * len(f"{sizes[-1]:,}")
    seen = {outcome for row in rows.values() for outcome in row.values()}
    parts += svg.legend(
        bottom, [(words.OUTCOMES[name], *look) for name, look in _LOOKS.items() if name in seen]
    )
    parts.append(
        svg.label(11, bottom + 26, "Each column is one size that was run. The axis is not to scale.")
    )
    return svg.image(parts, bottom + 38, f"Outcome at each size that was run. {' '.join(told)}")


def _outcome(result: Outcome | Report) -> Outcome:
    outcome = result.outcome["optimized"] if isinstance(result, Report) else result
    if outcome not in _LOOKS:
        raise LabkitError(f"{outcome!r} is not an outcome: use one of {', '.join(_LOOKS)}")
    return outcome
