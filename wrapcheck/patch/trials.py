"""Checks the user's launch with some edits made, by `check_kernel` and with the user's own options."""

import contextlib
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from wrapcheck.check.inputs import is_python, path_of
from wrapcheck.check.kernel import LaunchLike, check_kernel
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.report import Report
from wrapcheck.patch.edit import Edit
from wrapcheck.patch.shadow import shadowing
from wrapcheck.patch.source import Source
from wrapcheck.patch.triton_narrow import compiling_narrow
from wrapcheck.process import Child, Progress

Edits = frozenset[Edit]
WRAPS = ("overflow", "narrowing")


class OutOfChecks(Exception):
    """The search has made as many checks as it may."""


class Trials:
    def __init__(
        self, kernel: str | Path, launch: LaunchLike, options: Mapping[str, Any], most: int, say: Progress
    ) -> None:
        self.kernel, self.launch, self.options, self.most, self.say = kernel, launch, options, most, say
        self.count = 0
        self.texts: dict[str, Source] = {}  # by name, as they were before any edit
        self._opened: dict[Path, None] = {}
        self._failing: list[Mapping[str, int]] = []  # sizes at which a search has found a wrap
        self._reports: dict[object, Report | LabkitError] = {}
        self._has_triton = False
        self._wide_only: set[str] | None = None  # the kernels that need int64 arguments before any edit

    def check(self, edits: Edits) -> Report:
        """A search is slow, so the sizes at which one has failed are tried before another is made."""
        for sizes in reversed(self._failing):
            report = self.at(edits, sizes)
            if report.findings and report.findings[0].kind in WRAPS:
                return report
        return self.noted(self.run(edits))

    def at(self, edits: Edits, sizes: Mapping[str, int]) -> Report:
        """One launch, and no search."""
        given = {**(self.options.get("sizes") or {}), **sizes}
        return self.run(edits, sizes=given, vary=None, from_=None, up_to=None)

    def noted(self, report: Report) -> Report:
        smallest = report.search.smallest if report.search else None
        if smallest and smallest not in self._failing and report.findings[0].kind in WRAPS:
            self._failing.append(smallest)
        return report

    def run(self, edits: Edits, **changes: Any) -> Report:
        """Raises a LabkitError if the edited source does not compile."""
        key = edits, repr(changes)
        if key not in self._reports:
            if self.count >= self.most:
                raise OutOfChecks
            self.count += 1
            self.say(f"making check {self.count}, with {words.count(len(edits), 'edit')}")
            try:
                self._reports[key] = self._run(edits, {**self.options, **changes})
            except LabkitError as error:
                self._reports[key] = error
        if isinstance(found := self._reports[key], LabkitError):
            raise found
        return found

    def edited(self, edits: Edits) -> dict[Source, bytes]:
        spans = [span for edit in edits for span in edit.spans]
        names = sorted({span.file for span in spans})
        return {self.texts[name]: self.texts[name].edited(spans) for name in names}

    def codes(self, report: Report) -> dict[str, bytes]:
        """The unedited text of each file that the report names, and that can be found."""
        self._has_triton |= bool(report.evidence.triton)
        for position, (name, shown) in enumerate(report.sources.items()):
            if name in self.texts:
                continue
            if position == 0 and isinstance(self.kernel, str) and not path_of(self.kernel):
                self.texts[name] = Source(name, None, self.kernel.encode(errors="replace"))
            elif source := Source.find(name, shown, self._opened):
                self.texts[name] = source
        return {name: self.texts[name].code for name in report.sources if name in self.texts}

    def _run(self, edits: Edits, options: Mapping[str, Any]) -> Report:
        report, broken = self._checked(edits, options, narrow=self._has_triton and bool(edits))
        if broken and self._wide_only is None:
            self._wide_only = self._checked(frozenset(), options, narrow=True)[1]
        if names := broken.difference(self._wide_only or ()):
            raise LabkitError(f"with these edits, {min(names)} does not compile for int32 arguments")
        return report

    def _checked(self, edits: Edits, options: Mapping[str, Any], narrow: bool) -> tuple[Report, set[str]]:
        """With `narrow`, it also names the Triton kernels that do not compile with int32 arguments."""
        edited = self.edited(edits)
        kernel = next((data.decode() for source, data in edited.items() if not source.path), self.kernel)
        files = {source.path: data for source, data in edited.items() if source.path}
        task = partial(_check, kernel, self.launch, options, files, narrow)
        if is_python(kernel):  # only a new process is sure to import the edited modules
            with Child(name="the checking process") as child:
                report, opened, broken = child.run(task, math.inf)
        else:
            report, opened, broken = task(self.say)
        self._opened |= dict.fromkeys(opened)
        return report, broken


def _check(
    kernel: str | Path,
    launch: LaunchLike,
    options: Mapping[str, Any],
    files: Mapping[Path, bytes],
    narrow: bool,
    say: Progress,
) -> tuple[Report, list[Path], set[str]]:
    watching = compiling_narrow() if narrow else contextlib.nullcontext(set[str]())
    with shadowing(files) as opened, watching as broken:
        return check_kernel(kernel, launch, progress=say, **options), opened, broken
