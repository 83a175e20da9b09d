"""Gives a learner their own copy of the lessons, and opens it in JupyterLab."""

import hashlib
import itertools
import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import labkit
from labkit import choices
from wrapcheck import LabkitError, Unavailable, write_whole

PACKAGES = ("jupyterlab", "ipywidgets", "matplotlib")  # what the lessons need beyond the simulator
INSTALL = f"python -m pip install {' '.join(PACKAGES)}"
EXERCISE = re.compile(r"\s*%%exercise[ \t]+(\S+).*")
_NEWS = {
    "damaged": ("These are damaged, and JupyterLab cannot open them: {}.", "restore them"),
    "first release": (
        "These have a newer version: {}. Yours still open, but some of their cells no longer run.",
        "get it",
    ),
    "outdated": ("These have a newer version: {}. Yours still run.", "get it"),
}


def source_folder() -> Path:
    """The lessons: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"


def lessons() -> list[Path]:
    return sorted(source_folder().glob("*.ipynb"))


def lab(
    folder: str | Path,
    *,
    reset: Sequence[str] = (),
    solved: bool = False,
    launch: bool = True,
    agrees: Callable[[str], bool] = lambda _: False,
) -> None:
    """Copies the lessons that `folder` lacks, and opens the first.

    A file that is already there is never overwritten. The lessons in `reset` ("1", "lerp", a file's name
    or "all") are moved to a numbered backup and copied again. `solved` fills in each exercise. `agrees` is
    asked whether to do the same with a lesson that is damaged.
    """
    folder = Path(folder).expanduser()
    if not lessons():
        raise LabkitError(f"this installation has no notebooks in {source_folder()}")
    if folder.resolve().is_relative_to(source_folder().resolve()):
        raise LabkitError(f"{folder} holds the originals of the lessons: choose another folder")
    again = {lesson for name in reset for lesson in _named(name)}
    try:
        had = [path for path in lessons() if (folder / path.name).exists()]
        for path in had:
            if path not in again and _state(folder / path.name, path) == "damaged":
                question = f"{path.name} is damaged. Restore it, and keep yours as a backup?"
                if agrees(question):
                    again.add(path)
        for path in files():
            _copy(path, folder / path.relative_to(source_folder()), solved, path in again)
    except OSError as error:
        raise LabkitError(f"cannot write the lessons to {folder}: {error.strerror}") from None
    print(f"The lessons are in {folder}")
    if had and (new := [path.name for path in lessons() if path not in had]):
        print(f"New in this folder: {', '.join(new)}.")
    _describe(folder, [path for path in had if path not in again], solved)
    if launch:
        _open(folder, lessons()[0].name)


def _copy(original: Path, target: Path, solved: bool, reset: bool) -> None:
    """The file is written whole or not at all, even if this process is killed."""
    content = fresh_copy(original, solved=solved)
    if reset and target.exists():
        names = (target.with_name(f"{target.stem}.backup-{number}.ipynb") for number in itertools.count(1))
        backup = target.rename(next(name for name in names if not os.path.lexists(name)))
        print(f"Reset {target.name}. Your version is now {backup}")
    if not os.path.lexists(target):
        choices.forget(target)
        write_whole(target, content)


def _describe(folder: Path, kept: list[Path], solved: bool) -> None:
    """Says which of the copies that were there already need the learner's attention."""
    states = {path: _state(folder / path.name, path) for path in kept}
    if sound := sum(state != "damaged" for state in states.values()):
        fresh = "a solved one" if solved else "a fresh one"
        print(f"{sound} were there already, and were left as they are. For {fresh}, add --reset NAME.")
    for state, (news, remedy) in _NEWS.items():
        if paths := [path for path in kept if states[path] == state]:
            resets = " ".join(f"--reset {path.stem.partition('_')[0]}" for path in paths)
            print(news.format(", ".join(path.name for path in paths)))
            print(f"To {remedy}, and keep yours as a backup: labkit lab {shlex.quote(str(folder))} {resets}")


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


def _state(copy: Path, original: Path) -> Literal["current", "outdated", "first release", "damaged"]:
    """A copy from the first release has no version in it."""
    try:
        notebook = json.loads(copy.read_bytes())
        own, version = _version(notebook), notebook["metadata"].get("labkit", {}).get("version")
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return "damaged"
    if (version or own) == _version(json.loads(original.read_bytes())):
        return "current"
    return "outdated" if version else "first release"


def _solve(cell: dict[str, Any]) -> None:
    if magic := EXERCISE.match("".join(cell["source"])):
        solution = labkit.exercise(magic[1]).solution
        cell["source"] = f"{magic[0]}\n{solution.rstrip()}".splitlines(keepends=True)


def _named(name: str) -> list[Path]:
    stem = Path(name).name.removesuffix(".ipynb")
    if stem.isdigit():
        stem = stem.zfill(2)
    found = [path for path in lessons() if stem in ("all", path.stem, *path.stem.split("_", 1))]
    if not found:
        known = ", ".join(path.stem for path in lessons())
        raise LabkitError(f"there is no lesson named {name!r}; the lessons are: {known}")
    return found


def _open(folder: Path, first: str) -> None:
    if missing := [name for name in PACKAGES if find_spec(name) is None]:
        raise Unavailable(f"Opening the lessons needs {', '.join(missing)}. Run this first:\n    {INSTALL}")
    from jupyterlab.labapp import LabApp

    options = [f"--ServerApp.root_dir={folder.resolve()}", f"--LabApp.default_url=/lab/tree/{first}"]
    options.append("--LabApp.expose_app_in_browser=True")  # for highlighting CUDA: see widgets/live.py
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in most containers and rented GPU machines
        options.append("--allow-root")
    os.environ.setdefault("PYTHONSTARTUP", str(Path(__file__).with_name("widgets") / "startup.py"))
    LabApp.launch_instance(options)
