"""Widens what each finding blames until the check is clean, and then drops every edit that is not needed."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from wrapcheck.check.inputs import path_of
from wrapcheck.check.kernel import LaunchLike
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.expressions import whole
from wrapcheck.model.launch_file import LaunchFile
from wrapcheck.model.policy import Policy, marked_lines
from wrapcheck.model.report import Finding, Report
from wrapcheck.patch import cuda, triton
from wrapcheck.patch.edit import Edit, ranked
from wrapcheck.patch.result import Patch
from wrapcheck.patch.trials import WRAPS, Edits, OutOfChecks, Trials
from wrapcheck.process import Lost, Progress

MAX_CHECKS = 100
_MAX_CANDIDATES = 6  # for one finding
_MAX_SIZES = 3  # that are searched in turn for a size check
_SMALLER_BITS = 11  # a small size is a power of two, about a thousandth of the failing one
_NO_EDITS: Edits = frozenset()


class _Unsafe(Exception):
    """A patch could change what the code does where it works. The text says why."""


def find_patch(
    kernel: str | Path,
    launch: LaunchLike,
    *,
    report: Report | None = None,
    most_checks: int = MAX_CHECKS,
    progress: Progress | None = None,
    **options: Any,
) -> Patch:
    """`kernel` is a path or CUDA source, and `options` are those of `check_kernel`.

    A caller that has made the check already gives its `report`. The search is then a quick one: it looks for
    no size check, and ends at the first edit that leaves the verdict open.
    """
    path = path_of(kernel)
    if path and path.suffix.lower() == ".ptx":
        raise LabkitError(f"{path.name} is PTX: a patch needs the source file")
    if options.get("nvcc") is not None or options.get("compile_commands") is not None:
        raise LabkitError("a patch cannot be checked with nvcc, which reads only the files as they are saved")
    # A wrap that may be intentional is never patched, so it must stay a question. Clean has none of those.
    own = {**options, "strict": False, "backend": "sim"}
    trials = Trials(kernel, launch, own, most_checks, progress or (lambda _: None))
    theirs = {key: options[key] for key in ("strict", "backend") if options.get(key, own[key]) != own[key]}
    try:
        original = report or trials.run(_NO_EDITS, **theirs)
        search = _Search(trials, _file_of(launch), thorough=report is None)
        found = search.run(trials.run(_NO_EDITS) if theirs else original)
    except OutOfChecks:
        found = Patch(original, why=f"No clean version was found in {most_checks} checks.")
    except _Unsafe as error:
        found = Patch(original, why=str(error))
    except Lost as error:  # it says nothing of the edit that was being checked
        raise LabkitError(str(error)) from None
    return replace(found, original=original, checks=trials.count)


def _file_of(launch: LaunchLike) -> LaunchFile | None:
    if isinstance(launch, Mapping):
        return LaunchFile(launch)
    return LaunchFile.read(Path(launch)) if isinstance(launch, str | os.PathLike) else None


class _Search:
    def __init__(self, trials: Trials, file: LaunchFile | None, thorough: bool) -> None:
        self.trials, self.file, self.thorough = trials, file, thorough
        self.dead_end: Report | None = None  # of an edit that left something which no other edit can fix

    def run(self, first: Report) -> Patch:
        if first.verdict == "clean":
            return Patch(first, why="The launch is clean as it is.")
        _require_no_question(first)
        if first.verdict == "inconclusive":
            return Patch(first, why=_why_not_clean(first))
        made: list[Edit] = []
        report = self.trials.noted(first)
        while report.verdict == "bug" and (step := self._step(frozenset(made), report)):
            made += step[0]
            report = step[1]
        if report.verdict == "clean":
            edits = self._pruned(made, self.trials.check, partial(_is_as_good, than=report))
            return self._patch(first, edits, self.trials.check(edits))
        if report.search and report.findings[0].kind == "launch" and _limit(report) != _limit(first):
            edits = self._pruned(made, self.trials.run, lambda fewer: _limit(fewer) == _limit(report))
            if size_check := self._size_check(edits, self.trials.run(edits)):
                return replace(self._patch(first, edits, self.trials.run(edits)), size_check=size_check)
        return Patch(first, why=self._why_stuck(report, made), size_check=self._size_check(_NO_EDITS, first))

    def _patch(self, first: Report, edits: Edits, checked: Report) -> Patch:
        for sizes in self._small_sizes(first):
            self._require_harmless(edits, sizes)
        cautions = tuple(sorted({edit.caution for edit in edits if edit.caution}))
        return Patch(first, self.trials.edited(edits), checked, cautions)

    def _small_sizes(self, first: Report) -> Iterator[dict[str, int]]:
        """The failing launch with its largest size cut down, and the start of a search that only samples."""
        failing = dict(first.search.smallest or {}) if first.search else {}
        sizes = failing or self._sizes()
        if sizes:
            name = max(sizes, key=lambda name: sizes[name])
            yield failing | {name: 2 ** max(sizes[name].bit_length() - _SMALLER_BITS, 0)}
        if first.search and first.search.why_sampled:
            yield dict.fromkeys(first.search.names, first.search.from_)

    def _require_harmless(self, edits: Edits, sizes: dict[str, int]) -> None:
        """At full size, the bug may end every thread before it gets to a wrap that is intentional.

        Triton also compiles other code for small arguments, and a search passes over a size that raises.
        """
        try:
            before = self.trials.at(_NO_EDITS, sizes)
        except LabkitError:  # there is no launch at that size
            return
        _require_no_question(before)
        with contextlib.suppress(LabkitError):
            if before.verdict != "clean" or self.trials.at(edits, sizes).verdict == "clean":
                return
        raise _Unsafe(f"An edit removed the wrap, but it breaks the launch at {words.sizes(sizes)}.")

    def _sizes(self) -> dict[str, int]:
        given = self.trials.options.get("sizes") or {}
        return self.file.sizes(given) if self.file else {name: whole(n, name) for name, n in given.items()}

    def _step(self, made: Edits, report: Report) -> tuple[list[Edit], Report] | None:
        """The first edits that remove the report's first finding, and the report with them."""
        finding, self.dead_end = report.findings[0], None
        for more in self._candidates(made, report) if finding.kind in WRAPS else ():
            with contextlib.suppress(LabkitError):  # they do not compile
                after = self.trials.check(made.union(more))
                if _is_dead_end(after):
                    self.dead_end = self.dead_end or after
                    if not self.thorough:  # a check that ends with no proof is the slowest kind
                        break
                elif after.verdict == "clean" or _cause(after.findings[0]) != _cause(finding):
                    for probe in (edit.probe for edit in more if edit.probe):
                        self.trials.check(made | {probe})
                    return more, after
        return None

    def _candidates(self, made: Edits, report: Report) -> Iterator[list[Edit]]:
        """Each edit alone; and then several together, for a line that has the same wrap twice."""
        finding, codes = report.findings[0], self.trials.codes(report)
        file, line = finding.file or "", finding.line or 0
        if file not in codes:
            return
        if report.evidence.triton:
            edits = triton.edits_near(codes, file, line)
        else:
            is_python = {name: name.lower().endswith(".py") for name in codes}
            codes = {n: cuda.in_strings(code, line) if is_python[n] else code for n, code in codes.items()}
            edits = cuda.edits_near(codes, file, line)
        marked = self._marked(report)
        safe = [e for e in edits if not (e.touches(marked) or e.may_hide_a_wrap(report.findings, made))]
        edits = ranked(safe, finding, made)
        for edit in edits[:_MAX_CANDIDATES]:
            yield [one for one in (edit, *edit.needs) if one not in made]
        if (local := [edit for edit in edits if not edit.caution and not edit.probe])[1:]:
            yield list(dict.fromkeys(one for edit in local for one in (edit, *edit.needs) if one not in made))

    def _marked(self, report: Report) -> frozenset[tuple[str, int]]:
        """The lines whose wraps are intentional. A patch leaves their types as they are."""
        lines = marked_lines(self.trials.options.get("wraps", ()))
        policy = Policy(lines=lines.union(self.file.wraps if self.file else ()), comments=True)
        return policy.within(report.sources).lines

    def _pruned(
        self, made: list[Edit], check: Callable[[Edits], Report], suffices: Callable[[Report], bool]
    ) -> Edits:
        """Without each edit that the others make needless. One that is needed must fix a bug."""
        edits = frozenset(made)
        for edit in made:
            with contextlib.suppress(LabkitError):
                if edits != {edit}:
                    _require_no_question(without := check(edits - {edit}))
                    if suffices(without):
                        edits -= {edit}
        return edits

    def _why_stuck(self, report: Report, made: list[Edit]) -> str:
        finding = report.findings[0]
        if self.dead_end:
            return (
                f"An edit removed the wrap, but the check was then not clean. {_why_not_clean(self.dead_end)}"
            )
        after = "After some edits, a bug is left. " if made else ""
        if finding.kind not in WRAPS:
            return f"{after}A wider type cannot fix this. {finding.message}"
        return f"{after}No edit that keeps the code's meaning removes this wrap. {finding.message}"

    def _size_check(self, edits: Edits, report: Report) -> str:
        """A condition under which the source with these edits is clean, in a sentence or two."""
        with contextlib.suppress(OutOfChecks):
            for search in (found.search for found in self._searches(edits, report) if found.search):
                if search.safe_if:
                    return words.size_check(search)
                if search.last_passing and self.thorough:
                    below = self.trials.run(edits, vary=search.name, up_to=search.last_passing)
                    if below.verdict == "clean" and below.search:
                        return f"`{search.name} <= {search.last_passing}`. {words.searched(below.search)}"
        return ""

    def _searches(self, edits: Edits, report: Report) -> Iterator[Report]:
        """The user's own search, or else one of each of the launch's largest sizes."""
        if report.search:
            yield report
        elif self.thorough:
            sizes = self._sizes()
            for name in sorted(sizes, key=lambda name: -sizes[name])[:_MAX_SIZES]:
                with contextlib.suppress(LabkitError):
                    yield self.trials.run(edits, vary=name, up_to=sizes[name])


