"""A checked patch, as a fold of a report."""

from dataclasses import dataclass
from html import escape
from typing import Any

from labkit.views import code
from labkit.views.markup import View, aside, fold, para, prose
from wrapcheck import Patch, Report, printable, tidy

TITLE = "A patch that was checked"


@dataclass(frozen=True, repr=False)
class PatchedReport(Report):
    """A report that is shown with a fold. In all else it is the report of the source as it is."""

    patch_fold: View | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_json().items() if name != "patch_fold"}


def with_patch(report: Report, patch: Patch) -> Report:
    if not patch.files:
        return report
    html = ""
    for source, data in patch.files.items():
        before, after = (tidy(one.decode(source.encoding, "replace")) for one in (source.data, data))
        html += aside(escape(source.name)) if source.path else ""
        html += code.diff(before, after).html
    html += "".join(para(prose(sentence)) for sentence in patch.proved())
    text = "\n".join([f"{TITLE}:", printable(patch.diff().decode(errors="replace")), *patch.proved()])
    return PatchedReport(**vars(report), patch_fold=View(fold(TITLE, html), text))
