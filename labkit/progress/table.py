"""The rows of `labkit progress`, for a terminal and for a spreadsheet."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from labkit.progress.grading import Row
from wrapcheck import LabkitError, write_whole

_COLUMNS = 100
_PASSED = "passed by"


def as_text(rows: Sequence[Row]) -> str:
    """The exercises' columns are split among several tables, so that each fits a terminal."""
    first = ["folder", *(_printable(row.name) for row in rows), _PASSED]
    columns = []
    for name in rows[0].results:
        results = [row.results[name] for row in rows]
        columns.append([name, *results, f"{results.count('passed')} of {len(rows)}"])
    tables = ["\n".join(_lines([first, *part])) for part in _parts(columns, _COLUMNS - _width(first))]
    notes = [_printable(f"{row.name}: {note}") for row in rows for note in row.notes]
    return "\n\n".join([*tables, *(["\n".join(notes)] if notes else [])])


def write_csv(rows: Sequence[Row], path: Path) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["folder", *rows[0].results, "note"])
    writer.writerows(
        [_as_text(row.name), *row.results.values(), _as_text(" ".join(row.notes))] for row in rows
    )
    try:
        write_whole(path, text.getvalue().encode())
    except OSError as error:
        raise LabkitError(f"cannot write {path}: {error.strerror}") from None


def _parts(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    part: list[list[str]] = []
    for column in columns:
        if part and sum(map(_width, [*part, column])) > room:
            yield part
            part = []
        part.append(column)
    yield part


def _lines(columns: list[list[str]]) -> Iterator[str]:
    padded = ([cell.ljust(_width(column)) for cell in column] for column in columns)
    return ("".join(cells).rstrip() for cells in zip(*padded, strict=True))


def _width(column: list[str]) -> int:
    return max(map(len, column)) + 2


def _printable(text: str) -> str:
    """A learner chooses the names of files, and must not be able to send codes to a terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)


def _as_text(cell: str) -> str:
    """A spreadsheet would take a cell that starts with one of these signs for a formula."""
    cell = _printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
