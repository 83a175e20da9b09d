"""One check as a row of a project's table, in plain data; and a way to be told of each check."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from wrapcheck.capture import Script
from wrapcheck.check import listing
from wrapcheck.check.listing import template_of
from wrapcheck.frontend import Kernel
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import absolute
from wrapcheck.model.report import Report, SizeSearch

Status = Literal["proved", "sampled", "bug", "inconclusive", "error", "not launched"]
watchers: list[list["Entry"]] = []


@dataclass(frozen=True)
class Entry:
    """Its paths are absolute."""

    status: Status
    name: str = ""  # the launch file, or the test
    source: str = ""
    kernel: str = ""
    sizes: Mapping[str, int] = field(default_factory=dict)  # at which the status holds
    searched: str | None = None  # the size that was searched
    first_failing: int | None = None
    all_sizes: bool = False
    smallest: dict[str, int] | None = None
    safe_if: str | None = None
    limit: int | None = None
    gpu_bytes: int | None = None  # at the first failing size
    why: str = ""  # it is not proved
    cautions: Sequence[str] = ()
    findings: Sequence[Mapping[str, Any]] = ()  # each with kind, file, line, message and question
    launched: Sequence[str] = ()
    kernels: Sequence[str] = ()  # all that its source has


@contextlib.contextmanager
def watching() -> Iterator[list[Entry]]:
    """Gathers an entry for each check that ends within it."""
    entries: list[Entry] = []
    watchers.append(entries)
    try:
        yield entries
    finally:
        watchers.pop()


@contextlib.contextmanager
def telling_errors(kind: type[Exception] = Exception) -> Iterator[None]:
    """A check that cannot be made is an entry too, whoever catches its error."""
    try:
        yield
    except kind as error:
        why = str(error) if isinstance(error, LabkitError) else f"{type(error).__name__}: {error}"
        for entries in watchers[-1:]:
            entries.append(Entry("error", why=why))
        raise


def contents(
    path: Path | None, code: Kernel | Script, direct: bool, arch: str | None, launched: set[str]
) -> dict[str, Any]:
    """The fields of an entry that tell of its source. `direct`: `code` is itself the kernel that ran."""
    kernels = []
    if isinstance(code, Kernel) and direct:
        launched = {listing.name_of(code, arch)}
    if path:
        kernels = listing.in_cuda(code, arch, direct) if isinstance(code, Kernel) else listing.in_python(path)
    return {"source": str(path.resolve()) if path else "", "kernels": kernels, "launched": sorted(launched)}


def tell(report: Report, search: SizeSearch | None, folders: Iterable[Path], **more: Any) -> None:
    """Tells whoever began to watch last."""
    watchers[-1].append(entry_of(report, search, folders, **more))


def entry_of(report: Report, search: SizeSearch | None, folders: Iterable[Path], **more: Any) -> Entry:
    """`folders` are where the files that the report names may be."""
    status: Status = "proved" if report.evidence.proved else "sampled"
    status = status if report.verdict == "clean" else report.verdict
    main, folders = next(iter(report.sources), ""), list(folders)
    if status == "bug":
        first = report.findings[0]
        why = (f"{words.line(main, first.file, first.line)}: " if first.line else "") + words.cause(first)
    elif status == "inconclusive":
        why = f"The search stopped {search.doubt}" if search and search.doubt else report.message
        why = "\n".join([why, *words.next_steps(report)])
    elif "rejected" in report.outcome.values():
        why = "a size check rejects this size"
    else:
        why = "".join(entry.sentence(main) for entry in report.unproved[:1])
    findings = [
        {
            "kind": f.kind,
            "file": _find(f.file or main, report, folders),
            "line": f.line,
            "message": f.message,
            "question": f.question,
        }
        for f in report.findings
    ]
    if not more.get("source") and main.endswith(".py") and (source := _find(main, report, folders)):
        more |= {"source": os.path.realpath(source), "kernels": listing.in_python(Path(source))}
    fails = search is not None and search.smallest is not None
    return Entry(
        status,
        kernel=", ".join(more["launched"]) or report.title,
        searched=search.name if search else None,
        first_failing=search.first_failing if search else None,
        limit=search.limit if search else None,
        gpu_bytes=search.gpu_bytes if search and fails else report.gpu_bytes if status == "bug" else None,
        why=why,
        cautions=report.cautions,
        findings=findings,
        all_sizes=bool(search and search.all_sizes),
        smallest=dict(search.smallest) if search and search.smallest else None,
        safe_if=search.safe_if if search else None,
        **more,
    )


def _find(file: str, report: Report, folders: list[Path]) -> str:
    """A report gives a Python file only its name. Of those with that name, it is the one with its text."""
    modules = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    paths = [folder / file for folder in folders] + [
        Path(m) for m in modules if m and m.endswith(os.sep + file)
    ]
    paths = [path for path in paths if path.is_file()]
    words_in = report.sources.get(file, "").split()
    same = (path for path in paths if path.read_text("utf-8-sig", "replace").split() == words_in)
    return next((str(absolute(path)) for path in (*same, *paths)), "")


def unlaunched(entries: Iterable[Entry]) -> list[Entry]:
    """An entry for each kernel of their sources that none of them launched. Instances share one."""
    by_source: dict[str, tuple[dict[str, None], set[str]]] = {}
    for entry in entries:
        kernels, launched = by_source.setdefault(entry.source, ({}, set()))
        kernels |= dict.fromkeys(entry.kernels)
        launched |= {*entry.launched, *map(template_of, entry.launched)}
    found = []
    for source, (kernels, launched) in by_source.items():
        families: dict[str, list[str]] = {}
        for name in kernels:
            families.setdefault(template_of(name), []).append(name)
        for family, names in families.items():
            if left := [name for name in names if name not in launched]:
                why = f"{len(left)} of its {len(names)} instances" if len(names) > 1 else ""
                kernel = family if left[1:] else left[0]
                found.append(Entry("not launched", source=source, kernel=kernel, why=why, kernels=left))
    return found
