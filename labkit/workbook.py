"""Gives a learner their own copy of the lessons, and opens it in JupyterLab."""

import hashlib
import itertools
import json
import os
import re
import shlex
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import labkit
from wrapcheck import LabkitError, Unavailable

PACKAGES = ("jupyterlab", "ipywidgets", "matplotlib")  # what the lessons need beyond the simulator
INSTALL = f"python -m pip install {' '.join(PACKAGES)}"
_EXERCISE = re.compile(r"\s*%%exercise[ \t]+(\S+).*")


def source_folder() -> Path:
    """The lessons: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"


def lessons() -> list[Path]:
    return sorted(source_folder().glob("*.ipynb"))


def lab(folder: str | Path, *, reset: Sequence[str] = (), solved: bool = False, launch: bool = True) -> None:
    """Copies the lessons that `folder` lacks, and opens the first.

    A file that is already there is never overwritten. The lessons in `reset` ("01", "lerp", a file's name or
    "all") are moved to a numbered backup and copied again. `solved` fills in each exercise.
    """
    folder = Path(folder).expanduser()
    if not lessons():
        raise LabkitError(f"this installation has no notebooks in {source_folder()}")
    if folder.resolve().is_relative_to(source_folder().resolve()):
        raise LabkitError(f"{folder} holds the originals of the lessons: choose another folder")
    again = {lesson for name in reset for lesson in _named(name)}
    copies = {path: fresh_copy(path, solved=solved) for path in files()}
    kept = 0
    try:
        for path, content in copies.items():
            target = folder / path.relative_to(source_folder())
            if path in again and target.exists():
                print(f"Reset {target.name}. Your version is now {_back_up(target)}")
            if not _create(target, content) and path.suffix == ".ipynb":
                kept += 1
    except OSError as error:
        raise LabkitError(f"cannot write the lessons to {folder}: {error.strerror}") from None
    print(f"The lessons are in {folder}")
    if kept:
        fresh = "a solved one" if solved else "a fresh one"
        print(f"{kept} were there already and are unchanged. For {fresh}, add --reset NAME or --reset all.")
    if old := [path for path in lessons() if _is_outdated(folder / path.name, path)]:
        resets = " ".join(f"--reset {path.stem.partition('_')[0]}" for path in old)
        resets = "--reset all" if len(old) == len(lessons()) else resets
        print(f"These have a newer version: {', '.join(path.name for path in old)}. Yours still run.")
        print(f"To get it, and keep yours as a backup: labkit lab {shlex.quote(str(folder))} {resets}")
    if launch:
        _open(folder, lessons()[0].name)


def files() -> list[Path]:
    """The lessons, and the files beside them that they use."""
    root = source_folder()
    return [
        path
        for path in sorted(root.rglob("*"))
        if path.is_file() and not any(part.startswith((".", "__")) for part in path.relative_to(root).parts)
    ]


def fresh_copy(path: Path, *, solved: bool = False) -> bytes:
    """One of `files()` as a learner gets it: stored outputs would give the predictions away."""
    if path.suffix != ".ipynb":
        return path.read_bytes()
    notebook = json.loads(path.read_bytes())
    notebook["metadata"]["labkit"] = {"version": _version(notebook)}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
            if solved:
                _solve(cell)
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()


def _version(notebook: dict[str, Any]) -> str:
    """A fingerprint of the cells' text. A copy keeps its original's, however it is edited."""
    sources = ["".join(cell["source"]) for cell in notebook["cells"]]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:12]


def _is_outdated(copy: Path, original: Path) -> bool:
    """A copy from the first release has no version in it."""
    try:
        notebook = json.loads(copy.read_bytes())
        version = notebook["metadata"].get("labkit", {}).get("version") or _version(notebook)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # whatever it is, it is no old copy
        return False
    return bool(version != _version(json.loads(original.read_bytes())))


def _solve(cell: dict[str, Any]) -> None:
    if magic := _EXERCISE.match("".join(cell["source"])):
        solution = labkit.exercise(magic[1]).solution
        cell["source"] = f"{magic[0]}\n{solution.rstrip()}".splitlines(keepends=True)


def _named(name: str) -> list[Path]:
    stem = Path(name).name.removesuffix(".ipynb")
    found = [path for path in lessons() if stem in ("all", path.stem, *path.stem.split("_", 1))]
    if not found:
        known = ", ".join(path.stem for path in lessons())
        raise LabkitError(f"there is no lesson named {name!r}; the lessons are: {known}")
    return found


def _create(path: Path, content: bytes) -> bool:
    """Writes a new file, whole or not at all. False if there is one already."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        path.write_bytes(content)
    except OSError:
        path.unlink()
        raise
    return True


def _back_up(path: Path) -> Path:
    names = (path.with_name(f"{path.stem}.backup-{number}.ipynb") for number in itertools.count(1))
    backup = next(name for name in names if _create(name, b""))
    return path.replace(backup)


def _open(folder: Path, first: str) -> None:
    if missing := [name for name in PACKAGES if find_spec(name) is None]:
        raise Unavailable(f"Opening the lessons needs {', '.join(missing)}. Run this first:\n    {INSTALL}")
    from jupyterlab.labapp import LabApp

    options = [f"--ServerApp.root_dir={folder.resolve()}", f"--LabApp.default_url=/lab/tree/{first}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in most containers and rented GPU machines
        options.append("--allow-root")
    os.environ.setdefault("PYTHONSTARTUP", str(Path(__file__).with_name("widgets") / "startup.py"))
    LabApp.launch_instance(options)
