"""Checks one entry at each of its sizes."""

import importlib.util
import os
import re
import shlex
import signal
import sysconfig
import time
from pathlib import Path
from typing import Any, NoReturn

import labkit
from tools.corpus.library import Entry, Library

LIMIT = 120  # seconds of CPU for one size. nvcc's own are not counted.


class _Slow(BaseException):
    """No Exception, so that a launcher does not catch it."""


def check(library: Library, entry: Entry) -> dict[str, Any]:
    """It ends at the first size that is a bug."""
    runs: list[dict[str, Any]] = []
    kernels, passing = set[str](), 0
    for n in entry.sizes:
        start, report = _cpu_seconds(entry), _attempt(library, entry, n)
        runs.append({"n": n, "seconds": round(_cpu_seconds(entry) - start, 1)} | _summary(report))
        if isinstance(report, str):
            continue
        kernels |= _reached(entry, report)
        if report.verdict != "bug":
            passing = n
        else:
            first, report = _first(library, entry, passing, n, report) if passing else (None, report)
            finding = {key: getattr(report.findings[0], key) for key in ("file", "line", "kind")}
            found = {
                "finding": finding,
                "first_failing": first,
                "refused": report.outcome["debug"] == "launch_failed",
            }
            return {"kernels": sorted(kernels), "runs": runs, **found}
    return {"kernels": sorted(kernels), "runs": runs}


def _cpu_seconds(entry: Entry) -> float:
    """Those of clang count too, but not those of nvcc."""
    return time.process_time() + (0 if entry.nvcc else sum(os.times()[2:4]))


def _summary(report: labkit.Report | str) -> dict[str, Any]:
    if isinstance(report, str):
        return {"verdict": "inconclusive", "why": report}
    if report.verdict == "bug":
        return {"verdict": "bug", "why": report.findings[0].message}
    if report.verdict == "clean" and report.evidence.proved:
        return {"verdict": "proved"}
    reasons = dict.fromkeys(entry.sentence("") for entry in report.unproved)
    return {"verdict": "inconclusive", "why": _without_folders(" ".join(reasons) or report.message)}


def _without_folders(text: str) -> str:
    return re.sub(r"/(?:[\w.+-]+/)+", "", text)[:600]


def _reached(entry: Entry, report: labkit.Report) -> set[str]:
    """A check stops at the first launch that is a bug or is cut short."""
    if entry.file and not report.launches:  # the launch file names the kernel itself
        return {report.title.rpartition(" n=")[0]}
    stopped = re.match(r"This is launch (\d+) of", "".join(report.cautions[:1]))
    return set(report.launches[: stopped and int(stopped[1])])


def _first(
    library: Library, entry: Entry, passing: int, failing: int, report: labkit.Report
) -> tuple[int | None, labkit.Report]:
    """A size that is a bug while the one before it is none, and its report.

    Most are where they were last time, or just below the size that was tried.
    """
    before = library.read("results.json").get(entry.name, {}).get("first_failing") or failing
    guesses = [before, before - 1, failing - 1, failing - 2, failing - 3]
    while failing - passing > 1:
        n = next((guess for guess in guesses if passing < guess < failing), (passing + failing) // 2)
        found = _attempt(library, entry, n)
        if isinstance(found, str):
            return None, report
        if found.verdict == "bug":
            failing, report = n, found
        else:
            passing = n
    return failing, report


def _attempt(library: Library, entry: Entry, n: int) -> labkit.Report | str:
    """The report, or why there is none.

    Sampling is accepted so that a size with no proof can still bound the first failing size. `_summary`
    records such a size as inconclusive.
    """

    def slow(*_: Any) -> NoReturn:
        raise _Slow(f"no answer in {LIMIT} s")

    signal.signal(signal.SIGPROF, slow)
    signal.setitimer(signal.ITIMER_PROF, LIMIT)
    try:
        return report_of(library, entry, n, allow_unproved=True)
    except (Exception, _Slow) as error:
        last = str(error).strip().rpartition("\n")[2]
        return f"{type(error).__name__.strip('_')}: " + _without_folders(last)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def report_of(library: Library, entry: Entry, n: int, **options: Any) -> labkit.Report:
    options["wraps"] = library.wraps(entry)
    if not entry.file:
        launch = {"launcher": entry.name, "sizes": {"n": n}, "args": [{"name": "n", "value": "n"}]}
        return labkit.check_kernel(library.launches, launch, sizes={"n": n}, **options)
    root, torch = library.release.unpacked(), importlib.util.find_spec("torch")
    folders = {release.package: release.unpacked() for release in library.needs}
    folders |= {"root": root, "python": Path(sysconfig.get_path("include"))}
    folders |= {"torch": Path(str(torch.origin)).parent} if torch else {}
    if entry.nvcc:
        options["nvcc"] = entry.nvcc.format_map({name: shlex.quote(str(f)) for name, f in folders.items()})
    else:
        options |= library.compiler_options()
    return labkit.check_kernel(
        root / entry.file, library.folder / f"{entry.name}.json", sizes={"n": n}, **options
    )
