"""The table that ends a project's run, and whether that run passes."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

from wrapcheck.check.project.entry import Entry
from wrapcheck.model import words

STATUSES = ("proved", "sampled", "bug", "inconclusive", "error", "not launched")
_CLEAN = ("proved", "sampled")
_HEAD = ("Result", "Check", "Kernel", "Size", "First failing", "GPU memory")
_MAX_KERNEL = 48  # characters
_MAX_LINES = 12  # of one reason


def exit_status(entries: Iterable[Entry], require_proof: bool, require_launched: bool) -> int:
    """As for one check. A bug goes before a bad entry, and that before a doubt."""
    found = {entry.status for entry in entries}
    doubts = {"inconclusive", *["sampled"] * require_proof, *["not launched"] * require_launched}
    return 1 if "bug" in found else 2 if "error" in found else 3 if found & doubts else 0


def summary_table(entries: Sequence[Entry]) -> str:
    """Under each row stands what it takes to act on it."""
    entries = sorted(entries, key=lambda entry: STATUSES.index(entry.status))
    rows = [_HEAD, *map(_row, entries)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    head, *lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    said = [head]
    for entry, line in zip(entries, lines, strict=True):
        reasons = [*entry.why.splitlines()[:_MAX_LINES], *(f"Caution: {text}" for text in entry.cautions)]
        said += [line, *(textwrap.indent(plain(reason), " " * 4) for reason in reasons)]
    if any(entry.status == "inconclusive" for entry in entries):
        said += ["", words.TROUBLESHOOTING]
    return "\n".join([*said, "", totals(entries)])


def totals(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.status for entry in entries)
    counts["not launched"] = sum(len(e.kernels) or 1 for e in entries if e.status == "not launched")
    accepted = sum(map(is_accepted, entries))
    said = ", ".join(f"{counts[status]} {status}" for status in STATUSES)  # type: ignore[index]
    return said + (f"; {accepted} passed only up to an accepted limit" if accepted else "")


def is_accepted(entry: Entry) -> bool:
    """Whether it passes only because larger sizes may fail."""
    return (
        entry.status in _CLEAN and entry.limit is not None and entry.sizes[str(entry.searched)] <= entry.limit
    )


def shown(path: str) -> str:
    """From the working folder, if it is in there."""
    here = os.path.join(os.getcwd(), "")
    return path.removeprefix(here)


def _row(entry: Entry) -> tuple[str, ...]:
    kernel = entry.kernel if len(entry.kernel) <= _MAX_KERNEL else entry.kernel[: _MAX_KERNEL - 3] + "..."
    sizes = ", ".join(f"{name} = {value:,}" for name, value in entry.sizes.items())
    failing = words.sizes(entry.smallest or {})
    if entry.searched and entry.status in _CLEAN:
        failing = failing or ("none: all proved" if entry.all_sizes else "none found")
    if entry.limit is not None:
        failing += f" (limit {entry.limit:,})"
    memory = "" if entry.gpu_bytes is None else words.memory(entry.gpu_bytes)
    cells = (entry.status, entry.name or shown(entry.source), kernel, sizes, failing.strip(), memory)
    return tuple(map(plain, cells))


def plain(text: str) -> str:
    """A file's name must not be able to draw a row of its own."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