def _is_dead_end(report: Report) -> bool:
    if report.verdict == "bug" and not _question(report):
        return report.findings[0].kind not in (*WRAPS, "launch")
    return report.verdict != "clean"


def _cause(finding: Finding) -> Finding:
    """Without the thread that showed it."""
    return replace(finding, block=None, thread=None)


def _question(report: Report) -> Finding | None:
    return next((finding for finding in report.findings if finding.question), None)


def _require_no_question(report: Report) -> None:
    if _question(report):
        raise _Unsafe(_why_not_clean(report))


def _why_not_clean(report: Report) -> str:
    if question := _question(report):
        place = words.line(next(iter(report.sources), ""), question.file, question.line)
        return (
            f"The wrap on {place} may be intentional, and a wider type would then change the results. "
            f"Fix or mark that line yourself, and try again. {question.message}"
        )
    if report.findings:
        return report.findings[0].message
    return " ".join(["The verdict is inconclusive.", report.message, *words.next_steps(report)])


def _is_as_good(report: Report, than: Report) -> bool:
    """Dropping an edit must not cost a proof."""

    def proved(one: Report) -> tuple[bool, bool]:
        return one.evidence.proved, bool(one.search and one.search.all_sizes)

    return report.verdict == "clean" and proved(report) >= proved(than)


def _limit(report: Report) -> object:
    return report.search and (report.search.safe_if or report.search.smallest)
