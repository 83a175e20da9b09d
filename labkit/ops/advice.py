"""What to do about an op's inconclusive run.

The checker's own advice is about launch files, marks and options. An op and an exercise have none of those.
"""

from dataclasses import replace

from wrapcheck import Report

_OTHER_SETTINGS = 'Try a smaller size, or run this one on a GPU with the backend "gpu".'
_EDIT = {
    "wrap": "Keep the value from wrapping: compute it in a wider type, such as `int64_t`, and cast an "
    "operand before the arithmetic.",
    "data": "Do not let an index or a condition depend on a value that the task does not give, such as what "
    "an output holds before it is written.",
    "other": "Write the open lines more plainly. Compute each index in 64 bits, from the sizes and the "
    "numbers of the block and the thread. Compare it with its bound just before you use it.",
}
_SIMPLIFY = "Write the source without the part that is named above, or with shorter loops."


class OpReport(Report):
    """The report of an op's run. The advice of its open entries is all that there is to do."""


def advised(report: Report, edited: bool) -> OpReport:
    """With advice that the user can follow. `edited` says that the source is the user's own."""
    unproved = []
    for entry in report.unproved:
        advice = _SIMPLIFY if entry.line is None and entry.kind == "other" else _EDIT[entry.kind]
        why = entry.why.removesuffix(", and the line is not marked")
        unproved.append(replace(entry, why=why, advice=advice if edited else _OTHER_SETTINGS))
    return replace(OpReport(**vars(report)), unproved=tuple(unproved))
