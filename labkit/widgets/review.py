"""A kernel to review: which of its lines, if any, has the overflow?"""

from labkit import ops, views
from labkit.ops.wild.reviews import WHY_NOT
from labkit.views.markup import View
from labkit.widgets.prediction import predict


def review(name: str, *lines: int) -> View:
    """Shows a kernel of lesson 09, such as "wild/a", asks which of these lines is at fault, and runs it."""
    from IPython.display import display

    op = ops.get(name)
    report = op.run()
    reasons = WHY_NOT.get(name, {})
    options: dict[int | str | None, tuple[str, str]] = {n: (f"Line {n}", reasons.get(n, "")) for n in lines}
    about_clean = "No overflow does harm at this launch."
    if report.verdict != "clean":
        about_clean = "One of the values on these lines does not fit its type."
    options["clean"] = "None: it is right at this launch", about_clean
    options |= {cause.line: (f"Line {cause.line}", cause.message) for cause in report.findings[:1]}
    display(views.show_source(op.source()))
    guess = predict(f"The launch is {op.summary}. Which line has the first overflow that does harm?", options)
    return guess.reveal(report.findings[0].line if report.findings else report.verdict)
