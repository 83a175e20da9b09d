"""Checks the entries that have no current result. Each result is kept at once, so a run can be resumed."""

import hashlib
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from tools import ROOT
from tools.corpus import launching
from tools.corpus.check import check
from tools.corpus.library import Entry, Library


def chosen(library: Library, patterns: Sequence[str]) -> list[Entry]:
    """A pattern is `FOLDER` or `FOLDER/ENTRY`, with wildcards."""
    whole = [pattern if "/" in pattern else f"{pattern}/*" for pattern in patterns or ["*"]]
    entries = library.entries.values()
    return [e for e in entries if any(fnmatchcase(f"{library.name}/{e.name}", pattern) for pattern in whole)]


def run(
    library: Library, entries: list[Entry], again: bool = False
) -> Iterator[tuple[Entry, dict[str, Any]]]:
    known = {} if again else library.read("results.json")
    left = [entry for entry in entries if known.get(entry.name, {}).get("stamp") != _stamp(library, entry)]
    for release in (library.release, *library.needs) if left else ():
        release.unpacked()
    while left:
        # A process of its own, for the library's imports, and in case that a compiler crashes.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            if library.launches.exists():
                process.submit(launching.enter, library).result()
            crashed = False
            while left and not crashed:
                entry = left.pop(0)
                try:
                    result = process.submit(check, library, entry).result()
                except BrokenProcessPool:
                    crashed = True
                    result = {"kernels": [], "runs": [{"verdict": "inconclusive", "why": "a crash"}]}
                library.record("results.json", entry.name, result | {"stamp": _stamp(library, entry)})
                yield entry, result


def _stamp(library: Library, entry: Entry) -> str:
    return library.stamp(entry, _checker(), *library.wraps(entry))


@cache
def _checker() -> str:
    sources = sorted((ROOT / "wrapcheck").rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
