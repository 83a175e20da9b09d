"""A Report for the terminal and for the notebook. Both show the same parts in the same order."""

import textwrap
from collections.abc import Iterator
from html import escape

from labkit.views import binary, code
from labkit.views.markup import AMBER, BLUE, GREEN, RED, View, aside, card, fold, grid, para, pre, prose
from labkit.views.patch import PatchedReport
from labkit.views.size_map import size_map
from wrapcheck import Finding, Report, Variable, printable, words

_LOOKS = {"bug": ("✗", RED), "proved": ("✓", GREEN), "not proved": ("○", BLUE), "inconclusive": ("?", AMBER)}
MAX_OTHER_FINDINGS = 8
MAX_PRINTED_CHARS = 4000
TERMINAL_COLUMNS = 100


def badge(report: Report) -> tuple[str, str, str]:
    """A sign, a colour and a few words. Only a proof gets the tick."""
    status = words.proof_status(report)
    return *_LOOKS[status or report.verdict], ", ".join(filter(None, (report.verdict, status)))


def text(report: Report) -> str:
    """The report for a terminal."""
    above = [caution(sentence).text for sentence in report.cautions]
    sections = ("\n".join(part.text for part in section) for section in _sections(report))
    head = f"{report.verdict.upper()}: {report.title}"
    if report.verdict == "clean":
        head += f"  [{words.proof_status(report)}]"
    return printable("\n\n".join([*above, head, *filter(None, sections)]))


def html(report: Report) -> str:
    """The report for a notebook."""
    sign, colour, verdict = badge(report)
    head = f"<b>{sign} {verdict.capitalize()}</b> &ensp;{escape(report.title)}"
    above = "".join(caution(sentence).html for sentence in report.cautions)
    return above + card(colour, head, "".join(part.html for section in _sections(report) for part in section))


def summary(report: Report, title: str | None = None) -> View:
    """The verdict, its cause and the outcome, in a few lines. `title` takes the place of the report's own."""
    sign, colour, verdict = badge(report)
    title = report.title if title is None else title
    headline = _headline(report) or report.message
    parts = [View(para(prose(headline)), _wrap(headline))] if headline else []
    parts += [_fact(build, outcome) for build, outcome in words.outcomes(report)]
    if report.answer:
        parts.append(_fact("Answer", words.answer(report.answer)))
    how = "simulated" if report.evidence.backend == "sim" else words.origin(report.evidence)
    head = f"<b>{sign} {verdict.capitalize()}</b> &ensp;{escape(title)} ({escape(how)})"
    lines = [f"{verdict.upper()}: {title} ({how})", *(part.text for part in parts)]
    return View(card(colour, head, "".join(part.html for part in parts)), "\n".join(lines))


def caution(sentence: str) -> View:
    return View(card(AMBER, f"<b>! Caution.</b> {prose(sentence)}"), _wrap(f"Caution: {sentence}"))


def _is_of_an_op(report: Report) -> bool:
    from labkit.ops.advice import OpReport  # the ops load NumPy, which importing the views must not

    return isinstance(report, OpReport)


def next_steps(report: Report) -> list[str]:
    """What to do about an inconclusive verdict."""
    if _is_of_an_op(report):
        return list(dict.fromkeys(entry.advice for entry in report.unproved))
    return words.next_steps(report)


def _headline(report: Report) -> str:
    """A line of an op cannot be marked, so its report does not ask whether a wrap is intended."""
    if _is_of_an_op(report) and report.findings and report.findings[0].question:
        return report.findings[0].message
    return words.headline(report)


