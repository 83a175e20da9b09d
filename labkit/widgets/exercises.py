"""Exercises: the task, the verdict on an attempt, hints, and ready-made fixes to choose from."""

import re
import zlib
from dataclasses import dataclass, replace
from html import escape

from labkit import grade, views
from labkit.ops.exercise import Exercise
from labkit.views import code
from labkit.views.markup import AMBER, BLUE, GREEN, RED, View, aside, card, fold, para, pre, problem, prose
from labkit.views.report import next_steps
from labkit.widgets.live import Live, Panel, button, folded, is_for_page, radio, row, ui, watch
from wrapcheck import CompileError, LabkitError, Report, Unavailable, tidy

_ERROR_LINE = re.compile(r"(?<=\.cu\()\d+(?=\))")  # NVRTC writes "buggy.cu(12): error: ..."
_OWN_LINE = re.compile(r"(?<=\b[Ll]ine )\d+\b(?! of (?!exercise\.))")  # not "line 5 of labkit.cuh"
# The editor of the cell under a task wraps its lines, so that a narrow window hides no part of the source.
_WRAP = (
    ".jp-Cell:has(.labkit-task) + .jp-Cell .cm-content"
    "{white-space:break-spaces;overflow-wrap:anywhere;flex-shrink:1}"
)
_CLAIM = (
    "in no thread does an index overflow or leave its tensor. Values were compared in the blocks that ran."
)
_UNDECIDED = "No mistake was found, and your answer may be right. But it passes only if it is proved safe."
_MAX_OPEN_LINES = 6


@dataclass(frozen=True, repr=False)
class Attempt(View):
    """The verdict on one source. `report` is that of the last case run, or None if none could be."""

    passed: bool = False
    report: Report | None = None


class Task(Live):
    """What `exercise` returns. `starter` and `solution` are whole source files."""

    def __init__(self, spec: Exercise, no_compiler: str = "") -> None:
        self._spec = spec
        self.starter, self.solution = spec.starter, spec.source(spec.solution)
        self._choices = sorted(
            (spec.solution, *spec.half_fixes), key=lambda fix: zlib.crc32((spec.name + fix.label).encode())
        )
        self.choice = radio([fix.label.replace("`", "") for fix in self._choices])
        self.run = button("Run this fix", self._run, button_style="primary", disabled=True)
        self.panel = Panel()
        watch(self.choice, self._preview)
        picker = ui.VBox([self.choice, row([self.run]), self.panel.widget])
        head = card(BLUE, f"<b>Exercise</b> &ensp;{escape(spec.name)}", para(prose(spec.task)))
        title = "Stuck? Try one of these fixes, of which one is right"
        if no_compiler:
            head = problem("Your edit cannot be compiled here", no_compiler)
            head += para("You can still choose one of these fixes. It is graded by running it.")
        else:
            picker = folded(title, picker)
        items = "".join(f"<li>{prose(fix.label)}</li>" for fix in self._choices)
        static = head + fold(title, f"<ul>{items}</ul>")
        super().__init__(f"exercise: {spec.name}", [Panel(head).widget, picker], static, _WRAP)
        self.widget.add_class("labkit-task")

    def check(self, source: str) -> Attempt:
        """Grades `source`, a whole file. The result shows the verdict, and has `.passed` and `.report`."""
        return attempt(self._spec, source)

    def _preview(self) -> None:
        self.run.disabled = self.choice.index is None
        self.panel.show("" if self.run.disabled else views.diff(self.starter, self._chosen()).html)

    def _chosen(self) -> str:
        return self._spec.source(self._choices[self.choice.index])

    def _run(self) -> None:
        source = self._chosen()
        self.panel.compute(lambda: views.diff(self.starter, source).html + self.check(source).html)


def exercise(name: str) -> Task:
    """The exercise called `name`, such as "lerp/widen". As the last line of a cell it shows the task.

    Follow it with a cell that holds `%%exercise lerp/widen` and then the text of `.starter`: running that
    cell grades whatever the learner has made of it. In code, `.check(source).passed` does the same.
    """
    return Task(grade.find(name))


def run_cell(name: str, body: str) -> Attempt | Task:
    """What `%%exercise` shows."""
    spec = grade.find(name)
    try:
        return attempt(spec, body, above=1)
    except Unavailable as error:
        return Task(spec, no_compiler=str(error))


