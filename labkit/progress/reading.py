"""Finds each learner's notebooks in folders and zip files, and reads the answers in them. Nothing is run."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from labkit.workbook import EXERCISE

MAX_MEBIBYTES = 64  # of one notebook, or of a zip file inside another
_MAX_DEPTH = 6  # of folders and zip files inside each other
_BACKUP = re.compile(r"\.backup-\d+\.ipynb$")
_EMPTY = "It holds no notebooks."
Entry = Path | zipfile.Path


@dataclass
class Learner:
    name: str
    answers: dict[str, list[str]] = field(default_factory=dict)  # by exercise, the text of each cell
    notes: list[str] = field(default_factory=list)


def learners_in(path: Path) -> list[Learner]:
    """Each folder that holds notebooks, at or under `path`, is one learner's."""
    return list(_find(path, str(path), 0)) or [Learner(str(path), notes=[_EMPTY])]


def _find(entry: Entry, name: str, depth: int) -> Iterator[Learner]:
    try:
        if entry.is_file() and entry.suffix.lower() == ".ipynb":
            yield _learner(name, [entry])
            return
        children = _children(entry)
    except Exception as error:  # zipfile raises many kinds, and no damaged file may stop the others
        yield Learner(name, notes=[f"It cannot be read: {error}"])
        return
    notebooks = [child for child in children if child.suffix.lower() == ".ipynb" and child.is_file()]
    inner = [child for child in children if child.is_dir() or child.suffix.lower() == ".zip"]
    own, below = _learner(name, notebooks), list[Learner]()
    for child in inner if depth < _MAX_DEPTH else ():
        found = list(_find(child, f"{name}/{child.name}", depth + 1))
        if (
            not found and depth == 0 and len(inner) > 1 and not notebooks
        ):  # one of a class has handed in nothing
            found = [Learner(f"{name}/{child.name}", notes=[_EMPTY])]
        below += found
    if own.answers or own.notes or (notebooks and not below):
        yield own
    elif len(inner) == 1 and len(below) == 1:  # a folder that only wraps one learner's
        below[0].name = name
    yield from below


def _children(entry: Entry) -> list[Entry]:
    """Checkpoints, backups and what macOS adds to a zip file are left out."""
    if not entry.is_dir():
        entry = zipfile.Path(entry if isinstance(entry, Path) else zipfile.ZipFile(io.BytesIO(_read(entry))))
    children = (child for child in entry.iterdir() if not child.name.startswith((".", "__MACOSX")))
    return sorted(
        (child for child in children if not _BACKUP.search(child.name)), key=lambda child: child.name
    )


def _read(entry: Entry) -> bytes:
    with entry.open("rb") as file:
        data = file.read(MAX_MEBIBYTES * 2**20 + 1)
    if len(data) > MAX_MEBIBYTES * 2**20:
        raise ValueError(f"it has more than {MAX_MEBIBYTES} MiB")
    return data


def _learner(name: str, notebooks: list[Entry]) -> Learner:
    learner, homes = Learner(name), dict[str, set[str]]()
    for notebook in notebooks:
        try:
            cells = json.loads(_read(notebook))["cells"]
            sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        except Exception as error:
            learner.notes.append(f"{notebook.name} is damaged, and was left out ({error}).")
            continue
        for source in sources:
            if magic := EXERCISE.match(source):
                learner.answers.setdefault(magic[1], []).append(source[magic.end() + 1 :])
                homes.setdefault(magic[1], set()).add(notebook.name)
    if shared := sorted({file for files in homes.values() if len(files) > 1 for file in files}):
        learner.notes.append(f"{', '.join(shared)} answer the same exercises, and the best answer counts.")
    return learner