def _sections(report: Report) -> Iterator[list[View]]:
    story = []
    if report.search:
        found = words.searched(report.search)
        story.append(View(para(f'<b style="font-size:1.1em">{prose(found)}</b>'), _wrap(found)))
        if report.search.safe_if:
            story.append(_fact("Size check", words.size_check(report.search)))
        if report.search.map:
            story.append(size_map(report.search.map))
    if headline := _headline(report):
        story.append(View(para(f'<span style="font-size:1.1em">{prose(headline)}</span>'), _wrap(headline)))
    story += [_fact(build, outcome) for build, outcome in words.outcomes(report)]
    if report.answer:
        story.append(_fact("Answer", words.answer(report.answer)))
    if "\n" in report.message:
        story.append(View(pre(escape(report.message)), report.message))
    elif report.message:
        story.append(_fact("Why" if report.verdict == "inconclusive" else "Message", report.message))
    reservations = words.reservations(report)
    yield story + [_fact(*pair) for pair in reservations if report.verdict != "bug"]
    if report.findings:
        yield from ([part] for part in _finding(report, report.findings[0]))
    handed_on = tuple(number for number in report.handed_on if number.name != "variant" or number.bits)
    # The numbers of a launcher that did nothing wrong are small print.
    tabled = report.evidence.host_only or any(number.exact is not None for number in handed_on)
    if handed_on and tabled:
        yield [_handed_on(handed_on)]
    if report.findings[1:]:
        yield [_others(report.findings[1:])]
    if isinstance(report, PatchedReport) and report.patch_fold:
        yield [report.patch_fold]
    if report.printed:
        printed = report.printed[:MAX_PRINTED_CHARS].rstrip("\n")
        if len(report.printed) > MAX_PRINTED_CHARS:
            printed += "\n..."
        title = "Printed by the blocks that ran"
        yield [View(fold(title, pre(escape(printed))), f"{title}:\n{textwrap.indent(printed, '  ')}")]
    notes = (note for note in report.notes if note not in report.cautions)
    small = [*(("Note", note) for note in notes), ("How it was found", words.method(report))]
    small[:0] = reservations if report.verdict == "bug" else []
    if any(name.endswith(">") for name in report.launches) or report.launches[1:]:
        small.insert(0, ("Launched", f"{words.launches(report.launches)}."))
    if handed_on and not tabled:
        numbers = (f"{number.name} = {words.number(number.value)}" for number in handed_on)
        small.insert(0, ("Handed on by the host code", f"{'; '.join(numbers)}."))
    if reach := words.reach(report):
        small.append(("Reached", f"{reach}."))
    if report.verdict == "inconclusive" and not _is_of_an_op(report):
        small.append(("Help", words.TROUBLESHOOTING))
    yield [_fact(label, sentence, quiet=True) for label, sentence in small]
    yield [_fact("Also" if k else "What to do", step) for k, step in enumerate(next_steps(report))]


def _finding(report: Report, finding: Finding) -> Iterator[View]:
    if place := words.place(finding):
        yield _fact("Where", place)
    files = words.marks(report, finding)
    for file, marks in files.items():
        lines = code.excerpt(report.sources[file], marks)
        if len(files) > 1:
            lines = View(aside(escape(file)) + lines.html, f"{file}:\n{lines.text}")
        yield lines
    if finding.exact is not None and finding.machine is not None and finding.exact != finding.machine:
        values = binary.compare(finding.exact, finding.machine, finding.bits)
        yield View(values.html, textwrap.indent(values.text, "  "))


def _handed_on(numbers: tuple[Variable, ...]) -> View:
    rows, lines = [], ["Handed on by the host code:"]
    for variable in numbers:
        held, exact = words.number(variable.value), words.exact(variable)
        wrong = variable.exact is not None
        rows.append(
            [escape(variable.name), escape(exact), f"<b>✗ {escape(held)}</b>" if wrong else escape(held)]
        )
        lines.append(f"  {variable.name} = {held}" + f" (exact: {exact})" * wrong)
    return View(grid(["Handed on", "exact", "machine"], rows), "\n".join(lines))


def _others(findings: tuple[Finding, ...]) -> View:
    lines = [
        finding.message or (f"Line {finding.line}: " if finding.line else "") + words.cause(finding)
        for finding in findings[:MAX_OTHER_FINDINGS]
    ]
    if findings[MAX_OTHER_FINDINGS:]:
        lines.append(f"... and {len(findings) - MAX_OTHER_FINDINGS:,} more.")
    title = words.count(len(findings), "more finding")
    plain = "\n".join([f"{title}:", *(_wrap(f"- {line}") for line in lines)])
    return View(fold(title, "".join(para(prose(line)) for line in lines)), plain)


def _fact(label: str, sentence: str, quiet: bool = False) -> View:
    return View(
        (aside if quiet else para)(f"<b>{label}:</b> {prose(sentence)}"), _wrap(f"{label}: {sentence}")
    )


def _wrap(sentence: str) -> str:
    return textwrap.fill(
        sentence, TERMINAL_COLUMNS, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