def attempt(spec: Exercise, text: str, above: int = 0) -> Attempt:
    """Grades `text`. Lines are numbered as the learner sees them, with `above` lines before the first."""
    source = spec.padded(text)
    shift = above + _blank_lines(tidy(text)) - _blank_lines(source)
    try:
        result = grade.grade(spec, source)
    except Unavailable:
        raise
    except LabkitError as error:
        log = _ERROR_LINE.sub(lambda line: str(int(line[0]) + shift), str(error))
        head = f"It does not {'compile' if isinstance(error, CompileError) else 'launch'}"
        marks = {int(line): "" for line in _ERROR_LINE.findall(log)[:3]}
        lines = code.excerpt("\n" * above + tidy(text), marks, 1).html if marks else ""
        return Attempt(
            card(AMBER, f"<b>✗ {head}</b>", pre(escape(log)) + lines) + _help(spec), f"{head}: {log}"
        )
    case, report = result.runs[-1]
    report = _renumbered(report, shift)
    why = para(prose(result.why)) if result.why else ""
    drawn = _drawn(result) if spec.puzzle else ""
    if result.passed:
        head = f"Passed: right in all {len(result.runs)} cases"
        why = para(_how_proved(result)) + why + (para(prose(result.note)) if result.note else "")
        runs = fold("The cases that were run", views.table(dict(result.runs)).html)
        ours = fold("Compare with our solution", _solution(spec))
        return Attempt(card(GREEN, f"<b>✓ {head}</b>", why + drawn + runs + ours), head, True, report)
    earlier = _passed_at([name for name, _ in result.runs[:-1]])
    if result.result == "undecided":
        head = f"We cannot tell whether it is right at {case}"
        body, details = _what_is_open(result, report)
        shown = card(AMBER, f"<b>? {escape(head)}</b>", body + drawn + earlier)
        return Attempt(shown + details + _help(spec), head, False, report)
    head = f"Not yet: it fails at {case}"
    intro, details = "", views.html(report)
    if source == spec.starter:  # its report would point at the answer before the learner has tried
        advice = (
            "Work out your fix, and then open the hints." if is_for_page() else "Edit it and run it again."
        )
        intro = aside(f"This is the starter, unchanged. {advice}")
        details = fold("The starter's report", details)
    if report.verdict != "bug":  # otherwise the report below opens with the same sentence
        intro += para(prose(result.complaint or ""))
    shown = card(RED, f"<b>✗ {escape(head)}</b>", intro + drawn + earlier + why) + details + _help(spec)
    return Attempt(shown, head, False, report)


def _how_proved(result: grade.Grade) -> str:
    if result.all_sizes:
        return f"It is <b>proved for all sizes</b> that the task allows: {_CLAIM}"
    return (
        f"Each of those cases is <b>proved</b>: {_CLAIM} <b>Other sizes are not proved.</b> The solver could "
        f"not settle them all at once, because {prose(result.why_sampled)}."
    )


def _what_is_open(result: grade.Grade, report: Report) -> tuple[str, str]:
    """The body of an undecided attempt's card, and the report to put under it."""
    if report.verdict == "clean":
        return para(prose(result.complaint or "")), views.html(report)
    steps = para(f"<b>What to do:</b> {prose(' '.join(advice))}") if (advice := next_steps(report)) else ""
    if report.findings:
        return para("A value wraps. The report below shows its line.") + steps, views.html(report)
    main = next(iter(report.sources), "")
    entries = report.unproved[:_MAX_OPEN_LINES]
    body = para(_UNDECIDED) + "".join(para(prose(entry.sentence(main))) for entry in entries)
    if marks := {entry.line: "not proved" for entry in entries if entry.line and entry.file == main}:
        body += code.excerpt(report.sources[main], marks, 1, AMBER).html
    return body + steps, fold("The full report", views.html(report))


def _drawn(result: grade.Grade) -> str:
    """What the source touched: in the first case, and in the largest or the one that decided the result."""
    largest = max(result.runs, key=lambda run: sum(tensor.size for tensor in run[1].tensors))
    shown = dict([result.runs[0], largest if result.passed else result.runs[-1]])
    return "".join(aside(f"At {escape(case)}:") + views.picture(run).html for case, run in shown.items())


def _passed_at(cases: list[str]) -> str:
    title = f"It passed {len(cases)} other case{'s' if len(cases) > 1 else ''}"
    return fold(title, pre(escape("\n".join(cases)))) if cases else ""


def _blank_lines(text: str) -> int:
    """At its start."""
    return text.count("\n", 0, len(text) - len(text.lstrip()))


def _renumbered(report: Report, shift: int) -> Report:
    """`report` with the lines of its main file moved down by `shift`."""
    if shift <= 0 or not report.sources:
        return report
    main = next(iter(report.sources))

    def moved(file: str | None, line: int | None) -> int | None:
        return line + shift if line and file in (main, None) else line

    def moved_in_text(line: re.Match[str]) -> str:
        return str(int(line[0]) + shift)

    findings = []
    for old in report.findings:
        line, use_line = moved(old.file, old.line), moved(old.use_file or old.file, old.use_line)
        new = {str(old.line): line, str(old.use_line): use_line}
        pieces = re.split(r"(?<=[Ll]ine )(\d+)", old.message)
        message = "".join(str(new.get(piece, piece)) for piece in pieces)
        findings.append(replace(old, line=line, use_line=use_line, message=message))
    trace = tuple(
        replace(step, line=step.line + (shift if step.file == main else 0)) for step in report.trace
    )
    sources = {**report.sources, main: "\n" * shift + report.sources[main]}
    unproved = tuple(
        replace(entry, line=moved(entry.file, entry.line), why=_OWN_LINE.sub(moved_in_text, entry.why))
        for entry in report.unproved
    )
    return replace(report, findings=tuple(findings), trace=trace, sources=sources, unproved=unproved)


def _solution(spec: Exercise) -> str:
    return views.diff(spec.starter, spec.source(spec.solution)).html + para(prose(spec.solution.why))


def _help(spec: Exercise) -> str:
    """Each hint unfolds to show the next, and the last to show the solution."""
    nested = fold("The solution", _solution(spec))
    for number, hint in reversed(list(enumerate(spec.hints, 1))):
        nested = fold(f"Hint {number} of {len(spec.hints)}", para(prose(hint)) + nested)
    return nested
