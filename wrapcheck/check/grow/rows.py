"""The result of growing: one table, whose rows can be saved as launch files."""

import html
import json
import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wrapcheck.check.project import sarif
from wrapcheck.check.project.entry import Entry
from wrapcheck.check.project.summary import exit_status, plain
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import write_whole
from wrapcheck.model.verdict import Verdict

Saved = dict[str, Any]  # a launch file's `content`, its `launcher`, and a `file` or a `module`; or `why_not`
_ORDER = ("bug", "error", "inconclusive", "sampled", "proved", "not launched")
_HEAD = ("Result", "Function", "Axis", "First failing shape", "GPU memory", "Line")
_MAX_CAUTIONS = 2  # under one row. SARIF and JSON have them all.
_MAX_LINES = 8  # of one reason


@dataclass(frozen=True)
class Row(Entry):
    function: str = ""
    axis: str = ""
    shape: str = ""  # the first that fails
    place: str = ""  # the finding's file and line
    tied: str = ""  # what grew with the axis
    skipped: Sequence[str] = ()  # the function's axes that did not grow, and why
    saved: Saved = field(default_factory=dict, repr=False)

    @property
    def result(self) -> str:
        return "clean" if self.status in ("proved", "sampled") else self.status


class Grown:
    """Bugs come first, the one that needs the least memory at the top. `notes` concern the whole run."""

    def __init__(self, rows: Iterable[Row], notes: Iterable[str] = ()) -> None:
        kept: dict[object, Row] = {}  # calls of one function that end alike share a row
        for row in sorted(rows, key=lambda row: (_ORDER.index(row.status), row.gpu_bytes or 0, row.function)):
            cause = row.place or re.sub(r"[\d,]+", "", row.why) if row.axis else row.why
            kept.setdefault((row.name, row.function, row.axis, row.status, cause), row)
        self.rows, self.notes = list(kept.values()), list(notes)

    @property
    def status(self) -> int:
        """The exit status."""
        return exit_status(self.rows, False, False) if self.rows else 3

    @property
    def verdict(self) -> Verdict:
        return "bug" if self.status == 1 else "inconclusive" if self.status else "clean"

    def _lines(self) -> Iterator[tuple[tuple[str, ...], list[str]]]:
        """The cells of each row, and what stands under it."""
        told = set[tuple[str, str]]()
        for row in self.rows:
            memory = "" if row.gpu_bytes is None else words.memory(row.gpu_bytes)
            shape = "none found" if row.result == "clean" else row.shape
            once = [*row.skipped, *(f"Caution: {text}" for text in row.cautions[:_MAX_CAUTIONS])]
            below = [*row.why.splitlines()[:_MAX_LINES], row.tied]
            below += [text for text in once if (row.name, text) not in told]
            told.update((row.name, text) for text in once)
            cells = (row.result, row.function, row.axis, shape, memory, row.place)
            yield tuple(map(plain, cells)), [plain(text) for text in below if text]

    def _ending(self) -> list[str]:
        counts = Counter(row.result for row in self.rows)
        totals = ", ".join(f"{counts[word]} {word}" for word in ("bug", "clean", "inconclusive", "error"))
        return [*map(plain, self.notes), totals if self.rows else "No function launched a kernel."]

    def __str__(self) -> str:
        lines = [(_HEAD, []), *self._lines()] if self.rows else []
        widths = [max(map(len, column)) for column in zip(*(cells for cells, _ in lines), strict=True)]
        said = list[str]()
        for cells, below in lines:
            said.append("  ".join(map(str.ljust, cells, widths)).rstrip())
            said += [textwrap.indent(text, " " * 4) for text in below]
        return "\n".join([*said, "", *self._ending()]).lstrip("\n")

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def cell(text: str, tag: str = "td", more: str = "") -> str:
            return f'<{tag} style="text-align:left;white-space:pre-line"{more}>{html.escape(text)}</{tag}>'

        rows = ["".join(cell(text, "th") for text in _HEAD)]
        for cells, below in self._lines():
            rows.append("".join(map(cell, cells)))
            rows.append(cell("") + cell("\n".join(below), more=f' colspan="{len(_HEAD) - 1}"'))
        table = f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{table}{cell(" ".join(self._ending()), "p")}</div>'
        )

    def write_sarif(self, path: str | os.PathLike[str]) -> None:
        sarif.write_sarif(Path(path), self.rows)

    def save(self, folder: str | os.PathLike[str]) -> list[str]:
        """Writes a launch file and its launcher for each row that has a size. Says what it did for each.

        A file that is there already is left as it is.
        """
        said, taken = list[str](), set[str]()
        for row in (row for row in self.rows if row.saved):
            what = " along ".join(filter(None, (row.function, row.axis)))
            if "why_not" in row.saved:
                said.append(f"Not saved: {what}, because {row.saved['why_not']}.")
                continue
            stem = first = re.sub(r"[^A-Za-z0-9]+", "_", f"grown {row.function} {row.axis}").strip("_")[:100]
            for number in range(2, len(taken) + 3):
                stem = f"{first}_{number}" if stem.lower() in taken else stem
            taken.add(stem.lower())
            said.append(_save(row, what, Path(folder, f"{stem}.json")))
        return list(map(plain, said))


def _save(row: Row, what: str, path: Path) -> str:
    saved, launcher = row.saved, path.with_suffix(".py")
    if path.exists() or launcher.exists():
        return f"Not saved: {what}, because {path if path.exists() else launcher} exists."
    if "file" in saved:
        relative = Path(os.path.relpath(saved["file"], path.parent.resolve())).as_posix()
        source = f"from pathlib import Path\n\nSOURCE = Path(__file__).parent / {relative!r}\n"
    else:
        source = f"SOURCE = {saved['module']!r}\n"
    content = {"comment": f"{what}. {row.tied}".strip(), "source": launcher.name, **saved["content"]}
    args = ",\n".join(f"    {json.dumps(argument)}" for argument in content.pop("args"))
    keys = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in content.items())
    try:
        write_whole(launcher, f"{source}\n{saved['launcher']}".encode())
        write_whole(path, f'{{\n{keys}  "args": [\n{args}\n  ]\n}}\n'.encode())
    except OSError as error:
        raise LabkitError(f"cannot write {path}: {error.strerror}") from None
    return f"Saved {path}."
