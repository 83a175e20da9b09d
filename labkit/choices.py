"""Keeps a learner's predictions in a folder beside the notebook, so that they outlive its kernel."""

import contextlib
import os
import shutil
from pathlib import Path


def read(question: str) -> str | None:
    with contextlib.suppress(OSError, UnicodeDecodeError):
        if folder := _current():
            return (folder / question).read_text(encoding="utf-8")
    return None


def write(question: str, choice: str) -> None:
    """In a folder that cannot be written, the choice lasts only as long as the kernel."""
    with contextlib.suppress(OSError):
        if folder := _current():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / question).write_text(choice, encoding="utf-8")


def forget(notebook: Path) -> None:
    shutil.rmtree(_folder(notebook), ignore_errors=True)


def _folder(notebook: Path) -> Path:
    return notebook.parent / ".labkit-predictions" / notebook.stem


def _current() -> Path | None:
    """Jupyter's server tells a kernel which notebook it serves. nbval and Colab do not."""
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    if notebook.suffix != ".ipynb":
        return None
    return _folder(notebook if notebook.is_absolute() else Path(notebook.name))
