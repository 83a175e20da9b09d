"""The failing thread, one source line at a time."""

from html import escape

from labkit.views import binary, code
from labkit.views.markup import AMBER, BLUE, RED, aside, card, fold, grid, para, prose
from wrapcheck import Report, TraceStep, Variable, words

MAX_LISTED_STEPS = 60


def is_question(report: Report) -> bool:
    """Whether the trace is that of a wrap that may be intentional."""
    return bool(report.findings) and report.findings[0].question


def frame(report: Report, position: int) -> str:
    """The source and every variable, just after step `position` of the trace."""
    step = report.trace[position]
    colour = BLUE
    head = f"<b>Step {position + 1} of {len(report.trace)}</b> &ensp;{escape(_who(report, step))}"
    if step.marked and is_question(report):
        colour, head = AMBER, f"{head} &ensp;<b>? a value wraps here, or is used after it wrapped</b>"
    elif step.marked:
        colour, head = RED, f"{head} &ensp;<b>✗ it goes wrong here</b>"
    body = code.excerpt(report.sources.get(step.file, ""), {step.line: step.note}, 4, colour).html
    for variable in step.changed:
        if isinstance(variable.exact, int) and isinstance(variable.value, int):
            body += para(prose(f"`{variable.name}`:" if variable.name else "The result on this line:"))
            body += binary.compare(variable.exact, variable.value, variable.bits or 32).html
            break
    rows = [_row(variable, variable in step.changed) for variable in _in_scope(report.trace, position)]
    if rows:
        body += grid(["Variable", "Type", "Machine", "Exact", "Bits held"], rows)
        body += aside("► set by this line. An exact value is shown only where the machine's differs.")
    return card(colour, head, body)


def transcript(report: Report) -> str:
    """Every step in one folded table, for a reader with no kernel."""
    rows = []
    for position, step in enumerate(report.trace[:MAX_LISTED_STEPS]):
        values = [
            f"{variable.name or 'result'} = {words.number(variable.value)}"
            + ("" if variable.exact is None else f" (exact: {words.exact(variable)})")
            for variable in step.changed
        ]
        happened = "<br>".join(escape(part) for part in [*values, step.note] if part)
        where = f"{'host, ' * step.host}line {step.line}"
        rows.append([f"{position + 1}{' ✗' * step.marked}", where, happened])
    title = "Every step" if len(rows) == len(report.trace) else f"The first {len(rows)} steps"
    return fold(title, grid(["Step", "Where", "What happened"], rows))


def _who(report: Report, step: TraceStep) -> str:
    finding = next((finding for finding in report.findings if finding.thread is not None), None)
    who = f"block {finding.block}, thread {finding.thread}" if finding else "in the kernel"
    return f"{'host code' if step.host else who}; {step.file}, line {step.line}"


def _in_scope(trace: tuple[TraceStep, ...], position: int) -> list[Variable]:
    """The latest value of each variable. The host, the kernel and each call have their own."""
    latest: dict[str, Variable] = {}
    for step in trace[: position + 1]:
        if (step.host, step.scope) == (trace[position].host, trace[position].scope):
            latest |= {variable.name: variable for variable in step.changed if variable.name}
    telling = (variable for variable in latest.values() if variable.value != variable.name)  # not x = x
    return [*telling, *(variable for variable in trace[position].changed if not variable.name)]


def _row(variable: Variable, fresh: bool) -> list[str]:
    name, held = escape(variable.name or "(result)"), escape(words.number(variable.value))
    pattern = ""
    if isinstance(variable.value, int) and variable.bits and 8 <= variable.bits <= 32:
        pattern = f"<samp>{binary.pattern(variable.value, variable.bits)}</samp>"
    wrong = variable.exact is not None
    return [
        f"<b>► {name}</b>" if fresh else name,
        escape(variable.type).replace(" ", "&nbsp;"),
        f"<b>✗&nbsp;{held}</b>" if wrong else held,
        escape(words.exact(variable)) if wrong else "",
        pattern,
    ]
